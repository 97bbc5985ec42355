#include "coordinator/signature-rules.h"
#include "tests/unit/test.h"

#define KEY_BODY                                                          \
    "MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEXakTdE/FmDIj6tMpSO6ozR9U0Hdg\\n" \
    "HgXO/A44AqaTiFwP4M7ij4YIKayo9Oab7jNPxbZmaNFXF9HUls5bDqwmpA=="
#define KEY "-----BEGIN PUBLIC KEY-----\\n" KEY_BODY "\\n-----END PUBLIC KEY-----\\n"
#define RULE(repository) "{'repository':'" repository "','keys':['" KEY "']}"

static int parse(const char *json, SignatureRules *ret, Error *err) {
    _cleanup_free_ char *text = json_canonical(test_json("%s", json));

    return signature_rules_parse(text, ret, err);
}

static const struct {
    const char *image;
    int rule;
} images[] = {
    { "example.com/team/a", 1 },
    { "example.com/team/a/b", 1 },
    { "example.com/team/ab", 0 },
    { "EXAMPLE.com:443/team/a", 1 },
    { "example.com:0443/team/a", 1 },
    { "example.com:5000/team/a", -1 },
    { "example.community/team/a", -1 },
    { "tool", 2 },
    { "index.docker.io/library/tool", 2 },
    { "registry-1.docker.io/library/tool", 2 },
    { "other/tool", -1 },
    { "another", 3 },
};

TEST_EACH(the_most_specific_rule_applies_however_the_image_is_spelled, images) {
    _cleanup_(signature_rules_done) SignatureRules rules = {};
    Error err;

    assert_ok(parse("[" RULE("example.com") "," RULE("example.com/team/a") "," RULE(
                        "docker.io/tool") "," RULE("docker.io/library") "]",
                    &rules, &err));
    ck_assert_ptr_eq(signature_rules_find(&rules, images[_i].image),
                     images[_i].rule < 0 ? NULL : &rules.items[images[_i].rule].keys);
}

TEST(a_star_covers_every_image) {
    _cleanup_(signature_rules_done) SignatureRules rules = {};
    Error err;

    assert_ok(parse("[" RULE("*") "]", &rules, &err));
    ck_assert_ptr_nonnull(signature_rules_find(&rules, "10.0.0.1:5000/a"));
}

static const struct {
    const char *json;
    const char *message;
} mistakes[] = {
    { "[" RULE("team/a") "]", "must be \"*\", or a registry's host" },
    { "[" RULE("example.com/a:1.0") "]", "and no tag" },
    { "[" RULE("example.com/*") "]", "must be \"*\", or a registry's host" },
    { "[" RULE("example.com") "," RULE("Example.com:443") "]", "[1]: repository: an earlier rule" },
    { "[{'repository':'*','keys':[]}]", "keys: there must be 1 to 16" },
    { "[{'repository':'*','keys':['cosign.pub']}]", "keys[0]: it is not a public key" },
    { "[{'repository':'*','keys':['" KEY KEY "']}]", "more than one key" },
    { "[{'repository':'*','keys':['-----BEGIN ENCRYPTED SIGSTORE PRIVATE KEY-----']}]", "a private key" },
    { "[{'repository':'*','keys':['" KEY "'],'issuer':'x'}]", "[0].issuer: no such field" },
};

TEST_EACH(a_rule_that_would_not_do_what_it_seems_to_is_refused, mistakes) {
    SignatureRules rules;
    Error err;

    ck_assert_int_eq(parse(mistakes[_i].json, &rules, &err), -EBADMSG);
    assert_contains(err.message, mistakes[_i].message);
}
