#include "common/manifest/manifest.h"

const KubeResource *manifest_collection(const ManifestObject *manifest) {
    if (manifest->type == MANIFEST_MAINTENANCE)
        return &maintenance_collection;
    return &(manifest->type == MANIFEST_POLICY ? policy_collections : resource_collections)[manifest->kind];
}

const char *manifest_kind_name(const ManifestObject *manifest) {
    if (manifest->type == MANIFEST_MAINTENANCE)
        return MAINTENANCE_KIND;
    return manifest->type == MANIFEST_POLICY ? POLICY_KIND : kind_to_string(manifest->kind);
}

static ManifestType manifest_type_from_kind(const char *kind) {
    if (streq(kind, MAINTENANCE_KIND))
        return MANIFEST_MAINTENANCE;
    return streq(kind, POLICY_KIND) ? MANIFEST_POLICY : MANIFEST_RESOURCE;
}

static int array_walk(const json_t *array, const char *noun, ManifestVisitor *visit, void *userdata,
                      Error *err);

int manifest_walk_document(json_t *document, ManifestVisitor *visit, void *userdata, Error *err) {
    const char *kind = json_string_at(document, "kind");
    const json_t *items = json_object_get(document, "items");

    if (isempty(kind))
        return error_set(err, -EBADMSG, "is not a Kubernetes object: it has no kind");
    if (endswith(kind, "List") && json_is_array(items))
        return array_walk(items, "item", visit, userdata, err);
    return visit(document, userdata, err);
}

static int array_walk(const json_t *array, const char *noun, ManifestVisitor *visit, void *userdata,
                      Error *err) {
    for (size_t i = 0; i < json_array_size(array); i++) {
        int r = manifest_walk_document(json_array_get(array, i), visit, userdata, err);
        if (r < 0)
            return error_prefix(err, r, "%s %zu", noun, i + 1);
    }
    return 0;
}

int manifest_walk(const json_t *documents, ManifestVisitor *visit, void *userdata, Error *err) {
    return array_walk(documents, "document", visit, userdata, err);
}

/* The Kind whose group an `apiVersion` is in, or -EINVAL. */
static int kind_from_api_version(const char *api) {
    for (Kind kind = 0; kind < _KIND_MAX; kind++)
        if (startswith(api, kind_group(kind)))
            return (int) kind;
    return -EINVAL;
}

int manifest_identify(json_t *object, ManifestObject *ret, Error *err) {
    const char *api = strempty(json_string_at(object, "apiVersion")), *kind = json_string_at(object, "kind");
    int by_name = kind_from_string(kind), by_group = kind_from_api_version(api);

    if (by_name < 0 && by_group < 0)
        return 0;

    const ManifestObject manifest = {
        .kind = (Kind) (by_name >= 0 ? by_name : by_group),
        .type = manifest_type_from_kind(kind),
        .name = json_string_at(object, "metadata.name"),
        .object = object,
    };
    const char *wanted_api = manifest_collection(&manifest)->api_version;

    if (by_name < 0 && manifest.type == MANIFEST_RESOURCE)
        return error_set(err, -EBADMSG,
                         "kind: expected %s, " POLICY_KIND " or " MAINTENANCE_KIND ", found \"%s\"",
                         kind_to_string(manifest.kind), kind);
    if (!streq(api, wanted_api))
        return error_set(err, -EBADMSG, "apiVersion: expected %s for a %s, found \"%s\"", wanted_api, kind,
                         api);

    *ret = manifest;
    return 1;
}
