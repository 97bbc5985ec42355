/* May this node be disrupted right now? A clearance checks that the grant still stands, cordons the node,
 * waits for its protected pods, and drains it. The coordinator may be down, so it believes only what it has
 * just read: the grant, the resource and the Node are read again before each round of evictions and after any
 * wait.
 *
 * It retries every failure by itself, and does not time the drain. */
#pragma once

#include "common/api/assignment.h"
#include "common/api/revision.h"
#include "common/kube/client.h"

typedef struct Clearance Clearance;

/* All of it is copied. */
typedef struct ClearanceOptions {
    const char *node_name;
    const char *node_uid;
    const char *namespace; /* Ours. Package pods that an earlier operator left there are not drained. */
    const Revision *revision;

    /* Without `evict` it only looks: it reads no grant, writes nothing, and clears once the pods have left.
     */
    bool evict;
    const Grant *grant;
    int64_t serial;

    /* Runs from the loop, never from within clearance_new(), and may free the clearance. */
    void (*changed)(void *userdata);
    void *userdata;

    usec_t retry_usec; /* The first pause after a failure or a refusal; later ones grow 15-fold. 0 is 2 s. */
} ClearanceOptions;

typedef struct ClearanceState {
    bool cleared;    /* Final, and true of the moment when it was set: ask anew for each disruption. */
    bool cordoned;   /* The cordon was seen stored, whoever placed it. While false, one may be on its way. */
    bool found_pods; /* The drain proper, past the protected pods, has had pods to remove. Stays set. */
    Wait wait;       /* Set until it is cleared. */
    BlockerList blockers; /* The first BLOCKERS_MAX. */
} ClearanceState;

Clearance *clearance_new(KubeClient *client, const ClearanceOptions *options);

/* Leaves the cordon as it is. Returns NULL. */
Clearance *clearance_free(Clearance *clearance);
DEFINE_CLEANUP(Clearance *, clearance_free);

const ClearanceState *clearance_state(const Clearance *clearance);
