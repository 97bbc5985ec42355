#include "common/api/validate.h"
#include "common/api/version.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define PACKAGE_NAME_MAX 43
#define CONFIG_KEY_MAX 253
#define OBJECT_NAME_MAX 253
#define ENTRY_NAME_MAX 63
#define VERSION_MAX 128
#define IMAGE_MAX 512
#define REASON_MAX 128

static bool consists_of(const char *s, const char *characters) {
    return !isempty(s) && s[strspn(s, characters)] == '\0';
}

static bool name_is_valid(const char *name) {
    size_t n = strlen(name);

    if (n < 2 || n > PACKAGE_NAME_MAX)
        return false;
    if (!consists_of(name, LOWER DIGITS "-"))
        return false;
    return strchr(LOWER, name[0]) && strchr(LOWER, name[n - 1]);
}

static bool config_key_is_valid(const char *key) {
    if (streq(key, ".") || streq(key, ".."))
        return false;
    return consists_of(key, LOWER UPPER DIGITS "-._") && strlen(key) <= CONFIG_KEY_MAX;
}

/* A colon before the last slash is a port. */
static char *image_tag(const char *image) {
    const char *slash = strrchr(image, '/');

    return strchr(slash ? slash : image, ':');
}

static int image_validate(const Package *package, Error *err) {
    if (isempty(package->image) || strpbrk(package->image, " \t\n\v\f\r"))
        return error_set(err, -EINVAL, "image: must be a repository, with no white space");
    if (strchr(package->image, '@'))
        return error_set(err, -EINVAL, "image: has a digest; move it to containerSHA");
    if (image_tag(package->image))
        return error_set(err, -EINVAL, "image: has a tag; remove it, since version is the tag");
    if (isempty(package->container_sha))
        return 0;

    const char *hex = startswith(package->container_sha, "sha256:");
    if (!hex || strlen(hex) != 64 || !consists_of(hex, DIGITS "abcdef"))
        return error_set(err, -EINVAL, "containerSHA: must be sha256: and 64 lower-case hex digits");
    return 0;
}

static bool pattern_is_used(const Package *package, const char *pattern) {
    LIST_FOREACH(file, package->config_map)
        if (config_pattern_matches(pattern, file->key))
            return true;
    return false;
}

static int config_validate(const Package *package, Error *err) {
    LIST_FOREACH(file, package->config_map)
        if (!config_key_is_valid(file->key))
            return error_set(err, -EINVAL,
                             "configMap.%.300s: is not a usable file name; use up to %d letters, digits, "
                             "\"-\", \"_\" and \".\"",
                             file->key, CONFIG_KEY_MAX);

    LIST_FOREACH(rule, package->config_interrupts)
        if (!pattern_is_used(package, rule->pattern))
            return error_set(err, -EINVAL,
                             "configInterrupts.%.300s: matches no key of configMap; use a key, or a pattern "
                             "with * that matches one",
                             rule->pattern);
    return 0;
}

static int resources_validate(const PackageResources *resources, Error *err) {
    int set = (resources->cpu_request_milli > 0) + (resources->cpu_limit_milli > 0) +
              (resources->memory_request_milli > 0) + (resources->memory_limit_milli > 0);

    if (set != 0 && set != 4)
        return error_set(err, -EINVAL,
                         "resources: set all of cpuRequest, cpuLimit, memoryRequest and memoryLimit above 0, "
                         "or none");
    if (resources->cpu_limit_milli < resources->cpu_request_milli)
        return error_set(err, -EINVAL, "resources.cpuLimit: must be at least cpuRequest");
    if (resources->memory_limit_milli < resources->memory_request_milli)
        return error_set(err, -EINVAL, "resources.memoryLimit: must be at least memoryRequest");
    return 0;
}

static int dependencies_validate(const Revision *revision, const Package *package, Error *err) {
    LIST_FOREACH(wanted, package->depends_on) {
        const Package *other = revision_find(revision, wanted->key);

        if (!other)
            return error_set(err, -ELOOP,
                             "dependsOn.%s: is not a package of this resource; add the package or remove the "
                             "entry",
                             wanted->key);
        if (!streq(other->version, wanted->value))
            return error_set(err, -ELOOP, "dependsOn.%s: must be \"%s\", the version of that package",
                             wanted->key, other->version);
    }
    return 0;
}

