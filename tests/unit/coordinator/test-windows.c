/* Windows and freezes, as the coordinator applies them. The world starts on Friday 2027-01-15 at 08:00 UTC.
 */
#include "tests/unit/coordinator/world.h"

#define NO_INTERRUPT "'packages':{'tool':{'image':'r/tool','version':'1.0.0'}}"
#define ONE_AT_A_TIME TOOL ",'interruptionBudget':{'count':1}"
#define NINE_TO_TEN "'windows':[{'name':'morning','start':'09:00','duration':'1h'}]"
#define FREEZE(from, until) "'freezes':[{'name':'launch','from':'" from "','until':'" until "'}]"

static const char *deadline_of(const char *node) {
    return text_at(SHELF_ASSIGNMENTS, node, "spec.content.notAfter");
}

static void node_succeed_after(const char *node, usec_t duration) {
    node_succeed(node);

    Report report = node_report(node);
    report.resources.items->work_start = world.now.wall - duration;
    report.resources.items->work_end = world.now.wall;
    node_put_report(node, &report);
    world_settle();
}

static void node_give_place_back(const char *node) {
    Report report = node_report(node);
    ResourceReport *resource = report.resources.items;

    report.finished = resource->returned = resource->untouched = true;
    resource->holds_place = false;
    ck_assert_int_eq(timestamp_parse(deadline_of(node), &resource->missed_deadline), 0);
    node_put_report(node, &report);
    world_annotate(node, PREFIX "cordon_r", NULL);
    world_patch(SHELF_NODES, node, "{'spec':null}");
    world_settle();
}

TEST(a_disruptive_visit_waits_for_the_window_and_is_given_its_close) {
    world_start(2);
    world_set_maintenance(NINE_TO_TEN);
    world_add_resource(KIND_NODEWRIGHT, "r", ONE_AT_A_TIME);
    world_settle();
    ck_assert_str_eq(condition_of("r", "Waiting", "reason"), "OutsideWindow");
    ck_assert_str_eq(condition_of("r", "Waiting", "message"),
                     "n000, n001: waiting for the window morning until 2027-01-15T09:00:00Z.");

    world_wait(USEC_PER_HOUR - 1);
    ck_assert_str_eq(world_working_text(), "");
    world_wait(1);
    ck_assert_str_eq(world_working_text(), "n000");
    ck_assert_str_eq(deadline_of("n000"), "2027-01-15T10:00:00Z");
}

TEST(a_window_holds_only_the_nodes_that_it_selects_and_only_work_that_drains) {
    world_start(2);
    world_set_maintenance("'windows':[{'name':'w','start':'09:00','duration':'1h',"
                          "'nodeSelector':{'matchLabels':{'name':'n000'}}}]");
    world_add_resource(KIND_NODEWRIGHT, "a", NO_INTERRUPT);
    world_add_resource(KIND_NODEWRIGHT, "b", TOOL_AT_ONCE);
    ck_assert_str_eq(world_finish(), "2 1");
    assert_contains(condition_of("b", "Waiting", "message"), "n000: waiting for the window w");
}

TEST(a_freeze_holds_all_work_until_the_first_opening_after_it) {
    world_start(1);
    world_set_maintenance(NINE_TO_TEN "," FREEZE("2027-01-01T00:00:00Z", "2027-01-17T12:00:00Z"));
    world_add_resource(KIND_NODEWRIGHT, "a", NO_INTERRUPT);
    world_settle();
    ck_assert_str_eq(condition_of("a", "Waiting", "reason"), "Frozen");
    assert_contains(condition_of("a", "Waiting", "message"),
                    "launch holds it back until 2027-01-17T12:00:00Z");

    world_patch(SHELF_NODEWRIGHTS, "a", "{'spec':{" TOOL "}}");
    world_settle();
    assert_contains(condition_of("a", "Waiting", "message"), "until 2027-01-18T09:00:00Z");
}

