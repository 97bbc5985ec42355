#include <inttypes.h>

#include "common/api/sealed-values.h"
#include "coordinator/kube/objects.h"

#define NOTE_MAX 1000U

static json_t *object_new(const KubeResource *collection, const char *kind, const char *name) {
    return must(json_pack("{ss ss s{ss*}}", "apiVersion", collection->api_version, "kind", kind, "metadata",
                          "name", name));
}

static json_t *reference_new(const KubeResource *collection, const char *kind, const Metadata *metadata) {
    return must(json_pack("{ss ss ss ss*}", "apiVersion", collection->api_version, "kind", kind, "name",
                          metadata->name, "uid", metadata->uid));
}

static json_t *resource_reference(const Resource *resource) {
    return reference_new(&resource_collections[resource->kind], kind_to_string(resource->kind),
                         &resource->metadata);
}

static void object_set_owner(json_t *object, json_t *reference) {
    json_put(object, "metadata.ownerReferences", must(json_pack("[o]", reference)));
}

static json_t *status_body(const Write *write) {
    Kind kind = write->resource->kind;
    json_t *body = object_new(&resource_collections[kind], kind_to_string(kind), write->name);

    json_put(body, "status", codec_encode(&resource_status_codec, write->status));
    return body;
}

static json_t *maintenance_status_body(const Write *write) {
    json_t *body = object_new(&maintenance_collection, MAINTENANCE_KIND, write->name);

    json_put(body, "status", codec_encode(&maintenance_status_codec, write->maintenance_status));
    return body;
}

static json_t *finalizer_body(const Write *write) {
    const Resource *resource = write->resource;
    _cleanup_(string_list_done) StringList finalizers = {};
    json_t *body = must(json_object());

    codec_copy(&codec_string_list, &finalizers, &resource->metadata.finalizers);
    if (write->type == WRITE_RESOURCE_RELEASE) {
        string_list_remove(&finalizers, kind_finalizer(resource->kind));
    } else {
        _cleanup_free_ char *key = key_new(resource->kind, "version", NULL);

        string_list_add_unique(&finalizers, kind_finalizer(resource->kind));
        json_put(body, "metadata.annotations", must(json_pack("{ss}", key, OPERATOR_VERSION)));
    }
    json_put(body, "metadata.finalizers", codec_encode(&codec_string_list, &finalizers));
    return body;
}

static json_t *revision_body(const Write *write) {
    json_t *body = object_new(&kube_controller_revisions, "ControllerRevision", write->name);

    object_set_owner(body, resource_reference(write->resource));
    json_put(body, "metadata.labels",
             must(json_pack("{ss}", API_GROUP "/name", write->resource->metadata.name)));
    json_put(body, "revision", json_integer(write->revision_number));
    json_put(body, "data.spec", codec_encode(&revision_codec, &write->resource->revision));
    return body;
}

static json_t *renumber_body(const Write *write) {
    _cleanup_free_ char *key =
        xasprintf(ANNOTATION_FORMER_NUMBER "%" PRId64, write->former_number % FORMER_NUMBERS_MAX);

    return must(json_pack("{sI s{s{so}}}", "revision", (json_int_t) write->revision_number, "metadata",
                          "annotations", key, json_sprintf("%" PRId64, write->former_number)));
}

static json_t *ledger_body(const Write *write) {
    json_t *body = object_new(&kube_config_maps, "ConfigMap", write->name);

    json_put(body, "data", permits_to_data(&write->permits));
    return body;
}

static json_t *assignment_body(const Write *write) {
    json_t *body = object_new(&assignment_collection, "NodeAssignment", write->name);

    object_set_owner(body, reference_new(&kube_nodes, "Node", &write->node->metadata));
    json_put(
        body, "spec",
        codec_encode(&assignment_spec_codec, &(AssignmentSpec){ .node_uid = write->node->metadata.uid }));
    return body;
}

static json_t *assignment_patch(const Write *write) {
    _cleanup_json_ json_t *from = codec_encode(&assignment_spec_codec, &write->assignment->spec);
    _cleanup_json_ json_t *to = codec_encode(&assignment_spec_codec, write->spec);

    /* A node whose key is malformed gets an empty box, so that the write is not repeated. */
    if (write->values) {
        _cleanup_free_ char *sealed = grant_values_seal(write->values, write->assignment->status.public_key);

        json_put(to, "content.values.sealed", json_string(strempty(sealed)));
    }

    /* Once `managedFields` is cleared the server stops keeping it, which is a fifth of a write's cost. */
    return must(json_pack("{so s{s[{}]}}", "spec", json_merge_diff(from, to), "metadata", "managedFields"));
}

static void map_patch_put(json_t *body, const char *path, const StringMap *changes) {
    if (changes->n == 0)
        return;

    json_t *object = must(json_object());
    LIST_FOREACH(change, *changes)
        json_object_set_new(object, change->key, change->value ? json_text(change->value) : json_null());
    json_put(body, path, object);
}

