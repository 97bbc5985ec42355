#include "agent/image/fault.h"
#include "agent/image/hash.h"
#include "agent/image/verification.h"
#include "common/util/digest.h"
#include "tests/unit/image/scratch-registry.h"
#include "tests/unit/image/scratch.h"
#include "tests/unit/test.h"

#define HEX "1111111111111111111111111111111111111111111111111111111111111111"
#define OTHER_HEX "2222222222222222222222222222222222222222222222222222222222222222"
#define DIGEST "sha256:" HEX
#define TAGGED "r.example/team/a:1"
#define BY_DIGEST "r.example/team/a@" DIGEST

static RequirementList require_key(unsigned key) {
    _cleanup_(string_list_done) StringList keys = {};
    RequirementList requirements = {};
    Error err;

    string_list_add(&keys, key_pem(key));
    assert_ok(requirements_add_keys(&requirements, &keys, &err));
    return requirements;
}

static Signature sign_name(unsigned key, const char *name) {
    if (name)
        return signature_make(key, NULL, test_json(SIGNED_PAYLOAD, name, DIGEST));
    return signature_make(key, IN_TOTO, test_json(SIGNED_STATEMENT, SIGNATURE_PREDICATE_TYPE, HEX));
}

static void assert_verdict(const RequirementList *requirements, const Signature *signature,
                           const char *refusal) {
    _cleanup_(verification_done) Verification verification = verification_start(requirements, DIGEST);
    Error err = {};

    verification_add(&verification, signature);
    ck_assert_int_eq(verification_check(&verification, &err), refusal ? IMAGE_UNSIGNED : 0);
    assert_contains(err.message, strempty(refusal));
    ck_assert_uint_eq(verification.accepted.n, !refusal);
}

TEST_LOOP(each_kind_of_key_verifies_only_its_own_signatures, 3) {
    _cleanup_(requirement_list_done) RequirementList own = require_key(_i), other = require_key(_i == 0);
    _cleanup_(signature_done) Signature tagged = sign_name(_i, "any"), bundled = sign_name(_i, NULL);

    assert_verdict(&own, &tagged, NULL);
    assert_verdict(&own, &bundled, NULL);
    assert_verdict(&other, &tagged, "signed by another key");
    assert_verdict(&other, &bundled, "signed by another key");
}

#define CRITICAL(type, more)                                                              \
    "{'critical':{'type':'" type "','identity':{'docker-reference':'a'}," more "'image':" \
    "{'docker-manifest-digest':'" DIGEST "'}}}"
#define STATEMENT(type, hex) "{'predicateType':'" type "','subject':[{'digest':{'sha256':'" hex "'}}]}"

static const struct {
    const char *type, *payload, *refusal;
} payloads[] = {
    { NULL, CRITICAL("cosign container image signature", ""), NULL },
    { NULL, CRITICAL("atomic container signature", ""), "something other than an image" },
    { NULL, CRITICAL("cosign container image signature", "'expires':1,"), "something other than an image" },
    { NULL, STATEMENT(SIGNATURE_PREDICATE_TYPE, HEX), "something other than an image" },
    { NULL, "[]", "something other than an image" },
    { IN_TOTO, CRITICAL("cosign container image signature", ""), "something other than an image" },
    { "text/plain", STATEMENT(SIGNATURE_PREDICATE_TYPE, HEX), "something other than an image" },
    { IN_TOTO, STATEMENT(SIGNATURE_PREDICATE_TYPE, OTHER_HEX), "another digest, sha256:" OTHER_HEX },
    { IN_TOTO, STATEMENT(SIGNATURE_PREDICATE_TYPE, HEX "\\u0000"), "something other than an image" },
    { IN_TOTO, STATEMENT("https://slsa.dev/provenance/v1", HEX), "only an attestation" },
    { IN_TOTO, "{'subject':[{'digest':{'sha256':'" HEX "'}}]}", "something other than an image" },
    { IN_TOTO, "{'predicateType':'" SIGNATURE_PREDICATE_TYPE "'}", "something other than an image" },
};

