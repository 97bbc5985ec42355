/* A visit that has disrupted nothing gives its place back when its time is over, when it needs a drain
 * that its grant or a gate does not allow, or when its drain gives way. The agent decides that by itself,
 * since the coordinator may be down. */
#include "agent/core/decider.h"

static bool deadline_has_passed(Decider *decider, const Progress *progress) {
    usec_t deadline = progress->content.not_after, wall = decider->facts->wall;

    if (deadline == 0 || !progress->returnable)
        return false;
    if (wall >= deadline)
        return true;

    decider_wake_at(decider, usec_add(decider->facts->now, deadline - wall));
    return false;
}

/* NVSentinel has cordoned the node since its grant, and a reboot would get in the way of that repair. */
static bool node_is_under_repair(const Decider *decider, const Progress *progress) {
    const OwnNode *node = decider_cordoned_node(decider);

    if (!node || !progress->returnable || decider->record->cordon.holds.n > 0)
        return false;
    return node->unschedulable && own_node_health(node).quarantined;
}

Leave grant_leave(Decider *decider, const Progress *progress) {
    /* The uncordon has begun, and a window that opens meanwhile does not take that back. */
    if (progress->returned && !decider->record->local)
        return LEAVE_FOR_NOTHING;

    if (node_is_under_repair(decider, progress) || progress_must_give_way(progress))
        return LEAVE_WITHOUT_DRAIN;

    /* A package that needs no drain is not left half done. */
    if (deadline_has_passed(decider, progress))
        return progress->untouched ? LEAVE_FOR_NOTHING : LEAVE_WITHOUT_DRAIN;
    if (clearance_is_refused(decider->record, progress))
        return LEAVE_WITHOUT_DRAIN;
    return decider->record->grant->no_drain ? LEAVE_WITHOUT_DRAIN : LEAVE_FOR_ALL;
}

bool progress_begin_return(Decider *decider, Progress *progress) {
    if (!progress->returnable) {
        progress->needs_drain = true;
        record_end_grant(decider->record);
        return false;
    }

    if (TAKE_AND_SET(progress->returned, true))
        return true;

    yielding_return_place(decider, progress);
    if (deadline_has_passed(decider, progress))
        progress->missed_deadline = progress->content.not_after;
    return true;
}
