#include "coordinator/core/score.h"
#include "coordinator/core/intake.h"
#include "coordinator/core/outage.h"

bool target_fails_batch(const Target *target, const Compartment *compartment, int64_t batch) {
    if (!target->state.counts_against_budget || !phase_is_failed(target->state.phase))
        return false;
    return target_is_in_batch(target, compartment, batch);
}

Score score_so_far(const Rollout *rollout, const Compartment *compartment) {
    Score score = { .all_completed = compartment->counts.completed,
                    .all_failed = compartment->counts.failed };
    int64_t batch = compartment->status.batch.id;

    LIST_FOREACH(target, rollout->targets) {
        if (target_has_returned_place(target))
            continue;
        score.succeeded +=
            target->state.phase == PHASE_DONE && target_is_in_batch(target, compartment, batch);
        score.failed += target_fails_batch(target, compartment, batch);
    }
    LIST_FOREACH(outage, compartment->status.outages)
        score.failed += outage->batch == batch;

    /* With no strategy, a node that is done keeps no place for the score. */
    unsigned joined = compartment->status.batch.size;
    if (!compartment->pace.strategy)
        score.succeeded = MIN(joined - MIN(score.failed, joined), score.all_completed);
    return score;
}

BatchMembers batch_count_members(const Rollout *rollout, const Compartment *compartment) {
    const Batch *batch = &compartment->status.batch;
    BatchMembers members = {};

    if (!batch->open)
        return members;

    LIST_FOREACH(target, rollout->targets) {
        Phase phase = target->state.phase;
        bool has_joined = target->seen.place && target->seen.place->batch == batch->id;

        if (target->budget_owner != compartment || target_has_returned_place(target))
            continue;
        if (!has_joined && phase != PHASE_ADMITTED && phase != PHASE_WORKING &&
            !target_is_being_carried(target))
            continue;
        members.all++;
        members.waiting += target_holds_place_loosely(target);
    }
    LIST_FOREACH(outage, compartment->status.outages)
        members.all += outage->batch == batch->id;
    return members;
}

/* If only silent, unhealthy and lost nodes have failed since the last good batch, their return lifts the
 * stop. */
static void batch_await_absent_nodes(const Rollout *rollout, Compartment *compartment) {
    Batch *batch = &compartment->status.batch;
    bool first_failure = compartment->status.state.consecutive_failures == 1 && !batch->cause;
    bool only_absence = first_failure || batch->awaited.n > 0;

    LIST_FOREACH(target, rollout->targets) {
        if (!target_fails_batch(target, compartment, batch->id))
            continue;

        bool may_return = target->state.phase == PHASE_SILENT || target_is_unhealthy(target);
        if (!may_return || batch->awaited.n >= ADMISSIONS_MAX)
            only_absence = false;
        if (only_absence)
            string_list_add_unique(&batch->awaited, target->node->name);
    }
    LIST_FOREACH(outage, compartment->status.outages)
        if (outage->batch == batch->id)
            string_list_add_unique(&batch->awaited, outage->node);

    if (!only_absence || batch->awaited.n > ADMISSIONS_MAX)
        string_list_done(&batch->awaited);
}

static void compartment_forget_failures(Compartment *compartment) {
    batch_forget_failures(&compartment->status.batch);
    compartment->failed_batch = 0;
}

static void batch_close(Rollout *rollout, Compartment *compartment) {
    Score score = score_so_far(rollout, compartment);
    BatchState *state = &compartment->status.state;
    Batch *batch = &compartment->status.batch;
    Pace pace = compartment->pace;

    batch->open = false;
    string_list_done(&batch->carried);
    LIST_FOREACH(target, rollout->targets)
        if (target->budget_owner == compartment && target_only_waits(target))
            string_list_add(&batch->carried, target->node->name);
    score.carried = (unsigned) batch->carried.n;

    if (score.succeeded + score.failed == 0) {
        /* Packages give node 0 a special role, so an offer that was withdrawn must not use that number up. */
        if (compartment->counts.used == 0 && rollout->batches.next_order == batch->size)
            rollout->batches.next_order = 0;
        return;
    }

    pace.nodes += compartment->counts.lost;
    batch_state_score(state, &pace, &score);
    if (state->last_batch_failed) {
        compartment->failed_batch = batch->id;
        batch_await_absent_nodes(rollout, compartment);
    } else if (!state->should_stop) {
        compartment_forget_failures(compartment);
    }
}

static bool target_has_recovered(const Rollout *rollout, const Target *target) {
    if (target->state.complete)
        return true;

    /* A host that comes back as a new Node has no place to complete in, but it has shown that it boots. */
    if (!target->seen.selected || target->state.phase != PHASE_NONE)
        return false;
    return target_has_returned(rollout, target);
}

/* A silent node that is deleted or ignored has proved nothing, so it lifts no stop. */
static bool awaited_nodes_have_recovered(const Reconcile *reconcile, const Rollout *rollout,
                                         const Batch *batch) {
    LIST_FOREACH(name, batch->awaited) {
        const NodeInfo *node = SORTED_FIND(reconcile->nodes, *name);

        if (!node || !target_has_recovered(rollout, rollout_target(reconcile, rollout, node)))
            return false;
    }
    return batch->awaited.n > 0;
}

/* A batch does not wait for members that only wait for pods. */
static bool batch_has_ended(const Rollout *rollout, const Compartment *compartment) {
    const CompartmentCounts *counts = &compartment->counts;

    if (!compartment->status.batch.open || counts->carried > 0)
        return false;
    if (counts->moving == 0)
        return true;
    if (!compartment->pace.strategy || counts->moving > counts->waiting || counts->waiting > ADMISSIONS_MAX)
        return false;

    Score score = score_so_far(rollout, compartment);
    return score.succeeded + score.failed > 0;
}

/* Nodes that their checks have spared the interrupt prove nothing about it, so the first that needs it begins
 * the ramp again. */
static void ramp_await_drained_node(const Rollout *rollout, Compartment *compartment) {
    Batch *batch = &compartment->status.batch;
    bool wanted = false;

    if (batch->drained || !compartment->pace.strategy)
        return;
    if (!revision_checks_before_work(&rollout->resource->revision))
        return;

    LIST_FOREACH(target, rollout->targets) {
        if (target->budget_owner != compartment)
            continue;

        wanted |= target->seen.drains && target_is_eligible(target);
        if (target->state.phase == PHASE_DONE && target_is_in_batch(target, compartment, batch->id))
            batch->drained |= target->seen.place && !target->seen.place->no_drain && target->state.complete;
    }
    if (wanted && !batch->drained)
        compartment->status.state.last_batch_size = 0;
}

void score_batch(const Reconcile *reconcile, Rollout *rollout, Compartment *compartment) {
    BatchState *state = &compartment->status.state;

    if (batch_has_ended(rollout, compartment))
        batch_close(rollout, compartment);
    ramp_await_drained_node(rollout, compartment);

    if (awaited_nodes_have_recovered(reconcile, rollout, &compartment->status.batch)) {
        state->should_stop = state->last_batch_failed = false;
        state->consecutive_failures = 0;
        compartment_forget_failures(compartment);
    }

    if (rollout_is_complete(rollout) && rollout_resets_batches(rollout)) {
        batch_state_reset(state);
        compartment_forget_failures(compartment);
    }
}