TEST_EACH(the_right_key_must_have_signed_the_right_statement, payloads) {
    _cleanup_(requirement_list_done) RequirementList requirements = require_key(0);
    _cleanup_(signature_done) Signature signature =
        signature_make(0, payloads[_i].type, test_json("%s", payloads[_i].payload));

    assert_verdict(&requirements, &signature, payloads[_i].refusal);
}

TEST(a_signature_covers_its_payload_and_type) {
    _cleanup_(requirement_list_done) RequirementList requirements = require_key(0);
    _cleanup_(signature_done) Signature right = sign_name(0, "a");
    _cleanup_(signature_done) Signature copied =
        signature_make(0, NULL, test_json(SIGNED_PAYLOAD, "a", "sha256:" OTHER_HEX));
    _cleanup_(signature_done) Signature retyped =
        signature_make(0, "text/plain", test_json(SIGNED_STATEMENT, SIGNATURE_PREDICATE_TYPE, HEX));

    assert_verdict(&requirements, &copied, "another digest, sha256:" OTHER_HEX);
    string_set(&copied.payload, right.payload);
    assert_verdict(&requirements, &copied, "payload was changed");
    string_set(&retyped.payload_type, IN_TOTO);
    assert_verdict(&requirements, &retyped, "payload was changed");

    string_set(&right.value, "not base64!");
    assert_verdict(&requirements, &right, "payload was changed");
    right.certified = true;
    assert_verdict(&requirements, &right, "keyless");
}

/* In `rule`, ' stands for ". The file /0.pub has key 0, and /1.pub key 1. */
static int require_rule(RequirementList *requirements, const char *rule, const char *image, Error *err) {
    _cleanup_(reference_done) Reference reference = {};

    scratch_write("/0.pub", key_pem(0));
    scratch_write("/1.pub", key_pem(1));
    ck_assert_int_eq(reference_parse(image, &reference, err), 0);
    return requirements_add_sigstore(requirements, test_json("{'type':'sigstoreSigned',%s}", rule), "policy",
                                     scratch_root(), &reference, err);
}

#define REMAP(from) "{'type':'remapIdentity','prefix':'" from "','signedPrefix':'vendor.example/x'}"

/* A name of NULL stands for a bundle. */
static const struct {
    const char *identity, *image, *name;
    bool accepted;
} identities[] = {
    { "null", TAGGED, TAGGED, true },
    { "null", TAGGED, "r.example/team/a:2", false },
    { "null", TAGGED, "r.example/team/a", false },
    { "null", "r.example/team/a:latest", "r.example/team/a", false },
    { "null", TAGGED, NULL, false },
    { "null", BY_DIGEST, "r.example/team/a:2", true },
    { "null", BY_DIGEST, "r.example/team/a", false },
    { "null", BY_DIGEST, "r.example/team/b:2", false },
    { "null", BY_DIGEST, NULL, false },
    { "{'type':'matchExact'}", BY_DIGEST, TAGGED, false },
    { "{'type':'matchExact'}", BY_DIGEST, BY_DIGEST, true },
    { "{'type':'matchRepository'}", TAGGED, "r.example/team/a", true },
    { "{'type':'matchRepository'}", TAGGED, "r.example/team/a:2", true },
    { "{'type':'matchRepository'}", TAGGED, "r.example/team/ab", false },
    { "{'type':'matchRepository'}", TAGGED, "", false },
    { "{'type':'matchRepository'}", TAGGED, NULL, true },
    { "{'type':'matchRepository'}", "debian:1", "index.docker.io/library/debian", true },
    { "{'type':'exactRepository','dockerRepository':'v.example:5/b'}", TAGGED, "v.example:5/b", true },
    { "{'type':'exactRepository','dockerRepository':'v.example:5/b'}", TAGGED, TAGGED, false },
    { "{'type':'exactReference','dockerReference':'v.example/b:3'}", TAGGED, "v.example/b:3", true },
    { "{'type':'exactReference','dockerReference':'v.example/b:3'}", TAGGED, "v.example/b", false },
    { "{'type':'exactReference','dockerReference':'v.example/b:3'}", TAGGED, NULL, false },
    { REMAP("r.example/team"), TAGGED, "vendor.example/x/a:1", true },
    { REMAP("r.example/team"), TAGGED, TAGGED, false },
    { REMAP("r.example/team/a"), TAGGED, "vendor.example/x:1", true },
    { REMAP("r.example/te"), TAGGED, TAGGED, true },
    { REMAP("r.example"), "r.example:5/a:1", "r.example:5/a:1", true },
};

