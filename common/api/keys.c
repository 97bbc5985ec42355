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
const KubeResource maintenance_collection = { API_GROUP "/" API_VERSION, "maintenancepolicies" };

const char *kind_group(Kind kind) {
    return kind == KIND_SKYHOOK ? API_GROUP_LEGACY : API_GROUP;
}

char *key_new(Kind kind, const char *name, const char *resource) {
    return xasprintf("%s/%s%s%s", kind_group(kind), name, resource ? "_" : "", strempty(resource));
}

bool key_is_true(const StringMap *map, Kind kind, const char *name) {
    LIST_FOREACH(pair, *map)
        if (streq(pair->value, "true") && streq(key_in_group(pair->key, kind), name))
            return true;
    return false;
}

const char *key_in_group(const char *key, Kind kind) {
    const char *rest = startswith(key, kind_group(kind));

    return rest && *rest == '/' ? rest + 1 : NULL;
}

const char *key_without_group(const char *key) {
    return key_in_group(key, KIND_NODEWRIGHT) ?: key_in_group(key, KIND_SKYHOOK);
}

const char *cordon_hold_resource(const char *key) {
    return startswith(strempty(key_without_group(key)), "cordon_");
}
