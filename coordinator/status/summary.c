#include "coordinator/status/summary.h"
#include "coordinator/gates/sequencing.h"

static bool rollout_reads_disabled(const Rollout *rollout) {
    return rollout->disabled && rollout->counts.completed < rollout->counts.selected;
}

Status target_status(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    const TargetState *state = &target->state;

    if (rollout->paused)
        return STATUS_PAUSED;
    if (rollout_reads_disabled(rollout))
        return STATUS_DISABLED;
    if (state->complete)
        return STATUS_COMPLETE;
    if (target->soak_failure)
        return STATUS_ERRORING;

    /* A failed node that is ignored has been written off. */
    if (phase_is_failed(state->phase))
        return state->counts_against_budget ? STATUS_ERRORING : STATUS_BLOCKED;
    if (state->counts_against_budget && target->seen.grant)
        return STATUS_IN_PROGRESS;
    if (target_is_blocked(target) || state->phase == PHASE_PARKED)
        return STATUS_BLOCKED;
    if (target->gate.reason == REASON_EARLIER && state->phase != PHASE_SETTLING)
        return STATUS_WAITING;
    if (rollout->resource->fault != SPEC_VALID || cluster_has_other_owner(reconcile->cluster))
        return STATUS_BLOCKED;
    if (state->counts_against_budget)
        return STATUS_IN_PROGRESS;
    return rollout->policy_missing ? STATUS_UNKNOWN : STATUS_WAITING;
}

static Status unfinished_nodes_status(const Reconcile *reconcile, const Rollout *rollout) {
    unsigned unfinished = rollout->counts.selected - rollout->counts.completed, counts[_STATUS_MAX] = {};

    LIST_FOREACH(target, rollout->targets)
        if (target->seen.selected && !target->state.complete)
            counts[target_status(reconcile, rollout, target)]++;

    if (counts[STATUS_IN_PROGRESS] > 0 || rollout->counts.departing > 0)
        return STATUS_IN_PROGRESS;
    if (rollout->counts.lost > 0)
        return STATUS_ERRORING;
    for (Status status = 0; status < _STATUS_MAX; status++)
        if (counts[status] == unfinished)
            return status;
    return STATUS_UNKNOWN;
}

/* A node that waits for another compartment gets no further than the nodes of that one. */
static bool target_may_go_on(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    if (phase_is_moving(target->state.phase))
        return true;
    if (!target->seen.selected || target->state.complete || !phase_is_at_rest(target->state.phase))
        return false;
    if (target_is_blocked(target) || compartment_is_halted(target->compartment) || rollout->stop)
        return false;
    if (target->seen.drains && limits_are_filled_by_failures(reconcile, target->node))
        return false;

    const Compartment *awaited = target->compartment->order.awaited;
    return !awaited || (compartment_soak_end(awaited) && !awaited->order.proved);
}

bool rollout_has_stopped(const Reconcile *reconcile, const Rollout *rollout) {
    bool failed = false;

    if (!rollout_may_start(rollout) || rollout_is_complete(rollout))
        return false;

    LIST_FOREACH(compartment, rollout->batches.compartments)
        failed = failed || compartment_is_stopped(compartment) || compartment->counts.failed > 0;
    if (!failed)
        return false;

    LIST_FOREACH(target, rollout->targets)
        if (target_may_go_on(reconcile, rollout, target))
            return false;
    return true;
}

Status rollout_status(const Reconcile *reconcile, const Rollout *rollout) {
    if (rollout->paused)
        return STATUS_PAUSED;
    if (rollout_reads_disabled(rollout))
        return STATUS_DISABLED;
    if (rollout->policy_missing || rollout->resource->fault != SPEC_VALID)
        return STATUS_BLOCKED;
    if (rollout_is_complete(rollout))
        return rollout->removing ? STATUS_IN_PROGRESS : STATUS_COMPLETE;
    if (cluster_has_other_owner(reconcile->cluster))
        return STATUS_BLOCKED;

    LIST_FOREACH(compartment, rollout->batches.compartments)
        if (compartment_is_halted(compartment))
            return STATUS_ERRORING;
    if (sequencing_find_unfinished(reconcile, rollout))
        return STATUS_WAITING;
    if (rollout_has_stopped(reconcile, rollout))
        return STATUS_ERRORING;
    return unfinished_nodes_status(reconcile, rollout);
}
