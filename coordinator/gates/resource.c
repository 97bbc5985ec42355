/* The gates that the resource itself closes, for all of its nodes. */
#include "coordinator/gates/gates.h"

GateResult gate_paused(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    if (rollout->all_paused)
        return (GateResult){ REASON_ALL_PAUSED };
    return gate_closed_if(rollout->paused, REASON_PAUSED, kind_group(rollout->resource->kind));
}

GateResult gate_disabled(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    return gate_closed_if(rollout->disabled, REASON_DISABLED, kind_group(rollout->resource->kind));
}

GateResult gate_invalid_spec(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    const Resource *resource = rollout->resource;

    return gate_closed_if(resource->fault != SPEC_VALID, REASON_INVALID_SPEC, resource->fault_message);
}

GateResult gate_policy_missing(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    return gate_closed_if(rollout->policy_missing, REASON_POLICY_MISSING, NULL);
}
