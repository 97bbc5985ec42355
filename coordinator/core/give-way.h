/* A node whose drain only waits gives its place back to other work on that node, and to a drain that it holds
 * up. intake.c adds those whose room is wanted. */
#pragma once

#include "coordinator/core/rollout.h"

/* Sets each target's `give_way`. */
void give_way_decide(Reconcile *reconcile);

/* The name of an urgent resource that could start on the node but for this one, or NULL. */
const char *node_find_urgent(const Reconcile *reconcile, const Rollout *rollout, const NodeInfo *node);

/* Also true while this resource has `sequencing: all`, and answers are to come that may let an urgent one
 * pass it. A node that gives way is asked again, so two nodes in use would otherwise let each other in
 * without end. */
bool node_may_go_to_urgent(const Reconcile *reconcile, const Rollout *rollout, const NodeInfo *node);
