/* Keeps what an assignment asks of a node before its turn: to report its use, and to pull its images. */
#pragma once

#include "coordinator/core/rollout.h"

/* Both edit `spec`, which has the places and the grant that the node is to have. */
void use_queries_update(const Reconcile *reconcile, const NodeInfo *node, AssignmentSpec *spec);
void prefetch_update(const Reconcile *reconcile, const NodeInfo *node, AssignmentSpec *spec);
