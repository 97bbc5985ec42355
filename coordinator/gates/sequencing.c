#include "coordinator/gates/sequencing.h"
#include "coordinator/gates/gates.h"

static bool rollout_holds_back_others(const Rollout *rollout) {
    if (rollout->disabled || rollout->removing)
        return false;
    return rollout->resource->fault < SPEC_BAD_PACKAGES;
}

static bool rollout_may_overtake(const Rollout *rollout, const Rollout *earlier) {
    return rollout->urgent && !earlier->urgent;
}

const Rollout *sequencing_find_unfinished(const Reconcile *reconcile, const Rollout *rollout) {
    if (rollout->removing)
        return NULL;

    for (const Rollout *earlier = reconcile->rollouts.items; earlier < rollout; earlier++) {
        if (earlier->resource->spec.sequencing != SEQUENCING_ALL || !rollout_holds_back_others(earlier))
            continue;

        unsigned passed =
            earlier->counts.completed + (rollout_may_overtake(rollout, earlier) ? earlier->counts.in_use : 0);
        if (passed < earlier->counts.selected || earlier->counts.lost > 0)
            return earlier;
    }
    return NULL;
}

static bool target_is_down_in_place(const Target *target) {
    if (!target->seen.place || target->seen.place->settled)
        return false;
    return node_is_away(target->node);
}

static bool target_awaits_kubelet(const Target *target) {
    if (target->seen.awaits_boot)
        return true;
    return target->seen.report_is_current && target->seen.plan == PLAN_COMPLETE;
}

/* Such a node may be what fills the limit that the earlier resource's other nodes wait for. */
static bool target_takes_room(const Target *target) {
    const Place *place = target->seen.place;

    if (!target->node->limits)
        return false;
    return target->seen.has_hold || (place && !place->settled && !place->no_drain);
}

/* For an earlier resource, once those before it have been passed over on this node. */
static bool target_waits_for_other_nodes(const Target *target) {
    if (target->gate.reason == REASON_COMPARTMENT || target->gate.reason == REASON_EARLIER)
        return true;
    return phase_is_at_rest(target->state.phase) && target->compartment->counts.behind > 0;
}

/* An urgent resource does not wait on a node for jobs that only an earlier one has to wait for. Once it has a
 * place there, it keeps its lead. */
static bool target_overtakes(const Target *target, const Target *other, bool has_overtaken) {
    if (has_overtaken && other->gate.reason == REASON_EARLIER)
        return true;
    if (!other->seen.drains)
        return false;
    return target_waits_for_jobs(other) ||
           (target_holds_place(target) && phase_is_at_rest(other->state.phase));
}

GateResult gate_earlier_resource(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    if (rollout->removing || rollout == reconcile->rollouts.items)
        return (GateResult){};

    /* A node that is down in its place may need this resource's work to get its kubelet back. So that work
     * waits for no resource which needs the kubelet to become complete. */
    bool down = target_is_down_in_place(target), has_overtaken = false;

    for (const Rollout *earlier = reconcile->rollouts.items; earlier < rollout; earlier++) {
        const Target *other = rollout_target(reconcile, earlier, target->node);

        if (!other->seen.selected || other->state.complete || target_lingers(other))
            continue;
        if (rollout_may_overtake(rollout, earlier) && target_overtakes(target, other, has_overtaken)) {
            has_overtaken = true;
            continue;
        }
        if (down && target_awaits_kubelet(other))
            continue;
        if (target_takes_room(target) && target_waits_for_other_nodes(other))
            continue;
        if (rollout_holds_back_others(earlier))
            return (GateResult){ REASON_EARLIER, earlier->name };
    }

    if (down || target_takes_room(target) || (rollout->urgent && target_holds_place(target)))
        return (GateResult){};

    const Rollout *unfinished = sequencing_find_unfinished(reconcile, rollout);
    return unfinished ? (GateResult){ REASON_EARLIER, unfinished->name } : (GateResult){};
}
