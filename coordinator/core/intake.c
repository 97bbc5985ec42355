#include "coordinator/core/intake.h"
#include "coordinator/core/assignment.h"
#include "coordinator/core/choice.h"
#include "coordinator/core/give-way.h"
#include "coordinator/core/score.h"

typedef struct MadeClaim {
    NodeInfo *node;
    Claim claim;
} MadeClaim;

/* One question to the gates, and one set of admissions. */
typedef struct Intake {
    Deadlines *deadlines;
    Rollout *rollout;
    Compartment *compartment;
    TargetList chosen;
    TargetList ready; /* Those of them whose room is free. */
    LIST(MadeClaim) claims;
    FullLimit full; /* What has refused the last group, if that was a limit. */
} Intake;

static void intake_done(Intake *intake) {
    free(intake->chosen.items);
    free(intake->ready.items);
    free(intake->claims.items);
}

static bool compartment_takes_nobody(const Rollout *rollout, const Compartment *compartment) {
    const CompartmentStatus *status = &compartment->status;

    if (status->state.should_stop || rollout_find_stop(rollout))
        return true;
    if (!status->batch.open)
        return compartment->pace.strategy && compartment->counts.moving > 0;
    return compartment->counts.failed > 0 && batch_stops_at_any_failure(&compartment->pace, &status->state) &&
           score_so_far(rollout, compartment).failed > 0;
}

/* With a strategy, the place of a member that has an outcome stays empty until the batch is scored. A batch
 * that began short of its capacity takes nodes that become eligible later. */
static IntakeRoom compartment_room(const Rollout *rollout, const Compartment *compartment) {
    const Pace *pace = &compartment->pace;
    int64_t free = (int64_t) pace->ceiling - compartment->counts.used;
    int64_t planned = free + compartment->counts.waiting;

    if (compartment_takes_nobody(rollout, compartment))
        return (IntakeRoom){};
    if (!pace->strategy)
        return (IntakeRoom){ free, planned };

    BatchMembers members = batch_count_members(rollout, compartment);
    int64_t left = (int64_t) batch_capacity(pace, &compartment->status.state) - members.all;
    return (IntakeRoom){ MIN(free, left), MIN(planned, left + members.waiting) };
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
    if (!phase_is_at_rest(target->state.phase) || !target_is_eligible(target) || target->use.awaited)
        return false;

    /* An outcome is scored before the node has another. */
    const Batch *batch = &target->budget_owner->status.batch;
    if (batch->open && target_is_in_batch(target, target->budget_owner, batch->id))
        return false;
    if (target->use.occupancy >= OCCUPANCY_IN_USE &&
        (node_may_go_to_urgent(reconcile, rollout, target->node) ||
         limits_are_awaited(reconcile, target->node)))
        return false;
    return !node_is_taken(reconcile, rollout, target->node);
}

static bool target_keeps_turn(Deadlines *deadlines, const Rollout *rollout, const Target *target) {
    if (target->use.awaited)
        return phase_is_at_rest(target->state.phase) && target_is_eligible(target);
    if (!target->seen.selected || target->state.phase != PHASE_NONE)
        return false;
    if (target_is_blocked(target))
        return false;
    if (target->node->report && target->gate.reason != REASON_RUNTIME_TAINT)
        return false;
    return wall_span_is_running(deadlines, rollout->batches.state.first_seen, FIRST_REPORTS_TIMEOUT);
}

static void intake_unclaim(Intake *intake, size_t keep) {
    while (intake->claims.n > keep) {
        const MadeClaim *made = &intake->claims.items[--intake->claims.n];

        limits_unclaim(intake->deadlines->reconcile, made->node, made->claim);
    }
}

/* Takes room under the limits for all of the group, or for none. */
static bool intake_claim(Intake *intake, const Group *group, Count count, Claim claim) {
    const Reconcile *reconcile = intake->deadlines->reconcile;
    size_t before = intake->claims.n;

    for (Target **member = group->members; member < group->members + group->n; member++) {
        NodeInfo *node = (*member)->node;

        if (!(*member)->seen.drains)
            continue;

        intake->full = limits_find_full_for_admission(reconcile, node, count);
        if (intake->full.use) {
            intake_unclaim(intake, before);
            return false;
        }
        if (!(node->claims & claim)) {
            limits_claim(reconcile, node, claim);
            *LIST_ADD(&intake->claims) = (MadeClaim){ node, claim };
        }
    }
    return true;
}

