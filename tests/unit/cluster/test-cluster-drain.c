#include "agent/cluster/reply.h"
#include "agent/jobs/cordon-keeper.h"
#include "agent/jobs/drain.h"
#include "agent/jobs/uncordon.h"
#include "tests/unit/kube/peer.h"

#define GET_ASSIGNMENT "GET /apis/nodewright.nvidia.com/v1alpha1/nodeassignments/n"
#define GET_RESOURCE "GET /apis/nodewright.nvidia.com/v1alpha1/nodewrights/r"
#define LIST_NODE "GET /api/v1/nodes?fieldSelector=metadata.name%3Dn&limit="
#define WATCH_NODE "GET /api/v1/nodes?fieldSelector=metadata.name%3Dn&watch="
#define LIST_PODS "GET /api/v1/pods?fieldSelector=spec.nodeName%3Dn&limit="
#define WATCH_PODS "GET /api/v1/pods?fieldSelector=spec.nodeName%3Dn&watch="
#define EVICT "POST /api/v1/namespaces/ns/pods/p/eviction"
#define PATCH_NODE "PATCH /api/v1/nodes/n"

#define NODE(metadata, spec) \
    "{'metadata':{'name':'n','uid':'n','resourceVersion':'7'" metadata "},'spec':{" spec "}}"
#define FREE_NODE NODE("", "")
#define HELD_NODE                                                                                     \
    NODE(",'annotations':{'nodewright.nvidia.com/cordon_r':'true','nodewright.nvidia.com/marks':''}", \
         "'unschedulable':true")
#define READY "'status':{'conditions':[{'type':'Ready','status':'True'}]}"
#define POD_OF(controller, name, more)                                                            \
    "{'metadata':{'namespace':'ns','name':'" name "','uid':'uid-" name "','resourceVersion':'1'," \
    "'ownerReferences':[{'controller':true,'uid':'" controller "'}]" more "}," READY "}"
#define POD(name, more) POD_OF("owner-" name, name, more)
#define OVER_BUDGET "{'details':{'causes':[{'reason':'DisruptionBudget','message':'web needs 2'}]}}"

#define QUICK (10 * USEC_PER_MSEC)
#define FIXTURE(spec, evict, retry_usec)    \
    _cleanup_(fixture_done) Fixture f = {}; \
    fixture_init(&f, (spec), (evict), (retry_usec))

typedef struct Fixture {
    Peer *peer;
    Link *link;
    Drain *drain;
    DrainState seen; /* The flags, as of the last call back. */
    char *wait;
    EvictionList eviction_list;
    bool if_idle;
    bool cordoned;
    bool claims_late; /* The test calls drain_set_claim() itself. */
} Fixture;

static char *hold = (char *) "nodewright.nvidia.com/cordon_r";
static const CordonClaim claimed = { .holds = { &hold, 1 } };

static void on_changed(void *userdata) {
    Fixture *f = userdata;

    f->seen = *drain_state(f->drain);
    string_take(&f->wait, xasprintf("%s: %s", strempty(f->seen.wait.reason), strempty(f->seen.wait.message)));
    codec_copy(&eviction_list_codec, &f->eviction_list, &f->seen.eviction_list);
    if (f->seen.unclaimed && !f->claims_late)
        drain_set_claim(f->drain, &claimed);
    if (f->seen.cleared)
        f->drain = drain_free(f->drain);
}

static Link *link_to(Peer *peer) {
    peer_tolerate(peer, WATCH_NODE);
    return link_new(peer_client(peer), "n", test_path("."));
}

