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
