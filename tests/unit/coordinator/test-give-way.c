/* When the coordinator takes the place of a drain that only waits. */
#include "coordinator/core/use.h"
#include "tests/unit/coordinator/jobs.h"

static void start_in_use(unsigned nodes) {
    start_gpu_nodes(nodes);
    for (unsigned i = 0; i < nodes; i++)
        node_run_pods(node_name(i), PROTECTED("job", 8));
}

static void node_wait_for_job(const char *node) {
    world_settle();
    node_wait_for_pod(node, REASON_PROTECTED_POD, "ns");
    world_settle();
}

TEST(a_waiting_drain_gives_way_to_a_node_that_can_go_and_not_to_another_that_would_wait) {
    start_in_use(2);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(1));
    node_wait_for_job("n000");
    ck_assert_str_eq(give_way_of("n000"), "");

    node_run_pods("n001", " ");
    world_settle();
    ck_assert_str_eq(give_way_of("n000"), "ToOtherWork");
    ck_assert_str_eq(world_working_text(), "n000");

    node_give_way("n000");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001");
    node_succeed("n001");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000");
    ck_assert_uint_eq(world.most_down, 1);
}

TEST(only_as_many_give_way_as_there_are_nodes_that_can_go) {
    start_in_use(4);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(2));
    node_wait_for_job("n000");
    node_wait_for_job("n001");
    node_run_pods("n003", " ");
    world_settle();

    ck_assert_str_eq(give_way_of("n000"), "");
    ck_assert_str_eq(give_way_of("n001"), "ToOtherWork");
}

TEST(under_a_limit_a_waiting_drain_gives_way_to_a_node_of_a_later_resource) {
    start_gpu_nodes(2);
    node_run_pods("n000", PROTECTED("job", 8));
    world_set_maintenance("'limits':[{'name':'fleet','maxUnavailable':1}]");
    world_add_resource(KIND_NODEWRIGHT, "a", TOOL_BY(1) ONLY("n000"));
    node_wait_for_job("n000");
    world_add_resource(KIND_NODEWRIGHT, "b", TOOL_BY(1) ONLY("n001"));
    world_settle();

    node_give_way("n000");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001");
    ck_assert_uint_eq(world.most_down, 1);
}

static const struct {
    const char *name;
    const char *urgent;
    bool passes;
} newcomers[] = { { "earlier", "false", true }, { "zlater", "false", false }, { "zlater", "true", true } };

TEST_EACH(an_earlier_or_an_urgent_resource_reaches_a_node_on_which_another_only_waits, newcomers) {
    start_in_use(1);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(1));
    node_wait_for_job("n000");
    world_add_resource(KIND_NODEWRIGHT, newcomers[_i].name, TOOL);
    world_annotate_resource(newcomers[_i].name, "urgent", newcomers[_i].urgent);
    world_settle();

    ck_assert_str_eq(give_way_of("n000"), newcomers[_i].passes ? "ToOtherWork" : "");
    if (!newcomers[_i].passes)
        return;

    node_give_way("n000");
    world_settle();
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.grant.resource"), newcomers[_i].name);
    node_succeed("n000");
    world_settle();
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.grant.resource"), "r");
}

TEST(an_urgent_resource_that_has_stopped_keeps_no_node_from_an_earlier_one) {
    start_in_use(3);
    world_add_resource(KIND_NODEWRIGHT, "urgent", TOOL);
    world_annotate_resource("urgent", "urgent", "true");
    world_settle();
    node_fail("n000");
    world_settle();

    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(1) ALL_BUT("n000"));
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001");
}

static void start_batches_of_two(unsigned nodes) {
    start_in_use(nodes);
    node_run_pods("n000", " ");
    world_add_policy("pace",
                     "'default':{'budget':{'count':2},"
                     "'strategy':{'fixed':{'initialBatch':2,'failureThreshold':1,'safetyLimit':100}}}");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL PROTECTS ",'deploymentPolicy':'pace'");
    node_wait_for_job("n001");
    node_succeed("n000");
    world_settle();
}

TEST(a_batch_does_not_wait_for_a_member_that_only_waits) {
    start_batches_of_two(4);

    ck_assert_str_eq(world_working_text(), "n001 n002");
    ck_assert_str_eq(batch_state_of("r"), "batch 2, completed 1, failed 0, in a row 0");
    ck_assert_uint_eq(world.most_down, 2);
}

TEST(a_member_that_went_on_in_the_next_batch_fails_that_one) {
    start_batches_of_two(5);
    node_succeed("n002");
    node_fail("n001");
    world_settle();

    ck_assert_str_eq(condition_of("r", "RolloutStopped", "status"), "True");
    ck_assert_str_eq(world_working_text(), "");
}

static void node_strand_pods(const char *node, const char *stranded, const char *refused) {
    node_wait_for_pod(node, REASON_DISRUPTION_BUDGET, refused);

    Report report = node_report(node);
    string_list_add(&report.resources.items[0].stranded, stranded);
    node_put_report(node, &report);
}

