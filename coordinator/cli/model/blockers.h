/* Predicts which running pods would block the drains of a forecast. It uses the agent's own rules for
 * pods, and does no I/O. */
#pragma once

#include "coordinator/cli/model/forecast.h"

typedef struct NodeBlocker {
    char *node;
    Blocker blocker;
} NodeBlocker;

typedef LIST(NodeBlocker) NodeBlockerList;

DECLARE_CODEC(node_blocker_list, NodeBlockerList)

/* Returns the blocking pods, sorted by node, namespace and name. The caller releases the list. */
NodeBlockerList blockers_find(const Workloads *workloads, const Forecast *forecast, const Revision *revision);
