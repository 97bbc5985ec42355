#include "coordinator/core/admit.h"
#include "coordinator/core/assignment.h"
#include "coordinator/core/deadline.h"
#include "coordinator/core/score.h"

typedef LIST(Target *) TargetList;

static void batch_open(Rollout *rollout, Batch *batch) {
    if (batch->open)
        return;
    batch->id = ++rollout->batches.state.last_batch_id;
    batch->open = true;
    batch->size = 0;
}

/* A batch that began short of its capacity takes nodes that become eligible later. A place that a member
 * gives back is not filled again until the batch is scored. */
static unsigned compartment_room(const Rollout *rollout, const Compartment *compartment) {
    const BatchState *state = &compartment->status.state;
    const Batch *batch = &compartment->status.batch;
    const Pace *pace = &compartment->pace;
    unsigned capacity = batch_capacity(pace, state), joined = batch->open ? batch->size : 0;

    if (state->should_stop)
        return 0;
    if (joined >= capacity || compartment->counts.used >= pace->ceiling)
        return 0;
    if (!batch->open && compartment->counts.moving > 0)
        return 0;
    if (batch->open && batch_stops_at_any_failure(pace, state))
        if (compartment->counts.failed > 0 && score_so_far(rollout, compartment).failed > 0)
            return 0;
    return MIN(capacity - joined, pace->ceiling - compartment->counts.used);
}

/* A node runs one grant at a time. Another resource has the next if it has admitted the node, or if it comes
 * earlier and has a place there already. */
static bool node_is_taken(const Reconcile *reconcile, const Rollout *rollout, const NodeInfo *node) {
    LIST_FOREACH(other, reconcile->rollouts) {
        const Target *target = rollout_target(reconcile, other, node);

        if (target->state.phase == PHASE_ADMITTED)
            return true;
        if (other < rollout && target_is_due_a_grant(other, target))
            return true;
    }
    return false;
}

static bool target_is_candidate(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    if (!phase_is_at_rest(target->state.phase) || !target_is_eligible(target))
        return false;

    /* An outcome is scored before the node has another. */
    const Batch *batch = &target->budget_owner->status.batch;
    if (batch->open && target_is_in_batch(target, target->budget_owner, batch->id))
        return false;
    return !node_is_taken(reconcile, rollout, target->node);
}

static bool target_keeps_turn(Deadlines *deadlines, const Rollout *rollout, const Target *target) {
    usec_t start = rollout->batches.state.first_seen;

    if (!target->seen.selected || target->state.phase != PHASE_NONE)
        return false;
    if (target_is_blocked(target))
        return false;
    if (target->node->report && target->gate.reason != REASON_RUNTIME_TAINT)
        return false;

    /* A clock that has been set back comes to the start again. */
    if (!wall_deadline_has_passed(deadlines, start))
        return false;
    return !wall_deadline_has_passed(deadlines, start + FIRST_REPORTS_TIMEOUT);
}

/* The targets are in order of name. */
static int target_compare_name(const void *a, const void *b) {
    return CMP(*(Target *const *) a, *(Target *const *) b);
}

static usec_t target_missed_deadline(const Target *target) {
    return target->seen.report ? target->seen.report->missed_deadline : 0;
}

/* A node whose drain outlasts each window must not take the first place in the next. */
static int target_compare_turn(const void *a, const void *b) {
    const Target *first = *(Target *const *) a, *second = *(Target *const *) b;

    if (target_missed_deadline(first) != target_missed_deadline(second))
        return CMP(target_missed_deadline(first), target_missed_deadline(second));
    return CMP(first->node->object->metadata.created, second->node->object->metadata.created)
               ?: target_compare_name(a, b);
}

static Admission admission_of(const Target *target, int64_t serial, unsigned order) {
    return (Admission){
        .node = xstrdup(target->node->name),
        .assignment_uid = xstrdup(target->node->cached->assignment.uid),
        .serial = serial,
        .compartment = xstrdup(target->budget_owner->status.name),
        .order = order,
    };
}

static void target_admit(Rollout *rollout, Target *target) {
    Batch *batch = &target->compartment->status.batch;

    assert(target->node->idle);
    phase_admit(target);
    budget_take_place(target);
    batch_open(rollout, batch);
    batch->size++;
    *LIST_ADD(&rollout->batches.state.admissions) =
        admission_of(target, node_spec(target->node)->serial, rollout->batches.next_order++);
}

