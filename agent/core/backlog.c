#include "agent/core/backlog.h"

void backlog_done(Backlog *backlog) {
    report_done(&backlog->report);
    *backlog = (Backlog){};
}

usec_t backlog_due(Backlog *backlog, const Report *report, usec_t now) {
    Report state = *report;

    /* Until a wait has been stored, it is said to begin anew with each decision. */
    state.waiting_since = 0;

    if (backlog->since == 0 || !codec_identical(&report_codec, &state, &backlog->report)) {
        codec_copy(&report_codec, &backlog->report, &state);
        backlog->since = backlog->since ?: now;
        backlog->changed_at = now;
    }

    usec_t age_max = BACKLOG_AGE_MAX_USEC;
    if (report->due_after > 0)
        age_max = MIN(age_max, report->due_after / BACKLOG_AGES_PER_SILENCE);
    return MIN(backlog->changed_at + BACKLOG_SETTLE_USEC, backlog->since + age_max);
}
