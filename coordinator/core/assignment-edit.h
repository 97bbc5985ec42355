/* The edits that the last phase makes to the planned spec of a node that has an assignment. */
#pragma once

#include "coordinator/core/rollout.h"

/* An agent may see a pause before we do, and end its grant. It is not offered the same one again at once. */
#define REGRANT_DELAY USEC_PER_SEC

/* How long a Node may show a cordon hold that its agent says is lifted, before we ask for that again. */
#define STRAY_HOLD_DELAY (10 * USEC_PER_SEC)

/* Starts from a copy of the stored spec. */
AssignmentSpec *plan_edit(NodeInfo *node);
void plan_discard(NodeInfo *node);

/* Raises the serial. A NULL grant withdraws the one that is there. */
void plan_grant(NodeInfo *node, const Grant *grant);

/* A release is a grant that runs nothing. The agent lifts its cordon, and gives its place back. */
void plan_release(NodeInfo *node, Kind kind, const char *resource, const char *uid);

bool plan_raises_serial(const NodeInfo *node);

/* Whether the node has no grant, and no resource has an admission or a planned grant for it. */
bool node_is_free(const Reconcile *reconcile, const NodeInfo *node);
