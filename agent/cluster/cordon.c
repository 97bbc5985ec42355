#include "agent/cluster/cordon.h"

/* The lasting cordon of `runtimeRequiredCordonAfter` counts as a hold that nobody releases. */
static bool key_is_hold(const char *key) {
    for (Kind kind = 0; kind < _KIND_MAX; kind++) {
        const char *name = startswith(key, kind_group(kind));

        if (name && (startswith(name, "/cordon_") || streq(name, "/runtimeRequiredCordon")))
            return true;
    }
    return false;
}

static size_t count_holds(const OwnNode *node) {
    size_t n = 0;

    LIST_FOREACH(annotation, node->annotations)
        n += key_is_hold(annotation->key);
    return n;
}

json_t *cordon_place_patch(const OwnNode *node, Kind kind, const char *resource) {
    _cleanup_free_ char *key = key_new(kind, "cordon", resource);

    if (node->unschedulable && (string_map_get(&node->annotations, key) || count_holds(node) == 0))
        return NULL;

    return must(json_pack("{s:{s:{s:s}}, s:{s:b}}", "metadata", "annotations", key, "true", "spec",
                          "unschedulable", true));
}

json_t *cordon_release_patch(const OwnNode *node, const char *resource) {
    _cleanup_json_ json_t *removed = must(json_object());

    for (Kind kind = 0; kind < _KIND_MAX; kind++) {
        _cleanup_free_ char *key = key_new(kind, "cordon", resource);

        if (string_map_get(&node->annotations, key))
            json_object_set_new(removed, key, json_null());
    }
    if (json_object_size(removed) == 0)
        return NULL;

    json_t *patch = must(json_object());
    json_put(patch, "metadata.annotations", json_incref(removed));
    if (count_holds(node) == json_object_size(removed))
        json_put(patch, "spec.unschedulable", json_null());
    return patch;
}
