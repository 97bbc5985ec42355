#include "coordinator/cluster.h"
#include "tests/unit/test.h"

static void node_put(Cluster *cluster, const char *name, const char *zone) {
    Error err;

    assert_ok(cluster_put_node(
        cluster, test_json("{'metadata':{'name':'%s','labels':{'zone':'%s'}}}", name, zone), &err));
}

static const char *zone_of(const Cluster *cluster, const char *name) {
    return string_map_get(&SORTED_FIND(cluster->nodes, name)->metadata.labels, "zone");
}

TEST(nodes_share_the_texts_of_their_labels_until_the_last_lets_go) {
    _cleanup_(cluster_done) Cluster cluster = {};

    node_put(&cluster, "a", "east");
    node_put(&cluster, "b", "east");
    node_put(&cluster, "c", "zone");
    ck_assert_ptr_eq(zone_of(&cluster, "a"), zone_of(&cluster, "b"));

    node_put(&cluster, "a", "west");
    cluster_drop_node(&cluster, "c");
    ck_assert_str_eq(zone_of(&cluster, "a"), "west");
    ck_assert_str_eq(zone_of(&cluster, "b"), "east");

    cluster_drop_node(&cluster, "a");
    cluster_drop_node(&cluster, "b");
    ck_assert_ptr_null(cluster.pool.buckets);
}

static const Report *report_put(Cluster *cluster, const char *name, unsigned minute, const char *spec) {
    Error err;

    assert_ok(cluster_put_assignment(
        cluster,
        test_json("{'metadata':{'name':'%s'},'spec':{'nodeUID':'u'%s},'status':{'finished':true,"
                  "'resources':[{'name':'r','entries':[{'name':'tool','version':'1.0.0','stage':'config',"
                  "'state':'complete','appliedAt':'2026-01-01T00:%02u:00Z'}]}],"
                  "'timings':[{'number':1,'type':'Drain','resource':'r'},"
                  "{'number':2,'type':'Drain','resource':'r'}]}}",
                  name, spec, minute),
        0, &err));
    ck_assert_pstr_eq(SORTED_FIND(cluster->assignments, name)->fault, NULL);
    return &SORTED_FIND(cluster->assignments, name)->assignment.status;
}

TEST_LOOP(nodes_at_rest_share_their_entries_unless_the_history_is_wanted, 2) {
    _cleanup_(cluster_done) Cluster cluster = { .keeps_history = _i };

    const Entry *first = report_put(&cluster, "a", 1, "")->resources.items[0].entries.items;
    const Report *second = report_put(&cluster, "b", 2, "");
    ck_assert_int_eq(second->resources.items[0].entries.items == first, !_i);
    ck_assert_uint_gt(first->applied_at, 0);
    ck_assert_uint_eq(second->timings.n, 1U + (unsigned) _i);
    ck_assert_int_eq(report_last_timing(second), 2);
}

TEST(the_report_of_a_node_with_a_place_is_kept_whole) {
    _cleanup_(cluster_done) Cluster cluster = {};
    const Report *report =
        report_put(&cluster, "a", 1, ",'places':[{'resource':'r','uid':'u','compartment':'c','batch':1}]");

    ck_assert_uint_eq(report->timings.n, 2);
    ck_assert_uint_gt(report->resources.items[0].entries.items[0].applied_at, USEC_PER_SEC);
}
