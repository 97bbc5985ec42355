/* Groups a resource's nodes by the cause that they wait for. */
#pragma once

#include "coordinator/status/view.h"

typedef struct CauseGroup {
    Reason cause;
    LIST(const NodeView *) nodes; /* A cause that holds up the whole resource may have no nodes. */
} CauseGroup;

typedef LIST(CauseGroup) CauseGroupList;

/* Returns the groups in the order of reasons.def. If `only` is set, they cover that one node. */
CauseGroupList cause_groups_find(const ResourceView *resource, const NodeView *only);
void cause_groups_done(CauseGroupList *groups);

bool cause_group_has_failed_node(const CauseGroup *group);

/* Whether the last checks of some package have failed. That holds up no work, so it is no cause. */
bool node_has_drifted(const ResourceView *resource, const NodeView *node);

/* Fails with -ENOENT if the node is neither selected by the resource nor holds one of its places. */
int resource_find_node(const ResourceView *resource, const char *name, const NodeView **ret, Error *err);
