/* The result of a reconcile, put together from the results of its phases. Each member names its only writer.
 */
#pragma once

#include "coordinator/core/compartment.h"
#include "coordinator/core/limits.h"
#include "coordinator/core/opening.h"
#include "coordinator/core/target.h"

/* One resource, with a target for every node of the cluster. */
typedef struct Rollout {
    /* observe.c */
    const char *name;
    const Resource *resource;
    const Resource *origin; /* See Rules.find_origin. */
    const Policy *policy;   /* NULL if the resource names none, or if that is missing or cannot be used. */
    bool policy_missing;
    bool paused;
    bool all_paused; /* Some resource has ANNOTATION_PAUSE_ALL, so `paused` is set too. */
    bool disabled;
    bool urgent; /* It passes windows, freezes and soaks. */
    bool removing;
    bool can_interrupt;
    bool default_budget;
    bool grantable;       /* The finalizer and the revision that a grant relies on are stored. */
    LIST(Target) targets; /* In the order of the nodes. */

    Batches batches;         /* compartment.c loads them; pins.c and admit.c advance them. */
    OpeningList openings;    /* opening.c */
    GateResult gate;         /* gates.c: what keeps every node from starting. */
    Inquiry inquiry;         /* inquiry.c, also when admit.c asks. */
    RolloutCounts counts;    /* budget.c */
    const Compartment *stop; /* reconcile.c: the result of rollout_find_stop(). */
} Rollout;

typedef struct Reconcile {
    const struct Rules *rules;
    const Cluster *cluster;
    Moment now;
    LIST(NodeInfo) nodes;   /* By name. */
    LIST(Rollout) rollouts; /* By priority, then name. */
    char *observed_specs;   /* The versions of the specs and policies that the observations hold for. */
    unsigned draining;      /* observe.c: the nodes whose drains have found pods to evict. */
    LimitUses limits;       /* limits.c */
    PermitList new_permits; /* permit.c: by node. */
} Reconcile;

static inline Target *rollout_target(const Reconcile *reconcile, const Rollout *rollout,
                                     const NodeInfo *node) {
    return &rollout->targets.items[node - reconcile->nodes.items];
}

static inline const Rollout *reconcile_find_rollout(const Reconcile *reconcile, const char *name) {
    LIST_FOREACH(rollout, reconcile->rollouts)
        if (streq(rollout->name, name))
            return rollout;
    return NULL;
}

static inline bool rollout_may_start(const Rollout *rollout) {
    return rollout->gate.effect == GATE_OPEN;
}

static inline bool rollout_is_complete(const Rollout *rollout) {
    const RolloutCounts *counts = &rollout->counts;

    return counts->completed == counts->selected && counts->lost == 0 && counts->departing == 0;
}

/* It has work and no place. */
static inline bool target_has_turn_ahead(const Target *target) {
    return target->seen.selected && target->seen.plan == PLAN_WORK && phase_is_at_rest(target->state.phase);
}

/* And nothing but time and other work stands in its way. */
static inline bool target_waits_for_turn(const Target *target) {
    return target_has_turn_ahead(target) && !target_is_blocked(target) &&
           !compartment_is_halted(target->compartment);
}

static inline bool target_is_being_carried(const Target *target) {
    const Batch *batch = &target->budget_owner->status.batch;

    if (batch->carried.n == 0 || !target->seen.place || target->seen.place->batch >= batch->id)
        return false;
    return SORTED_FIND(batch->carried, target->node->name);
}

/* All that is left to do on the node is to lift the cordon and give the place back. */
static inline bool target_is_leaving(const Rollout *rollout, const Target *target) {
    if (!target->seen.selected)
        return true;
    return rollout->removing && target->seen.plan == PLAN_COMPLETE;
}