/* The room is taken even if the nodes are admitted only later, so that no later resource gets it first. */
static bool intake_take(Intake *intake, const Group *group) {
    IntakeRoom *room = &intake->compartment->room;
    size_t before = intake->claims.n;
    int64_t n = (int64_t) group->n;

    intake->full = (FullLimit){};
    if (n > room->planned || !intake_claim(intake, group, COUNT_PLANNED, CLAIM_PLAN))
        return false;

    /* Nobody gives way to a node that only keeps its turn. */
    bool is_free = n <= room->free && intake_claim(intake, group, COUNT_EXPECTED, CLAIM_ADMISSION);
    if (!is_free && !target_is_candidate(intake->deadlines->reconcile, intake->rollout, group->members[0])) {
        intake_unclaim(intake, before);
        return false;
    }

    room->planned -= n;
    room->free -= is_free ? n : 0;
    for (size_t i = 0; i < group->n; i++) {
        *LIST_ADD(&intake->chosen) = group->members[i];
        if (is_free)
            *LIST_ADD(&intake->ready) = group->members[i];
    }
    return true;
}

static void intake_take_part(Intake *intake, const Group *group) {
    for (size_t i = 0; i < group->n; i++)
        (void) intake_take(intake, &(Group){ &group->members[i], 1 });
}

/* Of a group that was not taken: whether visits are under way whose end will give it more room. */
static bool intake_expects_room(const Intake *intake) {
    const CompartmentCounts *counts = &intake->compartment->counts;

    if (intake->full.use)
        return full_limit_has_visits(&intake->full);
    return counts->moving > counts->waiting || intake->chosen.n > 0;
}

/* A group waits while its room is yet to come, and is split otherwise. Smaller ones go ahead meanwhile,
 * unless that would evict jobs onto its idle nodes. */
static void intake_choose(Intake *intake, TargetList *candidates) {
    Compartment *compartment = intake->compartment;
    IntakeRoom *room = &compartment->room;
    unsigned most = compartment->pace.ceiling - MIN(compartment->counts.failed, compartment->pace.ceiling);
    GroupList groups = candidates_sort(candidates, most);
    bool idle_group_waits = false;

    LIST_FOREACH(group, groups) {
        if (room->planned <= 0)
            break;
        if (group->occupancy != OCCUPANCY_FREE && (room->awaits_answers || idle_group_waits))
            continue;
        if (intake_take(intake, group) || group->n == 1)
            continue;

        if (group->n > most || !intake_expects_room(intake)) {
            intake_take_part(intake, group);
            continue;
        }

        /* A node that was cordoned now to be emptied would soon have to give way. */
        room->admits = false;
        if (intake->full.use)
            limits_await(intake->deadlines->reconcile, &intake->full);
        idle_group_waits |= group->occupancy == OCCUPANCY_FREE;
    }
    free(groups.items);
}

/* The targets are in order of name. */
static int target_compare_name(const void *a, const void *b) {
    return CMP(*(Target *const *) a, *(Target *const *) b);
}

/* The nodes keep their room while the gates are first asked. Once those refuse, others may use it. */
static bool intake_passes_gates(Intake *intake) {
    const TargetList *chosen = &intake->chosen;
    IntakeRoom *room = &intake->compartment->room;

    if (!target_is_candidate(intake->deadlines->reconcile, intake->rollout, chosen->items[0]))
        return false;
    if (inquiry_admits(intake->deadlines, intake->rollout, chosen->items, chosen->n))
        return true;

    if (inquiry_find_refusal(intake->rollout, chosen->items[0])) {
        intake_unclaim(intake, 0);
        room->planned += (int64_t) chosen->n;
    }
    return false;
}

Admission target_admission(const Target *target, int64_t serial, unsigned order) {
    return (Admission){
        .node = xstrdup(target->node->name),
        .assignment_uid = xstrdup(target->node->cached->assignment.uid),
        .serial = serial,
        .compartment = xstrdup(target->budget_owner->status.name),
        .order = order,
        .if_idle = target->seen.place && target->seen.place->if_idle,
    };
}

static void target_admit(Rollout *rollout, Target *target) {
    Batch *batch = &target->compartment->status.batch;

    assert(target->node->idle);
    phase_admit(target);
    budget_take_place(target);
    batch_open(&rollout->batches.state, batch);
    batch->size++;

    Admission *admission = LIST_ADD(&rollout->batches.state.admissions);
    *admission = target_admission(target, node_spec(target->node)->serial, rollout->batches.next_order++);
    admission->if_idle = target->use.idle;
}

