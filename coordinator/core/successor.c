#include "coordinator/core/successor.h"
#include "common/plan/steps.h"

bool target_could_be_admitted(const Rollout *rollout, const Target *target) {
    const Compartment *compartment = target->compartment;

    if (!rollout_may_start(rollout) || rollout->stop || !target_waits_for_turn(target))
        return false;
    if (compartment->order.awaited || compartment_lacks_approval(rollout, compartment))
        return false;
    if (compartment->pace.ceiling == 0)
        return false;
    return target_opening(rollout, target, true)->reason == REASON_NONE;
}

/* Checks that might spare the node a drain are not worth an uncordon. */
static bool target_may_need_drain(const Rollout *rollout, const Target *target) {
    const Revision *revision = &rollout->resource->revision;

    if (target->seen.drains)
        return true;
    return target->seen.plan == PLAN_WORK && revision_checks_before_work(revision) &&
           plan_needs_drain(&target->seen.entries, revision, rollout->removing);
}

const char *node_find_successor(const Reconcile *reconcile, const Rollout *rollout, const NodeInfo *node) {
    LIST_FOREACH(other, reconcile->rollouts) {
        const Target *target = rollout_target(reconcile, other, node);

        if (other > rollout && rollout->resource->spec.sequencing == SEQUENCING_ALL)
            break;
        if (other == rollout || !target->seen.selected || other->disabled ||
            !target_may_need_drain(other, target))
            continue;
        return target_could_be_admitted(other, target) ? other->name : NULL;
    }
    return NULL;
}
