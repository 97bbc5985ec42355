/* JOB_UNCORDON removes a resource's hold from the Node. If that is the last hold, the same write removes the
 * cordon. The job retries every failure, and writes nothing if there is no hold or no Node. */
#pragma once

#include "agent/cluster/link.h"
#include "agent/core/release.h"

typedef struct Uncordon Uncordon;

typedef struct UncordonState {
    bool done;    /* Final. */
    bool refused; /* Final too: the Node as it was read is not healthy, and nothing has been written. */
    Wait wait;    /* Set until the job is done. */
} UncordonState;

/* It takes over the release. `changed` runs from the event loop, never from within this function, and may
 * free the job. */
Uncordon *uncordon_new(Link *link, Release release, void (*changed)(void *userdata), void *userdata);

/* Returns NULL. */
Uncordon *uncordon_free(Uncordon *uncordon);
DEFINE_CLEANUP(Uncordon *, uncordon_free);

const UncordonState *uncordon_state(const Uncordon *uncordon);
