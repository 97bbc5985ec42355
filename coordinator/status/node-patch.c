#include "coordinator/status/node-patch.h"

/* The most characters after a key's prefix. */
#define KEY_NAME_MAX 63

NodePatchBuilder node_patch_start(const Node *node, usec_t wall) {
    const Metadata *metadata = &node->metadata;

    return (NodePatchBuilder){
        node, wall, { WRITE_NODE_KEYS, metadata->name, metadata->resource_version, .node = node }
    };
}

bool node_patch_is_empty(const NodePatchBuilder *builder) {
    const NodePatch *patch = &builder->write.patch;

    return patch->annotations.n + patch->labels.n + patch->conditions.n == 0;
}

void node_patch_finish(NodePatchBuilder *builder, WriteList *list) {
    if (!node_patch_is_empty(builder))
        *LIST_ADD(&list->writes) = builder->write;
    else
        write_done(&builder->write);
}

static void map_patch(StringMap *patch, const StringMap *stored, Kind kind, const char *name,
                      const char *resource, const char *value) {
    if (streq(key_lookup(stored, kind, name, resource), value))
        return;
    if (strlen(name) + 1 + strlen(strempty(resource)) > KEY_NAME_MAX)
        return;
    *LIST_ADD(patch) = (StringPair){ key_new(kind, name, resource), xstrdup(value) };
}

void node_patch_annotate(NodePatchBuilder *builder, Kind kind, const char *name, const char *resource,
                         const char *value) {
    map_patch(&builder->write.patch.annotations, &builder->node->metadata.annotations, kind, name, resource,
              value);
}

void node_patch_label(NodePatchBuilder *builder, Kind kind, const char *name, const char *resource,
                      const char *value) {
    map_patch(&builder->write.patch.labels, &builder->node->metadata.labels, kind, name, resource, value);
}

const char *node_patch_stored(const NodePatchBuilder *builder, Kind kind, const char *name,
                              const char *resource) {
    return key_lookup(&builder->node->metadata.annotations, kind, name, resource);
}

static bool condition_says(const Condition *condition, const char *status, const char *reason,
                           const char *message) {
    if (!condition || !streq(condition->status, status))
        return false;
    return streq(condition->reason, reason) && streq(condition->message, message);
}

bool node_patch_set_condition(NodePatchBuilder *builder, const char *type, bool holds, const char *reason,
                              const char *message) {
    const char *status = holds ? "True" : "False";

    if (condition_says(condition_find(&builder->node->conditions, type), status, reason, message))
        return false;

    *LIST_ADD(&builder->write.patch.conditions) = (Condition){
        .type = xstrdup(type),
        .status = xstrdup(status),
        .reason = xstrdup(reason),
        .message = xstrdup(message),
        .last_transition = usec_whole_seconds(builder->wall),
    };
    return true;
}

void node_patch_remove_condition(NodePatchBuilder *builder, const char *type) {
    if (condition_find(&builder->node->conditions, type))
        LIST_ADD(&builder->write.patch.conditions)->type = xstrdup(type);
}
