/* Which node goes next, by what its jobs would lose. */
#include "coordinator/core/use.h"
#include "tests/unit/coordinator/jobs.h"

/* Lets batch after batch succeed, and returns their members: "[n001 n002][n000]". */
static const char *rounds(void) {
    static char *text;

    string_set(&text, "");
    for (world_settle(); world_working()->n > 0; world_settle()) {
        string_append(&text, "[%s]", world_working_text());

        const StringList *working = world_working();
        LIST_FOREACH(node, *working)
            node_succeed(*node);
    }
    return text;
}

static void node_join_clique(unsigned i, const char *clique) {
    world_patch(SHELF_NODES, node_name(i), "{'metadata':{'labels':{'nvidia.com/gpu.clique':'%s'}}}", clique);
}

TEST(idle_nodes_go_first_then_the_cheapest_then_those_in_use_and_last_the_stuck) {
    start_gpu_nodes(7);
    node_run_pods("n000", BARE_POD);
    node_run_pods("n001", PROTECTED("a", 2));
    node_run_pods("n002", PROTECTED("b", 8));
    node_run_pods("n003", JOB("c", 4) "," JOB("d", 1));
    node_run_pods("n004", JOB("e", 4));
    node_run_pods("n005", JOB("service", 0));
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(1) ",'drainConfig':{'force':false}");
    world_settle();

    ck_assert_str_eq(node_explained(0),
                     "UnmanagedPod: its drain would be stuck on pods that it may not remove, "
                     "so other nodes go first: ns/bare (no controller)");
    ck_assert_str_eq(node_explained(1),
                     "NodeInUse: its drain would only wait for jobs, so other nodes go first: "
                     "ns/a (2 GPUs, protected)");
    ck_assert_str_eq(rounds(), "[n005][n006][n004][n003][n002][n001][n000]");
}

TEST(a_node_that_is_cordoned_already_goes_with_the_idle_ones) {
    start_gpu_nodes(3);
    node_run_pods("n000", JOB("a", 1));
    node_run_pods("n001", JOB("b", 8));
    world_patch(SHELF_NODES, "n001", "{'spec':{'unschedulable':true}}");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(1));

    ck_assert_str_eq(rounds(), "[n001][n002][n000]");
}

TEST(of_nodes_in_use_the_one_whose_job_is_known_to_end_goes_first) {
    start_gpu_nodes(2);
    node_run_pods("n000", PROTECTED("a", 8));
    node_run_pods("n001",
                  POD_WITH("b", 8, "'protected':'yes','kueue.x-k8s.io/max-exec-time-seconds':'600'",
                           "'startTime':'%s'"),
                  timestamp_format(world.now.wall).text);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(1));

    ck_assert_str_eq(rounds(), "[n001][n000]");
}

TEST(nobody_is_asked_for_work_with_no_drain_or_if_all_go_at_once) {
    start_gpu_nodes(3);
    node_run_pods("n000", PROTECTED("a", 8));
    world_add_resource(KIND_NODEWRIGHT, "r",
                       "'packages':{'tool':{'image':'r/tool','version':'1.0.0'}},"
                       "'interruptionBudget':{'count':1}" PROTECTS);
    world_settle();
    ck_assert_ptr_null(json_at(world_get(SHELF_ASSIGNMENTS, "n002"), "spec.useQueries"));
    ck_assert_str_eq(rounds(), "[n000][n001][n002]");

    world_add_resource(KIND_NODEWRIGHT, "s", TOOL_BY(3));
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000 n001 n002");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n002", "spec.grant.ifIdle"), "");
}

TEST(no_job_is_evicted_while_an_agent_may_yet_say_that_its_node_is_idle) {
    start_gpu_nodes(2);
    node_run_pods("n000", JOB("a", 1));
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(1));
    world_annotate_resource("r", "pause", "true");
    world_settle();
    string_list_add(&world.absent_agents, "n001");
    world_annotate_resource("r", "pause", "false");
    world_settle();
    ck_assert_str_eq(world_working_text(), "");

    world_wait(USE_TIMEOUT);
    ck_assert_str_eq(world_working_text(), "n000");
}

