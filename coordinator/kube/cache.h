/* The leader's copy of the cluster, and the rules on when it is current enough to decide on. It does no I/O:
 * the informers fill it in the daemon, and the simulated watches in the simulation. */
#pragma once

#include "coordinator/kube/sources.h"
#include "coordinator/reconciler.h"

/* Starts zeroed, but for cluster.settings and the reconciler. */
typedef struct Cache {
    Cluster cluster;
    Reconciler *reconciler; /* Borrowed, and told of each change. */

    /* Monotonic: when cache_check() first found the cache stale. USEC_INFINITY while it is current. */
    usec_t stale_since;

    bool listening;             /* At the last check, agents' reports were reaching us. */
    bool admissions_changed;    /* A status or the ledger may list a new node. */
    bool wanted_values_checked; /* Since the revisions or the policy last changed. */
    StringList checked_admissions;
} Cache;

void cache_done(Cache *cache);

/* Call this after an object was stored in the cluster or dropped from it. `changed` is false if only its
 * resourceVersion is new. */
void cache_note_object(Cache *cache, SourceType type, const char *name, bool changed);

/* A watch is synced if it has listed its objects and is following the server. */
typedef enum WatchHealth {
    WATCHES_SYNCED,
    WATCHES_SYNCED_FOR_REPORTS, /* All but those of values, and of the previous operator's pods. */
    WATCHES_NOT_SYNCED,
} WatchHealth;

typedef enum CacheState {
    CACHE_CURRENT,
    CACHE_STALE,
    CACHE_NEEDS_RELIST, /* Stale, and the caller must list Nodes and assignments again. */
    CACHE_NEEDS_VALUES, /* Likewise for Secrets and ConfigMaps. */
} CacheState;

/* Call this before each run of the control loop. It also maintains cluster.listening_since. */
CacheState cache_check(Cache *cache, WatchHealth health, usec_t now);
