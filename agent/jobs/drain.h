/* JOB_DRAIN checks that the grant still stands, cordons the node, waits for its protected pods, and evicts
 * the others. The coordinator may be down, so the drain reads the resource before each round of evictions and
 * after each wait. That also shows that the server still answers. The assignment, the Node and the pods come
 * from the agent's watches, if those have been confirmed lately, and are otherwise read again too.
 *
 * It retries every failure, and has no timeout of its own. It places the cordon once. JOB_CORDON restores a
 * cordon that someone removes later. */
#pragma once

#include "agent/cluster/cordon.h"
#include "agent/cluster/link.h"
#include "agent/core/eviction-list.h"

typedef struct Drain Drain;

/* The drain copies all of these. */
typedef struct DrainOptions {
    const char *node_uid;
    const char *namespace; /* The agent's. The previous operator's pods in it are not evicted. */
    const Revision *revision;
    SelectorList protected_pods;       /* Besides those of the revision. */
    const EvictionList *eviction_list; /* As earlier drains left it. */

    /* Without `evict` the drain only watches. It reads no grant and changes nothing. The node is cleared once
     * the pods have left and their replacements may stay. */
    bool evict;
    bool if_idle; /* As in EvictorOptions, like the next. */
    bool was_refused;
    const Grant *grant;
    int64_t serial;
    const CordonClaim *claim;
    bool cordoned; /* By an earlier drain for this resource. */

    /* It runs from the event loop, never from within drain_new(), and may free the drain. */
    void (*changed)(void *userdata);
    void *userdata;

    usec_t retry_usec; /* The first pause after a failure. Later ones grow up to 15-fold. 0 is 2 s. */
} DrainOptions;

typedef struct DrainState {
    bool cleared;    /* Final. It soon gets old, so each disruption needs a new drain. */
    bool cordoned;   /* The Node has been seen cordoned, by anyone. */
    bool found_pods; /* There have been pods to evict. Protected pods do not count. */
    bool listed;     /* As in DrainFacts, like the next two. */
    bool found_job;
    unsigned gpus;
    Wait wait;                  /* Set until the node is cleared. */
    BlockerList blockers;       /* The first BLOCKERS_MAX. */
    EvictionList eviction_list; /* As of the last time that no request was in flight. */

    /* The Node as it was read, while the drain waits for the record to claim the resource's hold. */
    const OwnNode *unclaimed;
} DrainState;

Drain *drain_new(Link *link, const DrainOptions *options);

/* Leaves the cordon as it is. Returns NULL. */
Drain *drain_free(Drain *drain);
DEFINE_CLEANUP(Drain *, drain_free);

/* Gives the drain the claim that is now on disk. */
void drain_set_claim(Drain *drain, const CordonClaim *claim);

const DrainState *drain_state(const Drain *drain);
