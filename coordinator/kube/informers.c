#include <limits.h>

#include "common/kube/watch.h"
#include "common/util/log.h"
#include "coordinator/kube/cache.h"
#include "coordinator/kube/informers.h"

typedef struct Informer {
    Informers *informers;
    const ClusterSource *source;
    KubeWatch *watch; /* For the previous operator's pods, NULL while there is no reason to look. */
} Informer;

struct Informers {
    KubeClient *client;
    const char *namespace;
    void (*callback)(void *userdata);
    void *userdata;

    Informer all[CLUSTER_SOURCES];
    Cache cache;
    Durations durations;

    Predecessor predecessor;
    Timer predecessor_expiry;
    bool has_new_resource; /* The previous operator may have left pods for it. */
};

/* For a change that is not to one object. */
static void informers_on_change(void *userdata) {
    Informers *informers = userdata;

    reconciler_note_other(informers->cache.reconciler);
    informers->callback(informers->userdata);
}

static void informer_note_object(const Informer *informer, const char *name, bool changed) {
    Informers *informers = informer->informers;

    if (informer->source->type == SOURCE_RESOURCES)
        durations_prune(&informers->durations, &informers->cache.cluster);
    cache_note_object(&informers->cache, informer->source->type, name, changed);
    informers->callback(informers->userdata);
}

static int informer_store(Informer *informer, const json_t *object, const char *name, Error *err) {
    const ClusterSource *source = informer->source;
    Informers *informers = informer->informers;
    Cluster *cluster = &informers->cache.cluster;
    Moment now = { clock_now(CLOCK_MONOTONIC), clock_now(CLOCK_REALTIME) };
    bool is_assignment = source->type == SOURCE_ASSIGNMENTS;
    int64_t last_timing = is_assignment ? durations_last_timing(cluster, name) : 0;

    if (source->type == SOURCE_RESOURCES && !SORTED_FIND(cluster->resources[source->kind], name))
        informers->has_new_resource = true;

    int r = cluster_source_put(source, cluster, &informers->predecessor, object, now, err);
    if (is_assignment)
        durations_observe(&informers->durations, cluster, name, last_timing);
    return r;
}

static void informer_on_updated(json_t *object, void *userdata) {
    Informer *informer = userdata;
    const char *name = strempty(json_string_at(object, "metadata.name"));
    Error err;

    int r = informer_store(informer, object, name, &err);
    if (r < 0)
        log_warning("Ignoring an unreadable version of %s %s: %s", informer->source->collection->plural, name,
                    err.message);
    informer_note_object(informer, name, r != CLUSTER_UNCHANGED);
}

static void informer_on_deleted(const char *namespace, const char *name, void *userdata) {
    Informer *informer = userdata;
    Informers *informers = informer->informers;

    cluster_source_drop(informer->source, &informers->cache.cluster, &informers->predecessor, namespace,
                        name);
    informer_note_object(informer, name, true);
}

static void informer_on_synced(void *userdata) {
    const Informer *informer = userdata;

    informers_on_change(informer->informers);
}

static void informer_on_error_changed(void *userdata) {
    const Informer *informer = userdata;
    Error err;

    if (kube_watch_error(informer->watch, &err) < 0)
        log_warning("Making no decisions until this watch works again: %s", err.message);
    informers_on_change(informer->informers);
}

static void informer_start(Informer *informer) {
    const ClusterSource *source = informer->source;
    const KubeWatchOptions options = {
        .resource = source->collection,
        .namespace = source->namespaced ? informer->informers->namespace : NULL,
        .label_selector = source->label_selector,
        .field_selector = source->field_selector,
        /* No periodic list: it would restart the timing of silent agents, and the election already detects a
         * restore of etcd. */
        .renewals_max = UINT_MAX,
        .updated = informer_on_updated,
        .deleted = informer_on_deleted,
        .synced = informer_on_synced,
        .error_changed = informer_on_error_changed,
        .userdata = informer,
    };

    if (!informer->watch)
        informer->watch = kube_watch_new(informer->informers->client, &options);
}

static bool informer_is_for_pods(const Informer *informer) {
    return informer->source->type == SOURCE_PREDECESSOR_PODS;
}

