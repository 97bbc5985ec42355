/* Keeps the content in a node's assignment in line with its grant: pins, required keys and values. */
#pragma once

#include "common/api/grant-values.h"
#include "coordinator/core/rollout.h"

/* Edits `spec`, which has the grant that the node is to have. */
void content_update(const Reconcile *reconcile, const NodeInfo *node, AssignmentSpec *spec);

/* Gives a node with no work under way the values that it needs for its prefetch and its checks. */
void content_add_idle_values(const Cluster *cluster, const Report *report, AssignmentSpec *spec);

/* What is to be sealed into a content that has a `values_source`. The caller releases the result. */
GrantValues content_values(const Cluster *cluster, const AssignmentSpec *spec);

/* Whether the node has resolved a tag, and the status has a pin for it that the node is yet to get. */
bool target_awaits_pin(const Rollout *rollout, const Target *target);
