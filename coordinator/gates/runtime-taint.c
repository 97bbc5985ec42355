#include "coordinator/gates/runtime-taint.h"
#include "common/api/runtime-taint.h"
#include "coordinator/gates/gates.h"

bool rollout_is_runtime_required(const Rollout *rollout) {
    const Resource *resource = rollout->resource;

    if (!resource->spec.runtime_required || rollout->removing)
        return false;
    if (resource->fault >= SPEC_BAD_PACKAGES)
        return true;

    /* A resource that installs nothing is complete anywhere, which proves nothing. */
    LIST_FOREACH(package, resource->revision.packages)
        if (!package->uninstall_apply)
            return true;
    return false;
}

static bool target_is_reapplying(const Target *target) {
    if (target->seen.plan == PLAN_WORK)
        LIST_FOREACH(entry, target->seen.entries)
            if (entry_is_lost_in_boot(entry))
                return true;
    return target->seen.awaits_boot;
}

const Rollout *node_needs_taint_for(const Reconcile *reconcile, const NodeInfo *node) {
    LIST_FOREACH(rollout, reconcile->rollouts) {
        const Target *target = rollout_target(reconcile, rollout, node);

        if (!rollout->resource->spec.auto_taint || !target->seen.selected)
            continue;

        /* We keep only the annotations under our own prefixes, so a Node with none is new. */
        bool fresh = node->object->metadata.annotations.n == 0 || target_is_reapplying(target);
        if (fresh && rollout_is_runtime_required(rollout))
            return node_has_runtime_taint(node->object, &reconcile->cluster->settings->runtime_taint)
                       ? NULL
                       : rollout;
    }
    return NULL;
}

GateResult gate_runtime_taint(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    return gate_closed_if(node_needs_taint_for(reconcile, target->node), REASON_RUNTIME_TAINT, NULL);
}
