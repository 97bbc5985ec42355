/* What the coordinator does about a node's health, and about the other systems that share the node. */
#include "tests/unit/coordinator/world.h"

#define DRIVER_STATE "'labels':{'nvidia.com/gpu-driver-upgrade-state':"
#define CONDITION "{'type':'A','status':'False','nodeSelector':{'matchLabels':{'gpu':'yes'}}}"

static void start(unsigned nodes, const char *node_patch) {
    world_start(nodes);
    world_patch(SHELF_NODES, "n000", "%s", node_patch);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_settle();
}

static const struct {
    const char *patch, *reason;
} marks[] = {
    { "{'metadata':{'annotations':{'quarantineHealthEvent':'[{}]'}}}", "NodeQuarantined" },
    { "{'metadata':{'labels':{'dgxc.nvidia.com/nvsentinel-state':'remediating'}}}", "NodeQuarantined" },
    { "{'metadata':{" DRIVER_STATE "'drain-required'}}}", "DriverUpgradeInProgress" },
    { "{'metadata':{" DRIVER_STATE "'upgrade-failed'}}}", "DriverUpgradeInProgress" },
    { "{'metadata':{" DRIVER_STATE "'upgrade-required'}}}", NULL },
    { "{'spec':{'taints':[{'key':'spot','effect':'PreferNoSchedule'}]}}", NULL },
};

TEST_EACH(a_node_that_another_system_is_working_on_is_passed_over_until_that_ends, marks) {
    start(2, marks[_i].patch);
    ck_assert_str_eq(world_finish(), marks[_i].reason ? "1" : "1 1");
    if (!marks[_i].reason)
        return;

    ck_assert_str_eq(condition_of("r", "Waiting", "reason"), marks[_i].reason);
    world_patch(SHELF_NODES, "n000",
                "{'metadata':{'annotations':{'quarantineHealthEvent':null}," DRIVER_STATE
                "'upgrade-done','dgxc.nvidia.com/nvsentinel-state':null}}}");
    ck_assert_str_eq(world_finish(), "1");
}

static const char *rules_of(const char *field) {
    _cleanup_free_ char *path = xasprintf("spec.content.health.rules.%s", field);

    world_settle();
    return strempty(text_at(SHELF_ASSIGNMENTS, "n000", path));
}

/* Its stages are done, and it keeps its place. */
static void node_turn_unhealthy(const char *node) {
    node_succeed(node);

    _cleanup_(report_done) Report report = node_report(node);
    report.resources.items[0].holds_place = true;
    *LIST_ADD(&report.resources.items[0].failures) =
        (Failure){ xstrdup("NodeUnhealthy"), xstrdup("it has 7 of 8"), .exit_code = -1 };
    node_put_report(node, &report);
    world_settle();
}

TEST_LOOP(a_nodes_rules_follow_the_policy_and_the_resource_and_outlast_a_fault_and_its_label, 2) {
    start(1, "{'metadata':{'labels':{'gpu':'yes'}}}");
    if (_i)
        node_turn_unhealthy("n000");
    const char *serial = text_at(SHELF_ASSIGNMENTS, "n000", "spec.serial");

    world_set_maintenance("'health':{'timeout':'20m','allocatable':'Unchanged','conditions':[" CONDITION ","
                          "{'type':'B','status':'True','nodeSelector':{'matchLabels':{'gpu':'no'}}}]}");
    ck_assert_str_eq(rules_of("timeout"), "20m");
    ck_assert_ptr_null(strstr(rules_of("conditions"), "'B'"));

    world_patch(SHELF_NODES, "n000", "{'metadata':{'labels':{'gpu':null}}}");
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'health':{'allocatable':'Ignore'}}}");
    ck_assert_str_eq(rules_of("allocatable"), "Ignore");
    assert_contains(rules_of("conditions"), "'A'");

    world_patch(SHELF_MAINTENANCE, MAINTENANCE_NAME, "{'spec':{'health':{'timeout':'99h'}}}");
    ck_assert_str_eq(rules_of("timeout"), "20m");
    assert_contains(rules_of("conditions"), "'A'");

    world_delete(SHELF_MAINTENANCE, MAINTENANCE_NAME);
    ck_assert_str_eq(rules_of("conditions"), "");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.serial"), serial);
}

TEST(an_unhealthy_node_stops_the_rollout_until_it_has_finished) {
    start(2, "{}");
    node_turn_unhealthy("n000");
    world_wait(USEC_PER_HOUR);
    ck_assert_str_eq(world_working_text(), "");
    assert_contains(condition_of("r", "RolloutStopped", "message"), "n000: it has 7 of 8");
    ck_assert(string_list_contains(&world.events, "NodeUnhealthy"));

    _cleanup_(report_done) Report report = node_report("n000");
    report.resources.items[0].holds_place = false;
    failure_done(report.resources.items[0].failures.items);
    report.resources.items[0].failures.n = 0;
    node_put_report("n000", &report);
    ck_assert_str_eq(world_finish(), "1");
}

TEST(lifecycle_conditions_come_and_go_with_the_visit_and_leave_those_of_others) {
    start(2, "{'status':{'conditions':[{'type':'Ready','status':'True'},"
             "{'type':'MaintenancePlanned','status':'True','reason':'Recabling'}]}}");
    assert_contains(text_at(SHELF_NODES, "n000", "status.conditions"), "MaintenanceInProgress");
    assert_contains(text_at(SHELF_NODES, "n001", "status.conditions"), "MaintenancePlanned");
    ck_assert_ptr_null(strstr(text_at(SHELF_NODES, "n001", "status.conditions"), "MaintenanceInProgress"));

    ck_assert_str_eq(world_finish(), "1 1");
    assert_contains(text_at(SHELF_NODES, "n000", "status.conditions"), "Recabling");
    ck_assert_ptr_null(strstr(text_at(SHELF_NODES, "n000", "status.conditions"), "MaintenanceInProgress"));
    ck_assert_ptr_null(strstr(text_at(SHELF_NODES, "n001", "status.conditions"), "Maintenance"));
}
