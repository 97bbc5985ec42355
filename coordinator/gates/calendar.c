/* Windows and freezes. They hold back only admissions: a node with a place is given a deadline instead. */
#include "coordinator/gates/gates.h"

GateResult gate_calendar(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    const Opening *opening = target_opening(rollout, target, target->seen.drains);
    const ResourceReport *report = target->seen.report;

    if (!target_needs_admission(target))
        return (GateResult){};

    /* Whether the visit would fit has been asked of a node that is admitted. */
    bool admitted_in_time = target->state.phase == PHASE_ADMITTED && opening->deadline != DEADLINE_CLOSED;
    if (opening->reason != REASON_NONE && !admitted_in_time)
        return (GateResult){ opening->reason, opening->name, opening->next };

    /* It would only give its place back again. */
    bool clock_is_ahead = opening->deadline > 0 && report && report->missed_deadline == opening->deadline;
    return gate_closed_if(clock_is_ahead, REASON_CLOCK_AHEAD, NULL);
}
