/* What a rollout has cost so far: the sum of its agents' own accounts. */
#pragma once

#include "coordinator/core/rollout.h"

typedef struct RolloutCost {
    double gpu_hours;
    unsigned jobs; /* Those that were interrupted. A gang counts once. */
} RolloutCost;

/* For the present revision. */
RolloutCost rollout_cost(const Rollout *rollout, usec_t wall);

/* To two decimals. */
json_t *gpu_hours_to_json(double hours);
