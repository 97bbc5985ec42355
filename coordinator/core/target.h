/* A target is one resource on one node. */
#pragma once

#include "coordinator/core/gates.h"
#include "coordinator/core/inquiry.h"
#include "coordinator/core/observe.h"
#include "coordinator/core/phase.h"
#include "coordinator/core/use.h"

typedef struct Target {
    NodeInfo *node;
    Observation seen;                 /* observe.c */
    struct Compartment *compartment;  /* compartment.c: the one that the node's labels choose. */
    struct Compartment *budget_owner; /* compartment.c: the one that its place counts against. */
    GateResult gate;                  /* gates.c */
    TargetState state;                /* phase.c */
    const char *soak_failure;         /* soak.c: what was wrong with it, if it has failed its soak. */
    ClearanceState clearance;         /* inquiry.c */
    TargetUse use;                    /* use.c */
    GiveWay give_way;                 /* give-way.c and intake.c */
    bool is_next;                     /* admit.c: it is to pull its images. */
    bool soaking;                     /* soak.c: the status lists it among the nodes that soak. */
    bool over_budget; /* budget.c: it holds a place beyond the ceiling, and must not go down yet. */
} Target;

static inline bool target_holds_place(const Target *target) {
    const Observation *seen = &target->seen;

    if (seen->place && !seen->place->settled)
        return true;
    return seen->has_hold || seen->agent_holds_place;
}

static inline bool target_has_had_grant(const Target *target) {
    return target->seen.report && target->seen.report->uid;
}

/* The agent has not accepted the grant, if there is one, and has no work of this resource under way. */
static inline bool target_is_unstarted(const Target *target) {
    if (target->seen.has_hold || target->seen.agent_holds_place)
        return false;
    return target->node->report->finished;
}

/* Such an offer can be withdrawn together with its place. A repair cannot, as its node is down already. */
static inline bool target_is_only_offered(const Target *target) {
    if (target->seen.place && target->seen.place->repair)
        return false;
    return target_is_unstarted(target);
}

/* The node has given its place back with its work undone, which is neither a success nor a failure. */
static inline bool target_has_returned_place(const Target *target) {
    return target->state.phase == PHASE_DONE && target->seen.report && target->seen.report->returned;
}

/* Its drain is held up, and it has begun nothing that would keep it from giving its place back. */
static inline bool target_only_waits(const Target *target) {
    const Observation *seen = &target->seen;

    if (target->state.phase != PHASE_WORKING || !seen->grant || !seen->report || !seen->report->only_waits)
        return false;
    return seen->place && !seen->place->repair;
}

/* The same, or it has given its place back and its Node has yet to show that. */
static inline bool target_holds_place_loosely(const Target *target) {
    if (target->state.phase == PHASE_SETTLING)
        return target->seen.report && target->seen.report->returned && target->node->back;
    return target_only_waits(target);
}

/* Its work is done, and it keeps its cordon in case another resource admits the node. */
static inline bool target_lingers(const Target *target) {
    const Observation *seen = &target->seen;

    if (!seen->report || !seen->report->lingers || seen->grant)
        return false;
    return seen->selected && seen->report_is_current && seen->plan == PLAN_COMPLETE;
}

/* The node is selected, or it still has a place, a grant or a cordon of the resource's. */
static inline bool target_is_involved(const Target *target) {
    return target->seen.selected || target->state.phase != PHASE_NONE;
}

static inline bool target_has_failed(const Target *target) {
    return phase_is_failed(target->state.phase) || target->soak_failure;
}

static inline bool target_is_blocked(const Target *target) {
    return target->gate.effect == GATE_BLOCKS;
}

/* The node has work, and no gate keeps it from a batch. */
static inline bool target_is_eligible(const Target *target) {
    if (!target->seen.selected || target->seen.plan != PLAN_WORK)
        return false;
    return target->gate.effect == GATE_OPEN;
}

static inline bool target_is_in_batch(const Target *target, const struct Compartment *compartment,
                                      int64_t batch) {
    if (!target->seen.selected || target->budget_owner != compartment)
        return false;
    return target->seen.place && target->seen.place->batch == batch;
}