TEST_EACH(the_signed_name_must_be_the_one_that_the_policy_asks_for, identities) {
    _cleanup_free_ char *rule = xasprintf("'keyPath':'/0.pub','signedIdentity':%s", identities[_i].identity);
    _cleanup_(signature_done) Signature signature = sign_name(0, identities[_i].name);
    _cleanup_(requirement_list_done) RequirementList requirements = {};
    Error err;

    assert_ok(require_rule(&requirements, rule, identities[_i].image, &err));
    assert_verdict(&requirements, &signature, identities[_i].accepted ? NULL : "signedIdentity asks for");
}

TEST(one_key_of_each_requirement_must_have_signed) {
    _cleanup_free_ char *data = base64_encode(key_pem(3), strlen(key_pem(3)));
    _cleanup_free_ char *one = xasprintf("'keyData':'%s'", data),
                        *list = xasprintf("'keyDatas':['%s']", data);
    _cleanup_(signature_done) Signature first = sign_name(1, TAGGED), second = sign_name(3, TAGGED);
    _cleanup_(requirement_list_done) RequirementList requirements = {};
    Error err;

    assert_ok(require_rule(&requirements, "'keyPaths':['/0.pub','/1.pub']", TAGGED, &err));
    assert_ok(require_rule(&requirements, one, TAGGED, &err));
    assert_ok(require_rule(&requirements, list, TAGGED, &err));

    _cleanup_(verification_done) Verification verification = verification_start(&requirements, DIGEST);
    ck_assert_int_eq(verification_check(&verification, &err), IMAGE_UNSIGNED);
    assert_contains(err.message, "policy requires a signature, but " DIGEST " is not signed");
    verification_add(&verification, &first);
    ck_assert_int_eq(verification_check(&verification, &err), IMAGE_UNSIGNED);
    verification_add(&verification, &second);
    assert_ok(verification_check(&verification, &err));
    ck_assert_uint_eq(verification.accepted.n, 2);
}

static const struct {
    const char *rule;
    int code;
    const char *message;
} rules[] = {
    { "'fulcio':{},'rekorPublicKeyPath':'/0.pub'", IMAGE_INVALID, "a keyless signature (\"fulcio\")" },
    { "'pki':{}", IMAGE_INVALID, "with a certificate" },
    { "'keyPath':'/0.pub','rekorPublicKeyData':'eA=='", IMAGE_INVALID, "transparency log" },
    { "'keyPath':'/0.pub','rekorPublicKeyPaths':[]", IMAGE_INVALID, "transparency log" },
    { "'keyPaths':[]", IMAGE_REFUSED, "exactly one of" },
    { "'keyPath':'/0.pub','keyPaths':['/1.pub']", IMAGE_REFUSED, "exactly one of" },
    { "'keyPath':['/0.pub']", IMAGE_REFUSED, "keyPath" },
    { "'keyPaths':['/0.pub','/gone.pub']", IMAGE_REFUSED, "/gone.pub" },
    { "'keyData':'-----BEGIN PUBLIC KEY-----'", IMAGE_REFUSED, "base64 of a whole PEM file" },
    { "'keyPath':'/ed25519.pub'", IMAGE_REFUSED, "ed25519.pub: it is neither an ECDSA nor an RSA key" },
    { "'keyData':'eA=='", IMAGE_REFUSED, "not a public key" },
    { "'keyPath':'/0.pub','notBefore':1", IMAGE_REFUSED, "\"notBefore\" is unknown" },
    { "'keyPath':'/0.pub','signedIdentity':{}", IMAGE_REFUSED, "signedIdentity" },
    { "'keyPath':'/0.pub','signedIdentity':{'type':'any'}", IMAGE_REFUSED, "\"any\" is unknown" },
    { "'keyPath':'/0.pub','signedIdentity':{'type':'matchExact','x':1}", IMAGE_REFUSED, "is unknown" },
    { "'keyPath':'/0.pub','signedIdentity':{'type':'exactRepository'}", IMAGE_REFUSED, "lacks a field" },
    { "'keyPath':'/0.pub','signedIdentity':{'type':'remapIdentity','prefix':'a'}", IMAGE_REFUSED, "lacks" },
};

