#include "agent/jobs/table.h"
#include "tests/unit/kube/peer.h"

#define GET_REVISION "GET /apis/apps/v1/namespaces/ours/controllerrevisions/r-"
#define SPEC(version) "{'packages':{'pkg':{'image':'example.com/a','version':'" version "'}}}"

static const struct {
    unsigned status;
    const char *spec;
    Reason reason;
    const char *message;
} failures[] = {
    { 200, SPEC("2.0.0"), REASON_REVISION_UNAVAILABLE, "its content does not match its name" },
    { 404, "{}", REASON_REVISION_UNAVAILABLE, "is unusable" },
    { 403, "{}", REASON_FORBIDDEN, "is unusable" },
};

static void count_call(void *calls) {
    ++*(unsigned *) calls;
}

static Context context_for(Peer *peer, unsigned *calls) {
    static const Settings settings = { .namespace = "ours" };
    static Link link;

    link.client = peer_client(peer);
    return (Context){
        .event = kube_client_event(peer_client(peer)),
        .settings = &settings,
        .link = &link,
        .changed = count_call,
        .userdata = calls,
    };
}

TEST_EACH(a_revision_is_read_again_until_it_is_the_one_that_the_grant_names, failures) {
    _cleanup_(peer_freep) Peer *peer = peer_new();
    _cleanup_free_ char *name = revision_name("r", "uid", test_json(SPEC("1.0.0")));
    Grant grant = { .resource = (char *) "r", .uid = (char *) "uid", .revision = name };
    unsigned calls = 0;
    Context context = context_for(peer, &calls);

    void *job = revision_job_ops.start(&context, &(JobRequest){ &(Record){ .grant = &grant } });
    peer_answer(peer_expect(peer, GET_REVISION), failures[_i].status, "{'data':{'spec':%s}}",
                failures[_i].spec);
    RUN_UNTIL(peer, revision_job_ops.result(job).wait.reason);
    JobState state = revision_job_ops.result(job);
    ck_assert_ptr_null(state.revision);
    ck_assert(wait_is(&state.wait, failures[_i].reason));
    assert_contains(state.wait.message, failures[_i].message);

    peer_answer(peer_expect(peer, GET_REVISION), 200, "{'data':{'spec':" SPEC("1.0.0") "}}");
    RUN_UNTIL(peer, revision_job_ops.result(job).revision);
    ck_assert_uint_eq(calls, 2);
    ck_assert_str_eq(revision_find(revision_job_ops.result(job).revision, "pkg")->version, "1.0.0");
    revision_job_ops.cancel(job);
}

TEST(a_revision_with_a_field_that_the_agent_does_not_know_is_refused) {
    const char *spec = "{'packages':{'pkg':{'image':'example.com/a','version':'1.0.0','window':'night'}}}";
    _cleanup_(peer_freep) Peer *peer = peer_new();
    _cleanup_free_ char *name = revision_name("r", "uid", test_json("%s", spec));
    Grant grant = { .resource = (char *) "r", .uid = (char *) "uid", .revision = name };
    unsigned calls = 0;
    Context context = context_for(peer, &calls);

    void *job = revision_job_ops.start(&context, &(JobRequest){ &(Record){ .grant = &grant } });
    peer_answer(peer_expect(peer, GET_REVISION), 200, "{'data':{'spec':%s}}", spec);
    RUN_UNTIL(peer, revision_job_ops.result(job).wait.reason);

    JobState state = revision_job_ops.result(job);
    ck_assert_ptr_null(state.revision);
    ck_assert(wait_is(&state.wait, REASON_AGENT_TOO_OLD));
    assert_contains(state.wait.message, "packages.pkg.window");
    revision_job_ops.cancel(job);
}
