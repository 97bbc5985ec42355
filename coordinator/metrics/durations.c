#include "coordinator/metrics/durations.h"

const unsigned duration_bounds[DURATION_BUCKETS] = {
    1, 5, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600, 14400
};

/* Agents report these names, so only those that are in a spec may become series. */
static bool histogram_is_wanted(const Histogram *histogram, const Cluster *cluster) {
    const Resource *resource = SORTED_FIND(cluster->resources[KIND_NODEWRIGHT], histogram->resource);

    if (!resource)
        resource = SORTED_FIND(cluster->resources[KIND_SKYHOOK], histogram->resource);
    if (!resource)
        return false;
    return histogram->type != TIMING_STAGE || revision_find(&resource->revision, histogram->package);
}

static bool histogram_has_same_labels(const Histogram *a, const Histogram *b) {
    if (a->type != b->type || a->failed != b->failed)
        return false;
    if (!streq(a->resource, b->resource))
        return false;
    return a->stage == b->stage && streq(a->package, b->package);
}

static void histogram_done(Histogram *histogram) {
    free(histogram->resource);
    free(histogram->package);
}

static Histogram *durations_ensure(Durations *durations, const Histogram *key) {
    LIST_FOREACH(known, durations->histograms)
        if (histogram_has_same_labels(known, key))
            return known;

    Histogram *histogram = LIST_ADD(&durations->histograms);
    *histogram =
        (Histogram){ key->type, xstrdup(key->resource), xstrdup(key->package), key->stage, key->failed };
    return histogram;
}

static void durations_count(Durations *durations, const Timing *timing, const Cluster *cluster) {
    bool staged = timing->type == TIMING_STAGE;
    const Histogram key = {
        timing->type,
        timing->resource,
        staged ? timing->package : NULL,
        staged ? timing->stage : STAGE_NONE,
        timing->failed,
    };

    /* A report comes from a node, and may lack any field. */
    if (staged && (!key.package || key.stage == STAGE_NONE))
        return;
    if (!key.resource || !histogram_is_wanted(&key, cluster))
        return;

    Histogram *histogram = durations_ensure(durations, &key);
    for (size_t i = 0; i < DURATION_BUCKETS; i++)
        histogram->at_most[i] += timing->duration <= duration_bounds[i] * USEC_PER_SEC;
    histogram->count++;
    histogram->sum = usec_add(histogram->sum, timing->duration);
}

int64_t durations_last_timing(const Cluster *cluster, const char *node) {
    const CachedAssignment *cached = SORTED_FIND(cluster->assignments, node);

    /* The first report that we see predates all of our grants, so an earlier leader counted its timings. */
    if (!cached || !cached->assignment.status.node_uid)
        return INT64_MAX;
    return report_last_timing(&cached->assignment.status);
}

void durations_observe(Durations *durations, const Cluster *cluster, const char *node, int64_t last_timing) {
    const CachedAssignment *cached = SORTED_FIND(cluster->assignments, node);

    if (!cached)
        return;

    LIST_FOREACH(timing, cached->assignment.status.timings)
        if (timing->number > last_timing) {
            durations_count(durations, timing, cluster);
            last_timing = timing->number;
        }
}

void durations_prune(Durations *durations, const Cluster *cluster) {
    for (size_t i = durations->histograms.n; i-- > 0;) {
        Histogram *histogram = &durations->histograms.items[i];

        if (!histogram_is_wanted(histogram, cluster)) {
            histogram_done(histogram);
            LIST_REMOVE(&durations->histograms, histogram);
        }
    }
}

void durations_done(Durations *durations) {
    LIST_FOREACH(histogram, durations->histograms)
        histogram_done(histogram);
    free(durations->histograms.items);
    *durations = (Durations){};
}