TEST_EACH(a_requirement_that_cannot_be_checked_is_refused, rules) {
    _cleanup_(requirement_list_done) RequirementList requirements = {};
    Error err;

    scratch_write("/ed25519.pub", "-----BEGIN PUBLIC KEY-----\n"
                                  "MCowBQYDK2VwAyEATUSAR1u1r6Fg5Zd6X+6A/e20IXd0ZX21u+IcdpH3jLg=\n"
                                  "-----END PUBLIC KEY-----\n");
    ck_assert_int_eq(require_rule(&requirements, rules[_i].rule, TAGGED, &err), rules[_i].code);
    assert_contains(err.message, rules[_i].message);
}

TEST(a_key_may_come_from_windows_or_have_a_comment) {
    _cleanup_(requirement_list_done) RequirementList requirements = {};
    _cleanup_(signature_done) Signature signature = sign_name(0, TAGGED);
    _cleanup_free_ char *pem = xstrdup("\xef\xbb\xbf# Release key\r\n");
    Error err;

    for (const char *c = key_pem(0); *c; c++)
        string_append(&pem, "%s%c", *c == '\n' ? "\r" : "", *c);
    scratch_write("/windows.pub", pem);
    assert_ok(require_rule(&requirements, "'keyPath':'/windows.pub'", TAGGED, &err));
    assert_verdict(&requirements, &signature, NULL);
}

static const char *const bundles[][2] = {
    { "{", "not JSON" },
    { "{\"messageSignature\":{}}", "no envelope" },
    { "{\"dsseEnvelope\":{\"payload\":\"\",\"payloadType\":\"\",\"signatures\":[]}}", "exactly one" },
    { "", "empty" },
};

TEST_EACH(a_malformed_bundle_is_explained, bundles) {
    const json_t *layer = test_json("{'mediaType':'application/vnd.dev.sigstore.bundle.v0.3+json'}");
    Signature signature;
    Error err;

    ck_assert_int_eq(signature_parse(layer, bundles[_i][0], strlen(bundles[_i][0]), &signature, &err),
                     IMAGE_INVALID);
    assert_contains(err.message, bundles[_i][1]);
}

TEST(a_signature_past_its_limit_is_not_fetched) {
    _cleanup_free_ char *digest = NULL;
    Error err;

    assert_ok(signature_layer_locate(test_json("{'digest':'" DIGEST "','size':262144}"), &digest, &err));
    ck_assert_int_lt(
        signature_layer_locate(test_json("{'digest':'" DIGEST "','size':262145}"), &digest, &err), 0);
    assert_contains(err.message, "limit of 262144 bytes");
    ck_assert_int_lt(signature_layer_locate(test_json("{'digest':'../x','size':1}"), &digest, &err), 0);
}

TEST(other_referrers_do_not_crowd_out_a_bundle) {
    json_t *index = test_json("{'manifests':[{'digest':'" DIGEST
                              "','artifactType':'application/vnd.dev.sigstore.bundle.v0.3+json'}]}");

    for (int i = 0; i < 2 * REFERRERS_MAX; i++)
        json_array_append(json_at(index, "manifests"),
                          test_json("{'digest':'%s'}", hash_of(&i, sizeof(i)).text));

    _cleanup_(string_list_done) StringList digests = referrers_select(index);
    ck_assert_uint_eq(digests.n, REFERRERS_MAX);
    ck_assert_str_eq(digests.items[0], DIGEST);
}
