#include "coordinator/status/passing.h"
#include "coordinator/status/summary.h"

/* If so, the Node shows the visit even if its start is never written. */
static bool target_will_change_state(const NodePatchBuilder *builder, const Rollout *rollout) {
    const char *state = node_patch_stored(builder, rollout->resource->kind, "nodeState", rollout->name);

    LIST_FOREACH(package, rollout->resource->revision.packages) {
        _cleanup_free_ char *key = xasprintf("\"%s|%s\"", package->name, package->version);

        if (!package->uninstall_apply && !strstr(strempty(state), key))
            return !rollout->removing;
    }
    return false;
}

/* For a target whose status has changed. */
static Passing target_passing(const NodePatchBuilder *builder, const Rollout *rollout, const Target *target,
                              const char *before, Status status) {
    if ((status != STATUS_WAITING && status != STATUS_IN_PROGRESS) || target->seen.annotation.source)
        return PASSING_NOT;
    if (target->state.phase == PHASE_ADMITTED)
        return PASSING_TURN;
    if (status == STATUS_WAITING)
        return target_is_eligible(target) && !target_has_rivals(target) ? PASSING_TURN : PASSING_WAIT;

    bool was_complete = streq(before, "complete");
    return streq(before, "waiting") || (was_complete && target_will_change_state(builder, rollout))
               ? PASSING_WORK
               : PASSING_NOT;
}

/* By a user, or by a deletion, which lasts until the resource's labels have gone. */
static bool write_is_awaited(const Write *write) {
    LIST_FOREACH(event, write->events)
        if (event->warning)
            return true;
    LIST_FOREACH(label, write->patch.labels)
        if (!label->value)
            return true;
    return condition_find(&write->patch.conditions, CONDITION_TAINT_HELD);
}

Passing node_patch_passing(const NodePatchBuilder *builder, const Reconcile *reconcile,
                           const NodeInfo *node) {
    Passing passing = PASSING_TURN;
    bool changes = false, works = false;

    if (write_is_awaited(&builder->write))
        return PASSING_NOT;

    LIST_FOREACH(rollout, reconcile->rollouts) {
        const Target *target = rollout_target(reconcile, rollout, node);
        const char *before = node_patch_stored(builder, rollout->resource->kind, "status", rollout->name);
        Status status = target_status(reconcile, rollout, target);

        if (!target_is_involved(target))
            continue;

        works |= status == STATUS_IN_PROGRESS;
        if (streq(before, status_to_string(status)))
            continue;

        Passing own = target_passing(builder, rollout, target, before, status);
        passing = MIN(passing, own);
        changes = true;
    }
    if (changes)
        return passing;
    if (!works)
        return PASSING_NOT;
    return node->report && wait_is(&node->report->wait, REASON_REBOOTING) ? PASSING_REBOOT : PASSING_WORK;
}
