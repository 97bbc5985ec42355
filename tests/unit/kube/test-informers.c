#include "coordinator/kube/informers.h"
#include "coordinator/kube/sources.h"
#include "tests/unit/kube/peer.h"

#define PAGE "{'items':[%s],'metadata':{'resourceVersion':'5'}}"
#define METADATA(name, version) \
    "'metadata':{'name':'" name "','uid':'" name "','resourceVersion':'" version "'}"
#define NODE(name, version) "{" METADATA(name, version) "}"
#define RESOURCE "{" METADATA("tune", "1") "}"
#define ADMITTING_RESOURCE \
    "{" METADATA("tune", "6") ",'status':{'rollout':{'admissions':{'b':{'assignmentUID':'b'}}}}}"
#define POD                                                                           \
    "{'metadata':{'name':'stage','namespace':'old','uid':'p','resourceVersion':'6'}," \
    "'spec':{'nodeName':'a'}}"
#define OLD_LEASE(version)                                      \
    "{'metadata':{'name':'" PREDECESSOR_LEASE_NAME              \
    "','namespace':'old','uid':'l','resourceVersion':'" version \
    "'},'spec':{'holderIdentity':'old','leaseDurationSeconds':60}}"

#define FIXTURE(...)                        \
    _cleanup_(fixture_done) Fixture f = {}; \
    fixture_init(&f, (const char *[CLUSTER_SOURCES]){ __VA_ARGS__ })

/* Indexes into cluster_sources. */
enum {
    RESOURCES = 0,
    NODES = 5,
    ASSIGNMENTS = 6,
    REVISIONS = 7,
    CONFIG_MAPS = 8,
    SECRETS = 9,
    ROLE = 10,
    OLD_LEASES = 11,
    PODS = 14,
    LEGACY_PODS = 15
};

typedef struct Fixture {
    Peer *peer;
    FleetSettings settings;
    Reconciler *reconciler;
    Informers *informers;
    PeerCall *watches[CLUSTER_SOURCES];
    unsigned changes;
} Fixture;

static void on_change(void *userdata) {
    ((Fixture *) userdata)->changes++;
}

static Cluster *sync_now(Fixture *f) {
    return informers_sync(f->informers, (Moment){ clock_now(CLOCK_MONOTONIC), clock_now(CLOCK_REALTIME) });
}

static PeerCall *expect_get(Fixture *f, size_t index) {
    const ClusterSource *source = &cluster_sources[index];
    const char *api_version = source->collection->api_version;
    _cleanup_free_ char *prefix =
        xasprintf("GET /%s/%s/%s%s?", strchr(api_version, '/') ? "apis" : "api", api_version,
                  source->namespaced ? "namespaces/ours/" : "", source->collection->plural);

    return peer_expect(f->peer, prefix);
}

/* Answers a list and accepts the watch that follows it. */
static void serve_list(Fixture *f, PeerCall *list, size_t index, const char *items) {
    ck_assert_ptr_null(strstr(list->line, "watch=true"));
    peer_answer(list, 200, PAGE, strempty(items));
    f->watches[index] = expect_get(f, index);
    assert_contains(f->watches[index]->line, "watch=true");
    peer_stream_begin(f->watches[index]);
}

/* Both lists of pods have the same path, so they are taken before either is answered. */
static void serve_pods(Fixture *f, const char *items) {
    PeerCall *first = expect_get(f, PODS), *second = expect_get(f, LEGACY_PODS);

    serve_list(f, first, PODS, items);
    ck_assert_ptr_null(sync_now(f));
    peer_answer(second, 200, PAGE, "");
    expect_get(f, LEGACY_PODS);
}

static void send_event(Fixture *f, size_t index, const char *type, const char *object) {
    unsigned changes = f->changes;

    peer_stream(f->watches[index], "{'type':'%s','object':%s}\n", type, object);
    RUN_UNTIL(f->peer, f->changes > changes);
}

/* Serves the first list of each source but the pods. Nothing may be decided before the last of them. */
static void fixture_init(Fixture *f, const char *items[static CLUSTER_SOURCES]) {
    f->peer = peer_new();
    f->reconciler = reconciler_new();
    f->informers = informers_new(peer_client(f->peer), "ours", &f->settings, f->reconciler, on_change, f);

    for (size_t i = 0; i < PODS; i++) {
        ck_assert_ptr_null(informers_last_cluster(f->informers));

        /* With a resource, this would start the lists of pods, which the test is to see. */
        if (!items[RESOURCES])
            ck_assert_ptr_null(sync_now(f));
        serve_list(f, expect_get(f, i), i, items[i]);
    }
}

static void fixture_done(Fixture *f) {
    informers_free(f->informers);
    reconciler_free(f->reconciler);
    peer_free(f->peer);
}

TEST(the_cluster_follows_the_lists_and_then_the_watches) {
    FIXTURE([NODES] = NODE("a", "1"), [ROLE] = NODE(VALUES_ROLE_NAME, "2"));
    const Cluster *cluster = sync_now(&f);

    ck_assert_ptr_nonnull(cluster);
    ck_assert_uint_eq(informers_stale_since(f.informers), USEC_INFINITY);
    ck_assert_pstr_eq(cluster->values_role_version, "2");

    send_event(&f, NODES, "ADDED", NODE("b", "6"));
    send_event(&f, NODES, "DELETED", NODE("a", "7"));
    send_event(&f, ROLE, "DELETED", NODE(VALUES_ROLE_NAME, "8"));
    ck_assert_uint_eq(cluster->nodes.n, 1);
    ck_assert_str_eq(cluster->nodes.items[0].metadata.name, "b");
    ck_assert_ptr_null(cluster->values_role_version);
    peer_expect_nothing(f.peer);
}

