/* Where the MaintenancePolicy has gates, the node is cordoned only on their recent word. The agent asks the
 * coordinator for that when nothing else is left before the cordon, since a pull can take long. */
#include "agent/core/decider.h"

static bool node_is_cordoned_for_us(const Record *record) {
    LIST_FOREACH(progress, record->resources)
        if (progress->cordoned)
            return true;
    return false;
}

bool clearance_is_refused(const Record *record, const Progress *progress) {
    if (!progress->content.clearance.refused || progress->clearance_asked == 0)
        return false;
    return progress->returnable && !node_is_cordoned_for_us(record);
}

bool gate_clearance(Decider *decider, Progress *progress) {
    const Clearance *clearance = &progress->content.clearance;
    usec_t *asked = &progress->clearance_asked, wall = decider->facts->wall;

    if (!clearance->required || node_is_cordoned_for_us(decider->record)) {
        *asked = 0;
        return true;
    }

    if (*asked == 0 || wall < *asked || wall >= *asked + CLEARANCE_LIFETIME)
        *asked = wall;
    decider_wake_at(decider, decider->facts->now + (*asked + CLEARANCE_LIFETIME - wall));
    if (clearance->granted == *asked)
        return true;

    decider_wait(decider, REASON_CLEARANCE, "waiting for the MaintenancePolicy's gates before the cordon");
    return false;
}