/* Called again, it begins the drain of the next stage. */
static void fixture_init(Fixture *f, const char *spec, bool evict, usec_t retry_usec) {
    const Grant grant = { .resource = (char *) "r", .uid = (char *) "r" };
    _cleanup_(revision_done) Revision revision = {};
    const DrainOptions options = {
        .node_uid = "n",
        .namespace = "ours",
        .revision = &revision,
        .eviction_list = &f->eviction_list,
        .claim = &(CordonClaim){},
        .evict = evict,
        .if_idle = f->if_idle,
        .grant = evict ? &grant : NULL,
        .serial = 3,
        .cordoned = f->cordoned,
        .changed = on_changed,
        .userdata = f,
        .retry_usec = retry_usec,
    };
    Error err;

    assert_ok(codec_decode(&revision_codec, test_json("%s", spec), &revision, &err));
    f->peer = f->peer ?: peer_new();
    f->link = f->link ?: link_to(f->peer);
    f->seen = (DrainState){};
    f->drain = drain_new(f->link, &options);
}

static void fixture_done(Fixture *f) {
    drain_free(f->drain);
    link_free(f->link);
    peer_free(f->peer);
    free(f->wait);
    eviction_list_done(&f->eviction_list);
}

static void answer_node(Peer *peer, const char *node) {
    peer_answer(peer_expect(peer, LIST_NODE), 200, "{'metadata':{'resourceVersion':'7'},'items':[%s]}", node);
}

/* A round that follows no pause takes the Node and the pods from the watches. */
static void answer_quick_round(Fixture *f, int serial) {
    peer_answer(peer_expect(f->peer, GET_RESOURCE), 200, "{'metadata':{'uid':'r'}}");
    peer_answer(peer_expect(f->peer, GET_ASSIGNMENT), 200, "{'spec':{'serial':%d}}", serial);
}