static int package_validate(const Revision *revision, const Package *package, Error *err) {
    if (!version_is_valid(package->version))
        return error_set(err, -EINVAL,
                         "version: must be a semantic version with no leading zeros, such as 1.2.3");
    if (package->uninstall_apply && !package->uninstall_enabled)
        return error_set(err, -EINVAL,
                         "uninstall.apply: needs uninstall.enabled; set that too, or remove apply");
    if (package->verify && package->verify->interval > 0 && package->verify->interval < USEC_PER_SEC)
        return error_set(err, -EINVAL, "verify.interval: must be at least 1s, or 0 for no regular checks");

    int r = image_validate(package, err);
    if (r >= 0)
        r = config_validate(package, err);
    if (r >= 0)
        r = resources_validate(&package->resources, err);
    if (r >= 0)
        r = dependencies_validate(revision, package, err);
    return r;
}

/* The index of a dependency that has no position in the order yet, or -1. */
static ssize_t first_unordered(const Revision *revision, size_t i, const bool *ordered) {
    LIST_FOREACH(wanted, revision->packages.items[i].depends_on) {
        const Package *dependency = revision_find(revision, wanted->key);

        /* dependencies_validate() has checked this. */
        assert(dependency);

        ssize_t other = dependency - revision->packages.items;
        if (!ordered[other])
            return other;
    }
    return -1;
}

static int cycle_describe(const Revision *revision, size_t start, const bool *ordered, Error *err) {
    const Package *packages = revision->packages.items;
    _cleanup_free_ char *path = NULL;

    /* `start` may depend on the cycle without being in it. After one step for each package, the walk is in
     * it. */
    for (size_t step = 0; step < revision->packages.n; step++)
        start = (size_t) first_unordered(revision, start, ordered);

    size_t i = start;
    do {
        i = (size_t) first_unordered(revision, i, ordered);
        string_append(&path, " -> %s", packages[i].name);
    } while (i != start);

    return error_set(err, -ELOOP, "spec.packages.%s.dependsOn: forms the cycle %s%s; remove an entry of it",
                     packages[start].name, packages[start].name, path);
}

static int order_validate(const Revision *revision, Error *err) {
    if (!revision->packages.items)
        return 0;

    _cleanup_free_ bool *ordered = xcalloc(revision->packages.n + 1, sizeof(bool));

    for (bool grown = true; grown;) {
        grown = false;
        for (size_t i = 0; i < revision->packages.n; i++)
            if (!ordered[i] && first_unordered(revision, i, ordered) < 0)
                grown = ordered[i] = true;
    }

    for (size_t i = 0; i < revision->packages.n; i++)
        if (!ordered[i])
            return cycle_describe(revision, i, ordered, err);
    return 0;
}

/* An upper bound on the string's size in the API server's JSON, which escapes some characters. */
static size_t stored_length(const char *s) {
    size_t length = 0;

    for (s = strempty(s); *s; s++)
        length += (unsigned char) *s < ' ' || (unsigned char) *s > '~' || strchr("\"\\<>&", *s) ? 6 : 1;
    return length;
}

/* Limits the fields that are copied to Nodes and into the status. */
static int lengths_validate(const Entry *entry, Error *err) {
    const struct {
        const char *field, *value;
        size_t most;
    } fields[] = {
        { "name", entry->name, ENTRY_NAME_MAX },
        { "version", entry->version, VERSION_MAX },
        { "image", entry->image, IMAGE_MAX },
        { "containerSHA", entry->container_sha, VERSION_MAX },
    };

    ARRAY_FOREACH(row, fields)
        if (stored_length(row->value) > row->most)
            return error_set(err, -E2BIG, "%s: is over the limit of %zu bytes", row->field, row->most);
    return 0;
}

static int package_check_limits(const Package *package, Error *err) {
    /* The names from all resources go into one Role, which must stay small enough to store. */
    LIST_FOREACH(variable, package->env)
        if (variable->source && MAX(stored_length(variable->source->secret.name),
                                    stored_length(variable->source->config_map.name)) > OBJECT_NAME_MAX)
            return error_set(err, -E2BIG,
                             "env: the name of a Secret or ConfigMap is over the limit of %d bytes",
                             OBJECT_NAME_MAX);

    return lengths_validate(
        &(Entry){ .name = package->name, .version = package->version, .image = package->image }, err);
}

