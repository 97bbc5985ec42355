/* Tells each node which checks it may run while it is idle. The agent keeps the time by itself, so regular
 * checks cost no write. */
#pragma once

#include "coordinator/core/reconcile.h"

/* Whether no checks of the resource may run just now, on any node. */
bool rollout_bars_checks(const Rollout *rollout);

void check_requests_update(const Reconcile *reconcile, const NodeInfo *node, AssignmentSpec *spec);