TEST(a_broken_watch_stops_decisions_and_silence_counts_from_its_return) {
    FIXTURE([NODES] = NODE("a", "1"));
    usec_t first = sync_now(&f)->listening_since;

    ck_assert_uint_eq(sync_now(&f)->listening_since, first);
    peer_hang_up(f.watches[ASSIGNMENTS]);
    RUN_UNTIL(f.peer, !sync_now(&f));

    usec_t stale_since = informers_stale_since(f.informers);
    ck_assert_uint_gt(stale_since, first);
    ck_assert_uint_eq(informers_last_cluster(f.informers)->nodes.n, 1);

    peer_stream_begin(expect_get(&f, ASSIGNMENTS));
    PeerCall *list = expect_get(&f, ASSIGNMENTS);
    ck_assert_ptr_null(sync_now(&f));
    ck_assert_uint_eq(informers_stale_since(f.informers), stale_since);

    serve_list(&f, list, ASSIGNMENTS, NULL);
    ck_assert_uint_gt(sync_now(&f)->listening_since, stale_since);
}

TEST(an_admission_of_an_unknown_node_causes_one_list_of_nodes_and_assignments) {
    FIXTURE([RESOURCES] = RESOURCE);

    ck_assert_ptr_null(sync_now(&f));
    serve_pods(&f, NULL);
    ck_assert_ptr_nonnull(sync_now(&f));

    send_event(&f, RESOURCES, "MODIFIED", ADMITTING_RESOURCE);
    ck_assert_ptr_null(sync_now(&f));
    serve_list(&f, expect_get(&f, NODES), NODES, NULL);
    ck_assert_ptr_null(sync_now(&f));
    serve_list(&f, expect_get(&f, ASSIGNMENTS), ASSIGNMENTS, NULL);
    ck_assert_ptr_nonnull(sync_now(&f));

    send_event(&f, RESOURCES, "MODIFIED", ADMITTING_RESOURCE);
    ck_assert_ptr_nonnull(sync_now(&f));
    peer_expect_nothing(f.peer);
}

TEST(pods_are_listed_for_a_new_resource_and_watched_until_the_last_has_gone) {
    FIXTURE([NODES] = NODE("a", "1"));
    usec_t listening_since = sync_now(&f)->listening_since;

    send_event(&f, RESOURCES, "ADDED", RESOURCE);
    ck_assert_ptr_null(sync_now(&f));
    serve_pods(&f, POD);

    const Cluster *cluster = sync_now(&f);
    ck_assert_pstr_eq(string_map_get(&cluster->predecessor_pods, "a"), "old/stage");
    ck_assert_uint_eq(cluster->listening_since, listening_since);

    send_event(&f, PODS, "DELETED", POD);
    ck_assert_uint_eq(sync_now(&f)->predecessor_pods.n, 0);

    /* The watch has ended, so this event does not arrive. */
    peer_stream(f.watches[PODS], "{'type':'ADDED','object':" POD "}\n");
    peer_expect_nothing(f.peer);
    ck_assert_uint_eq(sync_now(&f)->predecessor_pods.n, 0);
}

TEST(pods_are_listed_when_the_previous_operator_goes) {
    FIXTURE([OLD_LEASES] = OLD_LEASE("1"));

    assert_contains(sync_now(&f)->predecessor, "the Lease old/" PREDECESSOR_LEASE_NAME);
    peer_expect_nothing(f.peer);

    send_event(&f, OLD_LEASES, "DELETED", OLD_LEASE("6"));
    ck_assert_ptr_null(sync_now(&f));
    serve_pods(&f, NULL);
    ck_assert_ptr_null(sync_now(&f)->predecessor);
}

static usec_t put_old_lease(Cluster *cluster, Predecessor *predecessor, const json_t *lease, usec_t wall) {
    ck_assert_int_eq(cluster_source_put(&cluster_sources[OLD_LEASES], cluster, predecessor, lease,
                                        (Moment){ 1, wall }, NULL),
                     0);
    return predecessor_report(predecessor, cluster, wall);
}

TEST(the_previous_operators_lease_is_not_renewed_by_being_listed_again) {
    _cleanup_(predecessor_done) Predecessor predecessor = {};
    _cleanup_(cluster_done) Cluster cluster = {};
    const json_t *first = test_json(OLD_LEASE("1")), *renewed = test_json(OLD_LEASE("2"));

    ck_assert_uint_eq(put_old_lease(&cluster, &predecessor, first, 10), 10 + USEC_PER_MINUTE);
    ck_assert_uint_eq(put_old_lease(&cluster, &predecessor, first, 20), 10 + USEC_PER_MINUTE);
    ck_assert_uint_eq(put_old_lease(&cluster, &predecessor, renewed, 30), 30 + USEC_PER_MINUTE);
}

TEST(nothing_is_decided_until_the_values_that_a_new_revision_names_are_listed) {
    const char *secret = "{" METADATA("s", "3") ",'data':{'k':'dg=='}}";
    FIXTURE([SECRETS] = secret);

    ck_assert_uint_eq(sync_now(&f)->values.found.n, 0);
    send_event(
        &f, REVISIONS, "ADDED",
        "{" METADATA("r-1",
                     "6") ",'revision':1,'data':{'spec':{'packages':{'a':{'image':'i','version':'1',"
                          "'env':[{'name':'A','valueFrom':{'secretKeyRef':{'name':'s','key':'k'}}}]}}}}}");
    ck_assert_ptr_null(sync_now(&f));

    serve_list(&f, expect_get(&f, CONFIG_MAPS), CONFIG_MAPS, NULL);
    ck_assert_ptr_null(sync_now(&f));
    serve_list(&f, expect_get(&f, SECRETS), SECRETS, secret);
    ck_assert_uint_eq(sync_now(&f)->values.found.n, 1);
}
