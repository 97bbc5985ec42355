/* A gate is one rule that can keep a resource or a node from starting. The core knows none by itself: it asks
 * those of Rules.gates in order, and the first that is closed decides. */
#pragma once

#include "common/api/reason.h"
#include "common/util/clock.h"

typedef struct Reconcile Reconcile;
typedef struct Rollout Rollout;
typedef struct Target Target;

typedef enum GateEffect {
    GATE_OPEN,
    GATE_DELAYS_ADMISSION, /* The node gets no place. If it has one, it still gets its next grant. */
    GATE_DELAYS,           /* The node gets no place and no grant. */
    GATE_BLOCKS,         /* The same, and an offer is withdrawn, and its batch does not wait for the node. */
    GATE_HALTS_RESOURCE, /* Asked once for the whole resource, with no target. None of its nodes starts. */
} GateEffect;

typedef struct GateResult {
    Reason reason;      /* REASON_NONE if the gate is open. */
    const char *detail; /* For the reason's text. It is borrowed from the cluster. */
    usec_t until;       /* The wall time at which the answer changes by itself, or 0. */
    GateEffect effect;  /* Copied from the gate's row. */
} GateResult;

/* A check may read the observations, and all results of the earlier rollouts but their admissions. It is
 * asked only about nodes that are selected. */
typedef GateResult GateCheck(const Reconcile *reconcile, const Rollout *rollout, const Target *target);

typedef struct Gate {
    GateCheck *check;
    GateEffect effect;
} Gate;

/* Returns when to reconcile again. */
usec_t gates_check(const Reconcile *reconcile, Rollout *rollout);

/* The gates that only delay an admission change no phase. So they are asked later, and may also read this
 * rollout's phases, order and counts. */
usec_t gates_check_admission(const Reconcile *reconcile, Rollout *rollout);
