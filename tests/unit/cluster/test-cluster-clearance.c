#include "agent/cluster/clearance.h"
#include "agent/cluster/release.h"
#include "tests/unit/kube/peer.h"

#define GET_ASSIGNMENT "GET /apis/nodewright.nvidia.com/v1alpha1/nodeassignments/n"
#define LIST_PODS "GET /api/v1/pods?fieldSelector=spec.nodeName%3Dn&limit="
#define WATCH_PODS "GET /api/v1/pods?fieldSelector=spec.nodeName%3Dn&watch="
#define EVICT "POST /api/v1/namespaces/ns/pods/p/eviction"
#define PATCH_NODE "PATCH /api/v1/nodes/n"

#define NODE(metadata, spec) \
    "{'metadata':{'name':'n','uid':'n','resourceVersion':'7'" metadata "},'spec':{" spec "}}"
#define FREE_NODE NODE("", "")
#define HELD_NODE NODE(",'annotations':{'nodewright.nvidia.com/cordon_r':'true'}", "'unschedulable':true")
#define POD_OF(controller, name, more)                                                            \
    "{'metadata':{'namespace':'ns','name':'" name "','uid':'uid-" name "','resourceVersion':'1'," \
    "'ownerReferences':[{'controller':true,'uid':'" controller "'}]" more "}}"
#define POD(name, more) POD_OF("owner-" name, name, more)

#define QUICK (10 * USEC_PER_MSEC)
#define FIXTURE(spec, evict, retry_usec)    \
    _cleanup_(fixture_done) Fixture f = {}; \
    fixture_init(&f, (spec), (evict), (retry_usec))

typedef struct Fixture {
    Peer *peer;
    Clearance *clearance;
    ClearanceState seen; /* The flags, as of the last call back. */
    char *wait;
} Fixture;

static void on_changed(void *userdata) {
    Fixture *f = userdata;

    f->seen = *clearance_state(f->clearance);
    string_take(&f->wait, xasprintf("%s: %s", strempty(f->seen.wait.reason), strempty(f->seen.wait.message)));
    if (f->seen.cleared)
        f->clearance = clearance_free(f->clearance);
}

static void fixture_init(Fixture *f, const char *spec, bool evict, usec_t retry_usec) {
    const Grant grant = { .resource = (char *) "r", .uid = (char *) "r" };
    _cleanup_(revision_done) Revision revision = {};
    const ClearanceOptions options = {
        .node_name = "n",
        .node_uid = "n",
        .namespace = "ours",
        .revision = &revision,
        .evict = evict,
        .grant = evict ? &grant : NULL,
        .serial = 3,
        .changed = on_changed,
        .userdata = f,
        .retry_usec = retry_usec,
    };
    Error err;

    assert_ok(codec_decode(&revision_codec, test_json("%s", spec), &revision, &err));
    f->peer = peer_new();
    f->clearance = clearance_new(peer_client(f->peer), &options);
}

static void fixture_done(Fixture *f) {
    clearance_free(f->clearance);
    peer_free(f->peer);
    free(f->wait);
}

static void answer_facts(Fixture *f, int serial, const char *node) {
    peer_answer(peer_expect(f->peer, GET_ASSIGNMENT), 200, "{'spec':{'serial':%d}}", serial);
    peer_answer(peer_expect(f->peer, "GET /apis/nodewright.nvidia.com/v1alpha1/nodewrights/r"), 200,
                "{'metadata':{'uid':'r'}}");
    peer_answer(peer_expect(f->peer, "GET /api/v1/nodes/n"), 200, "%s", node);
}

static void answer_pods(Fixture *f, const char *pods) {
    peer_answer(peer_expect(f->peer, LIST_PODS), 200, "{'metadata':{'resourceVersion':'1'},'items':[%s]}",
                pods);
}

static void answer_round(Fixture *f, const char *pods) {
    answer_facts(f, 3, HELD_NODE);
    answer_pods(f, pods);
}

static void delete_pod(Fixture *f, const char *pod) {
    PeerCall *watch = peer_expect(f->peer, WATCH_PODS);

    peer_stream_begin(watch);
    peer_stream(watch, "{'type':'DELETED','object':%s}", pod);
}

static void expect_wait(Fixture *f, const char *start) {
    RUN_UNTIL(f->peer, startswith(strempty(f->wait), start));
    ck_assert(!f->seen.cleared);
}

TEST(pods_are_looked_at_only_once_the_cordon_is_stored) {
    FIXTURE("{}", true, 0);

    answer_facts(&f, 3, FREE_NODE);
    peer_answer(peer_expect(f.peer, PATCH_NODE), 409, "{}");
    answer_facts(&f, 3, FREE_NODE);
    PeerCall *patch = peer_expect(f.peer, PATCH_NODE);
    ck_assert_str_eq(json_string_at(patch->body, "metadata.resourceVersion"), "7");
    peer_expect_nothing(f.peer);
    ck_assert(!f.seen.cordoned);

    peer_answer(patch, 200, HELD_NODE);
    answer_pods(&f, "");
    RUN_UNTIL(f.peer, f.seen.cleared);
    ck_assert(f.seen.cordoned && !f.seen.found_pods);
}

TEST(a_cordon_that_was_not_stored_is_a_refusal) {
    FIXTURE("{}", true, 0);

    answer_facts(&f, 3, FREE_NODE);
    peer_answer(peer_expect(f.peer, PATCH_NODE), 200, FREE_NODE);
    expect_wait(&f, "Forbidden: Cannot cordon the node");
    peer_expect_nothing(f.peer);
}

