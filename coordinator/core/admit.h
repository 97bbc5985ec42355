/* Scores each compartment's batch when its members have their outcomes, and names the nodes that go next.
 * This is the first of a node's two writes: it gets its grant only once the status that names it is stored.
 */
#pragma once

#include "coordinator/core/intake.h"

/* Returns when to reconcile again. */
usec_t admit_nodes(Reconcile *reconcile);

/* The admissions to store: the pending ones, and the nodes that hold a place. The caller releases them. */
AdmissionList rollout_list_admissions(const Rollout *rollout);
