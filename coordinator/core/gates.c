#include "coordinator/core/deadline.h"
#include "coordinator/core/reconcile.h"

static GateResult gates_find_closed(Deadlines *deadlines, const Rollout *rollout, const Target *target,
                                    bool of_admission) {
    const Reconcile *reconcile = deadlines->reconcile;

    for (const Gate *gate = reconcile->rules->gates; gate->check; gate++) {
        bool for_resource = gate->effect == GATE_HALTS_RESOURCE;
        if (for_resource != !target || of_admission != (gate->effect == GATE_DELAYS_ADMISSION))
            continue;

        GateResult result = gate->check(reconcile, rollout, target);
        if (result.until)
            (void) wall_deadline_has_passed(deadlines, result.until);
        if (result.reason != REASON_NONE) {
            result.effect = gate->effect;
            return result;
        }
    }
    return (GateResult){};
}

usec_t gates_check(const Reconcile *reconcile, Rollout *rollout) {
    Deadlines deadlines = deadlines_start(reconcile);

    rollout->gate = gates_find_closed(&deadlines, rollout, NULL, false);
    LIST_FOREACH(target, rollout->targets)
        target->gate =
            target->seen.selected ? gates_find_closed(&deadlines, rollout, target, false) : (GateResult){};
    return deadlines.next;
}

usec_t gates_check_admission(const Reconcile *reconcile, Rollout *rollout) {
    Deadlines deadlines = deadlines_start(reconcile);

    LIST_FOREACH(target, rollout->targets)
        if (target->seen.selected && target->gate.effect == GATE_OPEN)
            target->gate = gates_find_closed(&deadlines, rollout, target, true);
    return deadlines.next;
}
