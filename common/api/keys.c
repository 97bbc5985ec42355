#include "common/api/keys.h"

static const char *const kind_names[_KIND_MAX] = {
    [KIND_NODEWRIGHT] = "NodeWright",
    [KIND_SKYHOOK] = "Skyhook",
};
const Codec kind_codec = CODEC_ENUM(kind_names);

const KubeResource resource_collections[_KIND_MAX] = {
    [KIND_NODEWRIGHT] = { API_GROUP "/" API_VERSION, "nodewrights" },
    [KIND_SKYHOOK] = { API_GROUP_LEGACY "/" API_VERSION, "skyhooks" },
};
const KubeResource policy_collections[_KIND_MAX] = {
    [KIND_NODEWRIGHT] = { API_GROUP "/" API_VERSION, "deploymentpolicies" },
    [KIND_SKYHOOK] = { API_GROUP_LEGACY "/" API_VERSION, "deploymentpolicies" },
};
const KubeResource assignment_collection = { API_GROUP "/" API_VERSION, "nodeassignments" };

const char *kind_group(Kind kind) {
    return kind == KIND_SKYHOOK ? API_GROUP_LEGACY : API_GROUP;
}

char *key_new(Kind kind, const char *name, const char *resource) {
    return xasprintf("%s/%s%s%s", kind_group(kind), name, resource ? "_" : "", strempty(resource));
}

bool key_is_true(const StringMap *map, Kind kind, const char *name) {
    _cleanup_free_ char *key = key_new(kind, name, NULL);

    return streq(string_map_get(map, key), "true");
}