static json_t *node_patch_body(const Write *write) {
    const NodePatch *patch = &write->patch;
    json_t *body = must(json_object());

    map_patch_put(body, "metadata.annotations", &patch->annotations);
    map_patch_put(body, "metadata.labels", &patch->labels);
    if (patch->set_taints)
        json_put(body, "spec.taints", codec_encode(&taint_list_codec, &patch->taints));
    if (patch->cordon)
        json_put(body, "spec.unschedulable", json_true());
    if (patch->conditions.n == 0)
        return body;

    json_t *conditions = must(json_array());
    LIST_FOREACH(condition, patch->conditions)
        json_array_append_new(conditions,
                              condition->status
                                  ? codec_encode(&condition_codec, condition)
                                  : must(json_pack("{ss ss}", "type", condition->type, "$patch", "delete")));
    json_put(body, "status.conditions", conditions);
    return body;
}

static const struct {
    KubeVerb verb;
    bool namespaced;
    const KubeResource *collection; /* NULL for that of the write's resource. */
    const char *subresource;
    json_t *(*body)(const Write *write);
} calls[_WRITE_TYPE_MAX] = {
    [WRITE_RESOURCE_STATUS] = { KUBE_UPDATE, false, NULL, "status", status_body },
    [WRITE_RESOURCE_CLAIM] = { KUBE_PATCH_MERGE, false, NULL, NULL, finalizer_body },
    [WRITE_RESOURCE_RELEASE] = { KUBE_PATCH_MERGE, false, NULL, NULL, finalizer_body },
    [WRITE_MAINTENANCE_STATUS] = { KUBE_UPDATE, false, &maintenance_collection, "status",
                                   maintenance_status_body },
    [WRITE_LEDGER_CREATE] = { KUBE_CREATE, true, &kube_config_maps, NULL, ledger_body },
    [WRITE_LEDGER_UPDATE] = { KUBE_UPDATE, true, &kube_config_maps, NULL, ledger_body },
    [WRITE_REVISION_CREATE] = { KUBE_CREATE, true, &kube_controller_revisions, NULL, revision_body },
    [WRITE_REVISION_RENUMBER] = { KUBE_PATCH_MERGE, true, &kube_controller_revisions, NULL, renumber_body },
    [WRITE_REVISION_DELETE] = { KUBE_DELETE, true, &kube_controller_revisions },
    [WRITE_ROLE_DELETE] = { KUBE_DELETE, true, &kube_roles },
    [WRITE_POD_DELETE] = { KUBE_DELETE, true, &kube_pods },
    [WRITE_ASSIGNMENT_CREATE] = { KUBE_CREATE, false, &assignment_collection, NULL, assignment_body },
    [WRITE_ASSIGNMENT_UPDATE] = { KUBE_PATCH_MERGE, false, &assignment_collection, NULL, assignment_patch },
    [WRITE_ASSIGNMENT_DELETE] = { KUBE_DELETE, false, &assignment_collection },
    [WRITE_NODE_SPEC] = { KUBE_PATCH_MERGE, false, &kube_nodes, NULL, node_patch_body },
    [WRITE_NODE_UNTAINT] = { KUBE_PATCH_MERGE, false, &kube_nodes, NULL, node_patch_body },
    [WRITE_NODE_KEYS] = { KUBE_PATCH_STRATEGIC, false, &kube_nodes, "status", node_patch_body },
};

bool write_creates_object(const Write *write) {
    return calls[write->type].verb == KUBE_CREATE;
}

bool write_adds_admission(const Write *write, const Admission *admission) {
    assert(write->type == WRITE_RESOURCE_STATUS);
    return !SORTED_FIND(write->resource->status.rollout.admissions, admission->node);
}

KubeCall write_to_call(const Write *write, const char *namespace, json_t **ret_body) {
    __auto_type shape = &calls[write->type];

    *ret_body = shape->body ? shape->body(write) : NULL;
    return (KubeCall){
        .verb = shape->verb,
        .resource = shape->collection ? shape->collection : &resource_collections[write->resource->kind],
        .namespace = shape->namespaced ? namespace : NULL,
        .name = write_creates_object(write) ? NULL : write->name,
        .subresource = shape->subresource,
        .body = *ret_body,
        .if_version = write->version,
        .metadata_only = true,

        /* The next batch waits for its admission, so no status may queue behind a whole fleet's labels. That
         * includes a routine status, since the admission could not be sent until that was answered. */
        .urgent = write->type == WRITE_RESOURCE_STATUS || write->permits.n > 0,
    };
}

json_t *kube_event_to_json(const KubeEvent *event, const Write *write, const char *identity, usec_t wall) {
    json_t *object = object_new(&kube_events, "Event", NULL);
    _cleanup_free_ char *note = xstrndup(event->note, MIN(strlen(event->note), NOTE_MAX));

    json_put(object, "metadata.generateName", json_string("nodewright-"));
    json_put(object, "regarding",
             event->resource ? resource_reference(event->resource)
                             : reference_new(&kube_nodes, "Node", &write->node->metadata));
    /* The server wants six decimals, and a whole second would be formatted without any. */
    json_put(object, "eventTime", json_string(timestamp_format(wall | 1).text));
    json_put(object, "reportingController", json_string(API_GROUP "/coordinator"));
    json_put(object, "reportingInstance", json_text(identity));
    json_put(object, "type", json_string(event->warning ? "Warning" : "Normal"));
    json_put(object, "reason", json_string(event->reason));
    json_put(object, "action", json_string(event->action));
    json_put(object, "note", json_text(note));
    return object;
}