/* Returns whether the previous operator has just gone. */
static bool informers_report_predecessor(Informers *informers, Moment now) {
    Cluster *cluster = &informers->cache.cluster;
    bool was_installed = cluster->predecessor;
    usec_t expiry = predecessor_report(&informers->predecessor, cluster, now.wall);
    bool is_installed = cluster->predecessor;

    timer_at(&informers->predecessor_expiry,
             expiry == USEC_INFINITY ? USEC_INFINITY : usec_add(now.monotonic, expiry - now.wall));
    if (was_installed == is_installed)
        return false;

    /* If the wall clock has jumped, neither a watch nor the timer has told the reconciler. */
    reconciler_note_other(informers->cache.reconciler);
    if (is_installed)
        log_warning("Starting nothing while the previous operator is installed: %s.", cluster->predecessor);
    return was_installed;
}

static void informers_start_pod_watches(Informers *informers) {
    ARRAY_FOREACH(informer, informers->all)
        if (informer_is_for_pods(informer))
            informer_start(informer);
}

static void informers_stop_idle_pod_watches(Informers *informers) {
    if (informers->cache.cluster.predecessor_pods.n > 0 || informers->predecessor.idle_pods.n > 0)
        return;

    ARRAY_FOREACH(informer, informers->all) {
        if (!informer_is_for_pods(informer) || !informer->watch)
            continue;
        if (kube_watch_is_synced(informer->watch))
            informer->watch = kube_watch_free(informer->watch);
    }
}

/* A watch of all pods is expensive. So it starts only when a take-over may be starting, and it ends when the
 * previous operator's last pod has gone. */
static void informers_follow_predecessor(Informers *informers, Moment now) {
    bool has_just_gone = informers_report_predecessor(informers, now);

    if (TAKE_AND_SET(informers->has_new_resource, false) || has_just_gone)
        informers_start_pod_watches(informers);
    else
        informers_stop_idle_pod_watches(informers);
}

static WatchHealth informers_health(const Informers *informers) {
    WatchHealth health = WATCHES_SYNCED;

    ARRAY_FOREACH(informer, informers->all) {
        if (!informer->watch)
            continue;
        if (kube_watch_is_synced(informer->watch) && kube_watch_error(informer->watch, NULL) >= 0)
            continue;
        if (!informer_is_for_pods(informer) && !source_type_has_values(informer->source->type))
            return WATCHES_NOT_SYNCED;

        health = WATCHES_SYNCED_FOR_REPORTS;
    }
    return health;
}

static void informers_relist(Informers *informers, bool (*wanted)(SourceType type)) {
    ARRAY_FOREACH(informer, informers->all)
        if (wanted(informer->source->type))
            kube_watch_relist(informer->watch);
}

Cluster *informers_sync(Informers *informers, Moment now) {
    informers_follow_predecessor(informers, now);

    CacheState state = cache_check(&informers->cache, informers_health(informers), now.monotonic);
    if (state == CACHE_NEEDS_RELIST) {
        log_info(
            "A status admits a node whose Node or assignment is not in the cache. Listing both kinds again.");
        informers_relist(informers, source_type_is_per_node);
    }
    if (state == CACHE_NEEDS_VALUES)
        informers_relist(informers, source_type_has_values);
    return state == CACHE_CURRENT ? &informers->cache.cluster : NULL;
}

const Cluster *informers_last_cluster(const Informers *informers) {
    const Cluster *cluster = &informers->cache.cluster;

    return cluster->listening_since > 0 ? cluster : NULL;
}

const Durations *informers_durations(const Informers *informers) {
    return &informers->durations;
}

usec_t informers_stale_since(const Informers *informers) {
    return informers->cache.stale_since;
}

Informers *informers_new(KubeClient *client, const char *namespace, const FleetSettings *settings,
                         Reconciler *reconciler, void (*callback)(void *userdata), void *userdata) {
    Informers *informers = NEW(Informers);

    *informers = (Informers){ client, namespace, callback, userdata };
    informers->cache = (Cache){ .cluster.settings = settings, .reconciler = reconciler };
    informers->predecessor.namespace = namespace;
    timer_init(&informers->predecessor_expiry, kube_client_event(client), informers_on_change, informers);

    for (size_t i = 0; i < CLUSTER_SOURCES; i++) {
        Informer *informer = &informers->all[i];

        *informer = (Informer){ informers, &cluster_sources[i] };
        if (!informer_is_for_pods(informer))
            informer_start(informer);
    }
    return informers;
}

Informers *informers_free(Informers *informers) {
    if (!informers)
        return NULL;

    ARRAY_FOREACH(informer, informers->all)
        kube_watch_free(informer->watch);
    timer_done(&informers->predecessor_expiry);
    predecessor_done(&informers->predecessor);
    durations_done(&informers->durations);
    cache_done(&informers->cache);
    free(informers);
    return NULL;
}
