#include "agent/cluster/marks.h"
#include "tests/unit/test.h"

#define DISRUPT "karpenter.sh/do-not-disrupt"
#define REPAIR "karpenter.sh/do-not-repair"

static OwnNode node_from(const json_t *json) {
    OwnNode node;
    Error err;

    assert_ok(codec_decode(&own_node_codec, json, &node, &err));
    return node;
}

TEST(only_the_marks_that_were_added_and_are_unchanged_are_removed) {
    json_t *object = test_json("{'metadata':{'name':'n','annotations':{'" DISRUPT "':'true'}}}");
    _cleanup_(own_node_done) OwnNode before = node_from(object);
    _cleanup_json_ json_t *added = marks_add(NULL, &before, "tune");

    json_merge_patch(object, added);
    ck_assert_uint_eq(json_object_size(json_at(object, "metadata.annotations")), 5);
    json_merge_patch(object, test_json("{'metadata':{'annotations':{'" REPAIR "':'false',"
                                       "'" ANNOTATION_ACCEPT_HEALTH "':'true'}}}"));

    _cleanup_(own_node_done) OwnNode during = node_from(object);
    ck_assert_ptr_null(marks_add(NULL, &during, "other"));

    _cleanup_json_ json_t *removed = marks_remove(NULL, &during);
    json_merge_patch(object, removed);
    ck_assert(json_equal(json_at(object, "metadata.annotations"),
                         test_json("{'" DISRUPT "':'true','" REPAIR "':'false'}")));
    ck_assert_ptr_null(marks_remove(NULL, &before));
}

TEST(an_acceptance_from_before_the_visit_goes_with_the_cordon) {
    json_t *object =
        test_json("{'metadata':{'name':'n','annotations':{'" ANNOTATION_ACCEPT_HEALTH "':'true'}}}");
    _cleanup_(own_node_done) OwnNode before = node_from(object);
    _cleanup_json_ json_t *added = marks_add(NULL, &before, "tune");

    json_merge_patch(object, added);
    _cleanup_(own_node_done) OwnNode during = node_from(object);
    ck_assert(own_node_health(&before).accepted && !own_node_health(&during).accepted);
}
