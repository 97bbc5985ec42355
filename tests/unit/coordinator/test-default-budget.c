/* The pace of a resource that names no budget and no policy. */
#include "coordinator/cli/model/forecast.h"
#include "tests/unit/coordinator/world.h"

#define PACKAGES(more) "'packages':{'tool':{'image':'r/tool','version':'1.0.0'" more "}}"

static void node_join_control_plane(unsigned i) {
    world_patch(SHELF_NODES, node_name(i),
                "{'metadata':{'labels':{'node-role.kubernetes.io/control-plane':''}}}");
}

static void node_taint(unsigned i) {
    world_patch(SHELF_NODES, node_name(i),
                "{'spec':{'taints':[{'key':'" API_GROUP
                "','value':'runtime-required','effect':'NoSchedule'}]}}");
}

static const struct {
    unsigned nodes;
    const char *spec;
    const char *sizes;
} paces[] = {
    { 3, TOOL, "1 1 1" },
    { 50, TOOL, "1 2 4 5 5 5 5 5 5 5 5 3" },
    { 3, TOOL ",'interruptionBudget':{}", "1 1 1" },
    { 3, PACKAGES(",'configMap':{'k':'v'},'configInterrupts':{'k':{'type':'reboot'}}"), "1 1 1" },
    { 3, PACKAGES(""), "3" },
    { 3, TOOL ",'interruptionBudget':{'percent':100}", "3" },
};

TEST_EACH(a_resource_that_can_interrupt_starts_with_one_node_and_doubles_up_to_a_tenth, paces) {
    world_start(paces[_i].nodes);
    world_add_resource(KIND_NODEWRIGHT, "r", "%s", paces[_i].spec);
    ck_assert_str_eq(world_finish(), paces[_i].sizes);
}

TEST(a_new_revision_starts_with_one_node_again) {
    world_start(20);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_finish();
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'version':'2.0.0'}}}}");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000");
}

static void stop_in_second_batch(void) {
    world_start(30);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_settle();
    node_succeed("n000");
    world_settle();
    node_succeed("n001");
    node_fail("n002");
    world_settle();
}

TEST(the_first_failure_stops_it_until_a_reset) {
    stop_in_second_batch();
    ck_assert_str_eq(world_working_text(), "");
    ck_assert_str_eq(status_of("r"), "erroring");
    assert_contains(condition_of("r", "RolloutStopped", "message"), "default budget");
    ck_assert_str_eq(text_at(SHELF_NODEWRIGHTS, "r", "status.nodesFailed"), "1");
    assert_contains(text_at(SHELF_ASSIGNMENTS, "n002", "spec.places"), "'failure':'StepFailed'");

    world_reset_batch("r");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n002");
    ck_assert_ptr_null(strstr(text_at(SHELF_ASSIGNMENTS, "n002", "spec.places"), "failure"));
}

TEST(a_revision_that_only_has_another_name_lifts_no_stop) {
    stop_in_second_batch();
    world_patch(SHELF_NODEWRIGHTS, "r", "{'status':{'rollout':{'revision':'as-an-older-version-named-it'}}}");
    world_settle();
    ck_assert_str_eq(condition_of("r", "RolloutStopped", "status"), "True");
}

TEST(one_node_of_the_control_plane_is_down_at_a_time) {
    world_start(40);
    for (unsigned i = 0; i < 5; i++)
        node_join_control_plane(i);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_settle();

    _cleanup_(forecast_list_done) ForecastList forecasts =
        fleet_forecast(&world.cluster, &(Workloads){}, world.now, 0);
    ck_assert_uint_eq(forecasts.items->most_down, 4);
    ck_assert_uint_eq(forecasts.items->most_control_plane_down, 1);

    node_succeed("n000");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001 n005");

    node_succeed_unready("n001");
    node_succeed("n005");
    world_settle();
    ck_assert_str_eq(world_working_text(), "");

    node_become_ready("n001");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n002 n006 n007 n008");
}

TEST(nodes_that_still_have_the_runtime_required_taint_are_not_held_back) {
    world_start(6);
    for (unsigned i = 2; i < 6; i++)
        node_taint(i);
    node_join_control_plane(5);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'runtimeRequired':true");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000 n002 n003 n004");

    /* Nor by a stop of the others. */
    node_fail("n000");
    world_add_node(node_name(6));
    node_taint(6);
    ck_assert_str_eq(world_finish(), "4");
    ck_assert_str_eq(condition_of("r", "RolloutStopped", "status"), "True");
    ck_assert_str_eq(text_at(SHELF_NODEWRIGHTS, "r", "status.completeNodes"), "4/7");
    ck_assert_str_eq(text_at(SHELF_NODEWRIGHTS, "r", "status.compartmentStatuses.__new__"), "");
}

TEST(a_running_cluster_that_is_tainted_automatically_is_held_back) {
    world_start(3);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'runtimeRequired':true,'autoTaintNewNodes':true");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000");

    world_add_node("young");
    world_patch(SHELF_NODES, "young", "{'metadata':{'creationTimestamp':'2100-01-01T00:00:00Z'}}");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000 young");
}