TEST(new_nodes_and_urgent_resources_pass_with_no_deadline) {
    world_start(2);
    world_patch(SHELF_NODES, "n001",
                "{'spec':{'taints':[{'key':'" API_GROUP
                "','value':'runtime-required','effect':'NoSchedule'}]}}");
    world_set_maintenance(NINE_TO_TEN "," FREEZE("2027-01-01T00:00:00Z", "2027-02-01T00:00:00Z"));
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE ",'runtimeRequired':true");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001");
    ck_assert_str_eq(deadline_of("n001"), "");

    world_patch(SHELF_NODEWRIGHTS, "r", "{'metadata':{'annotations':{'" PREFIX "urgent':'true'}}}");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000 n001");
    ck_assert_str_eq(deadline_of("n000"), "");
}

TEST(a_node_of_a_running_cluster_is_not_new_because_it_has_been_tainted) {
    world_start(1);
    world_set_maintenance(NINE_TO_TEN);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE ",'runtimeRequired':true,'autoTaintNewNodes':true");
    world_add_node("young");
    world_patch(SHELF_NODES, "young", "{'metadata':{'creationTimestamp':'2100-01-01T00:00:00Z'}}");
    world_settle();
    ck_assert_str_eq(world_working_text(), "young");
}

TEST(no_node_starts_that_would_not_finish_before_the_close) {
    world_start(3);
    world_set_maintenance(NINE_TO_TEN);
    world_add_resource(KIND_NODEWRIGHT, "r", ONE_AT_A_TIME);
    world_wait(80 * USEC_PER_MINUTE);
    node_succeed_after("n000", 25 * USEC_PER_MINUTE);
    ck_assert_str_eq(world_working_text(), "n001");

    world_wait(16 * USEC_PER_MINUTE);
    node_succeed_after("n001", 25 * USEC_PER_MINUTE);
    ck_assert_str_eq(world_working_text(), "");
    assert_contains(
        condition_of("r", "Waiting", "message"),
        "would not end before the close, so it waits for the window morning until 2027-01-16T09:00:00Z");
}

TEST(windows_that_are_all_too_short_are_said_to_be) {
    world_start(2);
    world_set_maintenance(NINE_TO_TEN);
    world_add_resource(KIND_NODEWRIGHT, "r", ONE_AT_A_TIME);
    world_wait(USEC_PER_HOUR);
    node_succeed_after("n000", 59 * USEC_PER_MINUTE);
    assert_contains(condition_of("r", "Waiting", "message"), "no window stays open for as long");

    world_wait(5 * USEC_PER_MINUTE);
    world_set_maintenance("'windows':[{'name':'morning','start':'09:00','duration':'1h'},"
                          "{'name':'long','days':['Sun'],'start':'00:00','duration':'3h'}]");
    world_settle();
    assert_contains(condition_of("r", "Waiting", "message"), "the window long until 2027-01-17T00:00:00Z");
}

TEST(a_place_that_is_given_back_is_no_success_and_other_nodes_go_first_in_the_next_window) {
    world_start(3);
    world_set_maintenance("'windows':[{'name':'morning','start':'08:00','duration':'1m'}]");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_settle();
    world_wait(USEC_PER_MINUTE);
    node_give_place_back("n000");
    ck_assert_str_eq(batch_state_of("r"), "batch 1, completed 0, failed 0, in a row 0");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.places"), "");

    world_wait(24 * USEC_PER_HOUR - USEC_PER_MINUTE);
    ck_assert_str_eq(world_working_text(), "n001");
    ck_assert_str_eq(world_finish(), "1 1 1");
}

TEST(a_node_that_went_down_while_it_was_only_draining_is_not_repaired_after_the_close) {
    world_start(1);
    world_set_maintenance("'windows':[{'name':'morning','start':'08:00','duration':'1m'}]");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_settle();
    world_patch(SHELF_NODES, "n000", "{'status':{'conditions':[{'type':'Ready','status':'False'}]}}");
    world_wait(USEC_PER_MINUTE);
    node_give_place_back("n000");
    world_wait(USEC_PER_MINUTE);

    ck_assert_str_eq(world_working_text(), "");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.places"), "");
    ck_assert_str_eq(condition_of("r", "Waiting", "reason"), "OutsideWindow");
}

