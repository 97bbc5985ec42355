/* A simulated transport and clock for the coordinator's real cache, control loop and write tracker. There is
 * no Lease: mishaps.c starts and stops leaders, even two at once. */
#include "coordinator/kube/control-loop.h"
#include "tests/sim/world.h"

/* In place of cluster_put_*() and cluster_drop_*(), which decode JSON and own what they store. */
#define CACHE_PUT(list, object, value)                            \
    do {                                                          \
        __auto_type _item = SORTED_FIND(*(list), (object)->name); \
        if (!_item)                                               \
            _item = SORTED_INSERT(list, (object)->name);          \
        *_item = (value);                                         \
        if ((object)->gone)                                       \
            LIST_REMOVE(list, _item);                             \
    } while (false)

static const SourceType collection_sources[_COLLECTION_MAX] = {
    [COLLECTION_NODEWRIGHTS] = SOURCE_RESOURCES,   [COLLECTION_SKYHOOKS] = SOURCE_RESOURCES,
    [COLLECTION_POLICIES] = SOURCE_POLICIES,       [COLLECTION_NODES] = SOURCE_NODES,
    [COLLECTION_ASSIGNMENTS] = SOURCE_ASSIGNMENTS, [COLLECTION_REVISIONS] = SOURCE_REVISIONS,
    [COLLECTION_MAINTENANCE] = SOURCE_MAINTENANCE, [COLLECTION_PERMITS] = SOURCE_CONFIG_MAPS,
};

/* A write in flight. */
typedef struct WriteRequest {
    Coordinator *coordinator;
    PendingWrite *pending;
} WriteRequest;

static void coordinator_on_run(void *userdata);

static void coordinator_schedule(Coordinator *coordinator, usec_t time) {
    alarm_set(&coordinator->run, time_until(MAX(time, coordinator->rest_until)), coordinator_on_run,
              coordinator);
}

void coordinator_wake(void *userdata) {
    coordinator_schedule(userdata, 0);
}

static void cluster_store(Cluster *cluster, const Object *object) {
    if (object->collection < COLLECTION_POLICIES)
        CACHE_PUT(&cluster->resources[object->collection], object, object->resource);
    else if (object->collection == COLLECTION_POLICIES)
        ARRAY_FOREACH(policies, cluster->policies)
            CACHE_PUT(policies, object, object->policy);
    else if (object->collection == COLLECTION_MAINTENANCE)
        cluster->maintenance = object->gone ? (MaintenancePolicy){} : object->maintenance;
    else if (object->collection == COLLECTION_PERMITS)
        cluster->ledger = object->gone ? (PermitLedger){} : object->ledger;
    else if (object->collection == COLLECTION_NODES)
        CACHE_PUT(&cluster->nodes, object, object->node);
    else if (object->collection == COLLECTION_REVISIONS)
        CACHE_PUT(&cluster->revisions, object, object->revision);
    else {
        CachedAssignment cached = { object->assignment,
                                    .heard = cluster_heard_at(cluster, &object->assignment, now()) };

        cached.assignment.spec.content.sealed_values = NULL;
        CACHE_PUT(&cluster->assignments, object, cached);
    }
}

/* Empties the cluster of what it borrows from the store, so that cluster_done() may release the rest. */
static void cluster_return_borrowed(Cluster *cluster) {
    for (Kind kind = 0; kind < _KIND_MAX; kind++)
        cluster->resources[kind].n = cluster->policies[kind].n = 0;
    cluster->nodes.n = cluster->assignments.n = cluster->revisions.n = 0;
    cluster->maintenance = (MaintenancePolicy){};
    cluster->ledger = (PermitLedger){};
}

static bool object_is_heartbeat(const Object *object, const Cluster *cluster) {
    if (object->collection != COLLECTION_NODES || object->gone)
        return false;
    return cluster_has_same_node(cluster, &object->node);
}

static void coordinator_on_object(const Object *object, void *userdata) {
    Coordinator *coordinator = userdata;
    Cache *cache = &coordinator->cache;
    bool heartbeat = object_is_heartbeat(object, &cache->cluster);

    cluster_store(&cache->cluster, object);
    cache_note_object(cache, collection_sources[object->collection], object->name, !heartbeat);
    if (collection_is_by_node(object->collection))
        shadow_note(&coordinator->shadow, object->name);
}

static void write_request_on_reply(Call *call) {
    const WriteRequest *request = call->userdata;
    Coordinator *coordinator = request->coordinator;
    KubeReply reply = { .result = call->result == -EIO ? -ECONNRESET : call->result };

    LIST_FOREACH(item, coordinator->calls)
        if (*item == call) {
            LIST_REMOVE(&coordinator->calls, item);
            break;
        }

    if (reply.result < 0)
        error_write(&reply.error, "writing %s: %s", call->name, strerror(-reply.result));

    WriteOutcome outcome = write_tracker_complete(coordinator->tracker, request->pending, &reply, now());
    if (outcome.refusal) {
        reached("a coordinator takes a write for refused");
        trace(coordinator->client.name, "is refused: %s", outcome.refusal);
    }
    coordinator_wake(coordinator);
}