/* The room is taken even if the node is admitted only later, so that no later resource gets it first. */
static bool target_take_room(Deadlines *deadlines, Rollout *rollout, Target *target, TargetList *claimed) {
    const Reconcile *reconcile = deadlines->reconcile;

    if (target->seen.drains && limits_find_full_for_admission(reconcile, target->node).use)
        return false;
    if (inquiry_passes_over(deadlines, rollout, target))
        return false;

    if (target->seen.drains && !(target->node->claims & CLAIM_ADMISSION)) {
        limits_claim(reconcile, target->node, CLAIM_ADMISSION);
        *LIST_ADD(claimed) = target;
    }
    return true;
}

/* A batch keeps its room while the gates are first asked. Once they refuse it, other resources may use that.
 */
static bool batch_passes_gates(Deadlines *deadlines, Rollout *rollout, const TargetList *chosen,
                               const TargetList *claimed) {
    if (chosen->n == 0 || !target_is_candidate(deadlines->reconcile, rollout, chosen->items[0]))
        return false;
    if (inquiry_admits(deadlines, rollout, chosen->items, chosen->n))
        return true;

    if (inquiry_find_refusal(rollout, chosen->items[0]))
        LIST_FOREACH(target, *claimed)
            limits_unclaim(deadlines->reconcile, (*target)->node, CLAIM_ADMISSION);
    return false;
}

/* The oldest nodes make up the batch, and are numbered by name. */
static void compartment_admit(Deadlines *deadlines, Rollout *rollout, Compartment *compartment) {
    const Reconcile *reconcile = deadlines->reconcile;
    unsigned room = compartment->counts.eligible > 0 ? compartment_room(rollout, compartment) : 0;
    TargetList waiting = {}, chosen = {}, claimed = {};

    if (room == 0)
        return;

    LIST_FOREACH(target, rollout->targets) {
        if (target->compartment != compartment)
            continue;
        if (target_is_candidate(reconcile, rollout, target) || target_keeps_turn(deadlines, rollout, target))
            *LIST_ADD(&waiting) = target;
    }
    LIST_SORT(&waiting, target_compare_turn);

    LIST_FOREACH(target, waiting)
        if (chosen.n < room && target_take_room(deadlines, rollout, *target, &claimed))
            *LIST_ADD(&chosen) = *target;
    LIST_SORT(&chosen, target_compare_name);

    if (!batch_passes_gates(deadlines, rollout, &chosen, &claimed))
        chosen.n = 0;

    LIST_FOREACH(target, chosen) {
        if (rollout->batches.state.admissions.n >= ADMISSIONS_PENDING_MAX)
            break;
        if (!target_is_candidate(reconcile, rollout, *target))
            break;
        target_admit(rollout, *target);
    }
    free(waiting.items);
    free(chosen.items);
    free(claimed.items);
}

static void compartment_advance(Deadlines *deadlines, Rollout *rollout, Compartment *compartment,
                                bool admits) {
    Batch *batch = &compartment->status.batch;

    /* Nodes that hold a place go first, and neither a stop nor a full ceiling keeps them from a batch. */
    if (compartment->counts.active > 0) {
        batch_open(rollout, batch);
        batch->size = MAX(batch->size, compartment->counts.active);
    }
    if (admits)
        compartment_admit(deadlines, rollout, compartment);
}

usec_t admit_nodes(const Reconcile *reconcile, Rollout *rollout) {
    Deadlines deadlines = deadlines_start(reconcile);
    AdmissionList *pending = &rollout->batches.state.admissions;

    LIST_FOREACH(target, rollout->targets)
        if (target->seen.admission)
            codec_copy(&admission_codec, LIST_ADD(pending), target->seen.admission);

    /* Each part of a large batch costs a write of the status, so the next waits until it can be of some size.
     */
    bool admits =
        rollout_may_start(rollout) && rollout->grantable && pending->n <= ADMISSIONS_PENDING_MAX / 2;

    /* Without its policy or its spec, a batch could be scored by the wrong rules. */
    bool frozen = rollout->policy_missing || rollout->resource->fault == SPEC_UNREADABLE;

    /* All are scored before any admits, because one stop may hold back all. */
    if (!frozen)
        LIST_FOREACH(compartment, rollout->batches.compartments)
            score_batch(reconcile, rollout, compartment);
    admits = admits && !rollout_find_stop(rollout);

    LIST_FOREACH(compartment, rollout->batches.compartments) {
        if (!frozen)
            compartment_advance(&deadlines, rollout, compartment, admits);
        batch_state_mark(&compartment->status.state);
    }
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
                admission_of(target, node_spec(target->node)->serial - 1,
                             seen->place ? seen->place->order : rollout->batches.next_order);
    }
    LIST_SORT(&admissions, string_compare_first);
    return admissions;
}
