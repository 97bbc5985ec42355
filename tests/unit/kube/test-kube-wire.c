#include "common/kube/wire.h"
#include "tests/unit/kube/peer.h"

TEST(names_and_selectors_are_escaped) {
    _cleanup_(kube_message_done) KubeMessage object = {}, list = {};
    Error err;

    assert_ok(kube_message_build(
        &(KubeCall){ .resource = &kube_roles, .namespace = "ns", .name = "a b?#%", .subresource = "status" },
        &object, &err));
    ck_assert_str_eq(object.path,
                     "/apis/rbac.authorization.k8s.io/v1/namespaces/ns/roles/a%20b%3F%23%25/status");

    assert_ok(kube_message_build(&(KubeCall){ .resource = &kube_pods,
                                              .label_selector = "a in (b)",
                                              .field_selector = "c=d&e",
                                              .metadata_only = true },
                                 &list, &err));
    ck_assert_str_eq(list.path, "/api/v1/pods?labelSelector=a%20in%20%28b%29&fieldSelector=c%3Dd%26e");
    assert_contains(list.accept, "as=PartialObjectMetadataList;");
}

static const KubeCall *const dangerous[] = {
    &(KubeCall){ .name = "" },
    &(KubeCall){ .name = ".." },
    &(KubeCall){ .name = "a/exec" },
    &(KubeCall){ .name = "a", .namespace = "" },
    &(KubeCall){ .verb = KUBE_DELETE },
    &(KubeCall){ .verb = KUBE_CREATE, .subresource = "eviction" },
    &(KubeCall){ .verb = KUBE_DELETE, .name = "a", .if_uid = "" },
};

TEST_EACH(a_call_that_would_mean_something_else_is_refused, dangerous) {
    KubeCall call = *dangerous[_i];
    KubeMessage message;

    call.resource = &kube_pods;
    ck_assert_int_eq(kube_message_build(&call, &message, NULL), -EINVAL);
}

static const struct {
    KubeVerb verb;
    const char *body;
    const char *sent;
} preconditions[] = {
    { KUBE_PATCH_MERGE, "{'metadata':{'labels':{}}}",
      "{'metadata':{'labels':{},'resourceVersion':'7','uid':'u'}}" },
    { KUBE_UPDATE, "{'metadata':{'resourceVersion':'1'}}", "{'metadata':{'resourceVersion':'7','uid':'u'}}" },
    { KUBE_DELETE, "{'gracePeriodSeconds':1}",
      "{'gracePeriodSeconds':1,'preconditions':{'resourceVersion':'7','uid':'u'}}" },
    { KUBE_PATCH_JSON, "[]",
      "[{'op':'replace','path':'/metadata/resourceVersion','value':'7'},"
      "{'op':'replace','path':'/metadata/uid','value':'u'}]" },
};

TEST_EACH(preconditions_go_into_a_copy_of_the_body, preconditions) {
    _cleanup_(kube_message_done) KubeMessage message = {};
    const KubeCall call = {
        .verb = preconditions[_i].verb,
        .resource = &kube_nodes,
        .name = "n",
        .body = test_json("%s", preconditions[_i].body),
        .if_version = "7",
        .if_uid = "u",
    };
    Error err;

    assert_ok(kube_message_build(&call, &message, &err));
    assert_json_equal(test_json("%s", message.body), test_json("%s", preconditions[_i].sent));
    assert_json_equal(call.body, test_json("%s", preconditions[_i].body));
}

DEFINE_CLEANUP(CURLM *, curl_multi_cleanup);

static bool transfer_advance(CURLM *multi) {
    int running = 0;

    return curl_multi_perform(multi, &running) == CURLM_OK && running > 0;
}

TEST(an_answer_past_the_limit_is_refused_by_name) {
    const size_t limit = (size_t) 64 << 20;
    _cleanup_(peer_freep) Peer *peer = peer_new();
    _cleanup_(curl_multi_cleanupp) CURLM *multi = must(curl_multi_init());
    _cleanup_(kube_message_done) KubeMessage message = {};
    _cleanup_(http_exchange_freep) HttpExchange *exchange = NULL;
    _cleanup_(kube_reply_done) KubeReply reply = {};
    Error err;

    assert_ok(kube_message_build(&(KubeCall){ .resource = &kube_nodes }, &message, &err));
    assert_ok(kube_message_to_exchange(&message, peer_config(peer), "test", 0, &exchange, &err));

    /* To be quick, all but the last byte count as having arrived. */
    exchange->body = (Buffer){ .data = xcalloc(1, limit + 2), .size = limit, .capacity = limit + 2 };
    ck_assert_int_eq(curl_multi_add_handle(multi, exchange->curl), CURLM_OK);
    RUN_UNTIL(peer, transfer_advance(multi) && exchange->sent);
    peer_answer(peer_expect(peer, "GET"), 200, "}");
    RUN_UNTIL(peer, !transfer_advance(multi));

    kube_reply_from_exchange(&message, exchange, curl_multi_info_read(multi, &(int){ 0 })->data.result,
                             &reply);
    ck_assert_int_eq(reply.result, -EMSGSIZE);
    ck_assert_str_eq(reply.error.message, "reading nodes: the answer is larger than 67108864 bytes");
}
