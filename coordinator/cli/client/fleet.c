#include "coordinator/cli/client/fleet.h"
#include "coordinator/cli/client/watches.h"
#include "coordinator/kube/lease.h"
#include "coordinator/kube/sources.h"
#include "coordinator/status/status-builder.h"

/* How far this machine's clock may be ahead of the leader's before we conclude that there is no leader. */
#define CLOCK_SKEW_MAX (30 * USEC_PER_SEC)

#define REFRESH_USEC (250 * USEC_PER_MSEC)
#define RELOAD_DELAY_USEC (2 * USEC_PER_SEC)
#define RELOAD_REFUSALS_MAX 15

/* One list, and the watch that may follow it. */
typedef struct Feed {
    Fleet *fleet;
    const ClusterSource *source; /* The feed of the coordinator's Lease has none. */
    KubeCall call;
    char *version; /* NULL if it has not been listed. */
} Feed;

typedef struct FleetReader {
    Session *session;
    Feed feeds[CLUSTER_SOURCES];
    Feed lease_feed;
    Watches *watches; /* NULL until the fleet is followed. */
    bool predecessor_is_unreadable;

    /* From the coordinator's Lease. */
    FleetSettings settings;
    bool lease_is_readable;
    usec_t lease_expiry;
} FleetReader;

Moment fleet_now(void) {
    return (Moment){ clock_now(CLOCK_MONOTONIC), clock_now(CLOCK_REALTIME) };
}

static void reader_store_lease(FleetReader *reader, const json_t *lease) {
    /* A renewal that comes through the watch counts from now, whatever the leader's clock says. */
    usec_t seen_at = reader->watches ? clock_now(CLOCK_REALTIME) : 0;

    lease_settings_done(&reader->settings);
    reader->settings = lease_settings(lease);
    reader->lease_expiry = lease_expiry(lease, seen_at);
}

static int lease_feed_on_event(const char *type, const json_t *lease, void *userdata, Error *err) {
    FleetReader *reader = userdata;

    if (streq(type, "DELETED"))
        reader->lease_expiry = 0;
    else
        reader_store_lease(reader, lease);
    return 0;
}

static int feed_on_event(const char *type, const json_t *object, void *userdata, Error *err) {
    const Feed *feed = userdata;
    Fleet *fleet = feed->fleet;

    if (streq(type, "DELETED")) {
        cluster_source_drop(feed->source, &fleet->cluster, &fleet->predecessor,
                            json_string_at(object, "metadata.namespace"),
                            strempty(json_string_at(object, "metadata.name")));
        return 0;
    }

    /* CLUSTER_UNCHANGED must not be returned, since any result but 0 ends the watch. */
    int r = cluster_source_put(feed->source, &fleet->cluster, &fleet->predecessor, object, fleet_now(), err);
    return MIN(r, 0);
}

static int fleet_list_source(Fleet *fleet, Feed *feed, const ClusterSource *source, bool metadata_only,
                             bool verbose, Error *err) {
    *feed = (Feed){ fleet, source };
    feed->call = (KubeCall){
        .resource = source->collection,
        .label_selector = source->label_selector,
        .field_selector = source->field_selector,
        .metadata_only = metadata_only,
    };

    int r = session_list_each(fleet->reader->session, &feed->call, feed_on_event, feed, &feed->version, err);

    /* The legacy CRDs need not be installed, and the plugin may be newer than the cluster's CRDs. */
    if (r == -ENOENT && (source->kind == KIND_SKYHOOK || source->type == SOURCE_MAINTENANCE))
        return 0;

    /* A role that is older than that kind must not end the use of the plugin. */
    if (r == -EACCES && source->type == SOURCE_MAINTENANCE) {
        print_note("Warning: limits, windows and freezes are left out: %s", err->message);
        return 0;
    }
    if (r != -EACCES || !source->predecessor)
        return r;

    if (verbose)
        print_note("Warning: %s", err->message);
    fleet->reader->predecessor_is_unreadable = true;
    return 0;
}

static int fleet_list_lease(Fleet *fleet, bool verbose, Error *err) {
    FleetReader *reader = fleet->reader;
    Feed *feed = &reader->lease_feed;

    feed->call = (KubeCall){
        .resource = &kube_leases,
        .namespace = fleet->namespace,
        .field_selector = "metadata.name=" LEASE_NAME,
    };

    int r = session_list_each(reader->session, &feed->call, lease_feed_on_event, reader, &feed->version, err);
    reader->lease_is_readable = r >= 0;
    if (r != -EACCES)
        return r;

    if (verbose)
        print_note("Warning: %s", err->message);
    return 0;
}

static bool resource_waits_for_predecessor(const Resource *resource) {
    const Condition *waiting = condition_find(&resource->status.conditions, CONDITION_WAITING);

    return waiting && streq(waiting->reason, reason_name(REASON_PREVIOUS_OPERATOR));
}

/* Fills in the members of the cluster that no list provides. What only the coordinator can know is read from
 * the conditions that it has written. */
static void fleet_derive(Fleet *fleet) {
    Cluster *cluster = &fleet->cluster;
    bool waits_for_predecessor = false;

    cluster->listening_since = USEC_INFINITY;
    (void) predecessor_report(&fleet->predecessor, cluster, clock_now(CLOCK_REALTIME));
    string_set(&cluster->write_error, NULL);

    ARRAY_FOREACH(resources, cluster->resources)
        LIST_FOREACH(resource, *resources) {
            const Condition *refused = condition_find(&resource->status.conditions, CONDITION_WRITE_REFUSED);

            if (refused)
                string_set(&cluster->write_error, refused->message);
            waits_for_predecessor |= resource_waits_for_predecessor(resource);
        }

    if (cluster->predecessor || !fleet->reader->predecessor_is_unreadable)
        return;
    if (waits_for_predecessor)
        cluster->predecessor = xstrdup("see the resource's Waiting condition");
}