static void coordinator_send(PendingWrite *pending, Write *write, Moment moment, void *userdata) {
    Coordinator *coordinator = userdata;
    WriteRequest *request = keep(sizeof(WriteRequest), NULL);

    outbound_on_write(write, &coordinator->cache.cluster);
    calendar_on_write(write, &coordinator->cache.cluster, moment.wall);
    workloads_on_write(write, &coordinator->cache.cluster, moment.wall);
    Call call = write_to_store_call(write, &coordinator->cache.cluster);

    *request = (WriteRequest){ coordinator, pending };
    call.client = &coordinator->client;
    call.on_reply = write_request_on_reply;
    call.userdata = request;
    *LIST_ADD(&coordinator->calls) = call_start(&call);
}

static usec_t draw_jitter(usec_t delay) {
    return delay - draw((unsigned) (delay / 2 + 1));
}

static void coordinator_compare(Coordinator *coordinator, Moment moment) {
    const Cluster *cluster = &coordinator->cache.cluster;
    _cleanup_(write_list_done) WriteList fresh = decide_from_scratch(cluster, moment);
    const char *fault = shadow_check(&coordinator->shadow, cluster, moment, &fresh);

    if (fault)
        violation("the caches change no decision", "%s", fault);
}

static WatchHealth coordinator_watch_health(const Coordinator *coordinator) {
    ARRAY_FOREACH(watch, coordinator->watches)
        if (!watch->synced)
            return WATCHES_NOT_SYNCED;
    return client_is_connected(&coordinator->client) ? WATCHES_SYNCED : WATCHES_NOT_SYNCED;
}

/* As informers_sync() does. Returns whether the cache is current. */
static bool coordinator_sync(Coordinator *coordinator) {
    CacheState state = cache_check(&coordinator->cache, coordinator_watch_health(coordinator), now());

    if (state == CACHE_NEEDS_RELIST) {
        reached("a coordinator lists the nodes again for an admission");
        trace(coordinator->client.name, "lists Nodes and assignments again");
        watch_relist(&coordinator->watches[COLLECTION_NODES]);
        watch_relist(&coordinator->watches[COLLECTION_ASSIGNMENTS]);
    }

    if (state == CACHE_NEEDS_VALUES ||
        TAKE_AND_SET(coordinator->secret_version, world.secret_version) != world.secret_version) {
        secret_show(&coordinator->cache.cluster.values);
        cache_note_object(&coordinator->cache, SOURCE_SECRETS, SECRET, true);
    }
    if (state == CACHE_NEEDS_VALUES)
        coordinator_schedule(coordinator, 0);

    /* A simulated watch does not call back when the connection returns. */
    if (!client_is_connected(&coordinator->client))
        coordinator_schedule(coordinator, now() + SECONDS(2));
    return state == CACHE_CURRENT;
}

static void coordinator_on_run(void *userdata) {
    Coordinator *coordinator = userdata;
    Cache *cache = &coordinator->cache;
    Moment moment = { now(), EPOCH + now() + coordinator->wall_offset };

    if (!coordinator_sync(coordinator))
        return;

    outcome_on_reconcile(&cache->cluster);
    usec_t wake = control_loop_run(cache->reconciler, coordinator->tracker, &cache->cluster, moment);
    if (world.shadowed)
        coordinator_compare(coordinator, moment);
    outbound_run(coordinator);

    /* The daemon rests for as long as the run took, which in a large fleet can be seconds. */
    coordinator->rest_until = now() + draw_time(world.rest_most / 4, world.rest_most);
    coordinator_schedule(coordinator, wake);
}

void coordinator_lead(void *userdata) {
    static const char *const names[COORDINATORS_MAX] = { "coordinator", "rival" };
    Coordinator *coordinator = userdata;
    const char *name = names[coordinator - world.coordinators];

    assert(!coordinator->leading);
    trace(name, "leads");
    coordinator->leading = true;
    coordinator->terms++;
    coordinator->notifying = false;
    coordinator->client = (Client){ name, coordinator->client.cut_off_until, coordinator_crash, coordinator };
    coordinator->tracker = write_tracker_new(&(WriteTransport){ coordinator_send, draw_jitter, coordinator });
    coordinator->cache = (Cache){ .cluster.settings = &world.settings, .reconciler = reconciler_new() };

    for (Collection collection = 0; collection < _COLLECTION_MAX; collection++) {
        coordinator->watches[collection] = (Watch){
            &coordinator->client, collection, NULL, coordinator_on_object, coordinator_wake, coordinator,
        };
        watch_open(&coordinator->watches[collection]);
    }
}

void coordinator_stop(void *userdata) {
    Coordinator *coordinator = userdata;

    if (TAKE_AND_SET(coordinator->leading, false))
        trace(coordinator->client.name, "stops");
    alarm_cancel(&coordinator->run);
    ARRAY_FOREACH(watch, coordinator->watches)
        watch_close(watch);
    LIST_FOREACH(call, coordinator->calls)
        call_abandon(call);
    free(TAKE_STRUCT(coordinator->calls).items);

    coordinator->tracker = write_tracker_free(coordinator->tracker);
    shadow_done(&coordinator->shadow);
    reconciler_free(coordinator->cache.reconciler);
    cluster_return_borrowed(&coordinator->cache.cluster);
    cache_done(&coordinator->cache);
}

void coordinator_crash(void *userdata) {
    Coordinator *coordinator = userdata;

    /* The rival does not come back. */
    coordinator_stop(coordinator);
    alarm_set(&coordinator->term, coordinator == world.coordinators ? draw_time(100, 60000) : USEC_INFINITY,
              coordinator_lead, coordinator);
}

void coordinators_on_secret(void *unused) {
    world.secret_version++;
    ARRAY_FOREACH(coordinator, world.coordinators)
        if (coordinator->leading)
            coordinator_wake(coordinator);
}