TEST(a_host_whose_clock_is_ahead_is_not_offered_the_same_window_again) {
    world_start(2);
    world_set_maintenance(NINE_TO_TEN);
    world_add_resource(KIND_NODEWRIGHT, "r", ONE_AT_A_TIME);
    world_wait(USEC_PER_HOUR);
    node_give_place_back("n000");
    ck_assert_str_eq(world_working_text(), "n001");
    assert_contains(condition_of("r", "Waiting", "message"), "its host's clock");
}

TEST(a_freeze_that_is_declared_reaches_a_node_at_work_and_a_broken_policy_takes_nothing_back) {
    world_start(1);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_settle();
    ck_assert_str_eq(deadline_of("n000"), "");

    world_set_maintenance(
        FREEZE("2027-01-15T08:10:00Z",
               "2027-02-01T00:00:00Z") ",'protectedPods':[{'matchLabels':{'job':'training'}}]");
    world_settle();
    world_set_maintenance("'protectedPods':[{}]");
    world_settle();
    ck_assert_str_eq(deadline_of("n000"), "2027-01-15T08:10:00Z");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.content.protectedPods"),
                     "[{'matchLabels':{'job':'training'}}]");
}

TEST(a_stop_is_shown_ahead_of_a_closed_window) {
    world_start(2);
    world_set_maintenance(NINE_TO_TEN);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_wait(USEC_PER_HOUR);
    node_fail("n000");
    world_wait(2 * USEC_PER_HOUR);
    ck_assert_str_eq(condition_of("r", "Waiting", "reason"), "RolloutStopped");
}

TEST(a_calendar_that_does_not_open_within_a_year_shows_in_the_policy) {
    world_start(1);
    world_set_maintenance(FREEZE("2027-01-01T00:00:00Z", "2027-02-01T00:00:00Z"));
    world_settle();
    assert_contains(text_at(SHELF_MAINTENANCE, MAINTENANCE_NAME, "status.conditions"), "'reason':'Valid'");

    world_set_maintenance(NINE_TO_TEN "," FREEZE("2027-01-01T00:00:00Z", "9999-12-31T00:00:00Z"));
    world_settle();
    assert_contains(text_at(SHELF_MAINTENANCE, MAINTENANCE_NAME, "status.conditions"),
                    "'reason':'NeverOpens'");
    assert_contains(text_at(SHELF_MAINTENANCE, MAINTENANCE_NAME, "status.conditions"), "n000");
}

TEST(a_calendar_never_opens_if_such_a_freeze_begins_before_its_next_window) {
    world_start(1);
    world_set_maintenance(NINE_TO_TEN "," FREEZE("2027-01-15T08:30:00Z", "9999-12-31T00:00:00Z"));
    world_settle();
    assert_contains(text_at(SHELF_MAINTENANCE, MAINTENANCE_NAME, "status.conditions"),
                    "'reason':'NeverOpens'");
}

TEST(work_that_is_handed_back_before_the_kubelet_reports_is_no_repair) {
    world_start(1);
    world_set_maintenance("'windows':[{'name':'morning','start':'08:00','duration':'1m'}]");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_settle();
    world_wait(USEC_PER_MINUTE);
    world_patch(SHELF_NODES, "n000", "{'status':{'nodeInfo':{'bootID':'former'}}}");

    /* It has finished a package that needs no drain. */
    Report report = node_report("n000");
    report.finished = report.resources.items->returned = true;
    report.resources.items->holds_place = false;
    node_put_report("n000", &report);
    world_annotate("n000", PREFIX "cordon_r", NULL);
    world_settle();
    world_wait(USEC_PER_MINUTE);
    ck_assert_str_eq(world_working_text(), "");

    node_become_ready("n000");
    world_settle();
    ck_assert_str_eq(condition_of("r", "Waiting", "reason"), "OutsideWindow");
}

TEST(a_node_that_is_tainted_again_after_a_boot_does_not_wait_for_the_window) {
    world_start(1);
    world_patch(SHELF_NODES, "n000", "{'metadata':{'labels':{'" PREFIX "bootstrapped':'true'}}}");
    world_set_maintenance(NINE_TO_TEN);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'runtimeRequired':true,'autoTaintNewNodes':true");
    world.settings.reapply_on_reboot = true;
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000");
}
