#include "coordinator/core/batch.h"
#include "tests/unit/coordinator/world.h"

#define PACED(strategy) "'default':{'budget':{'percent':100},'strategy':{" strategy "}}"

static const struct {
    unsigned nodes;
    int percent;
    unsigned ceiling;
} ceilings[] = {
    { 10, 25, 2 }, { 10, 30, 3 },   { 5, 10, 1 },   { 6, 33, 1 },
    { 0, 50, 0 },  { 100, 29, 29 }, { 50, 58, 29 }, { 90, 70, 63 },
};

TEST_EACH(a_percentage_is_rounded_down_in_integers_to_at_least_one, ceilings) {
    const Budget budget = { BUDGET_UNSET, ceilings[_i].percent };

    ck_assert_uint_eq(budget_ceiling(&budget, ceilings[_i].nodes), ceilings[_i].ceiling);
}

static const struct {
    size_t nodes;
    const char *budget;
    const char *policy;
    unsigned failing; /* Bit k: one node fails in batch k. */
    const char *sizes;
    const char *stopped_at;
} examples[] = {
    { 10, "'percent':100", NULL, 0, "10" },
    { 10, "'count':3", NULL, 0, "3 3 3 1" },
    { 10, "'percent':25", NULL, 0, "2 2 2 2 2" },
    { 3, "'count':0", NULL, 0, "1 1 1" },
    { 3, "'percent':0", NULL, 0, "1 1 1" },
    { 8, NULL, "'default':{'budget':{'count':4},'strategy':{'linear':{}}}", 0, "1 2 3 2" },
    { 30, NULL, PACED("'linear':{'initialBatch':2,'delta':3}"), 0, "2 5 8 11 4" },
    { 20, NULL, PACED("'exponential':{}"), 0, "1 2 4 8 5" },
    { 20, NULL, "'default':{'budget':{'count':2},'strategy':{'exponential':{}}}", 0,
      "1 2 2 2 2 2 2 2 2 2 1" },
    { 100, NULL, PACED("'exponential':{'initialBatch':2,'growthFactor':3}"), 0, "2 6 18 54 20" },
    { 7, NULL, PACED("'fixed':{}") ",'compartments':[{'name':'all','selector':{},'budget':{'count':3}}]", 0,
      "3 3 1" },

    { 40, NULL, PACED("'linear':{'initialBatch':5,'delta':2}"), 1 << 2, "5 7! 5 7 9 7" },
    { 100, NULL, PACED("'exponential':{}"), 1 << 4, "1 2 4 8! 4 8 16 32 25" },
    { 20, NULL, PACED("'exponential':{'initialBatch':4,'failureThreshold':1,'safetyLimit':50}"), 1 << 2,
      "4 8! 8" },
    { 20, NULL, PACED("'fixed':{'initialBatch':2,'failureThreshold':2}"), 1 << 2 | 1 << 3, "2 2! 2!",
      "batch 4, completed 4, failed 2, in a row 2, stopped" },
    { 20, NULL, PACED("'fixed':{'initialBatch':2,'failureThreshold':2}"), 1 << 1 | 1 << 3,
      "2! 2 2! 2 2 2 2 2 2 2" },
    { 10, NULL, PACED("'fixed':{'initialBatch':5,'failureThreshold':1,'safetyLimit':50}"), 1 << 1, "5! 5" },
    { 10, NULL, PACED("'fixed':{'initialBatch':5,'failureThreshold':1}"), 1 << 1, "5!",
      "batch 2, completed 4, failed 1, in a row 1, stopped" },
    { 30, NULL, PACED("'fixed':{'initialBatch':3,'batchThreshold':67,'failureThreshold':1}"), 1 << 1, "3!",
      "batch 2, completed 2, failed 1, in a row 1, stopped" },
    { 30, NULL, PACED("'fixed':{'initialBatch':3,'batchThreshold':66,'failureThreshold':1}"), 1 << 1,
      "3 3 3 3 3 3 3 3 3 3" },

    /* The failed node keeps one of the two places, and the rollout goes on in the other. */
    { 6, NULL, "'default':{'budget':{'count':2},'strategy':{'fixed':{'initialBatch':2}}}", 1 << 1,
      "2! 1 1 1 1" },
    { 6, "'count':2", NULL, 1 << 1, "2 1 1 1 1" },
};

