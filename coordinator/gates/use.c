/* The gates that a node's jobs close. */
#include "coordinator/gates/gates.h"

GateResult gate_idle_only(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    usec_t until = rollout_idle_only_until(reconcile, rollout);

    if (until == 0 || !target->seen.drains || !target_needs_admission(target) || target->use.awaited)
        return (GateResult){};

    /* The drain of such a node looks for itself. */
    if (target->seen.admission ? target->seen.admission->if_idle : target->use.idle)
        return (GateResult){};
    return (GateResult){ target->use.occupancy == OCCUPANCY_UNKNOWN ? REASON_USE_UNKNOWN : REASON_IDLE_ONLY,
                         .until = until };
}

GateResult gate_long_job(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    if (!target->use.long_job || !target_needs_admission(target) || target->seen.admission)
        return (GateResult){};
    return (GateResult){ REASON_LONG_JOB, .until = rollout_spares_long_jobs_until(reconcile, rollout) };
}

/* Its cordon would bring the deadlock back before the other drain has ended. */
GateResult gate_resting(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    const ResourceReport *report = target->seen.report;

    return gate_closed_if(reconcile->draining > 0 && report && report->resting &&
                              target_needs_admission(target),
                          REASON_RESTING, NULL);
}
