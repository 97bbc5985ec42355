/* The MaintenancePolicy's limits, and the one that is built in. */
#include "coordinator/cli/model/forecast.h"
#include "tests/unit/coordinator/world.h"

#define NO_INTERRUPT "'packages':{'tool':{'image':'r/tool','version':'1.0.0'}}"
#define ONE_AT_A_TIME TOOL ",'interruptionBudget':{'count':1}"

static void node_label(unsigned i, const char *key, const char *value) {
    world_patch(SHELF_NODES, node_name(i), "{'metadata':{'labels':{'%s':'%s'}}}", key, value);
}

static void node_set_ready(unsigned i, const char *status) {
    world_patch(SHELF_NODES, node_name(i), "{'status':{'conditions':[{'type':'Ready','status':'%s'}]}}",
                status);
}

static void node_set_cordon(unsigned i, bool cordoned) {
    world_patch(SHELF_NODES, node_name(i), "{'spec':{'unschedulable':%s}}", cordoned ? "true" : "false");
}

static void add_resource_for(const char *name, const char *pool, const char *spec) {
    world_add_resource(KIND_NODEWRIGHT, name, "%s,'nodeSelectors':{'matchLabels':{'pool':'%s'}}", spec, pool);
}

TEST(a_limit_counts_dead_and_cordoned_nodes_and_spans_resources) {
    world_start(6);
    for (unsigned i = 0; i < 4; i++)
        node_label(i, "pool", i < 2 ? "a" : "b");
    node_set_ready(4, "False");
    node_set_cordon(5, true);
    world_set_maintenance("'limits':[{'name':'fleet','maxUnavailable':'50%%'}]");
    add_resource_for("a", "a", ONE_AT_A_TIME);
    add_resource_for("b", "b", ONE_AT_A_TIME);
    world_settle();

    ck_assert_str_eq(world_working_text(), "n000");
    ck_assert_str_eq(condition_of("b", "Waiting", "reason"), "WaitingForLimit");
    ck_assert_str_eq(
        condition_of("b", "Waiting", "message"),
        "n002, n003: the limit fleet allows 3 unavailable nodes, and is filled by n000 (held by a), "
        "n004 (not Ready), n005 (cordoned).");

    /* The earlier resource gets the room that comes free. */
    node_succeed("n000");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001");

    node_set_cordon(5, false);
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001 n002");
}

TEST(a_later_resource_does_not_inherit_the_room_on_a_node_that_has_just_finished) {
    world_start(2);
    world_set_maintenance("'limits':[{'name':'fleet','maxUnavailable':1}]");
    world_add_resource(KIND_NODEWRIGHT, "a", ONE_AT_A_TIME);
    world_add_resource(KIND_NODEWRIGHT, "b", ONE_AT_A_TIME);
    world_settle();
    node_succeed_unready("n000");
    world_settle();
    ck_assert_str_eq(world_working_text(), "");

    node_become_ready("n000");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001");
    ck_assert_str_eq(world_finish(), "1 1 1");
}

TEST(a_node_that_is_unavailable_already_costs_nothing) {
    world_start(3);
    node_set_cordon(1, true);
    node_set_cordon(2, true);
    world_set_maintenance("'limits':[{'name':'fleet','maxUnavailable':1}]");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE);
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001 n002");
    assert_contains(condition_of("r", "Waiting", "message"), "n000: the limit fleet");
}

TEST(work_that_needs_no_drain_passes_a_full_limit_and_takes_no_room) {
    world_start(3);
    node_set_cordon(2, true);
    world_set_maintenance("'limits':[{'name':'fleet','maxUnavailable':1}]");
    world_add_resource(KIND_NODEWRIGHT, "r", NO_INTERRUPT);
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000 n001 n002");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.grant.noDrain"), "true");
    ck_assert_ptr_null(world_get(SHELF_CONFIG_MAPS, PERMITS_NAME));
}

TEST(an_edit_that_adds_a_reboot_drains_no_more_nodes_than_the_limit_allows) {
    world_start(3);
    world_set_maintenance("'limits':[{'name':'fleet','maxUnavailable':1}]");
    world_add_resource(KIND_NODEWRIGHT, "r", NO_INTERRUPT ",'interruptionBudget':{'percent':100}");
    world_settle();

    /* The world's agents cordon for any work. */
    for (unsigned i = 0; i < 3; i++) {
        node_set_cordon(i, false);
        string_list_add(&world.absent_agents, node_name(i));
    }
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{" TOOL "}}");
    world_settle();

    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.grant.noDrain"), "");
    for (unsigned i = 1; i < 3; i++) {
        ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, node_name(i), "spec.grant.noDrain"), "true");
        ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, node_name(i), "spec.grant.revision"),
                         text_at(SHELF_NODEWRIGHTS, "r", "status.rollout.revision"));
    }
}

