/* The pods that must leave while the node is cordoned, kept from one drain to the next.
 *
 * A cordon does not stop a pod that names its node or tolerates the taint, so a controller can put back each
 * one that is evicted. Like kubectl's, our drain waits for the pods that it found, not for their
 * replacements.
 */
#pragma once

#include "common/api/pod.h"

/* After this many listings have brought new pods, any further pod counts as a replacement. This ends the
 * drain of pods that come back with a new controller each time, or with none. */
#define ROSTER_LISTINGS_MAX 8

typedef struct RosterPod {
    char *uid;
    char *name; /* "namespace/name" */
    char *controller;
    bool removed; /* The API server has accepted our eviction or deletion. */
} RosterPod;

typedef struct Roster {
    LIST(RosterPod) pods;
    unsigned listings;
} Roster;

DECLARE_CODEC(roster, Roster)

typedef LIST(const Pod *) PodList;

RosterPod *roster_find(const Roster *roster, const char *uid);
bool roster_is_replacement(const Roster *roster, const Pod *pod);

/* Adds those pods of one listing that are neither known nor replacements. */
void roster_add_listing(Roster *roster, const PodList *pods);
