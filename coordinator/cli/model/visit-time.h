/* How long a forecast takes each visit of a resource to be. */
#pragma once

#include "coordinator/core/rollout.h"

typedef struct VisitTime {
    usec_t duration;
    bool is_guess;
    const char *source; /* For a sentence: "Each visit is taken to last 30m, <source>." */
} VisitTime;

/* `given` is what the user has said, or 0. */
VisitTime visit_time_estimate(const Rollout *rollout, usec_t given);
