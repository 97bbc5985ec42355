/* The order of a policy's compartments: which have proved the revision, and what the others wait for. The
 * gates in gates/order.c turn that into waits. */
#pragma once

typedef struct Compartment Compartment;
typedef struct Reconcile Reconcile;
typedef struct Rollout Rollout;

#include "common/util/clock.h"

typedef struct CompartmentOrder {
    unsigned nodes;        /* Those that can prove a revision: they are selected, and not ignored. */
    unsigned unfinished;   /* Of those. */
    unsigned reset;        /* Of those, the nodes that ran this revision, and were then told to forget it. */
    bool reapplies;        /* One of them has been asked to apply a package again. */
    usec_t checked_by;     /* Until then their checks may yet find drift by an edit, and repair it. Or 0. */
    bool proved;           /* It is complete and has soaked, but may come after one that has not. */
    const char *unhealthy; /* A node whose state may yet fail the soak, or NULL. */
    const char *unheard;   /* The soak's time is over, and the agent of this node has never watched it. */
    const Compartment *awaited; /* Of those in `after` that have not passed, the one to name. */
} CompartmentOrder;

/* Returns when to reconcile again. */
usec_t order_decide(const Reconcile *reconcile, Rollout *rollout);

/* The wall time at which the soak ends, or 0 unless the compartment is complete and has begun one. */
usec_t compartment_soak_end(const Compartment *compartment);

bool compartment_lacks_approval(const Rollout *rollout, const Compartment *compartment);

/* Under `stopScope: Rollout`, a compartment whose failures hold back all. Otherwise NULL. */
const Compartment *rollout_find_stop(const Rollout *rollout);
