#include "agent/core/debounce.h"

void debounce_done(Debounce *debounce) {
    report_done(&debounce->report);
    *debounce = (Debounce){};
}

usec_t debounce_due(Debounce *debounce, const Report *report, usec_t round_trip, usec_t now) {
    Report state = *report;

    /* Until a wait has been stored, each decision gives it a new start time. That is not a change. */
    state.waiting_since = 0;

    if (debounce->since == 0 || !codec_identical(&report_codec, &state, &debounce->report)) {
        codec_copy(&report_codec, &debounce->report, &state);
        debounce->since = debounce->since ?: now;
        debounce->changed_at = now;
    }

    usec_t age_max = DEBOUNCE_AGE_MAX_USEC;
    if (report->due_after > 0)
        age_max = MIN(age_max, report->due_after / DEBOUNCE_AGES_PER_SILENCE);

    usec_t settle = MAX(DEBOUNCE_SETTLE_USEC, DEBOUNCE_SETTLE_ROUND_TRIPS * round_trip);
    return MIN(debounce->changed_at + settle, debounce->since + age_max);
}