TEST(new_nodes_are_not_counted_and_urgent_work_is) {
    world_start(4);
    for (unsigned i = 2; i < 4; i++)
        world_patch(SHELF_NODES, node_name(i),
                    "{'spec':{'taints':[{'key':'" API_GROUP
                    "','value':'runtime-required','effect':'NoSchedule'}]}}");
    world_set_maintenance("'limits':[{'name':'fleet','maxUnavailable':1}]");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE ",'runtimeRequired':true");
    world_patch(SHELF_NODEWRIGHTS, "r", "{'metadata':{'annotations':{'" PREFIX "urgent':'true'}}}");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000 n002 n003");
}

static const struct {
    const char *limit;
    const char *first;
    const char *sizes;
    const char *message;
} domain_cases[] = {
    { "'maxDomains':1", "n000 n002 n004", "3 3 2", "allows unavailable nodes under 1 value of rack" },
    { "'maxUnavailable':1", "n000 n001 n006", "3 3 2", "allows 1 unavailable node with rack=r0" },
    { "'maxUnavailable':'67%','maxDomains':2", "n000 n001 n002 n003", "4 2 1 1",
      "2 unavailable nodes with rack=r1" },
    { "'maxUnavailable':1,'nodeSelector':{'matchExpressions':[{'key':'rack','operator':'DoesNotExist'}]}",
      "n000 n001 n002 n003 n004 n005 n006", "7 1", "allows 1 unavailable node without the label rack" },
};

TEST_EACH(a_topology_key_bounds_each_domain_and_the_domains_at_once, domain_cases) {
    world_start(8);
    for (unsigned i = 0; i < 6; i++)
        node_label(i, "rack", i % 2 ? "r1" : "r0");
    world_set_maintenance("'limits':[{'name':'racks','topologyKey':'rack',%s}]", domain_cases[_i].limit);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE);
    world_settle();

    ck_assert_str_eq(world_working_text(), domain_cases[_i].first);
    assert_contains(condition_of("r", "Waiting", "message"), domain_cases[_i].message);
    ck_assert_str_eq(world_finish(), domain_cases[_i].sizes);
}

static bool list_has_type(const WriteList *list, WriteType type) {
    LIST_FOREACH(write, list->writes)
        if (write->type == type)
            return true;
    return false;
}

/* Makes every write that is due, other than those to assignments, until the ledger has a permit. */
static void settle_until_permitted(void) {
    while (!world_get(SHELF_CONFIG_MAPS, PERMITS_NAME)) {
        (void) world_run_agents();
        for (Shelf shelf = 0; shelf < _SHELF_MAX; shelf++)
            world_refresh(shelf);

        _cleanup_(write_list_done) WriteList list = decide_from_scratch(&world.cluster, world.now);
        ck_assert(list.writes.n > 0);
        ck_assert(!list_has_type(&list, WRITE_LEDGER_CREATE) ||
                  !list_has_type(&list, WRITE_ASSIGNMENT_UPDATE));
        LIST_FOREACH(write, list.writes)
            (void) world_apply(write);
    }
}

TEST(a_permit_is_not_used_once_another_node_has_gone_down) {
    world_start(2);
    world_set_maintenance("'limits':[{'name':'fleet','maxUnavailable':1}]");
    node_label(0, "pool", "a");
    add_resource_for("r", "a", TOOL_AT_ONCE);
    settle_until_permitted();

    node_set_ready(1, "Unknown");
    world_settle();
    ck_assert_str_eq(world_working_text(), "");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.serial"), "1");

    node_set_ready(1, "True");
    ck_assert_str_eq(world_finish(), "1");
}

TEST(a_permit_is_not_used_while_the_place_of_a_node_that_is_done_has_yet_to_end) {
    world_start(2);
    world_set_maintenance("'limits':[{'name':'fleet','maxUnavailable':1}]");
    node_label(0, "pool", "a");
    node_label(1, "pool", "b");
    add_resource_for("a", "a", TOOL_AT_ONCE);
    world_settle();

    /* A node that is down gets a permit with no room, and may be up again before it is used. */
    node_set_ready(1, "False");
    add_resource_for("b", "b", TOOL_AT_ONCE);
    world_delete(SHELF_CONFIG_MAPS, PERMITS_NAME);
    settle_until_permitted();
    node_set_ready(1, "True");
    node_succeed("n000");
    for (Shelf shelf = 0; shelf < _SHELF_MAX; shelf++)
        world_refresh(shelf);

    _cleanup_(write_list_done) WriteList list = decide_from_scratch(&world.cluster, world.now);
    LIST_FOREACH(write, list.writes)
        ck_assert(!write->spec || !streq(write->name, "n001") || !write->spec->grant);
    ck_assert_str_eq(world_finish(), "1");
}

