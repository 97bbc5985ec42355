/* All that an agent would do to take its node to a revision, if every stage succeeded. */
#pragma once

#include "common/plan/plan.h"

/* A stage of one package, or an interrupt for several. */
typedef struct Leg {
    bool drain; /* The node is cordoned and drained before it, and stays so to the end. */

    char *package;
    char *version;
    Stage stage; /* STAGE_NONE for an interrupt. */

    Interrupt interrupt;
    StringList covers;
} Leg;

/* Where the agent runs packages side by side, they are listed one after the other. */
typedef LIST(Leg) Itinerary;

DECLARE_CODEC(itinerary, Itinerary)

/* Leaves `entries` as they would be at the end. */
Itinerary plan_itinerary(EntryList *entries, const Revision *revision, bool removing, bool reapply_on_reboot);

bool itinerary_drains(const Itinerary *itinerary);
unsigned itinerary_reboots(const Itinerary *itinerary);
