#include "coordinator/cli/model/visit-time.h"

#define GUESS_WITH_DRAIN (30 * USEC_PER_MINUTE)
#define GUESS_WITHOUT_DRAIN USEC_PER_MINUTE

static bool rollout_drains(const Rollout *rollout) {
    LIST_FOREACH(target, rollout->targets)
        if (target->seen.drains)
            return true;
    return false;
}

VisitTime visit_time_estimate(const Rollout *rollout, usec_t given) {
    if (given > 0)
        return (VisitTime){ given, .source = "as --visit says" };

    usec_t measured = rollout_median_visit(rollout, rollout->batches.state.revision);
    if (measured > 0)
        return (VisitTime){ measured, .source = "the median of this revision so far" };

    /* The last visits may have been for quite other work. */
    measured = rollout_median_visit(rollout, NULL);
    if (measured > 0)
        return (VisitTime){ measured, true, "the median of the last visits; --visit sets another time" };
    return (VisitTime){ rollout_drains(rollout) ? GUESS_WITH_DRAIN : GUESS_WITHOUT_DRAIN, true,
                        "which is a guess; --visit sets another time" };
}
