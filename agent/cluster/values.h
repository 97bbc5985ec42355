/* Fetches what an attempt needs from the cluster: the Node, the API service's address, and the keys of
 * Secrets and ConfigMaps that the package's `env` names. It retries every failure by itself, and waits for
 * what is missing.
 *
 * With the API server out of reach, a package that names no Secret or ConfigMap goes on with what was last
 * seen, which is kept on disk. Nothing of a Secret or a ConfigMap is. */
#pragma once

#include "agent/cluster/env.h"
#include "common/api/report.h"
#include "common/kube/client.h"

typedef struct Values Values;

/* All of it is copied. */
typedef struct ValuesOptions {
    const char *node_name;
    const char *namespace;
    const Package *package; /* May be NULL. */
    const char *cache_directory;

    /* Runs from the loop, never from within values_new(), and may free the object. */
    void (*changed)(void *userdata);
    void *userdata;

    usec_t patience_usec; /* Until what was last seen will do. 0 is 3 s. */
} ValuesOptions;

typedef struct ValuesState {
    bool ready;  /* Final. env_resolve() then misses no key, though it may fail otherwise. */
    bool cached; /* The values are those last seen. */
    Wait wait;   /* Set until it is ready. */
    ClusterValues values;
} ValuesState;

Values *values_new(KubeClient *client, const ValuesOptions *options);

/* Returns NULL. */
Values *values_free(Values *values);
DEFINE_CLEANUP(Values *, values_free);

const ValuesState *values_state(const Values *values);
