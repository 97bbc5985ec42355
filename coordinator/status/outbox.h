/* Turns what has changed in a rollout into notifications. They go into the same status as the change, and
 * stay there until each receiver has taken them. So a change of leader loses none. */
#pragma once

#include "coordinator/core/rollout.h"
#include "coordinator/status/status-builder.h"

#define OUTBOX_MAX 32

/* The most failed nodes of one resource that are announced at a time. */
#define ANNOUNCED_NODES_MAX 256

/* The compartments and conditions of the status must be set. */
void status_set_outbox(StatusBuilder *builder, const Reconcile *reconcile, const Rollout *rollout);

/* Which receivers fail. */
StringMap receivers_find_failing(const Cluster *cluster);
