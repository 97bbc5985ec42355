#include "agent/image/trust.h"
#include "agent/image/fault.h"
#include "common/util/json.h"
#include "common/util/text.h"

#define POLICY_FILE "/etc/containers/policy.json"
#define POLICY_SIZE_MAX ((size_t) 4 * 1024 * 1024)

/* From the most specific to the least. */
static void scopes_list(const Reference *reference, StringList *scopes) {
    _cleanup_free_ char *full = reference_format(reference);
    _cleanup_free_ char *name = xasprintf("%s/%s", reference->registry, reference->repository);

    string_list_add(scopes, full);
    string_list_add(scopes, name);
    for (char *slash; (slash = strrchr(name, '/'));) {
        *slash = '\0';
        string_list_add(scopes, name);
    }

    name[strcspn(name, ":")] = '\0';
    for (const char *dot = name; (dot = strchr(dot, '.')); dot++)
        string_list_addf(scopes, "*%s", dot);
    string_list_add(scopes, "");
}

static const json_t *requirements_find(const json_t *policy, const Reference *reference) {
    _cleanup_(string_list_done) StringList scopes = {};

    scopes_list(reference, &scopes);
    LIST_FOREACH(scope, scopes) {
        const json_t *requirements = json_object_get(json_at(policy, "transports.docker"), *scope);
        if (requirements)
            return requirements;
    }
    return json_at(policy, "default");
}

int trust_check(const char *root, const Reference *reference, Error *err) {
    _cleanup_free_ char *path = xasprintf("%s" POLICY_FILE, root);
    _cleanup_json_ json_t *policy = NULL;
    const json_t *requirement;
    size_t i;

    int r = json_parse_file(path, POLICY_SIZE_MAX, &policy, err);
    if (r < 0)
        return r == -ENOENT ? 0 : IMAGE_REFUSED;

    const json_t *requirements = requirements_find(policy, reference);
    if (json_array_size(requirements) == 0)
        return error_set(err, IMAGE_REFUSED, "%s lists no requirement for this image", path);

    json_array_foreach(requirements, i, requirement) {
        const char *type = strempty(json_string_at(requirement, "type"));

        if (streq(type, "reject"))
            return error_set(err, IMAGE_INVALID, "%s rejects this image", path);
        if (!streq(type, "insecureAcceptAnything"))
            return error_set(
                err, IMAGE_INVALID,
                "%s demands a signature (\"%s\") for this image, and the agent cannot verify one", path,
                type);
    }
    return 0;
}
