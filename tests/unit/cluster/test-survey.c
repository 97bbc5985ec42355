#include "agent/jobs/table.h"
#include "tests/unit/kube/peer.h"

#define SLICES(version) "GET /apis/resource.k8s.io/" version "/resourceslices?fieldSelector=spec.nodeName%3Dn"
#define ATTACHMENTS "GET /apis/storage.k8s.io/v1/volumeattachments"
#define LISTING(items) "{'metadata':{'resourceVersion':'1'},'items':[" items "]}"
#define ATTACHMENT(name, node, attached)                                              \
    "{'metadata':{'resourceVersion':'1','name':'" name "'},'spec':{'nodeName':'" node \
    "','source':{'persistentVolumeName':'" name "'}},'status':{'attached':" attached "}}"

static void ignore(void *userdata) {
}

static void *survey_start(Peer *peer, SurveyNeeds needs) {
    static const Settings settings = { .node_name = "n" };
    static Link link;
    static Context context = { .settings = &settings, .link = &link, .changed = ignore };

    link.client = peer_client(peer);
    return survey_job_ops.start(&context, &(JobRequest){ .needs = &(Needs){ .survey = needs } });
}

static Survey survey_of(const void *job) {
    return survey_job_ops.result(job).survey;
}

TEST_LOOP(slices_are_read_in_the_first_version_that_the_server_has_and_are_none_without_one, 2) {
    _cleanup_(peer_freep) Peer *peer = peer_new();
    void *job = survey_start(peer, (SurveyNeeds){ .slices = true });

    peer_answer(peer_expect(peer, SLICES("v1")), 404, "{}");
    peer_answer(peer_expect(peer, SLICES("v1beta2")), 404, "{}");
    PeerCall *last = peer_expect(peer, SLICES("v1beta1"));
    ck_assert_ptr_null(survey_of(job).slices);

    peer_answer(last, _i ? 200 : 404,
                LISTING("{'metadata':{'name':'s','resourceVersion':'1'},'spec':{'devices':[{}]}}"));
    RUN_UNTIL(peer, survey_of(job).slices);
    ck_assert_uint_eq(survey_of(job).slices->n, _i);
    survey_job_ops.cancel(job);
}

TEST(a_refusal_is_no_empty_list_and_only_this_nodes_attached_volumes_count) {
    _cleanup_(peer_freep) Peer *peer = peer_new();
    void *job = survey_start(peer, (SurveyNeeds){ .attachments = true });

    peer_answer(peer_expect(peer, ATTACHMENTS), 403, "{}");
    RUN_UNTIL(peer, survey_of(job).wait.reason);
    ck_assert_str_eq(survey_of(job).wait.reason, reason_name(REASON_FORBIDDEN));
    ck_assert_ptr_null(survey_of(job).attachments);

    peer_answer(peer_expect(peer, ATTACHMENTS), 200,
                LISTING(ATTACHMENT("a", "n", "true") "," ATTACHMENT("b", "m", "true") "," ATTACHMENT(
                    "c", "n", "false")));
    peer_stream_begin(peer_expect(peer, ATTACHMENTS));
    RUN_UNTIL(peer, survey_of(job).attachments);
    ck_assert_uint_eq(survey_of(job).attachments->n, 1);
    ck_assert_str_eq(survey_of(job).attachments->items[0], "a");
    ck_assert_ptr_null(survey_of(job).wait.reason);
    survey_job_ops.cancel(job);
}