TEST(a_permit_whose_resource_is_gone_frees_its_room) {
    world_start(2);
    world_set_maintenance("'limits':[{'name':'fleet','maxUnavailable':1}]");
    node_label(0, "pool", "a");
    node_label(1, "pool", "b");
    add_resource_for("a", "a", TOOL_AT_ONCE);
    settle_until_permitted();

    json_object_del(world.shelves[SHELF_NODEWRIGHTS], "a");
    add_resource_for("b", "b", TOOL_AT_ONCE);
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001");
}

static void start_control_plane(unsigned nodes) {
    world_start(nodes);
    for (unsigned i = 0; i < 3; i++)
        node_label(i, "node-role.kubernetes.io/control-plane", "");
}

TEST(the_control_plane_goes_one_at_a_time_whatever_the_budget_and_its_cordons) {
    start_control_plane(4);
    for (unsigned i = 0; i < 3; i++)
        node_set_cordon(i, true);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE);
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000 n003");
    assert_contains(condition_of("r", "Waiting", "message"),
                    "the limit control-plane allows 1 unavailable node");

    _cleanup_(forecast_list_done) ForecastList forecasts =
        fleet_forecast(&world.cluster, &(Workloads){}, world.now, 0);
    ck_assert_uint_eq(forecasts.items->most_control_plane_down, 1);
    ck_assert_str_eq(world_finish(), "2 1 1");
}

TEST(the_control_plane_waits_while_one_of_it_is_not_ready_even_to_resume) {
    start_control_plane(3);
    node_label(0, "pool", "a");
    node_set_ready(2, "False");
    add_resource_for("r", "a", TOOL_AT_ONCE);
    world_settle();
    ck_assert_str_eq(world_working_text(), "");

    node_set_ready(2, "True");
    world_settle();
    node_fail("n000");
    node_set_ready(2, "False");
    world_settle();
    world_reset_batch("r");
    world_settle();
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.grant.noDrain"), "true");

    Report report = node_report("n000");
    report.finished = report.resources.items->needs_drain = true;
    node_put_report("n000", &report);
    world_settle();
    world_wait(USEC_PER_MINUTE);
    ck_assert_str_eq(world_working_text(), "");
    assert_contains(condition_of("r", "Waiting", "message"), "filled by n000 (held by r), n002 (not Ready)");

    node_set_ready(2, "True");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.grant.noDrain"), "");
}

TEST(a_failed_node_holds_the_control_plane_until_it_is_ignored) {
    start_control_plane(3);
    node_label(0, "pool", "a");
    node_label(1, "pool", "b");
    add_resource_for("a", "a", TOOL);
    add_resource_for("b", "b", TOOL);
    world_settle();
    node_fail("n000");
    world_settle();
    ck_assert_str_eq(world_working_text(), "");

    node_label(0, PREFIX "ignore", "true");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001");
}

TEST(a_limit_named_control_plane_replaces_the_one_that_is_built_in) {
    start_control_plane(5);
    world_set_maintenance("'limits':[{'name':'control-plane','maxUnavailable':2}]");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE);
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000 n001 n003 n004");
}

TEST(a_policy_that_cannot_be_used_holds_all_work_and_names_the_field) {
    world_start(2);
    world_set_maintenance(
        "'windows':[{'name':'w','start':'02:00','duration':'1h','timeZone':'Mars/Olympus'}]");
    world_add_resource(KIND_NODEWRIGHT, "r", NO_INTERRUPT);
    world_settle();

    ck_assert_str_eq(world_working_text(), "");
    ck_assert_str_eq(condition_of("r", "Waiting", "reason"), "InvalidMaintenancePolicy");
    assert_contains(condition_of("r", "Waiting", "message"), "timeZone");
    ck_assert_str_eq(condition_of("r", "Stalled", "reason"), "InvalidMaintenancePolicy");
    assert_contains(text_at(SHELF_MAINTENANCE, MAINTENANCE_NAME, "status.conditions"), "'status':'False'");
}

#define LIMIT_OF_ONE "'limits':[{'name':'fleet','maxUnavailable':1}]"

