#include <ctype.h>

#include "common/api/reference.h"
#include "common/util/public-key.h"
#include "coordinator/signature-rules.h"

#define HTTPS_PORT 443

static const Field rule_fields[] = {
    FIELD(SignatureRule, repository, "repository", codec_string, FIELD_REQUIRED),
    FIELD(SignatureRule, keys, "keys", codec_string_list, FIELD_REQUIRED),
    {},
};
static const Codec rule_codec = CODEC_STRUCT(SignatureRule, rule_fields);
const Codec signature_rules_codec = CODEC_LIST(rule_codec);

/* Spells a registry in one way, so that a NodeWright cannot escape a rule by another spelling. */
static char *registry_normalize(const char *registry) {
    const char *colon = strchr(strrchr(registry, ']') ?: registry, ':');
    char *name = xstrndup(registry, colon ? (size_t) (colon - registry) : strlen(registry));
    long port = colon ? strtol(colon + 1, NULL, 10) : HTTPS_PORT;

    for (char *c = name; *c; c++)
        *c = (char) tolower((unsigned char) *c);
    if (streq(name, DOCKER_HUB_HOST) || streq(name, "index." DOCKER_HUB))
        string_set(&name, DOCKER_HUB);
    if (port != HTTPS_PORT)
        string_append(&name, ":%ld", port);
    return name;
}

static int rule_normalize_repository(SignatureRule *rule, Error *err) {
    _cleanup_(reference_done) Reference reference = {};

    if (streq(rule->repository, "*")) {
        string_set(&rule->repository, "");
        return 0;
    }

    /* A registry alone is no reference, so this parses an image below it. */
    const char *path = strchrnul(rule->repository, '/');
    _cleanup_free_ char *host = xstrndup(rule->repository, (size_t) (path - rule->repository));
    _cleanup_free_ char *image = xasprintf("%s/image", rule->repository);

    bool has_registry = strpbrk(host, ".:") || streq(host, "localhost");
    if (!has_registry || reference_parse(image, &reference, NULL) < 0)
        return error_set(
            err, -EBADMSG,
            "repository: \"%.100s\" must be \"*\", or a registry's host with an optional path, and no tag",
            rule->repository);

    _cleanup_free_ char *registry = registry_normalize(host);
    string_take(&rule->repository, xasprintf("%s%s", registry, path));
    return 0;
}

static int rule_check(SignatureRule *rule, const SignatureRules *all, Error *err) {
    int r = rule_normalize_repository(rule, err);
    if (r < 0)
        return r;

    for (const SignatureRule *earlier = all->items; earlier < rule; earlier++)
        if (streq(earlier->repository, rule->repository))
            return error_set(err, -EBADMSG, "repository: an earlier rule has the same; join their keys");
    if (rule->keys.n == 0 || rule->keys.n > SIGNATURE_RULE_KEYS_MAX)
        return error_set(err, -EBADMSG, "keys: there must be 1 to %d", SIGNATURE_RULE_KEYS_MAX);

    for (size_t i = 0; i < rule->keys.n; i++) {
        _cleanup_(public_key_freep) EVP_PKEY *key = NULL;

        r = public_key_parse(rule->keys.items[i], &key, err);
        if (r < 0)
            return error_prefix(err, r, "keys[%zu]", i);
    }
    return 0;
}

int signature_rules_parse(const char *text, SignatureRules *ret, Error *err) {
    _cleanup_(signature_rules_done) SignatureRules rules = {};
    _cleanup_json_ json_t *json = NULL;

    int r = json_parse(text, strlen(text), &json, err);
    if (r >= 0)
        r = codec_decode(&signature_rules_codec, json, &rules, err);
    if (r < 0)
        return r;

    _cleanup_free_ char *unknown = codec_find_unknown(&signature_rules_codec, json);
    if (unknown)
        return error_set(err, -EBADMSG, "%s: no such field", unknown);
    if (rules.n > SIGNATURE_RULES_MAX)
        return error_set(err, -EBADMSG, "there are more than %d rules", SIGNATURE_RULES_MAX);

    for (size_t i = 0; i < rules.n; i++) {
        r = rule_check(&rules.items[i], &rules, err);
        if (r < 0)
            return error_prefix(err, r, "[%zu]", i);
    }

    *ret = TAKE_STRUCT(rules);
    return 0;
}

/* The length of the name after the rule's part, or SIZE_MAX if the rule does not cover it. */
static size_t rule_leaves(const SignatureRule *rule, const char *name) {
    const char *rest = startswith(name, rule->repository);

    if (!rest)
        return SIZE_MAX;
    return isempty(rule->repository) || *rest == '\0' || *rest == '/' ? strlen(rest) : SIZE_MAX;
}

const StringList *signature_rules_find(const SignatureRules *rules, const char *image) {
    _cleanup_(reference_done) Reference reference = {};
    const SignatureRule *best = NULL;

    /* No agent can pull an image whose name cannot be parsed. */
    if (rules->n == 0 || reference_parse(image, &reference, NULL) < 0)
        return NULL;

    _cleanup_free_ char *registry = registry_normalize(reference.registry);
    _cleanup_free_ char *name = xasprintf("%s/%s", registry, reference.repository);

    /* People leave out the "library/" of Docker Hub's official images. */
    const char *official = startswith(name, DOCKER_HUB "/library/");
    _cleanup_free_ char *short_name = official ? xasprintf(DOCKER_HUB "/%s", official) : xstrdup(name);

    /* The most specific rule leaves the least of the name unsaid. */
    size_t least = SIZE_MAX;
    LIST_FOREACH(rule, *rules) {
        size_t unsaid = rule_leaves(rule, name);

        if (unsaid == SIZE_MAX)
            unsaid = rule_leaves(rule, short_name);
        if (unsaid < least) {
            least = unsaid;
            best = rule;
        }
    }
    return best ? &best->keys : NULL;
}
