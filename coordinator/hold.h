/* A Node's keys are not written for a state that it only passes through. Such a write is held for a moment,
 * and for longer while grants wait for the API server. If the node has moved on by then, it is never made. */
#pragma once

#include "common/util/clock.h"

/* What a write of a Node's keys would show. */
typedef enum Passing {
    PASSING_NOT,    /* An outcome, trouble, or the only sign that there will be of a visit. */
    PASSING_WORK,   /* That a visit has begun, or how far it has come. Its agent reports only what lasts. */
    PASSING_REBOOT, /* That a reboot is coming, which the agent reports at once. */
    PASSING_WAIT,   /* That the node has work. */
    PASSING_TURN,   /* The same, where it waits only for its own batch's grants to go out. */
} Passing;

typedef struct Hold {
    usec_t since; /* Monotonic. */
    Passing passing;
} Hold;

/* Notes what is due now. The time starts again only when a visit does. */
void hold_update(Hold *hold, Passing passing, usec_t now);

/* When the write is to be made. Until `backlog_end` the API server counts as the limit. */
usec_t hold_end(const Hold *hold, usec_t backlog_end);