/* Nodes that are admitted together are numbered by name. */
static void intake_admit(Intake *intake) {
    LIST_SORT(&intake->chosen, target_compare_name);
    LIST_SORT(&intake->ready, target_compare_name);
    if (!intake_passes_gates(intake))
        return;

    LIST_FOREACH(target, intake->ready) {
        if (intake->rollout->batches.state.admissions.n >= ADMISSIONS_PENDING_MAX)
            break;
        if (!target_is_candidate(intake->deadlines->reconcile, intake->rollout, *target))
            break;
        target_admit(intake->rollout, *target);
    }
}

/* Takes candidates whose occupancy is in that range. */
static void intake_run(Deadlines *deadlines, Rollout *rollout, Compartment *compartment, Occupancy least,
                       Occupancy most) {
    _cleanup_(intake_done) Intake intake = { deadlines, rollout, compartment };
    IntakeRoom *room = &compartment->room;
    TargetList candidates = {};

    if (!room->admits || room->planned <= 0 || compartment->counts.eligible == 0)
        return;

    LIST_FOREACH(target, rollout->targets) {
        if (target->compartment != compartment || target->use.occupancy < least ||
            target->use.occupancy > most)
            continue;

        bool keeps_turn = target_keeps_turn(deadlines, rollout, target);
        room->awaits_answers |= keeps_turn;
        if (keeps_turn || (target_is_candidate(deadlines->reconcile, rollout, target) &&
                           !inquiry_passes_over(deadlines, rollout, target)))
            *LIST_ADD(&candidates) = target;
    }
    intake_choose(&intake, &candidates);
    free(candidates.items);
    if (intake.chosen.n == 0)
        return;

    /* The gates are asked about one set of nodes at a time, so the rest waits for the next reconcile. */
    room->admits = false;
    intake_admit(&intake);
}

void intake_begin(Deadlines *deadlines, Rollout *rollout, Compartment *compartment, bool admits) {
    compartment->room = compartment_room(rollout, compartment);
    compartment->room.admits = admits;
    intake_run(deadlines, rollout, compartment, OCCUPANCY_FREE, OCCUPANCY_UNKNOWN);
}

static bool target_keep_room(const Reconcile *reconcile, const Target *target) {
    IntakeRoom *room = &target->budget_owner->room;

    if (room->planned <= 0)
        return false;
    if (target->node->only_waits && limits_find_full(reconcile, target->node, COUNT_PLANNED).use)
        return false;

    room->planned--;
    if (!(target->node->claims & CLAIM_PLAN))
        limits_claim(reconcile, target->node, CLAIM_PLAN);
    return true;
}

static void waiting_keep_room(const Reconcile *reconcile, Rollout *rollout, const Compartment *compartment,
                              Occupancy occupancy) {
    TargetList waiting = {};

    if (compartment->counts.waiting == 0)
        return;

    LIST_FOREACH(target, rollout->targets)
        if (target->budget_owner == compartment && target_only_waits(target) &&
            target->use.occupancy == occupancy && target->give_way == GIVE_WAY_NONE)
            *LIST_ADD(&waiting) = target;
    waiting_sort(&waiting);

    LIST_FOREACH(target, waiting)
        if (!target_keep_room(reconcile, *target))
            (*target)->give_way = GIVE_WAY_TO_OTHER_WORK;
    free(waiting.items);
}

void intake_continue(Deadlines *deadlines, Rollout *rollout, Compartment *compartment, Occupancy occupancy) {
    waiting_keep_room(deadlines->reconcile, rollout, compartment, occupancy);
    intake_run(deadlines, rollout, compartment, occupancy, occupancy);
}

/* A node that is in use may become idle at any moment. */
static bool target_may_be_next(const Target *target) {
    if (!phase_is_at_rest(target->state.phase) || target->use.awaited)
        return false;
    if (reason_cause(target->gate.reason) == REASON_IN_USE)
        return true;

    /* Otherwise it is about to be admitted, with the next part of its batch. */
    return target_is_eligible(target) && target_has_rivals(target);
}

void intake_look_ahead(Rollout *rollout, const Compartment *compartment) {
    unsigned capacity = batch_capacity(&compartment->pace, &compartment->status.state), marked = 0;
    TargetList others = {};

    if (compartment->counts.eligible == 0 || compartment_is_halted(compartment))
        return;

    LIST_FOREACH(target, rollout->targets)
        marked += target->compartment == compartment && target->is_next;
    if (marked >= capacity)
        return;

    LIST_FOREACH(target, rollout->targets)
        if (target->compartment == compartment && !target->is_next && target_may_be_next(target))
            *LIST_ADD(&others) = target;
    free(candidates_sort(&others, compartment->pace.ceiling).items);

    for (size_t i = 0; i < others.n && marked + i < capacity; i++)
        others.items[i]->is_next = true;
    free(others.items);
}
