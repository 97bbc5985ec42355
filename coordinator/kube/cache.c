#include "coordinator/kube/cache.h"

void cache_done(Cache *cache) {
    cluster_done(&cache->cluster);
    string_list_done(&cache->checked_admissions);
    *cache = (Cache){};
}

void cache_note_object(Cache *cache, SourceType type, const char *name, bool changed) {
    if (type == SOURCE_RESOURCES || (type == SOURCE_CONFIG_MAPS && streq(name, PERMITS_NAME)))
        cache->admissions_changed = true;
    if (type == SOURCE_REVISIONS || type == SOURCE_MAINTENANCE)
        cache->wanted_values_checked = false;

    if (source_type_is_per_node(type))
        reconciler_note_node(cache->reconciler, name, changed);
    else
        reconciler_note_other(cache->reconciler);
}

static bool cache_trails_admissions(Cache *cache) {
    if (!TAKE_AND_SET(cache->admissions_changed, false))
        return false;
    return cluster_may_trail_admissions(&cache->cluster, &cache->checked_admissions);
}

/* An agent may have reported while we were not listening, so silence counts only from when we listen again.
 */
static void cache_start_listening(Cache *cache, usec_t now) {
    if (TAKE_AND_SET(cache->listening, true))
        return;

    cache->cluster.listening_since = now;
    reconciler_note_other(cache->reconciler);
}

static CacheState cache_evaluate(Cache *cache, WatchHealth health, usec_t now) {
    if (health == WATCHES_NOT_SYNCED) {
        cache->listening = false;
        return CACHE_STALE;
    }
    if (cache_trails_admissions(cache)) {
        cache->listening = false;
        return CACHE_NEEDS_RELIST;
    }

    /* A list of pods or of values delays decisions, but it hides no agent's report. */
    cache_start_listening(cache, now);
    if (!TAKE_AND_SET(cache->wanted_values_checked, true) && cluster_want_values(&cache->cluster))
        return CACHE_NEEDS_VALUES;
    return health == WATCHES_SYNCED ? CACHE_CURRENT : CACHE_STALE;
}

CacheState cache_check(Cache *cache, WatchHealth health, usec_t now) {
    CacheState state = cache_evaluate(cache, health, now);

    cache->stale_since = state == CACHE_CURRENT ? USEC_INFINITY : MIN(cache->stale_since, now);
    return state;
}
