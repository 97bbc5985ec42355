/* The gates of a DeploymentPolicy's order: `stopScope`, `after`, `soak` and `approval`. */
#include "common/api/runtime-taint.h"
#include "coordinator/gates/gates.h"

GateResult gate_stop_scope(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    const Compartment *stop = rollout->stop;

    if (!stop || !target_needs_admission(target))
        return (GateResult){};
    return (GateResult){ compartment_is_stopped(stop) ? REASON_STOPPED : REASON_EXHAUSTED,
                         stop->status.name };
}

GateResult gate_after(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    const Compartment *awaited = target->compartment->order.awaited;

    if (!awaited || compartment_soak_end(awaited) || !target_needs_admission(target))
        return (GateResult){};

    /* It is complete, and its soak has yet to begin. */
    if (awaited->order.unhealthy && awaited->order.unfinished == 0 && !awaited->status.soak.failed)
        return (GateResult){};

    if (awaited->order.checked_by && awaited->order.unfinished == 0)
        return (GateResult){ REASON_COMPARTMENT_UNCHECKED, awaited->status.name, awaited->order.checked_by };

    bool empty = awaited->order.nodes == 0 && !compartment_is_stopped(awaited);
    return (GateResult){ empty ? REASON_COMPARTMENT_EMPTY : REASON_COMPARTMENT, awaited->status.name };
}

GateResult gate_soak(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    const Compartment *awaited = target->compartment->order.awaited;

    if (!awaited || !target_needs_admission(target))
        return (GateResult){};
    if (awaited->order.unhealthy)
        return (GateResult){ REASON_SOAK_IN_DOUBT, awaited->order.unhealthy };
    if (awaited->order.unheard)
        return (GateResult){ REASON_SOAK_UNHEARD, awaited->order.unheard };

    /* Its own soak may be over, while that of one before it is not. */
    if (awaited->order.proved)
        return (GateResult){ REASON_COMPARTMENT, awaited->status.name };
    return (GateResult){ REASON_SOAKING, awaited->status.name, compartment_soak_end(awaited) };
}

GateResult gate_approval(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    const Compartment *compartment = target->compartment;

    if (!target_needs_admission(target) || !compartment_lacks_approval(rollout, compartment))
        return (GateResult){};

    /* A revision that gave the compartment no work was never asked about, and new nodes cannot wait for that.
     */
    if (compartment->status.soak.passed &&
        node_has_runtime_taint(target->node->object, &reconcile->cluster->settings->runtime_taint))
        return (GateResult){};
    return (GateResult){ REASON_APPROVAL, compartment->status.name };
}
