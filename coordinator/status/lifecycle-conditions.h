/* The Node conditions MaintenancePlanned, MaintenanceInProgress, DrainInProgress and Drained. */
#pragma once

#include "coordinator/core/rollout.h"
#include "coordinator/status/node-patch.h"

/* Call this last: it sets a condition only in a patch that changes something else. */
void lifecycle_conditions_set(NodePatchBuilder *builder, const Reconcile *reconcile, const NodeInfo *node);
