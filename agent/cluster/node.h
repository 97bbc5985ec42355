/* What the agent reads of its own Node. */
#pragma once

#include "common/api/keys.h"

typedef struct NodeAddress {
    char *type;
    char *address;
} NodeAddress;

typedef struct FieldManager {
    char *name;
    bool applied; /* With server-side apply, the one way to share a field with another manager. */
} FieldManager;

typedef struct OwnNode {
    char *name;
    char *uid;
    char *resource_version;
    StringMap labels;
    StringMap annotations;
    bool unschedulable;
    FieldManager cordoned_by; /* A manager of `unschedulable` that is not the agent, if there is one. */
    LIST(NodeAddress) addresses;
    StringMap allocatable; /* Quantities, as text. */
} OwnNode;

DECLARE_CODEC(own_node, OwnNode)

/* The group whose ignore label the Node has, or NULL. */
const char *own_node_ignored_by(const OwnNode *node);

/* The call that sends a merge patch on the Node's version. It borrows from both. */
KubeCall own_node_patch_call(const OwnNode *node, const json_t *patch);