TEST_EACH(batches_have_the_sizes_that_the_settings_give, examples) {
    _cleanup_free_ char *sizes = NULL;

    world_start((unsigned) examples[_i].nodes);
    if (examples[_i].policy) {
        world_add_policy("pace", examples[_i].policy);
        world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'deploymentPolicy':'pace'");
    } else {
        world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'interruptionBudget':{%s}", examples[_i].budget);
    }
    world_settle();

    for (unsigned batch = 1; world_working()->n > 0; batch++) {
        const StringList *working = world_working();

        string_append(&sizes, "%s%zu", sizes ? " " : "", working->n);
        LIST_FOREACH(node, *working)
            (node == working->items && examples[_i].failing & 1U << batch ? node_fail : node_succeed)(*node);
        world_settle();
        if (!isempty(text_at(SHELF_NODEWRIGHTS, "r",
                             "status.compartmentStatuses.__default__.batchState.lastBatchFailed")))
            string_append(&sizes, "!");
    }

    ck_assert_str_eq(sizes, examples[_i].sizes);
    ck_assert_str_eq(status_of("r"), examples[_i].failing ? "erroring" : "complete");
    ck_assert_str_eq(condition_of("r", "RolloutStopped", "status"), examples[_i].stopped_at ? "True" : "");
    if (examples[_i].stopped_at)
        ck_assert_str_eq(batch_state_of("r"), examples[_i].stopped_at);
}

#define COMPARTMENT(name, budget, strategy) \
    "{'name':'" name "','selector':{'matchLabels':{'" name "':'y'}},'budget':{" budget "}" strategy "}"

static const struct {
    const char *labels;
    const char *winner;
} overlaps[] = {
    { "'west':'y','prod':'y','crit':'y'", "crit" },
    { "'west':'y','prod':'y'", "prod" },
    { "'prod':'y','gpu':'y'", "gpu" },
    { "'gpu':'y','edge':'y'", "edge" },
    { "'west':'y','bare':'y'", "west" },
    { "", "__default__" },
};

TEST_EACH(a_node_goes_to_the_safest_compartment_that_matches, overlaps) {
    static const char policy[] =
        PACED("'fixed':{}") ",'compartments':[" COMPARTMENT("west", "'count':20", ",'strategy':{'exponential':{}}") "," COMPARTMENT("prod", "'count':10", ",'strategy':{'linear':{}}") "," COMPARTMENT(
            "gpu", "'percent':25",
            ",'strategy':{'linear':{}}") "," COMPARTMENT("edge", "'count':5",
                                                         ",'strategy':{'linear':{}}") "," COMPARTMENT("crit",
                                                                                                      "'count':30",
                                                                                                      ",'strategy':{'fixed':{}}") "," COMPARTMENT("bare",
                                                                                                                                                  "'count':1",
                                                                                                                                                  "") "]";

    world_start(21);
    world_patch(SHELF_NODES, "n000", "{'metadata':{'labels':{%s}}}", overlaps[_i].labels);
    for (unsigned i = 1; i <= 20; i++)
        world_patch(SHELF_NODES, node_name(i), "{'metadata':{'labels':{'gpu':'y'}}}");
    world_add_policy("pace", policy);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'deploymentPolicy':'pace'");
    world_settle();

    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.grant.compartment"), overlaps[_i].winner);
}

