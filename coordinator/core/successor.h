/* A node with disruptive work from several resources is drained once. Its agent is told if another resource
 * is likely to admit the node at once, and then keeps the cordon for a moment after its work. */
#pragma once

#include "coordinator/core/rollout.h"

/* The name of that resource, for a node that works on `rollout`. NULL if there is none. */
const char *node_find_successor(const Reconcile *reconcile, const Rollout *rollout, const NodeInfo *node);

/* Whether only room is missing. The gates of admission are not asked while the node works on another
 * resource. */
bool target_could_be_admitted(const Rollout *rollout, const Target *target);