static void fail_and_settle(const char *node) {
    world_settle();
    node_fail(node);
    world_settle();
}

TEST(a_node_that_fills_a_limit_does_not_wait_for_other_nodes_through_a_third_resource) {
    world_start(2);
    world_set_maintenance(LIMIT_OF_ONE);
    world_add_resource(KIND_NODEWRIGHT, "c", TOOL);
    fail_and_settle("n000");

    world_add_resource(KIND_NODEWRIGHT, "a", TOOL ",'sequencing':'all'");
    world_add_resource(KIND_NODEWRIGHT, "b", NO_INTERRUPT);
    world_reset_batch("c");
    (void) world_finish();
    ck_assert_str_eq(status_of("c"), "complete");
}

TEST(a_node_that_fills_a_limit_does_not_wait_for_a_place_whose_holder_waits_for_that_limit) {
    world_start(2);
    world_set_maintenance(LIMIT_OF_ONE);
    world_add_resource(KIND_NODEWRIGHT, "b", NO_INTERRUPT ",'interruptionBudget':{'count':1}");
    world_settle();
    node_succeed("n000");
    fail_and_settle("n001");

    /* The world's agents cordon for any work. */
    node_set_cordon(1, false);
    world_annotate("n001", PREFIX "cordon_b", NULL);
    world_add_resource(KIND_NODEWRIGHT, "c", TOOL);
    fail_and_settle("n000");

    world_add_resource(KIND_NODEWRIGHT, "a", TOOL);
    world_patch(SHELF_NODEWRIGHTS, "b", "{'spec':{'packages':{'tool':{'version':'2.0.0'}}}}");
    world_reset_batch("c");
    (void) world_finish();
    ck_assert_str_eq(status_of("c"), "complete");
}

TEST(a_node_that_fills_a_limit_only_by_its_cordon_does_not_wait_for_other_nodes) {
    world_start(2);
    world_set_maintenance(LIMIT_OF_ONE);
    world_add_resource(KIND_NODEWRIGHT, "b", TOOL);
    fail_and_settle("n000");
    world_patch(SHELF_NODEWRIGHTS, "b", "{'metadata':{'annotations':{'" PREFIX "pause':'true'}}}");
    node_label(0, PREFIX "ignore", "true");
    world_settle();
    node_label(0, PREFIX "ignore", "false");

    world_add_resource(KIND_NODEWRIGHT, "a", TOOL ",'sequencing':'all'");
    world_settle();
    node_succeed("n000");
    node_set_cordon(0, true); /* The world's agents uncordon whatever other holds there are. */
    world_patch(SHELF_NODEWRIGHTS, "b", "{'metadata':{'annotations':null}}");
    world_reset_batch("b");
    (void) world_finish();
    ck_assert_str_eq(status_of("b"), "complete");
}

static const struct {
    const char *limit;
    bool stopped;
} failure_cases[] = {
    { "'maxUnavailable':1", true },
    { "'topologyKey':'rack','maxDomains':1", true },
    { "'maxUnavailable':2", false },
};

TEST_EACH(a_rollout_has_stopped_when_failed_nodes_alone_fill_a_limit, failure_cases) {
    world_start(3);
    node_label(0, "rack", "r0");
    node_label(0, "pool", "a");
    node_label(1, "pool", "a");
    node_set_ready(2, failure_cases[_i].stopped ? "True" : "False");
    world_set_maintenance("'limits':[{'name':'fleet',%s}]", failure_cases[_i].limit);
    add_resource_for("r", "a", TOOL_AT_ONCE);
    fail_and_settle("n000");

    ck_assert_str_eq(condition_of("r", "Waiting", "reason"), "WaitingForLimit");
    ck_assert_str_eq(condition_of("r", failure_cases[_i].stopped ? "Stalled" : "Reconciling", "status"),
                     "True");
    ck_assert(streq(status_of("r"), "erroring") == failure_cases[_i].stopped);
}

TEST(a_node_that_waits_for_its_turn_in_the_budget_leaves_its_room_to_the_one_that_is_down) {
    start_control_plane(3);
    world_add_resource(KIND_NODEWRIGHT, "r", ONE_AT_A_TIME);
    world_settle();
    node_fail("n000");
    node_label(0, PREFIX "ignore", "true");
    world_settle();

    /* The second fails before its cordon. */
    node_fail("n001");
    world_annotate("n001", PREFIX "cordon_r", NULL);
    node_set_cordon(1, false);
    node_label(0, PREFIX "ignore", "false");
    world_settle();

    world_reset_batch("r");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.grant.noDrain"), "");
}