static void answer_facts(Fixture *f, int serial, const char *node) {
    answer_quick_round(f, serial);
    answer_node(f->peer, node);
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

TEST_LOOP(the_last_pod_to_go_leads_to_fresh_reads_and_only_then_clears_the_node, 2) {
    FIXTURE("{'drainConfig':{'gracePeriod':'1500ms'}}", true, 0);

    answer_round(&f, POD("p", ""));
    PeerCall *eviction = peer_expect(f.peer, EVICT);
    assert_json_equal(json_at(eviction->body, "deleteOptions"),
                      test_json("{'gracePeriodSeconds':2,'preconditions':{'uid':'uid-p'}}"));
    peer_answer(eviction, 201, "{}");
    expect_wait(&f, "Draining: Waiting for pods to leave: ns/p");
    ck_assert(f.seen.found_pods);

    delete_pod(&f, POD("p", ""));
    answer_quick_round(&f, _i ? 3 : 4);
    if (_i) {
        RUN_UNTIL(f.peer, f.seen.cleared);
    } else
        expect_wait(&f, "WaitingForGrant: The grant for NodeWright r has been withdrawn");
    peer_expect_nothing(f.peer);
}

TEST(a_budget_is_named_and_tried_again_on_fresh_facts) {
    FIXTURE("{}", true, QUICK);

    answer_round(&f, POD("p", ""));
    peer_answer(peer_expect(f.peer, EVICT), 429, OVER_BUDGET);
    expect_wait(&f, "DrainBlocked: Pod ns/p blocks the drain: web needs 2");
    ck_assert_str_eq(f.seen.blockers.items[0].reason, reason_name(REASON_DISRUPTION_BUDGET));

    answer_facts(&f, 3, FREE_NODE);
    expect_wait(&f, "DrainBlocked: Someone has uncordoned the node");
    answer_round(&f, POD("p", ""));
    peer_expect(f.peer, EVICT);
}

static PeerCall *expect_eviction(Fixture *f, bool dry_run) {
    PeerCall *call = peer_expect(f->peer, EVICT);

    ck_assert_str_eq(call->line, dry_run ? EVICT "?dryRun=All" : EVICT);
    assert_json_equal(json_at(call->body, "metadata.labels"),
                      test_json("{'nodewright.nvidia.com/eviction':'%s'}", dry_run ? "dry-run" : "own-pod"));
    ck_assert_str_eq(json_string_at(call->body, "deleteOptions.preconditions.uid"), "uid-p");
    return call;
}

/* Returns the dry run of the next round, unanswered. */
static PeerCall *refuse_by_budget(Fixture *f) {
    answer_round(f, POD("p", ""));
    peer_answer(expect_eviction(f, false), 429, OVER_BUDGET);
    peer_expect(f->peer, WATCH_PODS);
    answer_round(f, POD("p", ""));
    return expect_eviction(f, true);
}

TEST(a_budget_that_refused_is_asked_with_dry_runs_until_it_agrees) {
    FIXTURE("{}", true, QUICK);

    peer_answer(refuse_by_budget(&f), 429, OVER_BUDGET);
    answer_round(&f, POD("p", ""));
    peer_answer(expect_eviction(&f, true), 201, "{}");

    /* Another node's eviction may use up the budget in between. */
    peer_answer(expect_eviction(&f, false), 429, OVER_BUDGET);
    answer_round(&f, POD("p", ""));
    peer_answer(expect_eviction(&f, true), 201, "{}");
    PeerCall *eviction = expect_eviction(&f, false);
    ck_assert(!f.eviction_list.pods.items[0].removed);

    peer_answer(eviction, 201, "{}");
    RUN_UNTIL(f.peer, f.eviction_list.pods.items[0].removed);
}

static const struct {
    const char *event, *wait;
} changes_during_a_dry_run[] = {
    { "{'type':'MODIFIED','object':" POD("p", ",'deletionTimestamp':'2200-01-01T00:00:00Z'") "}",
      "Draining: Waiting for pods to leave: ns/p" },
    { "{'type':'MODIFIED','object':{'metadata':{'namespace':'ns','name':'p','uid':'uid-p',"
      "'resourceVersion':'2'}}}",
      "DrainBlocked: Pod ns/p blocks the drain: it has no controller" },
};

TEST_EACH(a_pod_that_changed_during_its_dry_run_is_judged_again, changes_during_a_dry_run) {
    FIXTURE("{'drainConfig':{'force':false}}", true, QUICK);

    PeerCall *dry_run = refuse_by_budget(&f), *watch = peer_expect(f.peer, WATCH_PODS);
    peer_stream_begin(watch);
    peer_stream(watch, "%s", changes_during_a_dry_run[_i].event);
    peer_expect_nothing(f.peer);

    peer_answer(dry_run, 201, "{}");
    expect_wait(&f, changes_during_a_dry_run[_i].wait);
    ck_assert(!f.eviction_list.pods.items[0].removed);
    peer_expect(f.peer, GET_RESOURCE);
    peer_expect_nothing(f.peer);
}

TEST(a_pod_that_goes_during_its_dry_run_does_not_count_as_removed) {
    FIXTURE("{}", true, QUICK);

    refuse_by_budget(&f);
    delete_pod(&f, POD("p", ""));
    answer_quick_round(&f, 3);
    RUN_UNTIL(f.peer, f.seen.cleared);
    ck_assert(!f.eviction_list.pods.items[0].removed);
}

/* What admission answers for a pod that it knows in an older state, or whose namespace it finds empty. */
static const unsigned stale_refusals[] = { 403, 422 };

TEST_EACH(an_eviction_that_admission_refused_is_sent_again_and_not_as_a_dry_run, stale_refusals) {
    FIXTURE("{}", true, QUICK);

    answer_round(&f, POD("p", ""));
    peer_answer(expect_eviction(&f, false), stale_refusals[_i], "{}");
    answer_round(&f, POD("p", ""));
    peer_answer(expect_eviction(&f, false), 201, "{}");
    answer_round(&f, "");
    RUN_UNTIL(f.peer, f.seen.cleared);
}

TEST_EACH(a_refusal_for_a_pod_that_has_gone_holds_up_nothing, stale_refusals) {
    FIXTURE("{}", true, USEC_PER_MINUTE);

    answer_round(&f, POD("p", ""));
    peer_answer(expect_eviction(&f, false), stale_refusals[_i], "{}");
    expect_wait(&f, "DrainBlocked");
    delete_pod(&f, POD("p", ""));
    answer_quick_round(&f, 3);
    RUN_UNTIL(f.peer, f.seen.cleared);
}

static const unsigned refusals[] = { 400, 401, 403, 404, 409, 410, 422, 429, 500, 503 };

TEST_EACH(any_refusal_blocks_the_drain_and_is_quoted, refusals) {
    FIXTURE("{}", true, USEC_PER_MINUTE);

    answer_round(&f, POD("p", ""));
    peer_answer(peer_expect(f.peer, EVICT), refusals[_i], "{'message':'the guest is moving'}");
    expect_wait(&f, "DrainBlocked: Pod ns/p blocks the drain: creating pods/p/eviction in ns: ");
    ck_assert_str_eq(f.seen.blockers.items[0].reason, reason_name(REASON_EVICTION_REFUSED));
    ck_assert(endswith(f.seen.blockers.items[0].detail, "the guest is moving"));
    ck_assert(!f.eviction_list.pods.items[0].removed);

    peer_expect(f.peer, WATCH_PODS);
    peer_expect_nothing(f.peer);
}

TEST(a_deletion_that_fails_blocks_the_drain) {
    FIXTURE("{'drainConfig':{'disableEviction':true}}", true, 0);

    answer_round(&f, POD("p", ""));
    peer_answer(peer_expect(f.peer, "DELETE /api/v1/namespaces/ns/pods/p"), 504, "{}");
    expect_wait(&f, "DrainBlocked: Pod ns/p blocks the drain");
}

TEST(a_pod_that_outstays_its_grace_period_blocks_the_drain) {
    FIXTURE("{}", true, 0);

    answer_round(&f, POD("p", ",'deletionTimestamp':'2020-01-01T00:00:00Z'") "," POD(
                         "q", ",'deletionTimestamp':'2200-01-01T00:00:00Z'"));
    expect_wait(&f, "DrainBlocked: Pod ns/p blocks the drain: it is still terminating");
    ck_assert_uint_eq(f.seen.blockers.n, 1);
}

TEST(the_cordon_is_written_only_once_it_is_claimed) {
    FIXTURE("{}", true, 0);

    f.claims_late = true;
    answer_facts(&f, 3, FREE_NODE);
    RUN_UNTIL(f.peer, f.seen.unclaimed);
    drain_set_claim(f.drain, &(CordonClaim){});
    peer_expect_nothing(f.peer);

    drain_set_claim(f.drain, &claimed);
    peer_expect(f.peer, PATCH_NODE "?fieldManager=nodewright-agent");
}

TEST(a_cordon_that_keeps_losing_the_race_waits_before_its_next_try) {
    FIXTURE("{}", true, USEC_PER_MINUTE);

    for (unsigned i = 0; i <= CLUSTER_CONFLICTS_MAX; i++) {
        answer_facts(&f, 3, FREE_NODE);
        peer_answer(peer_expect(f.peer, PATCH_NODE), 409, "{}");
    }
    expect_wait(&f, "APIServerUnreachable: Cannot cordon the node");
    peer_expect_nothing(f.peer);
}

#define TRY_REPLACEMENT "POST /api/v1/namespaces/ns/pods/again/eviction?dryRun=All"

TEST(a_replacement_stays_if_its_budget_allows_in_this_drain_and_the_next) {
    FIXTURE("{}", true, QUICK);

    answer_round(&f, POD_OF("set", "p", ""));
    peer_answer(peer_expect(f.peer, EVICT), 201, "{}");
    RUN_UNTIL(f.peer, f.eviction_list.pods.n == 1 && f.eviction_list.pods.items[0].removed);

    answer_round(&f, POD_OF("set", "again", ""));
    peer_answer(peer_expect(f.peer, TRY_REPLACEMENT), 429, OVER_BUDGET);
    expect_wait(&f, "DrainBlocked: Pod ns/again blocks the drain: web needs 2");
    answer_round(&f, POD_OF("set", "again", ""));
    peer_answer(peer_expect(f.peer, TRY_REPLACEMENT), 201, "{}");
    RUN_UNTIL(f.peer, f.seen.cleared);

    f.cordoned = true;
    fixture_init(&f, "{}", true, QUICK);
    answer_quick_round(&f, 3);
    peer_answer(peer_expect(f.peer, TRY_REPLACEMENT), 201, "{}");
    RUN_UNTIL(f.peer, f.seen.cleared);
    ck_assert(!f.seen.found_pods);
    ck_assert_uint_eq(f.eviction_list.pods.n, 1);
}

TEST(a_drain_that_timed_out_on_a_replacement_is_over_only_when_its_budget_allows) {
    FIXTURE("{}", true, QUICK);

    answer_round(&f, POD_OF("set", "p", ""));
    peer_answer(peer_expect(f.peer, EVICT), 201, "{}");
    RUN_UNTIL(f.peer, f.eviction_list.pods.n == 1);
    drain_free(f.drain);
    link_free(TAKE_PTR(f.link));
    peer_free(TAKE_PTR(f.peer));

    fixture_init(&f, "{}", false, QUICK);
    answer_pods(&f, POD_OF("set", "again", "") "," POD("other", ""));
    expect_wait(&f, "Draining: Waiting for pods to leave: ns/other");

    answer_pods(&f, POD_OF("set", "again", ""));
    PeerCall *trial = peer_expect(f.peer, "POST ");
    ck_assert_str_eq(trial->line, TRY_REPLACEMENT);
    peer_answer(trial, 429, "{}");
    expect_wait(&f, "DrainBlocked: Pod ns/again blocks the drain");

    answer_pods(&f, POD_OF("set", "again", ""));
    peer_answer(peer_expect(f.peer, TRY_REPLACEMENT), 201, "{}");
    RUN_UNTIL(f.peer, f.seen.cleared);
}

TEST(a_replacement_that_is_not_ready_is_not_asked_about) {
    FIXTURE("{}", true, QUICK);

    answer_round(&f, POD_OF("set", "p", ""));
    peer_answer(peer_expect(f.peer, EVICT), 201, "{}");
    answer_round(&f, "{'metadata':{'namespace':'ns','name':'again','uid':'new','resourceVersion':'1',"
                     "'ownerReferences':[{'controller':true,'uid':'set'}]}}");
    RUN_UNTIL(f.peer, f.seen.cleared);
}

TEST(pods_that_were_found_together_do_not_replace_each_other) {
    FIXTURE("{}", true, QUICK);

    answer_round(&f, POD_OF("set", "o", "") "," POD_OF("set", "p", ""));
    peer_answer(peer_expect(f.peer, "POST /api/v1/namespaces/ns/pods/o/eviction"), 201, "{}");
    peer_answer(peer_expect(f.peer, EVICT), 429, "{}");

    answer_round(&f, POD_OF("set", "again", "") "," POD_OF("set", "p", ""));
    ck_assert_str_eq(peer_expect(f.peer, "POST ")->line, EVICT);
}

TEST(pods_that_come_back_with_a_new_controller_each_time_are_evicted_only_so_often) {
    FIXTURE("{}", true, QUICK);

    for (unsigned i = 0; i <= EVICTION_LIST_LISTINGS_MAX; i++) {
        _cleanup_free_ char *pod =
            xasprintf("{'metadata':{'namespace':'ns','name':'p','uid':'%u','resourceVersion':'1',"
                      "'ownerReferences':[{'controller':true,'uid':'%u'}]}," READY "}",
                      i, i);

        answer_round(&f, pod);
        PeerCall *eviction = peer_expect(f.peer, EVICT);
        ck_assert_str_eq(eviction->line, i < EVICTION_LIST_LISTINGS_MAX ? EVICT : EVICT "?dryRun=All");
        peer_answer(eviction, 201, "{}");
    }
    RUN_UNTIL(f.peer, f.seen.cleared);
}

TEST(a_pod_that_goes_before_its_eviction_is_answered_counts_as_removed) {
    FIXTURE("{}", true, 0);

    answer_round(&f, POD("p", ""));
    peer_expect(f.peer, EVICT);
    delete_pod(&f, POD("p", ""));
    RUN_UNTIL(f.peer, f.eviction_list.pods.n == 1);
    ck_assert(f.eviction_list.pods.items[0].removed);
}

#define JOB(name) POD(name, ",'labels':{'ray.io/cluster':'gang'}")
#define EVICT_JOB "POST /api/v1/namespaces/ns/pods/job/eviction"

TEST(a_drain_for_an_idle_node_evicts_nothing_if_it_finds_a_job) {
    _cleanup_(fixture_done) Fixture f = { .if_idle = true };

    fixture_init(&f, "{}", true, 0);
    answer_round(&f, POD("p", "") "," JOB("job"));
    RUN_UNTIL(f.peer, f.seen.found_job);
    peer_expect(f.peer, WATCH_PODS);
    peer_expect_nothing(f.peer);
}

#define OVERDUE ",'deletionTimestamp':'2020-01-01T00:00:00Z'"

TEST(a_drain_for_an_idle_node_leaves_a_job_that_comes_after_its_first_eviction) {
    _cleanup_(fixture_done) Fixture f = { .if_idle = true };

    fixture_init(&f, "{}", true, QUICK);
    answer_round(&f, POD("p", ""));
    peer_answer(expect_eviction(&f, false), 201, "{}");
    answer_round(&f, JOB("job"));
    RUN_UNTIL(f.peer, f.seen.found_job);
    ck_assert_uint_eq(f.eviction_list.pods.n, 1);
}

TEST(a_job_that_is_leaving_counts_as_none_for_the_drain_as_in_the_report) {
    _cleanup_(fixture_done) Fixture f = { .if_idle = true };

    fixture_init(&f, "{}", true, 0);
    answer_round(&f, POD("job", ",'labels':{'ray.io/cluster':'gang'}" OVERDUE));
    RUN_UNTIL(f.peer, f.seen.listed);
    ck_assert(!f.seen.found_job);
}

TEST(no_job_is_evicted_beside_a_pod_that_is_stuck_terminating) {
    FIXTURE("{}", true, 0);

    answer_round(&f, POD("p", OVERDUE) "," JOB("job"));
    expect_wait(&f, "DrainBlocked: Pod ns/p blocks the drain: it is still terminating");
    peer_expect(f.peer, WATCH_PODS);
    peer_expect_nothing(f.peer);
}

static void pass_dry_run_of_job(Fixture *f) {
    answer_round(f, POD("p", "") "," JOB("job"));

    PeerCall *job = peer_expect(f->peer, EVICT_JOB);
    ck_assert_str_eq(job->line, EVICT_JOB "?dryRun=All");
    peer_answer(job, 201, "{}");
}

TEST(no_job_is_evicted_until_a_dry_run_has_passed_for_every_pod) {
    FIXTURE("{}", true, QUICK);

    /* The pod that is refused gets one real eviction, which its operator may be waiting for. */
    pass_dry_run_of_job(&f);
    peer_answer(expect_eviction(&f, true), 429, OVER_BUDGET);
    peer_answer(expect_eviction(&f, false), 429, OVER_BUDGET);

    pass_dry_run_of_job(&f);
    peer_answer(expect_eviction(&f, true), 429, OVER_BUDGET);

    pass_dry_run_of_job(&f);
    peer_answer(expect_eviction(&f, true), 201, "{}");
    ck_assert_str_eq(peer_expect(f.peer, EVICT_JOB)->line, EVICT_JOB);
}

TEST(nothing_is_removed_while_a_protected_pod_runs) {
    FIXTURE("{'podNonInterruptLabels':{'matchLabels':{'a':'b'}},'drainConfig':{'disableEviction':true}}",
            true, 0);

    answer_round(&f, POD("p", "") "," POD("job", ",'labels':{'a':'b'}"));
    expect_wait(&f,
                "NonInterruptPodsRunning: Waiting for pods that match podNonInterruptLabels to end: ns/job");
    ck_assert(!f.seen.found_pods);

    delete_pod(&f, POD("job", ""));
    PeerCall *read = peer_expect(f.peer, GET_RESOURCE);
    peer_expect_nothing(f.peer);
    peer_answer(read, 200, "{'metadata':{'uid':'r'}}");
    peer_answer(peer_expect(f.peer, GET_ASSIGNMENT), 200, "{'spec':{'serial':3}}");
    assert_json_equal(peer_expect(f.peer, "DELETE /api/v1/namespaces/ns/pods/p")->body,
                      test_json("{'preconditions':{'uid':'uid-p'}}"));
}

TEST_LOOP(a_list_that_failed_is_not_an_empty_node, 2) {
    FIXTURE("{}", true, QUICK);

    answer_facts(&f, 3, HELD_NODE);
    peer_answer(peer_expect(f.peer, LIST_PODS), _i ? 403 : 404, "{}");
    expect_wait(&f, _i ? "Forbidden: Cannot list the node's pods" : "APIServerUnreachable: Cannot list");
    answer_round(&f, "");
    RUN_UNTIL(f.peer, f.seen.cleared);
}

TEST(without_evict_it_only_looks) {
    FIXTURE("{}", false, 0);

    answer_pods(&f, POD("p", ""));
    expect_wait(&f, "Draining: Waiting for pods to leave: ns/p");
    delete_pod(&f, POD("p", ""));
    RUN_UNTIL(f.peer, f.seen.cleared);
    peer_expect_nothing(f.peer);
}

/* Returns the watch of the pods. */
static PeerCall *clear_and_begin_next_stage(Fixture *f) {
    answer_round(f, "");
    RUN_UNTIL(f->peer, f->seen.cleared);

    PeerCall *watch = peer_expect(f->peer, WATCH_PODS);
    peer_stream_begin(watch);
    f->cordoned = true;
    fixture_init(f, "{}", true, 0);
    return watch;
}

TEST(the_next_stage_reads_the_pause_itself) {
    FIXTURE("{}", true, 0);

    clear_and_begin_next_stage(&f);
    peer_answer(peer_expect(f.peer, GET_RESOURCE), 200,
                "{'metadata':{'uid':'r','annotations':{'nodewright.nvidia.com/pause':'true'}}}");
    peer_answer(peer_expect(f.peer, GET_ASSIGNMENT), 200, "{'spec':{'serial':3}}");
    expect_wait(&f, "Paused");
}

TEST(the_next_stage_sees_a_pod_that_has_come_and_lists_nothing) {
    FIXTURE("{}", true, 0);

    peer_stream(clear_and_begin_next_stage(&f), "{'type':'ADDED','object':" POD("p", "") "}");
    answer_quick_round(&f, 3);
    peer_expect(f.peer, EVICT);
    peer_expect_nothing(f.peer);
}

TEST(the_next_stage_does_not_trust_a_watch_that_has_broken) {
    FIXTURE("{}", true, 0);

    peer_hang_up(clear_and_begin_next_stage(&f));
    answer_quick_round(&f, 3);
    answer_pods(&f, POD("p", ""));
    peer_expect(f.peer, EVICT);
}

TEST(pods_that_were_listed_before_the_cordon_are_listed_again) {
    FIXTURE("{}", false, 0);

    answer_pods(&f, "");
    RUN_UNTIL(f.peer, f.seen.cleared);
    fixture_init(&f, "{}", true, 0);
    answer_round(&f, POD("p", ""));
    peer_expect(f.peer, EVICT);
}

static unsigned changes;

/* Of a visit that ended before anything was done. */
static Release healthy_release(void) {
    Release release = { xstrdup("r"), .visit.baseline = NEW(HealthBaseline), .judged = true };

    codec_copy(&cordon_claim_codec, &release.claim, &claimed);
    return release;
}

static void count(void *userdata) {
    changes++;
}

#define UNCORDON_FIXTURE()                            \
    _cleanup_(peer_freep) Peer *peer = peer_new();    \
    _cleanup_(link_freep) Link *link = link_to(peer); \
    _cleanup_(uncordon_freep) Uncordon *release = uncordon_new(link, healthy_release(), count, NULL)

TEST(an_uncordon_whose_answer_was_lost_reads_again_and_writes_no_more) {
    UNCORDON_FIXTURE();

    answer_node(peer, HELD_NODE);
    PeerCall *patch = peer_expect(peer, PATCH_NODE);
    ck_assert_str_eq(json_string_at(patch->body, "metadata.resourceVersion"), "7");
    ck_assert(json_is_null(json_at(patch->body, "spec.unschedulable")));
    peer_hang_up(patch);
    RUN_UNTIL(peer, changes == 1);
    ck_assert_str_eq(uncordon_state(release)->wait.reason, reason_name(REASON_API_UNREACHABLE));

    answer_node(peer, FREE_NODE);
    RUN_UNTIL(peer, changes == 2);
    ck_assert(uncordon_state(release)->done);
    peer_expect_nothing(peer);
}

TEST(an_uncordon_does_not_take_a_watch_at_its_word_that_there_is_no_cordon) {
    UNCORDON_FIXTURE();

    answer_node(peer, FREE_NODE);
    RUN_UNTIL(peer, uncordon_state(release)->done);

    uncordon_free(release);
    release = uncordon_new(link, healthy_release(), count, NULL);
    answer_node(peer, HELD_NODE);
    peer_expect(peer, PATCH_NODE);
}

TEST(an_uncordon_that_keeps_losing_the_race_says_so_and_tries_again_later) {
    UNCORDON_FIXTURE();

    for (unsigned i = 0; i <= CLUSTER_CONFLICTS_MAX; i++) {
        ck_assert_uint_eq(changes, 0);
        answer_node(peer, HELD_NODE);
        peer_answer(peer_expect(peer, PATCH_NODE), 409, "{}");
    }
    RUN_UNTIL(peer, changes == 1);
    ck_assert(startswith(uncordon_state(release)->wait.message, "Cannot uncordon the node"));
    peer_expect(peer, LIST_NODE);
}

static void keeper_insist(void *userdata) {
    CordonKeeper *keeper = *(CordonKeeper **) userdata;

    if (cordon_keeper_node(keeper))
        cordon_keeper_offer(keeper, test_json("{'spec':{'unschedulable':true}}"));
}

TEST(a_keeper_spaces_its_writes_ever_wider_and_tells_of_a_refusal) {
    _cleanup_(peer_freep) Peer *peer = peer_new();
    _cleanup_(link_freep) Link *link = link_to(peer);
    _cleanup_(cordon_keeper_freep) CordonKeeper *keeper = NULL;
    usec_t answered = 0;

    keeper = cordon_keeper_new(link, keeper_insist, &keeper);
    answer_node(peer, FREE_NODE);

    for (unsigned i = 0; i < 4; i++) {
        PeerCall *patch = peer_expect(peer, PATCH_NODE);

        ck_assert_str_eq(json_string_at(patch->body, "metadata.resourceVersion"), "7");
        ck_assert_uint_ge(clock_now(CLOCK_MONOTONIC) - answered, (60 * USEC_PER_MSEC) << i);
        answered = clock_now(CLOCK_MONOTONIC);
        peer_answer(patch, i < 3 ? 200 : 403, i < 3 ? FREE_NODE : "{'message':'frozen'}");
    }
    RUN_UNTIL(peer, cordon_keeper_wait(keeper)->reason);
    ck_assert(endswith(cordon_keeper_wait(keeper)->message, "frozen"));
}
