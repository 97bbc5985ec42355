#include "coordinator/core/assignment.h"

static void target_count(Rollout *rollout, const Target *target) {
    CompartmentCounts *own = &target->compartment->counts, *owner = &target->budget_owner->counts;
    const TargetState *state = &target->state;

    rollout->counts.selected += target->seen.selected;
    rollout->counts.completed += state->complete;
    own->completed += state->complete;
    owner->carried += target_is_being_carried(target);
    if (phase_is_at_rest(state->phase)) {
        own->eligible += target_is_eligible(target);
        return;
    }

    owner->used += state->counts_against_budget;
    owner->failed += state->counts_against_budget && phase_is_failed(state->phase);
    owner->active += state->phase == PHASE_ADMITTED || state->phase == PHASE_WORKING;
    owner->behind +=
        state->phase == PHASE_WORKING && !target->seen.grant && target->gate.reason == REASON_EARLIER;
    owner->moving += phase_is_moving(state->phase);
    owner->waiting += target_holds_place_loosely(target);
    rollout->counts.departing += phase_is_moving(state->phase) && !target->seen.selected;
}

/* The node has a place and no cordon, and goes no further without a new grant. */
static bool target_is_in_service(const Rollout *rollout, const Target *target) {
    const Observation *seen = &target->seen;
    const NodeInfo *node = target->node;

    if (target->state.phase != PHASE_WORKING && target->state.phase != PHASE_FAILED &&
        target->state.phase != PHASE_PARKED)
        return false;
    if (!seen->selected)
        return false;
    if (seen->has_hold && node->object->unschedulable)
        return false;
    if (!seen->grant)
        return true;

    /* A scheduled reboot comes whatever the agent is told. */
    if (node->report && wait_is(&node->report->wait, REASON_REBOOT_SCHEDULED))
        return false;
    return !grant_is_current(rollout, seen->grant);
}

/* Until its agent reports that it has stopped, the node may yet go down on an earlier grant. */
static bool target_is_stopping(const Target *target) {
    if (target->seen.grant)
        return true;
    return target->seen.report && target->seen.report->running.n > 0;
}

static bool target_is_down(const Rollout *rollout, const Target *target) {
    if (!target->state.counts_against_budget)
        return false;
    if (!target_is_in_service(rollout, target) || target_is_stopping(target))
        return true;

    /* A working node that is away is counted when it takes its turn. */
    return node_is_away(target->node) && target->state.phase != PHASE_WORKING;
}

/* The node has not accepted its first grant, so it has nothing under way and can give its place up. */
static bool target_can_be_recalled(const Target *target) {
    if (target->seen.admission)
        return true;
    if (target->state.phase != PHASE_WORKING || !target->seen.grant)
        return false;
    return target->seen.grant->revision && target_is_only_offered(target);
}

/* More nodes can hold a place than the ceiling allows, if it was lowered or a node is no longer ignored. Then
 * only `ceiling` of them may be down at once, and those that have not begun lose their places. */
static void compartment_enforce_ceiling(Rollout *rollout, const Compartment *compartment) {
    unsigned ceiling = MAX(compartment->pace.ceiling, 1U), used = compartment->counts.used, down = 0;

    LIST_FOREACH(target, rollout->targets)
        down += target->budget_owner == compartment && target_is_down(rollout, target);

    /* Nodes that are away go first: they are down already, and may need the work to come back. */
    for (int away = true; away >= false; away--)
        LIST_FOREACH(target, rollout->targets) {
            if (target->budget_owner != compartment || node_is_away(target->node) != away)
                continue;
            if (target->state.phase != PHASE_WORKING || !target_is_in_service(rollout, target))
                continue;
            down += !target_is_stopping(target);
            target->over_budget = down > ceiling;
        }

    for (size_t i = rollout->targets.n; i > 0 && used > ceiling; i--) {
        Target *target = &rollout->targets.items[i - 1];

        if (target->budget_owner == compartment && target_can_be_recalled(target)) {
            target->over_budget = true;
            used--;
        }
    }
}

void budget_count(Rollout *rollout) {
    LIST_FOREACH(target, rollout->targets) {
        target->over_budget = false;
        target_count(rollout, target);
    }

    LIST_FOREACH(compartment, rollout->batches.compartments) {
        CompartmentCounts *counts = &compartment->counts;

        counts->lost = (unsigned) compartment->status.outages.n;
        counts->used += counts->lost;
        counts->failed += counts->lost;
        rollout->counts.lost += counts->lost;
        assert(counts->failed + counts->moving <= counts->used);

        if (rollout_may_start(rollout) && compartment_is_over_ceiling(compartment))
            compartment_enforce_ceiling(rollout, compartment);
    }
}

void budget_take_place(Target *target) {
    Compartment *compartment = target->budget_owner = target->compartment;

    assert(compartment->counts.used < compartment->pace.ceiling);
    compartment->counts.used++;
    compartment->counts.moving++;
}
