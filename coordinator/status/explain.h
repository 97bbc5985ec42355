/* Why a resource or a node has not finished. The Waiting condition, `why`, `plan` and the metrics all take
 * their answer from here. */
#pragma once

#include "coordinator/core/rollout.h"

/* It borrows its texts from the reconcile. */
typedef struct Explanation {
    Reason reason;
    const char *detail;     /* For the reason's text. */
    const Wait *from_agent; /* If set, its reason's name and its message are shown instead. */
    usec_t until; /* The wall time at which the wait ends, or 0. The text then ends in "until TIME". */

    /* For a limit, these stand in for the detail. */
    const Reconcile *reconcile;
    FullLimit full;
} Explanation;

static inline Explanation gate_explain(const GateResult *gate) {
    return (Explanation){ gate->reason, gate->detail, .until = gate->until };
}

/* Whether the resource has anything left to do on the node, or to give back. */
bool target_is_unfinished(const Target *target);

/* What holds up the resource as a whole, or REASON_NONE. `status` is the resource's. */
Explanation rollout_explain(const Reconcile *reconcile, const Rollout *rollout, Status status);

/* What an unfinished node that has not failed waits for. REASON_NONE if the resource's own reason says it
 * all. */
Explanation target_explain(const Reconcile *reconcile, const Rollout *rollout, const Target *target);

/* Whether the two have the same text. Most of a fleet waits for one reason, which need be worded only once.
 */
bool explanations_are_same(const Explanation *a, const Explanation *b);

const char *explanation_name(const Explanation *explanation);

/* This and the next may quote users' text as it is. The caller frees the result. */
char *explanation_text(const Explanation *explanation);

/* Why a failed or silent node counts as failed. */
char *target_describe_failure(const Target *target);