TEST(of_two_drains_that_hold_each_other_up_the_younger_gives_way_and_rests_until_the_other_is_done) {
    start_gpu_nodes(2);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(2));
    world_settle();
    node_strand_pods("n000", "a", "b");
    node_strand_pods("n001", "b", "a");
    world_settle();
    ck_assert_str_eq(give_way_of("n000"), "");
    ck_assert_str_eq(give_way_of("n001"), "InDeadlock");

    node_give_way("n001");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000");
    assert_contains(node_explained(1), "held each other up");

    node_succeed("n000");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001");
}

TEST(a_drain_gives_way_to_one_that_it_holds_up_and_that_has_begun_a_stage) {
    start_gpu_nodes(2);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(2));
    world_settle();
    node_strand_pods("n000", "a", "b");
    node_wait_for_pod("n001", REASON_DISRUPTION_BUDGET, "a");

    Report report = node_report("n001");
    report.resources.items[0].only_waits = false;
    node_put_report("n001", &report);
    world_settle();
    ck_assert_str_eq(give_way_of("n000"), "InDeadlock");
}

TEST_LOOP(a_drain_that_has_long_kept_gpus_idle_beside_a_job_gives_its_place_back, 2) {
    start_in_use(1);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(1));
    node_wait_for_job("n000");

    Report report = node_report("n000");
    report.resources.items[0].cost.idle_gpus = _i ? 7 : 0;
    report.due_after = 2 * LONG_JOB;
    node_put_report("n000", &report);
    world_settle();
    world_wait(LONG_JOB - USEC_PER_SEC);
    ck_assert_str_eq(give_way_of("n000"), "");
    world_wait(USEC_PER_SEC);
    ck_assert_str_eq(give_way_of("n000"), _i ? "ToOtherWork" : "");
}

TEST_LOOP(a_node_is_told_of_the_next_resource_only_if_that_could_admit_it, 2) {
    start_gpu_nodes(1);
    world_add_resource(KIND_NODEWRIGHT, "a", TOOL_BY(1));
    world_add_resource(KIND_NODEWRIGHT, "b", TOOL_BY(1));
    world_annotate_resource("b", "pause", _i ? "true" : "false");
    world_settle();

    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.content.successor"), _i ? "" : "b");
}

TEST_LOOP(an_urgent_resource_passes_one_with_sequencing_all_and_one_that_is_queued_behind_the_waiter, 2) {
    start_in_use(1);
    world_add_resource(KIND_NODEWRIGHT, "a", TOOL_BY(1) ",'sequencing':'%s'", _i ? "all" : "node");
    node_wait_for_job("n000");
    world_add_resource(KIND_NODEWRIGHT, "b", TOOL_BY(1));
    world_add_resource(KIND_NODEWRIGHT, "z", TOOL);
    world_annotate_resource("z", "urgent", "true");
    world_settle();

    node_give_way("n000");
    world_settle();
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.grant.resource"), "z");
}

TEST(no_node_in_use_is_admitted_while_an_urgent_resource_waits_only_for_the_answer_of_another) {
    start_in_use(5);
    for (unsigned i = 2; i < 4; i++)
        world_patch(SHELF_NODES, node_name(i), "{'metadata':{'labels':{'ring':'own'}}}");
    world_add_policy("p", "'default':{'budget':{'count':1}},'compartments':"
                          "[{'name':'own','selector':{'matchLabels':{'ring':'own'}},'budget':{'count':1}}]");
    world_add_resource(KIND_NODEWRIGHT, "z", TOOL_BY(1));
    world_annotate_resource("z", "urgent", "true");
    node_wait_for_job("n000");

    string_list_add(&world.absent_agents, "n001");
    world_add_resource(KIND_NODEWRIGHT, "a",
                       TOOL PROTECTS ALL_BUT("n000") ",'deploymentPolicy':'p','sequencing':'all'");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000");

    string_list_done(&world.absent_agents);
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000");
    assert_contains(node_explained(2), "is left to the urgent resource z");
}

TEST(a_node_that_is_left_to_an_urgent_resource_says_so) {
    start_in_use(2);
    world_add_resource(KIND_NODEWRIGHT, "z", TOOL_BY(1));
    world_annotate_resource("z", "urgent", "true");
    world_add_resource(KIND_NODEWRIGHT, "a", TOOL_BY(1) ",'preferIdleFor':'1m'");
    world_settle();
    world_wait(USEC_PER_MINUTE);

    ck_assert_str_eq(world_working_text(), "n000");
    assert_contains(node_explained(1), "NodeInUse: it runs jobs, and is left to the urgent resource z");
}

TEST_LOOP(
    under_a_limit_a_waiting_drain_stays_before_a_stuck_node_and_if_it_is_urgent_before_any_that_would_wait,
    2) {
    start_in_use(2);
    node_run_pods("n000", _i ? BARE_POD : PROTECTED("job", 8));
    world_set_maintenance("'limits':[{'name':'fleet','maxUnavailable':1}]");
    world_add_resource(KIND_NODEWRIGHT, "b", TOOL_BY(1) ONLY("n001"));
    world_annotate_resource("b", "urgent", _i ? "false" : "true");
    node_wait_for_job("n001");
    world_add_resource(KIND_NODEWRIGHT, "a", TOOL_BY(1) ONLY("n000") ",'drainConfig':{'force':false}");
    world_settle();

    ck_assert_str_eq(give_way_of("n001"), "");
}
