/* Watches the nodes of a compartment that has a soak, each from its own completion until the compartment has
 * passed. One that stays unhealthy, or whose Node is deleted, stops the compartment. It is a part of
 * order.c's phase. */
#pragma once

#include "coordinator/core/deadline.h"

/* The status lists this many of a compartment's nodes, so that their deletion is noticed. The health of the
 * others counts all the same. */
#define SOAKING_NODES_MAX 100

/* A node may be unhealthy for a tenth of the soak, up to this, as while its kubelet restarts. */
#define SOAK_GRACE_MAX (2 * USEC_PER_MINUTE)

/* Brings the compartment's `soak` up to date. A node that has failed it is no longer complete. */
void soak_watch(Deadlines *deadlines, Rollout *rollout, Compartment *compartment);

/* The name of a node whose agent has been asked to watch its health, and has not answered. Or NULL. */
const char *soak_find_unheard(const Rollout *rollout, const Compartment *compartment);
