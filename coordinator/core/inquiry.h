/* Which questions the MaintenancePolicy's gates must be asked, and what their answers allow. Only a yes that
 * has not expired lets anything go.
 *
 * A node that is refused at its cordon gives its place back. Later batches then pass it over until the gates
 * say yes to it alone, so that one node does not hold up the rest. */
#pragma once

#include "common/api/external-gate.h"
#include "coordinator/answers.h"

typedef struct Deadlines Deadlines;
typedef struct Reconcile Reconcile;
typedef struct Rollout Rollout;
typedef struct Target Target;

/* The most nodes whose refusals a status lists. Any other keeps its place while it waits. */
#define REFUSED_NODES_MAX 64

typedef struct Inquiry {
    LIST(Question) questions; /* Those with no answer. They borrow nothing. */

    /* As it is to be stored. What is stored stands in until there is a newer answer, since neither a new
     * leader nor the plugin has any. */
    ClosedGates closed;
} Inquiry;

void inquiry_done(Inquiry *inquiry);

/* What a node with a grant is to be told. */
typedef enum __attribute__((packed)) ClearanceState {
    CLEARANCE_NEEDLESS,
    CLEARANCE_REQUIRED,
    CLEARANCE_GRANTED,
    CLEARANCE_REFUSED,
} ClearanceState;

/* Answers the agents that are about to cordon their nodes. Returns when to reconcile again. */
usec_t inquiry_decide(const Reconcile *reconcile, Rollout *rollout);

/* These two are for admit.c, when nothing else holds the nodes back. The targets are in order of name. */
bool inquiry_passes_over(Deadlines *deadlines, Rollout *rollout, const Target *target);
bool inquiry_admits(Deadlines *deadlines, Rollout *rollout, Target *const *targets, size_t n);

/* What a gate has said that keeps the node from its batch or its cordon, or NULL. */
const char *inquiry_find_refusal(const Rollout *rollout, const Target *target);

/* For the content of the node's grant, which has had `former`. */
Clearance target_clearance(const Target *target, const Clearance *former);

/* The question to ask now, or NULL. The result may be older than the answers. */
const Question *inquiry_next_question(const Reconcile *result, const Answers *answers, usec_t now);
