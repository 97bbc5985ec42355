#include "agent/cluster/node.h"

#define FIELD_MANAGER "nodewright-agent"

static const Field address_fields[] = {
    FIELD(NodeAddress, type, "type", codec_string, 0),
    FIELD(NodeAddress, address, "address", codec_string, 0),
    {},
};
static const Codec address_codec = CODEC_STRUCT(NodeAddress, address_fields);
static const Codec addresses_codec = CODEC_LIST(address_codec);

static const Field volume_fields[] = {
    FIELD(AttachedVolume, name, "name", codec_text, FIELD_REQUIRED),
    {},
};
static const Codec volume_codec = CODEC_STRUCT(AttachedVolume, volume_fields);
static const Codec volumes_codec = CODEC_LIST(volume_codec);

/* Keeps one entry of `managedFields`: another manager of `unschedulable`, if possible one that applied it. */
static int cordoned_by_decode(const Codec *codec, const json_t *json, void *value, Error *err) {
    FieldManager *kept = value;
    const json_t *entry;
    size_t i;

    json_array_foreach(json, i, entry) {
        const char *manager = strempty(json_string_at(entry, "manager"));

        if (!json_at(entry, "fieldsV1.f:spec.f:unschedulable") || streq(manager, FIELD_MANAGER))
            continue;

        string_set(&kept->name, manager);
        kept->applied = streq(json_string_at(entry, "operation"), "Apply");
        if (kept->applied)
            break;
    }
    return 0;
}

static json_t *cordoned_by_encode(const Codec *codec, const void *value) {
    const FieldManager *manager = value;

    return json_pack("[{so ss s{s{s{}}}}]", "manager", json_text(manager->name), "operation",
                     manager->applied ? "Apply" : "Update", "fieldsV1", "f:spec", "f:unschedulable");
}

static void cordoned_by_own(const Codec *codec, void *value) {
    codec_string.operations->own(&codec_string, &((FieldManager *) value)->name);
}

static void cordoned_by_done(const Codec *codec, void *value) {
    string_set(&((FieldManager *) value)->name, NULL);
}

static const CodecOperations cordoned_by_operations = { cordoned_by_decode, cordoned_by_encode,
                                                        cordoned_by_own, cordoned_by_done };
static const Codec cordoned_by_codec = { &cordoned_by_operations, sizeof(FieldManager) };

static const Field node_fields[] = {
    FIELD(OwnNode, name, "metadata.name", codec_string, FIELD_REQUIRED),
    FIELD(OwnNode, uid, "metadata.uid", codec_string, 0),
    FIELD(OwnNode, resource_version, "metadata.resourceVersion", codec_string, 0),
    FIELD(OwnNode, labels, "metadata.labels", codec_string_map, 0),
    FIELD(OwnNode, annotations, "metadata.annotations", codec_text_map, 0),
    FIELD(OwnNode, unschedulable, "spec.unschedulable", codec_bool, 0),
    FIELD(OwnNode, cordoned_by, "metadata.managedFields", cordoned_by_codec, 0),
    FIELD(OwnNode, addresses, "status.addresses", addresses_codec, 0),
    FIELD(OwnNode, allocatable, "status.allocatable", codec_string_map, 0),
    FIELD(OwnNode, taints, "spec.taints", taint_list_codec, 0),
    FIELD(OwnNode, boot_id, "status.nodeInfo.bootID", codec_string, 0),
    FIELD(OwnNode, conditions, "status.conditions", condition_list_codec, 0),
    FIELD(OwnNode, volumes, "status.volumesAttached", volumes_codec, 0),
    {},
};
const Codec own_node_codec = CODEC_STRUCT(OwnNode, node_fields);

const char *own_node_ignored_by(const OwnNode *node) {
    for (Kind kind = 0; kind < _KIND_MAX; kind++)
        if (key_is_true(&node->labels, kind, "ignore"))
            return kind_group(kind);
    return NULL;
}

HealthFacts own_node_health(const OwnNode *node) {
    const Condition *ready = condition_find(&node->conditions, "Ready");

    return (HealthFacts){
        .ready = ready && streq(ready->status, "True"),
        .boot_id = node->boot_id,
        .quarantined = node_is_quarantined(&node->labels, &node->annotations),
        .accepted = streq(string_map_get(&node->annotations, ANNOTATION_ACCEPT_HEALTH), "true"),
        .taints = &node->taints,
        .allocatable = &node->allocatable,
        .conditions = &node->conditions,
    };
}

KubeCall own_node_patch_call(const OwnNode *node, const json_t *patch) {
    static const char *const query[] = { "fieldManager", FIELD_MANAGER, NULL };

    return (KubeCall){
        .verb = KUBE_PATCH_MERGE,
        .resource = &kube_nodes,
        .name = node->name,
        .body = patch,
        .if_version = strempty(node->resource_version),
        .query = query,
    };
}
