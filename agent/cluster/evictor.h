/* One round of a drain: finds the node's pods, evicts each at most once, and watches them leave. The owner
 * decides whether to evict, and when to start another round. */
#pragma once

#include "agent/cluster/link.h"
#include "agent/core/eviction-list.h"

typedef struct Evictor Evictor;

/* All of these must outlive the evictor. */
typedef struct EvictorOptions {
    usec_t since; /* As in MirrorOptions. */
    const char *namespace;
    const Revision *revision;
    const SelectorList *protected_pods; /* Besides those of the revision. */
    EvictionList *eviction_list;        /* The evictor adds to it. */
    StringList *over_budget;         /* The UIDs of pods whose budgets last refused. The evictor keeps it. */
    bool if_idle;                    /* As in Grant. */
    bool was_refused;                /* An earlier drain has been held up by a refusal. */
    void (*changed)(void *userdata); /* It runs from the event loop, and may free the evictor. */
    void *userdata;
} EvictorOptions;

typedef struct PodSummary {
    bool listed; /* Until then the counts are 0, which does not mean that the node is empty. */
    bool failed; /* The pods cannot be listed or watched. */

    bool found_job; /* Under `if_idle`. Then no pod is `unrequested`. */
    unsigned gpus;  /* In use by jobs. */

    size_t protected; /* While there are any, the other counts are 0. */
    size_t remaining; /* Pods that must go. */

    /* Replacement pods, which may stay once a dry run shows that they could be evicted. They are counted only
     * when no pods remain. */
    size_t unchecked;

    /* Of the remaining and the unchecked pods, those with no request yet, and those whose request failed. */
    size_t unrequested;
    size_t refused;

    size_t in_flight; /* Requests that have no reply yet. */
    usec_t retry_after_usec;

    Wait wait; /* Set if the list has failed, or any pod is counted. */
    BlockerList blockers;
} PodSummary;

void pod_summary_done(PodSummary *summary);

Evictor *evictor_new(Link *link, const EvictorOptions *options);
Evictor *evictor_free(Evictor *evictor);

void evictor_observe(const Evictor *evictor, PodSummary *ret);

/* Evicts or deletes the pods that count as `unrequested`. For a replacement that is a dry run. If there
 * is a job among them, the first goes only when a dry run has passed for each. */
void evictor_remove_pods(Evictor *evictor);
