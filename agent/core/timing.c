/* Measures how long things take, for the metrics. No decision depends on it. */
#include "agent/core/decider.h"

void timing_add(Decider *decider, const Timing *timing) {
    Record *record = decider->record;

    if (record->timings.n >= TIMINGS_MAX) {
        timing_done(record->timings.items);
        LIST_REMOVE(&record->timings, record->timings.items);
    }

    Timing *added = LIST_ADD(&record->timings);
    codec_copy(&timing_codec, added, timing);
    added->number = ++record->last_timing;
}

void timings_drop_counted(Record *record) {
    while (record->timings.n > 1) {
        timing_done(record->timings.items);
        LIST_REMOVE(&record->timings, record->timings.items);
    }
}

void timing_add_since(Decider *decider, usec_t start, Timing timing) {
    /* There is no measurement without a start, or if the clock has been set back. */
    if (start == 0 || decider->facts->wall < start)
        return;

    timing.duration = decider->facts->wall - start;
    timing_add(decider, &timing);
}

static bool event_is_progress(const Event *event) {
    switch (event->type) {
    case EVENT_IMAGE_READY:
    case EVENT_DRAINED:
    case EVENT_STAGE_SUCCEEDED:
    case EVENT_REBOOT_PROVED:
        return true;
    default:
        return false;
    }
}

void timing_follow_work(Decider *decider) {
    LIST_FOREACH(event, decider->decision->events) {
        Progress *progress = event_is_progress(event) ? record_find(decider->record, event->resource) : NULL;

        if (progress)
            progress->progress_time = decider->facts->wall;
    }

    LIST_FOREACH(progress, decider->record->resources) {
        bool working =
            record_has_grant_for(decider->record, progress->name) || progress_has_attempt(progress);
        bool was_working = progress->work_start > 0 && progress->work_end == 0;

        if (working == was_working)
            continue;

        if (working)
            progress->work_start = decider->facts->wall;
        progress->work_end = working ? 0 : decider->facts->wall;
    }
}
