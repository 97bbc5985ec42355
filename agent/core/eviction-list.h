/* The pods that must leave while the node is cordoned, kept from one drain to the next.
 *
 * A cordon does not stop a pod that names its node or tolerates the taint, so a controller can put back each
 * one that is evicted. Like kubectl's, our drain waits for the pods that it found, not for their
 * replacements.
 */
#pragma once

#include "common/api/use.h"

/* After this many listings have brought new pods, any further pod counts as a replacement. This ends the
 * drain of pods that come back with a new controller each time, or with none. */
#define EVICTION_LIST_LISTINGS_MAX 8

typedef struct EvictionListPod {
    char *uid;
    char *name; /* "namespace/name" */
    char *controller;
    char *job;     /* As job_name() gives it. NULL if it runs none. */
    unsigned gpus; /* Of that job. */
    bool removed;  /* The API server has accepted our eviction or deletion. */
} EvictionListPod;

typedef struct EvictionList {
    LIST(EvictionListPod) pods;
    unsigned listings;
} EvictionList;

DECLARE_CODEC(eviction_list, EvictionList)

typedef LIST(const Pod *) PodList;

bool eviction_list_has_removed(const EvictionList *eviction_list);

EvictionListPod *eviction_list_find(const EvictionList *eviction_list, const char *uid);
bool eviction_list_is_replacement(const EvictionList *eviction_list, const Pod *pod);

/* Adds those pods of one listing that are neither known nor replacements. */
void eviction_list_add_listing(EvictionList *eviction_list, const PodList *pods);
