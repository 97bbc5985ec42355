#include "coordinator/core/give-way.h"
#include "coordinator/core/choice.h"
#include "coordinator/core/successor.h"

const char *node_find_urgent(const Reconcile *reconcile, const Rollout *rollout, const NodeInfo *node) {
    if (rollout->urgent)
        return NULL;

    LIST_FOREACH(other, reconcile->rollouts) {
        const Target *target = rollout_target(reconcile, other, node);

        if (!other->urgent || !target_could_be_admitted(other, target))
            continue;
        if (target->gate.effect == GATE_OPEN || target->gate.reason == REASON_BUSY)
            return other->name;
    }
    return NULL;
}

bool node_may_go_to_urgent(const Reconcile *reconcile, const Rollout *rollout, const NodeInfo *node) {
    if (rollout->urgent || rollout->counts.awaited == 0)
        return node_find_urgent(reconcile, rollout, node);

    LIST_FOREACH(other, reconcile->rollouts)
        if (other->urgent && target_could_be_admitted(other, rollout_target(reconcile, other, node)))
            return true;
    return false;
}

static GiveWay target_give_way(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    GiveWay stored = node_spec(target->node)->content.give_way;

    /* Its agent may have begun to. */
    if (stored != GIVE_WAY_NONE)
        return stored;
    if (target->use.long_job || target->gate.reason == REASON_EARLIER ||
        node_find_urgent(reconcile, rollout, target->node))
        return GIVE_WAY_TO_OTHER_WORK;
    return GIVE_WAY_NONE;
}

/* The pods that one drain has evicted have nowhere to run, and may be what uses up the other's budgets. */
static bool target_holds_up(const Target *target, const Target *other) {
    LIST_FOREACH(blocker, other->seen.report->blockers)
        if (blocker_is(blocker, REASON_DISRUPTION_BUDGET) &&
            string_list_contains(&target->seen.report->stranded, blocker->namespace))
            return target != other;
    return false;
}

static bool target_may_break_deadlock(const Target *target) {
    return target_only_waits(target) && target->seen.report->stranded.n > 0 &&
           target->seen.report->deadlocks < DEADLOCKS_MAX;
}

/* Its pods can then come back to it. Of two that hold each other up, the older stays. */
static bool target_must_break_deadlock(const Target *target, const TargetList *blocked) {
    if (!target_may_break_deadlock(target))
        return false;

    LIST_FOREACH(other, *blocked) {
        if ((*other)->give_way != GIVE_WAY_NONE || !target_holds_up(target, *other))
            continue;
        if (!target_holds_up(*other, target) || !target_may_break_deadlock(*other) ||
            target_compare_age(*other, target) < 0)
            return true;
    }
    return false;
}

void give_way_decide(Reconcile *reconcile) {
    TargetList blocked = {};

    LIST_FOREACH(rollout, reconcile->rollouts)
        LIST_FOREACH(target, rollout->targets) {
            const Observation *seen = &target->seen;

            target->give_way =
                target_only_waits(target) ? target_give_way(reconcile, rollout, target) : GIVE_WAY_NONE;
            if (seen->grant && seen->report && seen->report->blockers.n > 0)
                *LIST_ADD(&blocked) = target;
        }

    LIST_FOREACH(target, blocked)
        if ((*target)->give_way == GIVE_WAY_NONE && target_must_break_deadlock(*target, &blocked))
            (*target)->give_way = GIVE_WAY_IN_DEADLOCK;
    free(blocked.items);
}
