/* Signatures, the keys and rules that they are held to, and artifacts. */

#include "agent/image/artifact.h"
#include "agent/image/hash.h"
#include "agent/image/verification.h"
#include "common/util/digest.h"
#include "coordinator/signature-rules.h"
#include "tests/fuzz/fuzz.h"

#define HEX "f20c43161d73848408ef247f0ec7111b19fe58ffebc0cbcaa0d2c8bda4967268"
#define IN_TOTO "application/vnd.in-toto+json"

static EVP_PKEY *signing_key(void) {
    static EVP_PKEY *key;

    if (!key)
        key = must(EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256"));
    return key;
}

static bool is_accepted(const Signature *signature, IdentityMatch match) {
    Requirement requirement = {
        (char[]){ "policy" }, { (EVP_PKEY *[]){ signing_key() }, 1 }, match, (char[]){ "r.example/tool" }
    };
    const RequirementList requirements = { &requirement, 1 };
    _cleanup_(verification_done) Verification verification = verification_start(&requirements, "sha256:" HEX);
    Error err;

    verification_add(&verification, signature);
    return verification_check(&verification, &err) >= 0;
}

static Signature sign(const char *type, const char *text) {
    _cleanup_hash_ EVP_MD_CTX *context = must(EVP_MD_CTX_new());
    _cleanup_free_ char *message =
        type ? xasprintf("DSSEv1 %zu %s %zu %s", strlen(type), type, strlen(text), text) : xstrdup(text);
    unsigned char value[128];
    size_t size = sizeof(value);

    assert(EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, signing_key()));
    assert(EVP_DigestSign(context, value, &size, (unsigned char *) message, strlen(message)));
    return (Signature){ base64_encode(text, strlen(text)), xstrdup(type), base64_encode(value, size) };
}

/* Mutation cannot forge a signature, so this signs each input to get past that check. */
FUZZ_JSON(signed_payload) {
    _cleanup_free_ char *text = json_canonical(json);
    _cleanup_(signature_done) Signature tagged = sign(NULL, text), bundled = sign(IN_TOTO, text);

    if (is_accepted(&tagged, IDENTITY_REPOSITORY))
        assert(strstr(text, "\"sha256:" HEX "\"") && strstr(text, "\"r.example/tool") &&
               strstr(text, "\"cosign container image signature\""));
    if (is_accepted(&bundled, IDENTITY_ANY))
        assert(strstr(text, "\"" HEX "\"") && strstr(text, "\"" SIGNATURE_PREDICATE_TYPE "\""));
}

static void check_signature(const json_t *layer, const char *blob) {
    _cleanup_(signature_done) Signature signature = {};
    Error err;

    if (signature_parse(layer, blob, strlen(blob), &signature, &err) < 0)
        return;
    fuzz_check_value(&signature_codec, &signature);
    assert(!is_accepted(&signature, IDENTITY_ANY));
}

FUZZ_JSON(signature_bundle) {
    _cleanup_json_ json_t *layer =
        must(json_pack("{ss}", "mediaType", "application/vnd.dev.sigstore.bundle.v0.3+json"));
    _cleanup_free_ char *text = json_canonical(json);

    check_signature(layer, text);
}

/* A manifest of signatures, or an index of referrers. Digests go into URLs. */
FUZZ_JSON(signature_manifest) {
    _cleanup_(string_list_done) StringList referrers = referrers_select(json);
    const json_t *layer;
    size_t i;
    Error err;

    assert(referrers.n <= REFERRERS_MAX);
    LIST_FOREACH(digest, referrers)
        assert(image_digest_hex(*digest));

    json_array_foreach(json_at(json, "layers"), i, layer) {
        _cleanup_free_ char *digest = NULL;

        if (signature_layer_kind(json, layer) == LAYER_OTHER ||
            signature_layer_locate(layer, &digest, &err) < 0)
            continue;
        assert(image_digest_hex(digest));
        check_signature(layer, "{}");
    }
}

FUZZ(public_key) {
    _cleanup_(public_key_freep) EVP_PKEY *key = NULL;
    Error err;

    if (public_key_parse(text, &key, &err) >= 0)
        assert(key && strstr(text, "-----BEGIN ") && !strstr(text, "PRIVATE KEY-----"));
}

FUZZ_JSON(signature_rules) {
    _cleanup_(signature_rules_done) SignatureRules rules = {};
    _cleanup_free_ char *text = json_canonical(json);
    Error err;

    if (signature_rules_parse(text, &rules, &err) < 0)
        return;

    fuzz_check_value(&signature_rules_codec, &rules);
    LIST_FOREACH(rule, rules) {
        const char *written =
            json_string_at(json_array_get(json, (size_t) (rule - rules.items)), "repository");
        _cleanup_free_ char *image = xasprintf("%s/image", streq(written, "*") ? "a.b" : written);
        _cleanup_(reference_done) Reference reference = {};

        assert(rule->keys.n > 0);
        if (reference_parse(image, &reference, NULL) >= 0)
            assert(signature_rules_find(&rules, image));
    }
}

/* An artifact's manifest, its config and the config.json in its layers. */
FUZZ_JSON(artifact) {
    const json_t *manifest = json_at(json, "manifest"), *config = json_at(json, "config");
    Error err;

    if (artifact_check_manifest(manifest, &err) >= 0)
        assert(document_is_artifact(manifest) && json_array_size(json_at(manifest, "layers")) > 0);
    if (artifact_check_config(config, &err) < 0 || !json_at(json, "file"))
        return;
    assert(json_object_size(config) == 2);

    _cleanup_free_ char *text = json_canonical(json_at(json, "file"));
    fuzz_put_file("config.json", text, strlen(text));
    if (artifact_check_tree(config, FUZZ_ROOT, &err) >= 0)
        assert(json_object_size(json_at(json, "file")) == json_object_size(json_at(config, "config")));
    else
        assert(!json_equal(json_at(json, "file"), json_at(config, "config")));
}
