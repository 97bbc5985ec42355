/* A node whose drain only waits gives its place back to other work on that node, and to a drain that it holds
 * up. intake.c adds those whose room is wanted. */
#pragma once

#include "coordinator/core/rollout.h"

/* Sets each target's `give_way`. */
void give_way_decide(Reconcile *reconcile);

/* The name of an urgent resource that could start on the node but for this one, or NULL. */
const char *node_find_urgent(const Reconcile *reconcile, const Rollout *rollout, const NodeInfo *node);
