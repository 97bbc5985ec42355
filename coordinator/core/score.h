/* The outcome of a compartment's batch, and the stop that may follow from it. It is a part of admit.c's
 * phase.
 */
#pragma once

#include "coordinator/core/rollout.h"

Score score_so_far(const Rollout *rollout, const Compartment *compartment);

/* Closes the open batch if none of its nodes is moving, and lifts a stop that is no longer warranted. */
void score_batch(const Reconcile *reconcile, Rollout *rollout, Compartment *compartment);

/* Whether the node counts as a failure of that batch. */
bool target_fails_batch(const Target *target, const Compartment *compartment, int64_t batch);

typedef struct BatchMembers {
    unsigned all;     /* Those of the open batch that have an outcome, or one to come. */
    unsigned waiting; /* As in CompartmentCounts. */
} BatchMembers;

BatchMembers batch_count_members(const Rollout *rollout, const Compartment *compartment);
