/* A node with disruptive work from several resources is drained once. When one is done, its grant ends and
 * its cordon stays for a moment, in which the coordinator can admit the node for the next. The agent gives
 * the first place back by itself: when the next resource has the cordon, or when none has come. */
#include "agent/core/decider.h"
#include "common/plan/plan.h"

#define LINGER (15 * USEC_PER_SEC)

/* Once the successor has its grant. It pulls its images before it takes the cordon. */
#define LINGER_UNDER_GRANT (5 * USEC_PER_MINUTE)

bool hand_over_begin(Decider *decider, Progress *progress) {
    Record *record = decider->record;

    if (!progress->content.successor || !record_has_grant_for(record, progress->name))
        return false;
    if (record->grant->mode != GRANT_RUN || grant_asks_for_no_work(record->grant, progress))
        return false;

    /* Only a drained node under our own cordon has anything to lose. */
    if (!progress->cordoned || !record->visit.disrupted || record->cordon.holds.n == 0)
        return false;
    if (plan_status(&progress->entries, &progress->revision, false) != PLAN_COMPLETE)
        return false;

    progress->linger_start = decider->facts->wall;
    decider_event(decider, EVENT_CORDON_KEPT, progress, NULL, STAGE_NONE,
                  "The work of %s is done. The node stays drained, in case %s can go next.", progress->name,
                  progress->content.successor);
    record_end_grant(record);
    return true;
}

void hand_over_extend(Decider *decider) {
    LIST_FOREACH(progress, decider->record->resources)
        if (progress->linger_start > 0)
            progress->linger_start = decider->facts->wall;
}

static bool hand_over_is_due(Decider *decider, const Progress *progress) {
    const Record *record = decider->record;

    if (record->local)
        return false;

    /* Its hold is being removed already. */
    if (!progress->cordoned)
        return true;
    if (record->grant && progress_is_cordoned(record_find(record, record->grant->resource)))
        return true;
    if (decider->decision->accepting || record_has_attempt(record, NULL))
        return false;
    if (record->grant)
        return decider_has_lasted(decider, progress->linger_start, LINGER_UNDER_GRANT);
    if (decider_has_lasted(decider, progress->linger_start, LINGER))
        return true;

    decider_wait(decider, REASON_UNCORDON, "keeping the cordon until %s, in case %s can go next",
                 timestamp_format(usec_whole_seconds(usec_add(progress->linger_start, LINGER))).text,
                 strempty(progress->content.successor));
    return false;
}

bool hand_over_advance(Decider *decider) {
    LIST_FOREACH(progress, decider->record->resources) {
        if (progress->linger_start == 0)
            continue;

        /* A request or a boot has made more work since, and that needs a grant. */
        if (!progress->holds_place || progress_first_failure(progress) ||
            plan_status(&progress->entries, &progress->revision, false) != PLAN_COMPLETE) {
            progress->linger_start = 0;
            continue;
        }
        if (hand_over_is_due(decider, progress)) {
            work_finish_without_grant(decider, progress);
            return true;
        }
    }
    return false;
}