static int revision_check_limits(const Revision *revision, Error *err) {
    size_t files = 0, patterns = 0, variables = 0;

    LIST_FOREACH(package, revision->packages) {
        Error inner;

        if (package_check_limits(package, &inner) < 0)
            return error_set(err, -E2BIG, "spec.packages.%.300s.%s", package->name, inner.message);
        files += package->config_map.n;
        patterns += package->config_interrupts.n;
        variables += package->env.n;
    }

    _cleanup_json_ json_t *json = codec_encode(&revision_codec, revision);
    const struct {
        const char *what;
        size_t count, most;
    } totals[] = {
        { "packages", revision->packages.n, REVISION_PACKAGES_MAX },
        { "keys of configMap", files, REVISION_FILES_MAX },
        { "keys of configInterrupts", patterns, REVISION_PATTERNS_MAX },
        { "variables in env", variables, REVISION_VARIABLES_MAX },
        { "bytes", json_dumpb(json, NULL, 0, JSON_COMPACT), REVISION_SIZE_MAX },
    };

    ARRAY_FOREACH(row, totals)
        if (row->count > row->most)
            return error_set(err, -E2BIG,
                             "spec.packages: %zu %s are over the limit of %zu; split the resource",
                             row->count, row->what, row->most);
    return 0;
}

int revision_validate(const Revision *revision, Error *err) {
    if (revision_check_limits(revision, err) < 0)
        return -E2BIG;

    LIST_FOREACH(package, revision->packages) {
        Error inner;

        if (!name_is_valid(package->name))
            return error_set(err, -EINVAL,
                             "spec.packages.%.300s: rename the package to 2 to %d lower-case letters, digits "
                             "and hyphens, with a letter first and last",
                             package->name, PACKAGE_NAME_MAX);

        int r = package_validate(revision, package, &inner);
        if (r < 0)
            return error_set(err, r, "spec.packages.%s.%s", package->name, inner.message);
    }
    return order_validate(revision, err);
}

void revision_drop_image_tags(Revision *revision) {
    LIST_FOREACH(package, revision->packages) {
        char *tag = strchr(package->image, '@') ? NULL : image_tag(package->image);

        if (tag)
            *tag = '\0';
    }
}

static int entry_validate(const Entry *entry, size_t count, Error *err) {
    if (count > ENTRIES_MAX)
        return error_set(err, -EBADMSG, "%zu entries are over the limit of %d", count, ENTRIES_MAX);
    if (lengths_validate(entry, err) < 0)
        return error_prefix(err, -EBADMSG, "%.*s", ENTRY_NAME_MAX, entry->name);

    /* These characters are the separators in a stamp and in an entry's key. */
    if (strpbrk(entry->name, ",|") || strpbrk(entry->version, ",|"))
        return error_set(err, -EBADMSG, "%s: a name or a version must not hold \",\" or \"|\"", entry->name);
    return 0;
}

int node_state_validate(const NodeState *state, Error *err) {
    LIST_FOREACH(item, *state) {
        const Entry entry = { .name = item->name,
                              .version = item->version,
                              .image = item->image,
                              .container_sha = item->container_sha };

        if (entry_validate(&entry, state->n, err) < 0)
            return -EBADMSG;
    }
    return 0;
}

int report_validate(const Report *report, Error *err) {
    size_t longest_reason = stored_length(report->wait.reason);

    LIST_FOREACH(resource, report->resources) {
        LIST_FOREACH(entry, resource->entries)
            if (entry_validate(entry, resource->entries.n, err) < 0)
                return error_prefix(err, -EBADMSG, "the entries of %.100s", resource->name);
        LIST_FOREACH(blocker, resource->blockers)
            longest_reason = MAX(longest_reason, stored_length(blocker->reason));
        LIST_FOREACH(failure, resource->failures)
            longest_reason = MAX(longest_reason, stored_length(failure->reason));
    }
    if (longest_reason > REASON_MAX)
        return error_set(err, -EBADMSG, "a reason is over the limit of %d bytes", REASON_MAX);
    return 0;
}
