/* What the agent reads of its own Node. */
#pragma once

#include "common/plan/health.h"

typedef struct NodeAddress {
    char *type;
    char *address;
} NodeAddress;

typedef struct FieldManager {
    char *name;
    bool applied; /* It used server-side apply, which is the only way to share a field. */
} FieldManager;

typedef struct AttachedVolume {
    char *name;
} AttachedVolume;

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
    TaintList taints;
    char *boot_id;
    ConditionList conditions;
    LIST(AttachedVolume) volumes;
} OwnNode;

DECLARE_CODEC(own_node, OwnNode)

/* Returns the API group whose ignore label the Node has, or NULL. */
const char *own_node_ignored_by(const OwnNode *node);

/* What the Node itself shows of its health. The result borrows from it. */
HealthFacts own_node_health(const OwnNode *node);

/* Returns the call that sends a merge patch, conditional on the Node's version. It borrows both arguments. */
KubeCall own_node_patch_call(const OwnNode *node, const json_t *patch);