TEST_LOOP(the_last_pod_to_go_leads_to_fresh_reads_and_only_then_to_clearance, 2) {
    FIXTURE("{'drainConfig':{'gracePeriod':'1500ms'}}", true, 0);

    answer_round(&f, POD("p", ""));
    PeerCall *eviction = peer_expect(f.peer, EVICT);
    assert_json_equal(json_at(eviction->body, "deleteOptions"),
                      test_json("{'gracePeriodSeconds':2,'preconditions':{'uid':'uid-p'}}"));
    peer_answer(eviction, 201, "{}");
    expect_wait(&f, "Draining: Waiting for pods to leave: ns/p");
    ck_assert(f.seen.found_pods);

    delete_pod(&f, POD("p", ""));
    if (_i) {
        answer_round(&f, "");
        RUN_UNTIL(f.peer, f.seen.cleared);
    } else {
        answer_facts(&f, 4, FREE_NODE);
        expect_wait(&f, "WaitingForGrant: The grant for NodeWright r has been withdrawn");
    }
    peer_expect_nothing(f.peer);
}

TEST(a_budget_is_named_and_tried_again_on_fresh_facts) {
    FIXTURE("{}", true, QUICK);

    answer_round(&f, POD("p", ""));
    peer_answer(peer_expect(f.peer, EVICT), 429,
                "{'details':{'causes':[{'reason':'DisruptionBudget','message':'web needs 2'}]}}");
    expect_wait(&f, "DrainBlocked: Pod ns/p blocks the drain: web needs 2");
    ck_assert_str_eq(f.seen.blockers.items[0].reason, BLOCKER_DISRUPTION_BUDGET);

    answer_facts(&f, 3, FREE_NODE);
    peer_answer(peer_expect(f.peer, PATCH_NODE), 200, HELD_NODE);
    answer_pods(&f, POD("p", ""));
    peer_answer(peer_expect(f.peer, EVICT), 403, "{'message':'may not evict'}");
    expect_wait(&f, "Forbidden: Cannot drain the node: creating pods/p/eviction in ns: may not evict");
}

TEST(nothing_is_removed_while_a_protected_pod_runs) {
    FIXTURE("{'podNonInterruptLabels':{'matchLabels':{'a':'b'}},'drainConfig':{'disableEviction':true}}",
            true, 0);

    answer_round(&f, POD("p", "") "," POD("job", ",'labels':{'a':'b'}"));
    expect_wait(&f,
                "NonInterruptPodsRunning: Waiting for pods that match podNonInterruptLabels to end: ns/job");
    ck_assert(!f.seen.found_pods);

    delete_pod(&f, POD("job", ""));
    answer_facts(&f, 3, HELD_NODE);
    PeerCall *list = peer_expect(f.peer, LIST_PODS);
    peer_expect_nothing(f.peer);
    peer_answer(list, 200, "{'metadata':{'resourceVersion':'1'},'items':[" POD("p", "") "]}");
    assert_json_equal(peer_expect(f.peer, "DELETE /api/v1/namespaces/ns/pods/p")->body,
                      test_json("{'preconditions':{'uid':'uid-p'}}"));
}

TEST_LOOP(a_list_that_failed_is_not_an_empty_node, 2) {
    FIXTURE("{}", true, QUICK);

    answer_facts(&f, 3, HELD_NODE);
    peer_answer(peer_expect(f.peer, LIST_PODS), _i ? 403 : 404, "{}");
    expect_wait(&f, _i ? "Forbidden: Cannot see the node's pods" : "APIServerUnreachable: Cannot see");
    answer_round(&f, "");
    RUN_UNTIL(f.peer, f.seen.cleared);
}

TEST(without_evict_it_only_looks) {
    FIXTURE("{}", false, 0);

    answer_pods(&f, POD("p", ""));
    expect_wait(&f, "Draining: Waiting for pods to leave: ns/p");
    delete_pod(&f, POD("p", ""));
    answer_pods(&f, "");
    RUN_UNTIL(f.peer, f.seen.cleared);
    peer_expect_nothing(f.peer);
}

static unsigned changes;

static void count(void *userdata) {
    changes++;
}

TEST(a_release_whose_answer_was_lost_reads_again_and_writes_no_more) {
    _cleanup_(peer_freep) Peer *peer = peer_new();
    _cleanup_(release_freep) Release *release = release_new(peer_client(peer), "n", "r", count, NULL);

    peer_answer(peer_expect(peer, "GET /api/v1/nodes/n"), 200, HELD_NODE);
    PeerCall *patch = peer_expect(peer, PATCH_NODE);
    ck_assert_str_eq(json_string_at(patch->body, "metadata.resourceVersion"), "7");
    ck_assert(json_is_null(json_at(patch->body, "spec.unschedulable")));
    peer_hang_up(patch);
    RUN_UNTIL(peer, changes == 1);
    ck_assert_str_eq(release_state(release)->wait.reason, WAIT_API_SERVER);

    peer_answer(peer_expect(peer, "GET /api/v1/nodes/n"), 200, FREE_NODE);
    RUN_UNTIL(peer, changes == 2);
    ck_assert(release_state(release)->done);
    peer_expect_nothing(peer);
}
