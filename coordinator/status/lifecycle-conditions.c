/* Any system may write these conditions, and Kubernetes gives them no owner. Ours are told by their reason.
 * Each is there only while it is True, so that a fleet at rest carries none. */
#include "coordinator/status/lifecycle-conditions.h"

#define OWN_REASON "NodeWright"

static bool target_has_drain_ahead(const Rollout *rollout, const Target *target) {
    return target->seen.selected && target->seen.drains && !rollout->disabled;
}

static bool target_is_in(Lifecycle lifecycle, const Rollout *rollout, const Target *target) {
    const ResourceReport *report = target->seen.report;
    bool draining = report && (report->drain_start > 0 || report->blockers.n > 0);
    bool drained = target->seen.agent_holds_place && target->node->report->drained;

    switch (lifecycle) {
    case LIFECYCLE_PLANNED:
        return drained || (!target->node->ignored && target_has_drain_ahead(rollout, target));
    case LIFECYCLE_IN_PROGRESS:
        return drained || (target->state.counts_against_budget && target_has_drain_ahead(rollout, target));
    case LIFECYCLE_DRAINING:
        return draining;
    default:
        return drained && !draining;
    }
}

static const Rollout *node_find_cause(Lifecycle lifecycle, const Reconcile *reconcile, const NodeInfo *node) {
    LIST_FOREACH(rollout, reconcile->rollouts)
        if (target_is_in(lifecycle, rollout, rollout_target(reconcile, rollout, node)))
            return rollout;
    return NULL;
}

void lifecycle_conditions_set(NodePatchBuilder *builder, const Reconcile *reconcile, const NodeInfo *node) {
    bool is_written = !node_patch_is_empty(builder), busy = false;

    LIST_FOREACH(rollout, reconcile->rollouts)
        busy |= rollout_target(reconcile, rollout, node)->state.counts_against_budget;

    /* A node at work has more writes ahead. On any other, a condition that has ended must not stay. */
    if (!is_written && busy)
        return;

    for (Lifecycle lifecycle = 0; lifecycle < _LIFECYCLE_MAX; lifecycle++) {
        const char *type = lifecycle_to_string(lifecycle);
        const Condition *stored = condition_find(&node->object->conditions, type);
        const Rollout *cause = node_find_cause(lifecycle, reconcile, node);
        bool is_ours = stored && streq(stored->reason, OWN_REASON);

        if (!cause && is_ours)
            node_patch_remove_condition(builder, type);
        if (!cause || !is_written)
            continue;

        /* Another system's maintenance is under way. */
        if (stored && !is_ours && streq(stored->status, "True"))
            continue;

        _cleanup_free_ char *message = xasprintf("For %s", cause->name);
        (void) node_patch_set_condition(builder, type, true, OWN_REASON, message);
    }
}
