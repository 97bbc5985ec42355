#include "coordinator/core/deadline.h"
#include "coordinator/core/reconcile.h"

/* A run of rows in the table, which has those of one kind together. */
typedef struct GateRange {
    const Gate *first;
    const Gate *end;
} GateRange;

static GateRange gates_between(const Reconcile *reconcile, GateEffect strongest, GateEffect weakest) {
    GateRange range = { reconcile->rules->gates };

    while (range.first->check && range.first->effect > strongest)
        range.first++;
    for (range.end = range.first; range.end->check && range.end->effect >= weakest;)
        range.end++;
    return range;
}

static GateResult gates_find_closed(Deadlines *deadlines, const Rollout *rollout, const Target *target,
                                    GateRange range) {
    for (const Gate *gate = range.first; gate < range.end; gate++) {
        GateResult result = gate->check(deadlines->reconcile, rollout, target);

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
    const GateRange range = gates_between(reconcile, GATE_BLOCKS, GATE_DELAYS);
    Deadlines deadlines = deadlines_start(reconcile);

    rollout->gate = gates_find_closed(&deadlines, rollout, NULL,
                                      gates_between(reconcile, GATE_HALTS_RESOURCE, GATE_HALTS_RESOURCE));
    LIST_FOREACH(target, rollout->targets)
        target->gate =
            target->seen.selected ? gates_find_closed(&deadlines, rollout, target, range) : (GateResult){};
    return deadlines.next;
}

usec_t gates_check_admission(const Reconcile *reconcile, Rollout *rollout) {
    const GateRange range = gates_between(reconcile, GATE_DELAYS_ADMISSION, GATE_DELAYS_ADMISSION);
    Deadlines deadlines = deadlines_start(reconcile);

    LIST_FOREACH(target, rollout->targets)
        if (target->seen.selected && target->gate.effect == GATE_OPEN)
            target->gate = gates_find_closed(&deadlines, rollout, target, range);
    return deadlines.next;
}
