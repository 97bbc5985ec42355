#include "agent/image/trust.h"
#include "agent/image/fault.h"
#include "common/util/file.h"

#define NAMESPACES_FOLDER "/etc/crio/policies"
#define POLICY_SIZE_MAX ((size_t) 4 * 1024 * 1024)
#define REQUIREMENTS_MAX 16 /* In one scope. */

void trust_policy_done(TrustPolicy *policy) {
    free(policy->path);
    json_decref(policy->json);
}

/* A file that we cannot access may still be a policy, so only a missing one lets the next path count. */
static bool path_may_exist(const char *path) {
    return access(path, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

/* The first of these replaces all the others. Returns NULL if there is none. */
static char *policy_path_find(const RuntimeConfig *runtime, const char *namespace) {
    const char *folder = json_string_at(runtime->settings, "crio.signature_policy_dir"),
               *root = runtime->root;
    const char *configured = json_string_at(runtime->settings, "crio.signature_policy");
    _cleanup_free_ char *of_namespace =
        xasprintf("%s%s/%s.json", root, isempty(folder) ? NAMESPACES_FOLDER : folder, strempty(namespace));
    _cleanup_free_ char *of_user = xasprintf("%s%s/.config/containers/policy.json", root, home_folder());
    _cleanup_free_ char *of_host = xasprintf("%s/etc/containers/policy.json", root);
    _cleanup_free_ char *of_vendor = xasprintf("%s/usr/share/containers/policy.json", root);

    if (!isempty(namespace) && path_may_exist(of_namespace))
        return TAKE_PTR(of_namespace);
    if (!isempty(configured))
        return xasprintf("%s%s", root, configured);
    if (access(of_user, F_OK) == 0)
        return TAKE_PTR(of_user);
    if (path_may_exist(of_host))
        return TAKE_PTR(of_host);
    return path_may_exist(of_vendor) ? TAKE_PTR(of_vendor) : NULL;
}

static bool is_object_or_absent(const json_t *json) {
    return !json || json_is_object(json);
}

/* Parses as strictly as CRI-O, which pulls nothing under a malformed policy. Skipping a bad part could skip a
 * rejection. */
static int policy_parse(const char *text, json_t **ret, Error *err) {
    const json_t *value;
    const char *key;
    json_error_t error;

    _cleanup_json_ json_t *json =
        json_loads(startswith(text, "\xef\xbb\xbf") ?: text, JSON_REJECT_DUPLICATES, &error);
    if (!json)
        return error_set(err, -EBADMSG, "line %d, column %d: %s", error.line, error.column, error.text);

    json_object_foreach(json, key, value)
        if (!streq(key, "default") && !streq(key, "transports"))
            return error_set(err, -EBADMSG, "the key \"%s\" is unknown", key);
    if (json_array_size(json_at(json, "default")) == 0)
        return error_set(err, -EBADMSG, "\"default\" must be a list of requirements");

    const json_t *transports = json_at(json, "transports"), *scopes = json_at(transports, "docker");
    if (!is_object_or_absent(transports) || !is_object_or_absent(scopes))
        return error_set(err, -EBADMSG, "\"transports\" and its \"docker\" must be objects");

    *ret = TAKE_PTR(json);
    return 0;
}

int trust_policy_read(const RuntimeConfig *runtime, const char *namespace, TrustPolicy *ret, Error *err) {
    _cleanup_(trust_policy_done)
        TrustPolicy policy = { .path = policy_path_find(runtime, namespace), .root = runtime->root };
    _cleanup_free_ char *text = NULL;

    if (policy.path && file_read(policy.path, POLICY_SIZE_MAX, &text, NULL, err) < 0)
        return error_prefix(err, IMAGE_REFUSED, "the signature policy");
    if (policy.path && policy_parse(text, &policy.json, err) < 0)
        return error_prefix(err, IMAGE_REFUSED, "%s", policy.path);

    *ret = TAKE_STRUCT(policy);
    return 0;
}

/* Lists the scopes that can match the image, from the most specific to the least. */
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

static int scope_entry_apply(const TrustPolicy *policy, const json_t *entry, const Reference *reference,
                             RequirementList *requirements, Error *err) {
    const char *type = strempty(json_string_at(entry, "type"));

    if (streq(type, "insecureAcceptAnything"))
        return 0;
    if (streq(type, "sigstoreSigned"))
        return requirements_add_sigstore(requirements, entry, policy->path, policy->root, reference, err);
    if (streq(type, "reject"))
        return error_set(err, IMAGE_INVALID, "%s rejects this image", policy->path);
    return error_set(
        err, IMAGE_INVALID,
        "%s demands a signature (\"%s\") for this image, and the agent can verify only sigstoreSigned",
        policy->path, type);
}

static int scope_apply(const TrustPolicy *policy, const json_t *entries, const Reference *reference,
                       RequirementList *requirements, Error *err) {
    int r = 0;

    if (json_array_size(entries) == 0)
        return error_set(err, IMAGE_REFUSED, "%s lists no requirement for this image", policy->path);
    if (json_array_size(entries) > REQUIREMENTS_MAX)
        return error_set(err, IMAGE_REFUSED, "%s lists more than %d requirements for this image",
                         policy->path, REQUIREMENTS_MAX);

    for (size_t i = 0; r >= 0 && i < json_array_size(entries); i++)
        r = scope_entry_apply(policy, json_array_get(entries, i), reference, requirements, err);
    return r;
}

int trust_policy_check(const TrustPolicy *policy, const Reference *reference, RequirementList *requirements,
                       Error *err) {
    if (!policy->path)
        return 0;
    return scope_apply(policy, requirements_find(policy->json, reference), reference, requirements, err);
}

static bool scope_survey(const TrustPolicy *policy, const char *name, const json_t *entries,
                         StringList *faults) {
    const Reference any = { (char[]){ "registry.invalid" }, (char[]){ "image" }, (char[]){ "1" } };
    _cleanup_(requirement_list_done) RequirementList requirements = {};
    Error err;

    int r = scope_apply(policy, entries, &any, &requirements, &err);
    if (r == IMAGE_REFUSED)
        string_list_addf(faults, "no image in the scope \"%s\" can be judged: %s", name, err.message);
    return r >= 0;
}

bool trust_policy_survey(const TrustPolicy *policy, StringList *faults) {
    json_t *scopes = json_at(policy->json, "transports.docker");
    const json_t *entries;
    const char *scope;
    bool accepts = false;

    if (!policy->path)
        return true;
    json_object_foreach(scopes, scope, entries)
        accepts |= scope_survey(policy, scope, entries, faults);

    /* The empty scope takes the default's place. */
    if (!json_object_get(scopes, ""))
        accepts |= scope_survey(policy, "default", json_at(policy->json, "default"), faults);
    return accepts;
}
