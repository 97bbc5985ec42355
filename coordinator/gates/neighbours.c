/* The gates that are closed while another system repairs or upgrades a node. */
#include "coordinator/gates/gates.h"

GateResult gate_quarantined(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    return gate_closed_if(target->seen.plan == PLAN_WORK && target->node->object->quarantined,
                          REASON_QUARANTINED, NULL);
}

GateResult gate_driver_upgrade(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    const Observation *seen = &target->seen;

    if (!target->node->in_driver_upgrade || seen->plan != PLAN_WORK)
        return (GateResult){};

    /* That upgrade may itself be waiting for the work that has begun here. */
    if (seen->agent_holds_place || seen->has_hold)
        return (GateResult){};
    return (GateResult){ REASON_DRIVER_UPGRADE, node_driver_upgrade_state(target->node->object) };
}
