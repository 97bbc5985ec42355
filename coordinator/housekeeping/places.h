/* The end of a place whose node is done. After a large batch thousands of nodes wait for this write, so it is
 * worked out when its turn comes, and is no part of NodeInfo.plan. */
#pragma once

#include "coordinator/core/rollout.h"

bool node_has_place_to_retire(const Reconcile *reconcile, const NodeInfo *node);
void places_retire(const Reconcile *reconcile, const NodeInfo *node, AssignmentSpec *spec);