TEST(only_idle_nodes_are_taken_until_the_preference_has_run_out) {
    start_gpu_nodes(3);
    node_run_pods("n000", JOB("a", 1));
    node_run_pods("n001", JOB("b", 8));
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(3) ",'preferIdleFor':'72h'");
    world_settle();
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n002", "spec.grant.ifIdle"), "true");
    ck_assert_str_eq(rounds(), "[n002]");
    ck_assert_str_eq(node_explained(0),
                     "NodeInUse: it runs jobs, and spec.preferIdleFor takes only idle nodes "
                     "until 2027-01-18T08:00:00Z: ns/a (1 GPU)");

    node_run_pods("n001", " ");
    ck_assert_str_eq(rounds(), "[n001]");
    world_wait(72 * USEC_PER_HOUR - USEC_PER_SEC);
    ck_assert_str_eq(world_working_text(), "");
    world_wait(USEC_PER_SEC);
    ck_assert_str_eq(world_working_text(), "n000");
}

TEST_LOOP(a_node_that_was_chosen_for_being_idle_evicts_no_job_after_its_assignment_is_deleted, 2) {
    start_gpu_nodes(1);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(1) ",'preferIdleFor':'72h'");
    world_settle();
    if (_i) {
        world_patch(SHELF_NODEWRIGHTS, "r", "{'status':null}");
        world_settle();
    }

    world_delete(SHELF_ASSIGNMENTS, "n000");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.grant.ifIdle"), "true");
}

TEST(an_urgent_resource_waits_for_no_idle_node) {
    start_gpu_nodes(1);
    node_run_pods("n000", JOB("a", 1));
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(1) ",'preferIdleFor':'72h'");
    ck_assert_str_eq(rounds(), "");

    world_annotate_resource("r", "urgent", "true");
    ck_assert_str_eq(rounds(), "[n000]");
}

#define OLD(name, gpus) POD_WITH(name, gpus, "'protected':'yes'", "'startTime':'2027-01-01T00:00:00Z'")

TEST(a_node_waits_in_service_for_a_long_job_that_would_leave_gpus_idle) {
    start_gpu_nodes(3);
    node_run_pods("n000", OLD("a", 1) "," PROTECTED("b", 7));
    node_run_pods("n001", OLD("c", 1));
    node_run_pods("n002", OLD("d", 4) "," OLD("e", 4));
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(1));
    ck_assert_str_eq(rounds(), "[n002]");
    assert_contains(node_explained(1), "waits for that job in service until 2027-01-29T08:00:00Z: ns/c");

    node_run_pods("n000", PROTECTED("b", 7));
    ck_assert_str_eq(rounds(), "[n000]");
    world_wait(LONG_JOBS_SPARED_FOR);
    ck_assert_str_eq(rounds(), "[n001]");
}

TEST(the_nodes_of_a_gang_go_together_and_smaller_work_goes_ahead_of_them) {
    start_gpu_nodes(5);
    node_run_pods("n000", GANG("a", 2));
    node_run_pods("n001", JOB("b", 8));
    node_run_pods("n002", GANG("a", 2));
    node_run_pods("n003", JOB("c", 8));
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(2));

    ck_assert_str_eq(rounds(), "[n001 n004][n000 n002][n003]");
}

TEST(a_gang_that_is_larger_than_the_budget_is_split) {
    start_gpu_nodes(3);
    for (unsigned i = 0; i < 3; i++)
        node_run_pods(node_name(i), GANG("a", 8));
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(2));

    ck_assert_str_eq(rounds(), "[n000 n001][n002]");
}

TEST(a_gang_that_a_limit_can_never_hold_is_split) {
    start_gpu_nodes(3);
    for (unsigned i = 0; i < 3; i++)
        node_run_pods(node_name(i), GANG("a", 8));
    world_set_maintenance("'limits':[{'name':'fleet','maxUnavailable':2}]");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(3));

    ck_assert_str_eq(rounds(), "[n000 n001][n002]");
}

TEST(the_nodes_of_a_clique_go_together) {
    start_gpu_nodes(4);
    for (unsigned i = 0; i < 4; i++)
        node_join_clique(i, i % 2 ? "odd" : "even");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(2));

    ck_assert_str_eq(rounds(), "[n000 n002][n001 n003]");
}

