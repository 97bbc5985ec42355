/* Builds a patch with only those of a Node's labels, annotations and conditions that differ from what is set.
 */
#pragma once

#include "coordinator/writes.h"

typedef struct NodePatchBuilder {
    const Node *node;
    usec_t wall;
    Write write;
} NodePatchBuilder;

NodePatchBuilder node_patch_start(const Node *node, usec_t wall);

bool node_patch_is_empty(const NodePatchBuilder *builder);

/* Adds the write to the list, unless it changes nothing. */
void node_patch_finish(NodePatchBuilder *builder, WriteList *list);

/* The keys are as in key_new(). A NULL value removes one. A key that would be too long is left out. */
void node_patch_annotate(NodePatchBuilder *builder, Kind kind, const char *name, const char *resource,
                         const char *value);
void node_patch_label(NodePatchBuilder *builder, Kind kind, const char *name, const char *resource,
                      const char *value);

/* The annotation as it is stored. */
const char *node_patch_stored(const NodePatchBuilder *builder, Kind kind, const char *name,
                              const char *resource);

/* Returns whether that changes the condition. */
bool node_patch_set_condition(NodePatchBuilder *builder, const char *type, bool holds, const char *reason,
                              const char *message);
void node_patch_remove_condition(NodePatchBuilder *builder, const char *type);
