/* A phase asks every question about time through its own Deadlines, and returns `next`. So no timeout can be
 * checked without a wake-up for it. */
#pragma once

#include "coordinator/core/rollout.h"

typedef struct Deadlines {
    const Reconcile *reconcile;
    usec_t next; /* Monotonic: the earliest that has been asked about and has not passed. */
} Deadlines;

static inline Deadlines deadlines_start(const Reconcile *reconcile) {
    return (Deadlines){ reconcile, USEC_INFINITY };
}

static inline bool deadline_has_passed(Deadlines *deadlines, usec_t monotonic) {
    if (deadlines->reconcile->now.monotonic >= monotonic)
        return true;

    deadlines->next = MIN(deadlines->next, monotonic);
    return false;
}

static inline bool wall_deadline_has_passed(Deadlines *deadlines, usec_t wall) {
    Moment now = deadlines->reconcile->now;

    return wall <= now.wall || deadline_has_passed(deadlines, usec_add(now.monotonic, wall - now.wall));
}

/* Whether it is now within that time from `start`. A clock that has been set back comes to the start again.
 */
static inline bool wall_span_is_running(Deadlines *deadlines, usec_t start, usec_t duration) {
    return wall_deadline_has_passed(deadlines, start) &&
           !wall_deadline_has_passed(deadlines, usec_add(start, duration));
}

/* Time in which our own watches were down does not count as the agent's silence. */
static inline bool agent_is_quiet_for(Deadlines *deadlines, const NodeInfo *node, usec_t limit) {
    if (!node->cached)
        return false;

    usec_t since = MAX(node->cached->heard, deadlines->reconcile->cluster->listening_since);
    return deadline_has_passed(deadlines, usec_add(since, limit));
}
