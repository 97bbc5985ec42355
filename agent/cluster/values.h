/* Gathers what an attempt needs from the API server: the Node, and the API service's address. It retries
 * every failure. If the server is unreachable, it falls back to what it last read, from disk. */
#pragma once

#include "agent/cluster/env.h"
#include "agent/cluster/link.h"

typedef struct Values Values;

typedef struct ValuesOptions {
    /* It runs from the event loop, never from within values_new(), and may free the object. */
    void (*changed)(void *userdata);
    void *userdata;

    usec_t cache_delay_usec; /* How long to wait for the server before using the cache. 0 is 3 s. */
} ValuesOptions;

typedef struct ValuesState {
    bool ready;  /* Final. */
    bool cached; /* The values come from the cache. */
    Wait wait;   /* Set until it is ready. */
    ClusterValues values;
} ValuesState;

Values *values_new(Link *link, const ValuesOptions *options);

/* Returns NULL. */
Values *values_free(Values *values);
DEFINE_CLEANUP(Values *, values_free);

const ValuesState *values_state(const Values *values);