TEST(the_nodes_that_are_next_are_told_the_pinned_image) {
    start_gpu_nodes(4);
    node_run_pods("n001", JOB("a", 8));
    world_add_resource(KIND_NODEWRIGHT, "r",
                       "'packages':{'tool':{'image':'r/tool','version':'1.0.0','interrupt':{'type':'reboot'},"
                       "'containerSHA':'sha256:%064d'}},'interruptionBudget':{'count':1}",
                       0);
    world_settle();

    for (unsigned i = 0; i < 4; i++)
        ck_assert_int_eq(!!json_at(world_get(SHELF_ASSIGNMENTS, node_name(i)), "spec.prefetch"), i == 2);
    ck_assert_str_eq(rounds(), "[n000][n002][n003][n001]");
    for (unsigned i = 0; i < 4; i++) {
        ck_assert_ptr_null(json_at(world_get(SHELF_ASSIGNMENTS, node_name(i)), "spec.prefetch"));
        ck_assert_ptr_null(json_at(world_get(SHELF_ASSIGNMENTS, node_name(i)), "spec.useQueries"));
    }
}

TEST(a_node_that_waits_for_its_permit_goes_on_pulling) {
    start_gpu_nodes(2);
    world_set_maintenance("'limits':[{'name':'fleet','maxUnavailable':1}]");
    world_add_resource(KIND_NODEWRIGHT, "r",
                       "'packages':{'tool':{'image':'r/tool','version':'1.0.0','interrupt':{'type':'reboot'},"
                       "'containerSHA':'sha256:%064d'}},'interruptionBudget':{'count':1}",
                       0);
    world_settle();
    node_succeed("n000");

    while (!json_at(world_get(SHELF_ASSIGNMENTS, "n001"), "spec.grant")) {
        ck_assert_ptr_nonnull(json_at(world_get(SHELF_ASSIGNMENTS, "n001"), "spec.prefetch"));
        for (Shelf shelf = 0; shelf < _SHELF_MAX; shelf++)
            world_refresh(shelf);

        _cleanup_(write_list_done) WriteList list = decide_from_scratch(&world.cluster, world.now);
        ck_assert_uint_gt(list.writes.n, 0);
        LIST_FOREACH(write, list.writes)
            (void) world_apply(write);
    }
}

TEST(further_revisions_do_not_prolong_the_wait_for_a_long_job) {
    start_gpu_nodes(2);
    node_run_pods("n000", OLD("a", 1));
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(1));
    ck_assert_str_eq(rounds(), "[n001]");

    world_wait(LONG_JOBS_SPARED_FOR / 2);
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'version':'2.0.0'}}}}");
    ck_assert_str_eq(rounds(), "[n001]");
    world_wait(LONG_JOBS_SPARED_FOR / 2);
    ck_assert_str_eq(rounds(), "[n000]");
}

TEST(cliques_that_a_limit_for_each_rack_splits_go_side_by_side) {
    start_gpu_nodes(6);
    for (unsigned i = 0; i < 6; i++)
        node_join_clique(i, i < 3 ? "a" : "b");
    world_set_maintenance(
        "'limits':[{'name':'rack','topologyKey':'nvidia.com/gpu.clique','maxUnavailable':1}]");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(4));

    ck_assert_str_eq(rounds(), "[n000 n003][n001 n004][n002 n005]");
}

TEST(a_gang_waits_for_the_visit_of_another_resource_that_takes_its_room_under_a_limit) {
    start_gpu_nodes(5);
    for (unsigned i = 1; i < 5; i++)
        node_run_pods(node_name(i), i < 3 ? GANG("a", 8) : GANG("b", 8));
    world_set_maintenance("'limits':[{'name':'fleet','maxUnavailable':2}]");
    world_add_resource(KIND_NODEWRIGHT, "a", TOOL_BY(1) ONLY("n000"));
    world_settle();
    world_add_resource(KIND_NODEWRIGHT, "b", TOOL_BY(2) ALL_BUT("n000"));

    ck_assert_str_eq(rounds(), "[n000][n001 n002][n003 n004]");
}

TEST(no_node_in_use_is_cordoned_in_the_place_that_a_gang_waits_for) {
    start_gpu_nodes(4);
    node_run_pods("n001", GANG("a", 8));
    node_run_pods("n002", GANG("a", 8));
    node_run_pods("n003", PROTECTED("b", 1));
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(2));

    ck_assert_str_eq(rounds(), "[n000][n001 n002][n003]");
}
