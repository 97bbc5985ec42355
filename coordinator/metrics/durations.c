#include "coordinator/metrics/durations.h"

const unsigned duration_bounds[DURATION_BUCKETS] = {
    1, 5, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600, 14400
};

/* Names come from the nodes, so only those in a spec may become series. */
static bool histogram_is_wanted(const Histogram *histogram, const FleetFacts *facts) {
    const Resource *resource = SORTED_FIND(facts->resources[KIND_NODEWRIGHT], histogram->resource);

    if (!resource)
        resource = SORTED_FIND(facts->resources[KIND_SKYHOOK], histogram->resource);
    return resource &&
           (histogram->type != TIMING_STAGE || revision_find(&resource->revision, histogram->package));
}

static void histogram_done(Histogram *histogram) {
    free(histogram->resource);
    free(histogram->package);
}

static Histogram *durations_find(Durations *durations, const Histogram *key) {
    LIST_FOREACH(known, durations->histograms)
        if (known->type == key->type && known->stage == key->stage && known->failed == key->failed &&
            streq(known->resource, key->resource) && streq(known->package, key->package))
            return known;

    Histogram *histogram = LIST_ADD(&durations->histograms);
    *histogram =
        (Histogram){ key->type, xstrdup(key->resource), xstrdup(key->package), key->stage, key->failed };
    return histogram;
}

static void durations_count(Durations *durations, const Timing *timing, const FleetFacts *facts) {
    bool staged = timing->type == TIMING_STAGE;
    const Histogram key = {
        timing->type,
        timing->resource,
        staged ? timing->package : NULL,
        staged ? timing->stage : STAGE_NONE,
        timing->failed,
    };

    if (!key.resource || (staged && (!key.package || key.stage == STAGE_NONE)) ||
        !histogram_is_wanted(&key, facts))
        return;

    Histogram *histogram = durations_find(durations, &key);
    for (size_t i = 0; i < DURATION_BUCKETS; i++)
        histogram->at_most[i] += timing->duration <= duration_bounds[i] * USEC_PER_SEC;
    histogram->count++;
    histogram->sum = usec_add(histogram->sum, timing->duration);
}

static void durations_forget_marks(Durations *durations) {
    LIST_FOREACH(mark, durations->marks) {
        free(mark->node);
        free(mark->assignment_uid);
    }
    free(TAKE_STRUCT(durations->marks).items);
}

void durations_observe(Durations *durations, const FleetFacts *facts) {
    Durations before = { .marks = TAKE_STRUCT(durations->marks) };

    LIST_FOREACH(contact, facts->contacts) {
        const Assignment *assignment = &contact->assignment;
        const TimingMark *mark = SORTED_FIND(before.marks, assignment->name);
        bool known = mark && streq(mark->assignment_uid, assignment->uid);
        int64_t number = known ? mark->number : 0;

        if (!known && !assignment->status.node_uid)
            continue;

        /* The first report that we see came before any grant of ours: its timings were for others to count.
         */
        LIST_FOREACH(timing, assignment->status.timings) {
            if (known && timing->number > number)
                durations_count(durations, timing, facts);
            number = MAX(number, timing->number);
        }
        *LIST_ADD(&durations->marks) =
            (TimingMark){ xstrdup(assignment->name), xstrdup(assignment->uid), number };
    }
    durations_forget_marks(&before);

    for (size_t i = durations->histograms.n; i-- > 0;) {
        Histogram *histogram = &durations->histograms.items[i];

        if (!histogram_is_wanted(histogram, facts)) {
            histogram_done(histogram);
            LIST_REMOVE(&durations->histograms, histogram);
        }
    }
}

void durations_done(Durations *durations) {
    durations_forget_marks(durations);
    LIST_FOREACH(histogram, durations->histograms)
        histogram_done(histogram);
    free(durations->histograms.items);
    *durations = (Durations){};
}
