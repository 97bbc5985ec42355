/* What the agent reads of its own Node. */
#pragma once

#include "common/util/codec.h"

typedef struct NodeAddress {
    char *type;
    char *address;
} NodeAddress;

typedef struct OwnNode {
    char *name;
    char *uid;
    char *resource_version;
    StringMap labels;
    StringMap annotations;
    bool unschedulable;
    LIST(NodeAddress) addresses;
    StringMap allocatable; /* Quantities, as text. */
} OwnNode;

DECLARE_CODEC(own_node, OwnNode)
