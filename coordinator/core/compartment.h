/* Divides a resource's nodes into compartments, and loads the state of their batches from its status. */
#pragma once

#include "coordinator/core/batch.h"
#include "coordinator/core/budget.h"
#include "coordinator/core/order.h"

typedef struct Reconcile Reconcile;

/* How many more nodes a compartment may take. Below 0, it has too many. */
typedef struct IntakeRoom {
    int64_t free;
    int64_t planned; /* If the drains that only wait gave way. */
    bool admits;
    bool awaits_answers; /* Some node may yet turn out to be idle. */
} IntakeRoom;

typedef struct Compartment {
    CompartmentStatus status;        /* As it is to be stored, but for the counts that are only shown. */
    const CompartmentStatus *stored; /* NULL if there is none yet. */
    const CompartmentSpec *spec;     /* NULL without a policy. */
    Pace pace;
    unsigned overlap_ceiling; /* Over all nodes that match, whichever compartment they go to. */
    CompartmentOrder order;   /* order.c */
    CompartmentCounts counts; /* budget.c */
    IntakeRoom room;          /* intake.c */
    int64_t failed_batch;     /* admit.c: the ID of a batch that has just been scored as failed, or 0. */
} Compartment;

/* What the coordinator remembers of a rollout, as it is to be stored. */
typedef struct Batches {
    RolloutState state; /* Its admissions are only those that have yet to yield their grants. */
    unsigned next_order;
    LIST(Compartment) compartments; /* By name. */
} Batches;

void batches_done(Batches *batches);

void compartments_divide(Rollout *rollout);

/* Also restarts the batches after a reset, a new revision or a deletion. */
void batches_load(const Reconcile *reconcile, Rollout *rollout);

/* Whether a corrected spec, and the end of the rollout, reset the batch state. */
bool rollout_resets_batches(const Rollout *rollout);

/* Assignments follow only what the status has committed to, or a crash could leave them ahead of it. */
bool compartment_is_stored(const Compartment *compartment);

/* False while some grant or reset waits for the status to be stored. */
bool batches_are_stored(const Rollout *rollout);

/* More nodes hold a place than may be down at once. Even with a ceiling of 0, one of them may finish. */
static inline bool compartment_is_over_ceiling(const Compartment *compartment) {
    return compartment->counts.used > MAX(compartment->pace.ceiling, 1U);
}

bool compartment_is_stopped(const Compartment *compartment);
bool compartment_is_exhausted(const Compartment *compartment); /* Failed nodes hold all of its places. */

static inline bool compartment_is_halted(const Compartment *compartment) {
    return compartment_is_stopped(compartment) || compartment_is_exhausted(compartment);
}
