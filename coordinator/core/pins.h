/* Pins each tag of a revision to the first digest that a node reports for it. The result is in
 * Batches.state, and reaches the nodes once the status has stored it. */
#pragma once

#include "coordinator/core/rollout.h"

void pins_decide(const Cluster *cluster, Rollout *rollout);
