/* Decides how far each node has come with its place, and whether it is complete. */
#pragma once

#include "common/util/digest.h"
#include "coordinator/core/node-info.h"

typedef struct Reconcile Reconcile;
typedef struct Rollout Rollout;
typedef struct Target Target;

typedef enum Phase {
    PHASE_NONE,     /* The node has no place. */
    PHASE_ADMITTED, /* The status names it, and its grant is not written yet. */
    PHASE_WORKING,  /* It has an unfinished grant, or is due one. */
    PHASE_SETTLING, /* It needs no grant, but is not known to be back in service. */
    PHASE_PARKED,   /* It cannot go on until someone acts. Its batch does not wait for it. */
    PHASE_FAILED,
    PHASE_SILENT,
    PHASE_DONE, /* It has given its place back, which stays in the spec only until its batch is scored. */
} Phase;

/* A batch is scored when none of its nodes is moving. */
static inline bool phase_is_moving(Phase phase) {
    return phase == PHASE_ADMITTED || phase == PHASE_WORKING || phase == PHASE_SETTLING;
}

static inline bool phase_is_failed(Phase phase) {
    return phase == PHASE_FAILED || phase == PHASE_SILENT;
}

static inline bool phase_is_at_rest(Phase phase) {
    return phase == PHASE_NONE || phase == PHASE_DONE;
}

typedef struct TargetState {
    Phase phase;
    bool counts_against_budget;
    bool retry_due; /* It failed before the last reset. */
    bool released;  /* The resource is being deleted, and is finished with the node. */
    bool complete;
} TargetState;

/* Returns when to reconcile again. */
usec_t phases_decide(const Reconcile *reconcile, Rollout *rollout);

/* For admit.c, when it gives the node a place. */
void phase_admit(Target *target);

/* An entry that was already `erroring` when the agent adopted it, or NULL. */
const Entry *target_adopted_failure(const Target *target);

/* Its only failure is its health, so it finishes by itself if it recovers. */
bool target_is_unhealthy(const Target *target);

/* Identifies the report after which a node was found silent, for the next leader. */
Digest node_report_digest(const NodeInfo *node);
