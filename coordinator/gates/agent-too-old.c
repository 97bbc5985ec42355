/* An agent from before AGENT_PROTOCOL skips what it does not know, so it gets only work that it can do. */
#include "coordinator/gates/gates.h"

/* What the work needs that such an agent lacks, or NULL. */
static const char *rollout_new_need(const FleetSettings *settings, const Rollout *rollout) {
    /* Admission refuses its evictions, and it would evict pods that must stay. */
    if (rollout->can_interrupt)
        return "a drain";
    if (settings->requires_signatures)
        return "checking signatures";
    if (settings->image_pull_secret)
        return "receiving the pull secret";

    LIST_FOREACH(package, rollout->resource->revision.packages) {
        if (package->verify || package->reapply_on.n > 0)
            return "verify and reapplyOn";
        if (package_names_values(package))
            return "receiving the values of Secrets and ConfigMaps";
        if (rollout_state_find_pin(&rollout->batches.state, package->name))
            return "running the image that a tag is pinned to";
    }
    return NULL;
}

GateResult gate_agent_too_old(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    const Report *report = target->node->report;

    if (!report || report->protocol >= AGENT_PROTOCOL)
        return (GateResult){};

    /* With only the uncordon left, it would skip the check of the node's health. */
    if (target->seen.plan != PLAN_WORK && !(target->seen.agent_holds_place && rollout->can_interrupt))
        return (GateResult){};

    const char *need = rollout_new_need(reconcile->cluster->settings, rollout);
    return gate_closed_if(need, REASON_AGENT_TOO_OLD, need);
}
