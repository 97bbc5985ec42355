#include "coordinator/core/facts.h"
#include "tests/unit/test.h"

static void node_put(FleetFacts *facts, const char *name, const char *zone) {
    Error err;

    assert_ok(facts_put_node(
        facts, test_json("{'metadata':{'name':'%s','labels':{'zone':'%s'}}}", name, zone), &err));
}

static const char *zone_of(const FleetFacts *facts, const char *name) {
    return string_map_get(&SORTED_FIND(facts->nodes, name)->metadata.labels, "zone");
}

TEST(nodes_share_the_texts_of_their_labels_until_the_last_lets_go) {
    _cleanup_(facts_done) FleetFacts facts = {};

    node_put(&facts, "a", "east");
    node_put(&facts, "b", "east");
    node_put(&facts, "c", "zone");
    ck_assert_ptr_eq(zone_of(&facts, "a"), zone_of(&facts, "b"));

    node_put(&facts, "a", "west");
    facts_drop_node(&facts, "c");
    ck_assert_str_eq(zone_of(&facts, "a"), "west");
    ck_assert_str_eq(zone_of(&facts, "b"), "east");

    facts_drop_node(&facts, "a");
    facts_drop_node(&facts, "b");
    ck_assert_ptr_null(facts.lexicon.tree);
}
