#include <regex.h>

#include "common/api/reference.h"
#include "common/util/text.h"

#define REFERENCE_MAX 512

#define LABEL "[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?"
#define COMPONENT "[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*"
#define REGISTRY_PATTERN "^(" LABEL "(\\." LABEL ")*|\\[[a-fA-F0-9:]+\\])(:[0-9]{1,5})?$"
#define REPOSITORY_PATTERN "^" COMPONENT "(/" COMPONENT ")*$"
#define TAG_PATTERN "^[a-zA-Z0-9_][a-zA-Z0-9_.-]*$"
#define TAG_MAX 128

static bool pattern_matches(const char *pattern, const char *text) {
    regex_t regex;

    (void) must(regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) == 0 ? &regex : NULL);
    bool matches = regexec(&regex, text, 0, NULL, 0) == 0;
    regfree(&regex);
    return matches;
}

const char *image_digest_hex(const char *digest) {
    const char *hex = startswith(strempty(digest), "sha256:");

    if (!hex)
        return NULL;
    return strlen(hex) == 64 && strspn(hex, "0123456789abcdef") == 64 ? hex : NULL;
}

/* Ends a string at `separator`, which may be NULL, and returns a copy of what followed it. */
static char *cut_off(char *separator) {
    if (!separator)
        return NULL;

    *separator = '\0';
    return xstrdup(separator + 1);
}

static void reference_split_name(Reference *reference, const char *name) {
    size_t length = strcspn(name, "/");
    _cleanup_free_ char *first = xstrndup(name, length);
    bool is_host =
        name[length] && (strpbrk(first, ".:ABCDEFGHIJKLMNOPQRSTUVWXYZ") || streq(first, "localhost"));
    const char *path = is_host ? name + length + 1 : name;

    reference->registry = xstrdup(is_host && !streq(first, "index." DOCKER_HUB) ? first : DOCKER_HUB);
    bool is_official = streq(reference->registry, DOCKER_HUB) && !strchr(path, '/');
    reference->repository = xasprintf("%s%s", is_official ? "library/" : "", path);
}

static int reference_check(const Reference *reference, Error *err) {
    if (!pattern_matches(REGISTRY_PATTERN, reference->registry))
        return error_set(err, -EBADMSG, "\"%s\" is not a registry's host", reference->registry);
    if (!pattern_matches(REPOSITORY_PATTERN, reference->repository))
        return error_set(err, -EBADMSG,
                         "\"%s\" is not a repository's name: use lowercase letters, digits and separators",
                         reference->repository);
    if (reference->tag && (strlen(reference->tag) > TAG_MAX || !pattern_matches(TAG_PATTERN, reference->tag)))
        return error_set(err, -EBADMSG, "\"%s\" is not a tag: use up to %d letters, digits and \"_.-\"",
                         reference->tag, TAG_MAX);
    if (reference->digest && !image_digest_hex(reference->digest))
        return error_set(err, -EBADMSG, "\"%s\" is not \"sha256:\" and 64 lowercase hex digits",
                         reference->digest);
    return 0;
}

int reference_parse(const char *text, Reference *ret, Error *err) {
    _cleanup_(reference_done) Reference reference = {};

    if (strlen(text) > REFERENCE_MAX)
        return error_set(err, -EBADMSG, "the reference is over the limit of %d bytes", REFERENCE_MAX);

    _cleanup_free_ char *name = xstrdup(text);
    reference.digest = cut_off(strchr(name, '@'));

    char *colon = strrchr(name, ':');
    if (colon && !strchr(colon, '/'))
        reference.tag = cut_off(colon);
    reference_split_name(&reference, name);

    int r = reference_check(&reference, err);
    if (r < 0)
        return r;

    if (reference.digest || !reference.tag)
        string_set(&reference.tag, reference.digest ? NULL : "latest");
    *ret = TAKE_STRUCT(reference);
    return 0;
}

void reference_done(Reference *reference) {
    free(reference->registry);
    free(reference->repository);
    free(reference->tag);
    free(reference->digest);
    *reference = (Reference){};
}

char *reference_format(const Reference *reference) {
    return xasprintf("%s/%s%c%s", reference->registry, reference->repository, reference->digest ? '@' : ':',
                     reference->digest ? reference->digest : reference->tag);
}

char *reference_with_digest(const char *image, const char *digest) {
    _cleanup_(reference_done) Reference reference = {};

    if (reference_parse(image, &reference, NULL) < 0)
        return NULL;
    return xasprintf("%s/%s@%s", reference.registry, reference.repository, digest);
}
