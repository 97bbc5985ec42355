/* Declares the check of each gate in gates.def. */
#pragma once

#include "coordinator/core/rollout.h"

#define GATE(name, effect) GateCheck gate_##name;
#include "coordinator/gates/gates.def"
#undef GATE

static inline GateResult gate_closed_if(bool closed, Reason reason, const char *detail) {
    return closed ? (GateResult){ reason, detail } : (GateResult){};
}

/* A node that holds a place may be down, so the rules on when to start do not hold it back. */
static inline bool target_needs_admission(const Target *target) {
    if (target->seen.plan != PLAN_WORK)
        return false;
    return phase_is_at_rest(target->state.phase) || target->state.phase == PHASE_ADMITTED;
}