static Fleet *fleet_new(Cli *cli) {
    Fleet *fleet = NEW(Fleet);
    FleetReader *reader = fleet->reader = NEW(FleetReader);

    reader->session = cli->session;
    reader->settings = lease_settings(NULL);
    fleet->cluster.settings = &reader->settings;
    fleet->cluster.keeps_history = true;
    fleet->namespace = cli_namespace(cli);
    return fleet;
}

int fleet_load_reports(Cli *cli, Fleet **ret, Error *err) {
    _cleanup_(fleet_freep) Fleet *fleet = fleet_new(cli);

    for (size_t i = 0; i < CLUSTER_SOURCES; i++) {
        const ClusterSource *source = &cluster_sources[i];

        if (source->type != SOURCE_RESOURCES && !source_type_is_per_node(source->type))
            continue;

        int r = fleet_list_source(fleet, &fleet->reader->feeds[i], source, source->type == SOURCE_NODES,
                                  cli->verbose, err);
        if (r < 0)
            return r;
    }

    *ret = TAKE_PTR(fleet);
    return 0;
}

int fleet_load(Cli *cli, Fleet **ret, Error *err) {
    _cleanup_(fleet_freep) Fleet *fleet = fleet_new(cli);

    for (size_t i = 0; i < CLUSTER_SOURCES; i++) {
        if (cluster_sources[i].namespaced)
            continue;

        int r =
            fleet_list_source(fleet, &fleet->reader->feeds[i], &cluster_sources[i], false, cli->verbose, err);
        if (r < 0)
            return r;
    }

    int r = fleet_list_lease(fleet, cli->verbose, err);
    if (r < 0)
        return r;

    fleet_derive(fleet);
    *ret = TAKE_PTR(fleet);
    return 0;
}

Fleet *fleet_free(Fleet *fleet) {
    if (!fleet)
        return NULL;

    watches_free(fleet->reader->watches);
    ARRAY_FOREACH(feed, fleet->reader->feeds)
        free(feed->version);
    free(fleet->reader->lease_feed.version);
    lease_settings_done(&fleet->reader->settings);
    free(fleet->reader);
    predecessor_done(&fleet->predecessor);
    cluster_done(&fleet->cluster);
    free(fleet);
    return NULL;
}

static void fleet_start_watches(Fleet *fleet) {
    FleetReader *reader = fleet->reader;
    Feed *lease_feed = &reader->lease_feed;

    reader->watches = watches_new(reader->session);
    ARRAY_FOREACH(feed, reader->feeds) {
        if (!feed->version)
            continue;

        /* Watching all Leases or pods is expensive, and the previous operator does not come back. */
        if (feed->source->predecessor && fleet->predecessor.sightings.n == 0)
            continue;
        watches_add(reader->watches, &feed->call, &feed->version, feed_on_event, feed);
    }

    if (lease_feed->version)
        watches_add(reader->watches, &lease_feed->call, &lease_feed->version, lease_feed_on_event, reader);
}

static int fleet_follow(Fleet *fleet, usec_t deadline, Error *err) {
    if (!fleet->reader->watches)
        fleet_start_watches(fleet);

    int r = watches_run(fleet->reader->watches, deadline, err);
    fleet_derive(fleet);
    return r;
}

int fleet_refresh(Cli *cli, Fleet **fleet, usec_t deadline, Error *err) {
    int r = fleet_follow(*fleet, MIN(deadline, clock_now(CLOCK_MONOTONIC) + REFRESH_USEC), err);
    unsigned tries = 0;

    for (unsigned refusals = 0; r == -EIDRM || kube_result_is_transient(r); tries++) {
        if (clock_now(CLOCK_MONOTONIC) >= deadline)
            return r;
        if (tries == 1)
            print_note("Warning: %s; trying again.", err->message);
        if (tries > 0)
            sleep_for(RELOAD_DELAY_USEC);

        *fleet = fleet_free(*fleet);
        r = fleet_load(cli, fleet, err);
        if (result_may_be_from_a_starting_server(r) && ++refusals < RELOAD_REFUSALS_MAX)
            r = -EHOSTUNREACH;
    }
    return r >= 0 && tries > 1 ? FLEET_WARNED : r;
}

/* NULL if a coordinator leads, or if we cannot tell. */
static char *fleet_describe_missing_leader(const Fleet *fleet, usec_t wall) {
    usec_t expiry = fleet->reader->lease_expiry;

    if (!fleet->reader->lease_is_readable)
        return NULL;
    if (expiry == 0)
        return xasprintf("No coordinator holds the Lease %s/" LEASE_NAME ", so no node is admitted.",
                         fleet->namespace);
    if (wall < usec_add(expiry, CLOCK_SKEW_MAX))
        return NULL;
    return xasprintf("The coordinator's Lease %s/" LEASE_NAME " expired at %s, so no node is admitted.",
                     fleet->namespace, timestamp_format(expiry - expiry % USEC_PER_SEC).text);
}

int fleet_view_resource(Fleet *fleet, const char *name, FleetView *view, const ResourceView **ret,
                        Error *err) {
    Moment now = fleet_now();
    _cleanup_free_ char *no_leader = fleet_describe_missing_leader(fleet, now.wall);

    *view = fleet_explain(&fleet->cluster, now);
    if (no_leader)
        fleet_view_note_no_coordinator(view, no_leader);

    const ResourceView *resource = fleet_view_find(view, name);
    if (!resource)
        return error_set(err, -ENOENT, "there is no NodeWright or Skyhook \"%s\"", name);
    *ret = resource;
    return 0;
}