TEST(node_order_counts_on_through_the_batches) {
    world_start(5);
    world_add_policy("pace", PACED("'linear':{'initialBatch':2}"));
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'deploymentPolicy':'pace'");

    ck_assert_str_eq(world_finish(), "2 3");
    for (unsigned i = 0; i < 5; i++)
        ck_assert_int_eq(
            json_integer_value(json_at(world_get(SHELF_ASSIGNMENTS, node_name(i)), "spec.grant.order")), i);
    ck_assert_str_eq(text_at(SHELF_NODEWRIGHTS, "r", "status.nodeOrderOffset"), "5");
    ck_assert_str_eq(batch_state_of("r"), "batch 1, completed 0, failed 0, in a row 0");
}

TEST(the_oldest_node_goes_first) {
    world_start(2);
    world_patch(SHELF_NODES, "n000", "{'metadata':{'creationTimestamp':'2026-02-01T00:00:00Z'}}");
    world_patch(SHELF_NODES, "n001", "{'metadata':{'creationTimestamp':'2026-01-01T00:00:00Z'}}");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'interruptionBudget':{'count':1}");
    world_settle();

    ck_assert_str_eq(world_working_text(), "n001");
}

TEST(a_batch_is_picked_by_age_and_numbered_by_name) {
    world_start(4);
    world_patch(SHELF_NODES, "n000", "{'metadata':{'creationTimestamp':'2026-04-01T00:00:00Z'}}");
    world_patch(SHELF_NODES, "n001", "{'metadata':{'creationTimestamp':'2026-03-01T00:00:00Z'}}");
    world_patch(SHELF_NODES, "n002", "{'metadata':{'creationTimestamp':'2026-02-01T00:00:00Z'}}");
    world_patch(SHELF_NODES, "n003", "{'metadata':{'creationTimestamp':'2026-01-01T00:00:00Z'}}");
    string_list_add(&world.absent_agents, "n002");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'interruptionBudget':{'count':3}");
    world_settle();
    string_list_done(&world.absent_agents);
    world_settle();

    ck_assert_str_eq(world_working_text(), "n001 n002 n003");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n001", "spec.grant.order"), "");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n002", "spec.grant.order"), "1");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n003", "spec.grant.order"), "2");
}

TEST(a_node_whose_agent_answers_late_keeps_its_turn_for_a_moment) {
    world_start(3);
    string_list_add(&world.absent_agents, "n000");
    string_list_add(&world.absent_agents, "n001");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'interruptionBudget':{'count':2}");
    world_settle();
    ck_assert_str_eq(world_working_text(), "");

    string_list_done(&world.absent_agents);
    string_list_add(&world.absent_agents, "n001");
    world_wait(USEC_PER_SEC);
    ck_assert_str_eq(world_working_text(), "n000");

    world_wait(5 * USEC_PER_SEC);
    ck_assert_str_eq(world_working_text(), "n000 n002");
}

TEST(with_no_strategy_a_freed_place_is_filled_at_once) {
    world_start(4);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'interruptionBudget':{'count':2}");
    world_settle();
    node_succeed("n000");
    world_settle();

    ck_assert_str_eq(world_working_text(), "n001 n002");
    ck_assert_uint_eq(world.most_down, 2);
}

TEST(with_a_strategy_a_freed_place_is_not_filled_until_the_batch_ends) {
    world_start(4);
    world_add_policy("pace", PACED("'fixed':{'initialBatch':2}"));
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'deploymentPolicy':'pace'");
    world_settle();
    node_succeed("n000");
    world_settle();

    ck_assert_str_eq(world_working_text(), "n001");
    ck_assert_str_eq(annotation_of("n000", PREFIX "status_r"), "complete");
    assert_contains(condition_of("r", "Waiting", "message"), "n002, n003: waiting for a batch");
}

TEST(a_large_batch_is_admitted_in_parts_and_status_stays_small) {
    world_start(300);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE);
    world_settle();

    ck_assert_uint_eq(world_working()->n, 300);
    ck_assert_str_eq(condition_of("r", "NodeMapsOmitted", "status"), "True");
    ck_assert_uint_lt(strlen(text_at(SHELF_NODEWRIGHTS, "r", "status")), 4096);
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n299", "spec.grant.order"), "299");
}
