#include "coordinator/core/admit.h"
#include "coordinator/core/score.h"

/* Without its policy or its spec, a batch could be scored by the wrong rules. */
static bool rollout_is_frozen(const Rollout *rollout) {
    return rollout->policy_missing || rollout->resource->fault == SPEC_UNREADABLE;
}

/* Nodes that hold a place go first, and neither a stop nor a full ceiling keeps them from a batch. */
static void compartment_reopen(Rollout *rollout, Compartment *compartment) {
    Batch *batch = &compartment->status.batch;

    if (compartment->counts.active == 0)
        return;
    batch_open(&rollout->batches.state, batch);
    batch->size = MAX(batch->size, compartment->counts.active);
}

static void rollout_begin_intake(Deadlines *deadlines, Rollout *rollout) {
    AdmissionList *pending = &rollout->batches.state.admissions;

    LIST_FOREACH(target, rollout->targets)
        if (target->seen.admission)
            codec_copy(&admission_codec, LIST_ADD(pending), target->seen.admission);

    /* Each part of a large batch costs a write of the status, so the next waits until it can be of some size.
     */
    bool admits =
        rollout_may_start(rollout) && rollout->grantable && pending->n <= ADMISSIONS_PENDING_MAX / 2;

    /* All are scored before any admits, because one stop may hold back all. */
    if (!rollout_is_frozen(rollout))
        LIST_FOREACH(compartment, rollout->batches.compartments)
            score_batch(deadlines->reconcile, rollout, compartment);

    LIST_FOREACH(compartment, rollout->batches.compartments) {
        if (!rollout_is_frozen(rollout)) {
            compartment_reopen(rollout, compartment);
            intake_begin(deadlines, rollout, compartment, admits);
        }
        batch_state_mark(&compartment->status.state);
    }
}

static void rollouts_continue_intake(Deadlines *deadlines, Reconcile *reconcile, Occupancy occupancy,
                                     bool urgent) {
    LIST_FOREACH(rollout, reconcile->rollouts)
        if (rollout->urgent == urgent && !rollout_is_frozen(rollout))
            LIST_FOREACH(compartment, rollout->batches.compartments)
                intake_continue(deadlines, rollout, compartment, occupancy);
}

/* Whether some image is known by its digest. Until then there is nothing to pull ahead. */
static bool rollout_has_digest(const Rollout *rollout) {
    const Resource *resource = rollout->resource;

    if (rollout->removing || !resource->revision_name || resource_is_revised(resource))
        return false;

    LIST_FOREACH(package, resource->revision.packages)
        if (!isempty(package->container_sha) ||
            rollout_state_find_pin(&resource->status.rollout, package->name))
            return true;
    return false;
}

static void rollout_look_ahead(Rollout *rollout) {
    bool has_digest = rollout_has_digest(rollout);

    /* To take a prefetch back would cost a write, and save nothing. */
    LIST_FOREACH(target, rollout->targets)
        target->is_next = target->seen.prefetches && !rollout->removing &&
                          (target_has_turn_ahead(target) || target->state.phase == PHASE_ADMITTED);

    if (has_digest && rollout_may_start(rollout))
        LIST_FOREACH(compartment, rollout->batches.compartments)
            intake_look_ahead(rollout, compartment);
}

usec_t admit_nodes(Reconcile *reconcile) {
    Deadlines deadlines = deadlines_start(reconcile);

    LIST_FOREACH(rollout, reconcile->rollouts)
        rollout_begin_intake(&deadlines, rollout);

    for (Occupancy occupancy = OCCUPANCY_IN_USE; occupancy <= OCCUPANCY_STUCK; occupancy++) {
        rollouts_continue_intake(&deadlines, reconcile, occupancy, true);
        rollouts_continue_intake(&deadlines, reconcile, occupancy, false);
    }

    LIST_FOREACH(rollout, reconcile->rollouts)
        rollout_look_ahead(rollout);
    return deadlines.next;
}

static bool target_is_past_admission(const Target *target) {
    return !phase_is_at_rest(target->state.phase) && target->state.phase != PHASE_ADMITTED;
}

/* Unless they are too many, nodes stay listed for as long as they hold their places. Then each counts for a
 * leader that has yet to see its grant, and while an assignment that was deleted is created again. */
AdmissionList rollout_list_admissions(const Rollout *rollout) {
    AdmissionList admissions = {};
    size_t total = rollout->batches.state.admissions.n;

    codec_copy(&admission_list_codec, &admissions, &rollout->batches.state.admissions);
    LIST_FOREACH(target, rollout->targets)
        total += target_is_past_admission(target);

    LIST_FOREACH(target, rollout->targets) {
        const Observation *seen = &target->seen;
        bool placed_again = seen->assignment_lost && seen->place;

        if (!target_is_past_admission(target) || total > ADMISSIONS_MAX)
            continue;

        /* A listing admits its node while the assignment's serial is no higher than the listed one. These
         * nodes are admitted already, so a new listing gets a serial that is spent. */
        if (seen->listing && !placed_again)
            codec_copy(&admission_codec, LIST_ADD(&admissions), seen->listing);
        else if (target->node->cached)
            *LIST_ADD(&admissions) =
                target_admission(target, node_spec(target->node)->serial - 1,
                                 seen->place ? seen->place->order : rollout->batches.next_order);
    }
    LIST_SORT(&admissions, string_compare_first);
    return admissions;
}
