/* `after`, `soak`, `approval` and `stopScope`. */
#include "coordinator/core/soak.h"
#include "tests/unit/coordinator/world.h"

#define DAY (24 * USEC_PER_HOUR)
#define AFTER ",'after':['canary']"
#define SOAK ",'soak':'24h'"
#define MANUAL ",'approval':'Manual'"
#define STRICT ",'strategy':{'fixed':{'failureThreshold':1}}"
#define RUNTIME_TAINT \
    "{'spec':{'taints':[{'key':'" API_GROUP "','value':'runtime-required','effect':'NoSchedule'}]}}"

static void node_set_ring(const char *node, const char *ring) {
    world_patch(SHELF_NODES, node, "{'metadata':{'labels':{'ring':'%s'}}}", ring);
}

static void node_set_ready(const char *node, bool ready) {
    world_patch(SHELF_NODES, node, "{'status':{'conditions':[{'type':'Ready','status':'%s'}]}}",
                ready ? "True" : "False");
    world_settle();
}

/* The last `canaries` nodes are the canaries, so that age alone would take them last. */
static void start(unsigned nodes, unsigned canaries, const char *canary, const char *rest, const char *top) {
    _cleanup_free_ char *spec = xasprintf(
        "'compartments':[{'name':'canary','selector':{'matchLabels':{'ring':'canary'}},'budget':{'count':1}%s}],"
        "'default':{'budget':{'count':1}%s}%s",
        canary, rest, top);

    world_start(nodes);
    for (unsigned i = nodes - canaries; i < nodes; i++)
        node_set_ring(node_name(i), "canary");
    world_add_policy("p", spec);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'deploymentPolicy':'p'");
    world_settle();
}

static void succeed(const char *node) {
    node_succeed(node);
    world_settle();
}

static void start_soaking(const char *rest) {
    start(3, 1, SOAK, rest, "");
    succeed("n002");
}

static void approve(void) {
    world_patch(SHELF_NODEWRIGHTS, "r", "{'status':{'rollout':{'approvals':{'__default__':'%s'}}}}",
                text_at(SHELF_NODEWRIGHTS, "r", "status.rollout.revision"));
    world_settle();
}

static void set_version(const char *version) {
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'version':'%s'}}}}", version);
    world_settle();
}

static void reset_canary_batch(void) {
    world_patch(SHELF_NODEWRIGHTS, "r",
                "{'status':{'compartmentStatuses':{'canary':{'batchState':{'marker':null}}}}}");
    world_settle();
}

#define assert_waits_for(reason)                                          \
    do {                                                                  \
        ck_assert_str_eq(world_working_text(), "");                       \
        ck_assert_str_eq(condition_of("r", "Waiting", "reason"), reason); \
    } while (false)

TEST(a_compartment_starts_when_those_before_it_are_complete) {
    start(4, 2, "", AFTER, "");
    ck_assert_str_eq(world_working_text(), "n002");
    assert_contains(condition_of("r", "Waiting", "message"), "n000, n001: waiting for compartment canary");

    succeed("n002");
    node_succeed_unready("n003");
    world_settle();
    ck_assert_str_eq(world_working_text(), "");

    node_become_ready("n003");
    ck_assert_str_eq(world_finish(), "1 1");
}

TEST(a_soak_holds_to_its_end_and_writes_nothing) {
    start_soaking(AFTER);
    unsigned writes = world.writes;

    world_wait(DAY - 1);
    assert_waits_for("Soaking");
    ck_assert_uint_eq(world.writes, writes);
    ck_assert_str_eq(status_of("r"), "waiting");
    ck_assert_str_eq(condition_of("r", "Reconciling", "status"), "True");

    world_wait(1);
    ck_assert_str_eq(world_working_text(), "n000");
}

TEST(an_urgent_resource_skips_the_soak_but_not_the_approval) {
    start_soaking(AFTER MANUAL);
    assert_waits_for("Soaking");

    world_patch(SHELF_NODEWRIGHTS, "r", "{'metadata':{'annotations':{'" PREFIX "urgent':'true'}}}");
    world_settle();
    assert_waits_for("WaitingForApproval");
}

TEST(a_new_revision_needs_its_own_soak_and_approval_and_so_does_a_return) {
    start_soaking(AFTER MANUAL);
    approve();
    world_wait(DAY);
    ck_assert_str_eq(world_finish(), "1 1");

    set_version("2.0.0");
    succeed("n002");
    assert_waits_for("Soaking");
    world_wait(DAY);
    assert_waits_for("WaitingForApproval");
    approve();
    ck_assert_str_eq(world_finish(), "1 1");

    set_version("1.0.0");
    succeed("n002");
    world_wait(DAY);
    assert_waits_for("WaitingForApproval");
}

TEST(an_approval_of_another_revision_counts_for_nothing) {
    start(2, 0, "", MANUAL, "");
    world_patch(SHELF_NODEWRIGHTS, "r", "{'status':{'rollout':{'approvals':{'__default__':'r-old'}}}}");
    world_settle();

    assert_waits_for("WaitingForApproval");
    ck_assert_str_eq(text_at(SHELF_NODEWRIGHTS, "r", "status.rollout.approvals"), "");
}

TEST(a_compartment_with_no_node_proves_nothing) {
    start(2, 0, "", AFTER, "");
    world_wait(DAY);
    assert_waits_for("WaitingForCompartment");
    assert_contains(condition_of("r", "Waiting", "message"), "canary, which has no node");

    node_set_ring("n001", "canary");
    ck_assert_str_eq(world_finish(), "1 1");
}

TEST(an_ignored_canary_is_passed_over_unless_it_is_the_only_one) {
    start(3, 2, "", AFTER, "");
    world_patch(SHELF_NODES, "n002", "{'metadata':{'labels':{'" PREFIX "ignore':'true'}}}");
    succeed("n001");
    ck_assert_str_eq(world_working_text(), "n000");

    world_patch(SHELF_NODES, "n001", "{'metadata':{'labels':{'" PREFIX "ignore':'true'}}}");
    succeed("n000");
    set_version("2.0.0");
    assert_contains(condition_of("r", "Waiting", "message"), "canary, which has no node");
}

TEST(a_compartment_with_no_work_lets_none_pass_those_before_it) {
    start(3, 1, "", "", "");
    ck_assert_str_eq(world_finish(), "2 1");
    world_add_node("first");
    node_set_ring("first", "first");
    world_add_node("last");
    world_patch(SHELF_POLICIES, "p",
                "{'spec':{'default':{'after':['canary']},'compartments':["
                "{'name':'first','selector':{'matchLabels':{'ring':'first'}},'budget':{'count':1}},"
                "{'name':'canary','selector':{'matchLabels':{'ring':'canary'}},'budget':{'count':1},"
                "'after':['first']}]}}");
    ck_assert_str_eq(world_finish(), "1 1");
}

TEST(a_node_that_joins_a_passed_canary_holds_nobody_back) {
    start_soaking(AFTER);
    world_wait(DAY);
    world_add_node("late");
    node_set_ring("late", "canary");
    succeed("n000");

    ck_assert_str_eq(world_working_text(), "late n001");
}

TEST(a_node_that_joins_in_the_soak_must_complete_but_does_not_restart_it) {
    start_soaking(AFTER);
    world_wait(DAY / 2);
    world_add_node("late");
    node_set_ring("late", "canary");
    world_settle();
    world_wait(USEC_PER_MINUTE);
    succeed("late");
    assert_waits_for("Soaking");

    world_wait(DAY / 2);
    ck_assert_str_eq(world_working_text(), "n000");
}

TEST(a_soak_that_no_node_has_been_through_starts_again) {
    start_soaking(AFTER);
    world_wait(DAY / 2);
    node_set_ring("n001", "canary");
    world_settle();
    succeed("n001");
    node_set_ring("n002", "other");
    world_settle();

    world_wait(DAY - 1);
    assert_waits_for("Soaking");
}

TEST(a_new_node_waits_for_no_soak_or_approval_of_a_revision_that_changed_nothing) {
    start_soaking(AFTER MANUAL);
    approve();
    world_wait(DAY);
    ck_assert_str_eq(world_finish(), "1 1");
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'stageTimeout':'5m'}}}}");
    world_settle();

    world_add_node("old");
    world_settle();
    assert_waits_for("WaitingForApproval");

    world_add_node("new");
    world_patch(SHELF_NODES, "new", RUNTIME_TAINT);
    world_settle();
    ck_assert_str_eq(world_working_text(), "new");
}

TEST(a_new_node_does_not_get_a_revision_that_is_unproved) {
    start_soaking(AFTER MANUAL);
    world_patch(SHELF_NODES, "n000", RUNTIME_TAINT);
    world_settle();
    assert_waits_for("Soaking");
    world_wait(DAY);
    assert_waits_for("WaitingForApproval");
}

TEST(a_reset_of_all_canaries_soaks_them_again) {
    start_soaking(AFTER);
    world_wait(DAY);
    ck_assert_str_eq(world_finish(), "1 1");

    for (unsigned i = 0; i < 3; i++)
        world_patch(SHELF_ASSIGNMENTS, node_name(i),
                    "{'spec':{'requests':[{'number':1,'type':'Reset','resource':'r'}]}}");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n002");
    succeed("n002");
    assert_waits_for("Soaking");
}

TEST(a_deletion_goes_in_order_with_no_soak_and_no_approval) {
    start_soaking(AFTER MANUAL);
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'uninstall':{'enabled':true}}}}}");
    world_settle();
    approve();
    world_wait(DAY);
    ck_assert_str_eq(world_finish(), "1 1");
    world_patch(SHELF_NODEWRIGHTS, "r", "{'status':{'rollout':{'approvals':null}}}");

    world_delete(SHELF_NODEWRIGHTS, "r");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n002");
    ck_assert_str_eq(world_finish(), "1 1 1");
    ck_assert_ptr_null(world_get(SHELF_NODEWRIGHTS, "r"));
}

TEST(a_canary_that_stays_unready_in_its_soak_stops_the_rollout_until_a_retry) {
    start_soaking(AFTER);
    node_set_ready("n002", false);
    world_wait(SOAK_GRACE_MAX);
    node_set_ready("n002", true);
    world_wait(2 * DAY);

    assert_waits_for("WaitingForCompartment");
    ck_assert_str_eq(status_of("r"), "erroring");
    ck_assert_str_eq(label_of("n002", PREFIX "status"), "erroring");
    assert_contains(condition_of("r", "RolloutStopped", "message"),
                    "canary has failed its soak. n002: turned unhealthy in its soak: the Node is not Ready");
    ck_assert_str_eq(condition_of("r", "Stalled", "reason"), "RolloutStopped");
    ck_assert(string_list_contains(&world.events, "UnhealthyInSoak"));

    reset_canary_batch();
    world_wait(DAY - 1);
    assert_waits_for("Soaking");
    world_wait(1);
    ck_assert_str_eq(world_finish(), "1 1");
}

TEST(a_quarantine_fails_a_soak) {
    start_soaking(AFTER);
    world_annotate("n002", "quarantineHealthEvent", "[{}]");
    world_settle();
    world_wait(SOAK_GRACE_MAX);

    assert_contains(condition_of("r", "Stalled", "message"), "NVSentinel has quarantined it");
}

TEST(what_the_agent_finds_fails_a_soak_and_stays_text) {
    start_soaking(AFTER);
    world_patch(SHELF_ASSIGNMENTS, "n002", "{'status':{'soakFaults':'it has 7 of 8 \\u001b[2J'}}");
    world_settle();
    world_wait(SOAK_GRACE_MAX);

    assert_contains(condition_of("r", "Stalled", "message"), "in its soak: it has 7 of 8 \\x1b[2J");
}

TEST(a_soak_that_the_agent_has_never_watched_does_not_end) {
    start(3, 1, SOAK, AFTER, "");
    string_list_add(&world.absent_agents, "n002");
    succeed("n002");
    world_wait(DAY);
    assert_waits_for("Soaking");
    assert_contains(condition_of("r", "Waiting", "message"), "the agent of n002");

    string_list_done(&world.absent_agents);
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n002", "spec.soak"), "");
}

TEST(a_short_lapse_delays_the_end_of_a_soak_and_fails_nothing) {
    start_soaking(AFTER);
    world_wait(DAY - USEC_PER_SEC);
    node_set_ready("n002", false);
    world_wait(SOAK_GRACE_MAX - 1);
    assert_waits_for("Soaking");
    assert_contains(condition_of("r", "Waiting", "message"), "n002 is unhealthy");

    node_set_ready("n002", true);
    ck_assert_str_eq(world_working_text(), "n000");
}

TEST(a_canary_that_is_down_when_its_soak_would_begin_is_named) {
    start(4, 2, SOAK, AFTER, "");
    succeed("n002");
    node_set_ready("n002", false);
    succeed("n003");

    assert_waits_for("Soaking");
    assert_contains(condition_of("r", "Waiting", "message"), "n002 is unhealthy");

    world_wait(SOAK_GRACE_MAX);
    assert_contains(condition_of("r", "Waiting", "message"), "waiting for compartment canary to complete");
}

TEST(the_first_canary_soaks_while_the_second_works) {
    start(4, 3, SOAK, AFTER, "");
    succeed("n001");
    node_set_ready("n001", false);
    world_wait(SOAK_GRACE_MAX);
    succeed("n002");

    ck_assert_str_eq(world_working_text(), "");
    assert_contains(condition_of("r", "Stalled", "message"), "n001: turned unhealthy");
}

TEST(a_reboot_for_another_resource_fails_no_soak) {
    start_soaking(AFTER);
    world_add_resource(KIND_NODEWRIGHT, "other", TOOL ",'nodeSelectors':{'matchLabels':{'ring':'canary'}}");
    world_settle();
    node_set_ready("n002", false);
    world_wait(2 * SOAK_GRACE_MAX);

    ck_assert_str_eq(condition_of("r", "RolloutStopped", "status"), "");
}

TEST_LOOP(no_soak_ends_while_a_canary_is_down_or_unhealthy_after_another_resources_work, 2) {
    start_soaking(AFTER);
    world_add_resource(KIND_NODEWRIGHT, "other", TOOL ",'nodeSelectors':{'matchLabels':{'ring':'canary'}}");
    world_settle();
    node_succeed("n002");

    _cleanup_(report_done) Report report = node_report("n002"), finished = node_report("n002");
    ResourceReport *other = (ResourceReport *) report_find(&report, "other");
    other->holds_place = true;
    if (_i)
        *LIST_ADD(&other->failures) =
            (Failure){ xstrdup("NodeUnhealthy"), xstrdup("it has 7 of 8"), .exit_code = -1 };
    node_put_report("n002", &report);
    node_set_ready("n002", _i);
    world_wait(DAY);
    ck_assert_str_eq(condition_of("r", "Waiting", "reason"), "Soaking");
    assert_contains(condition_of("r", "Waiting", "message"), "n002 is unhealthy");

    node_put_report("n002", &finished);
    node_set_ready("n002", true);
    assert_contains(world_working_text(), "n000");
}

TEST(a_canary_that_is_deleted_in_its_soak_is_lost) {
    start(3, 2, SOAK, AFTER, "");
    ck_assert_str_eq(world_finish(), "1 1");
    json_object_del(world.shelves[SHELF_NODES], "n002");
    world_wait(DAY);

    assert_waits_for("WaitingForCompartment");
    assert_contains(condition_of("r", "RolloutStopped", "message"),
                    "failed its soak. n002: its Node was deleted");

    reset_canary_batch();
    world_wait(DAY);
    ck_assert_str_eq(world_working_text(), "n000");
}

TEST(a_healthy_canary_that_an_autoscaler_removes_fails_nothing) {
    start(3, 2, SOAK, AFTER, "");
    ck_assert_str_eq(world_finish(), "1 1");
    world_patch(SHELF_NODES, "n002",
                "{'spec':{'taints':[{'key':'karpenter.sh/disrupted','effect':'NoSchedule'}]}}");
    world_settle();
    json_object_del(world.shelves[SHELF_NODES], "n002");
    world_wait(DAY);

    ck_assert_str_eq(world_working_text(), "n000");
}

TEST(a_stop_of_one_compartment_is_no_stall_while_another_goes_on) {
    start(4, 2, STRICT, "", "");
    node_fail("n002");
    succeed("n000");
    ck_assert_str_eq(world_working_text(), "n001");
    ck_assert_str_eq(condition_of("r", "Stalled", "status"), "");

    succeed("n001");
    ck_assert_str_eq(condition_of("r", "Stalled", "status"), "True");
    ck_assert_str_eq(condition_of("r", "Reconciling", "status"), "");
}

TEST(a_stop_is_no_stall_while_another_compartment_waits_for_an_approval) {
    start(2, 1, STRICT, MANUAL, "");
    node_fail("n001");
    world_settle();

    ck_assert_str_eq(condition_of("r", "Stalled", "status"), "");
}

static void check_failure_holds_all(const char *canary, const char *reason) {
    start(4, 2, canary, "", ",'stopScope':'Rollout'");
    node_fail("n002");
    succeed("n000");
    assert_waits_for(reason);
    ck_assert_str_eq(condition_of("r", "Stalled", "status"), "True");

    reset_canary_batch();
    ck_assert_str_eq(world_finish(), "2 1");
}

TEST(under_the_scope_of_the_rollout_one_stop_holds_all) {
    check_failure_holds_all(STRICT, "RolloutStopped");
}

TEST(under_the_scope_of_the_rollout_an_exhausted_budget_holds_all) {
    check_failure_holds_all("", "BudgetExhausted");
}

TEST(no_node_is_admitted_in_the_reconcile_that_scores_the_stop) {
    start(4, 2, STRICT, "", ",'stopScope':'Rollout'");
    world_patch(SHELF_POLICIES, "p",
                "{'spec':{'compartments':[{'name':'canary','selector':{'matchLabels':{'ring':'canary'}},"
                "'budget':{'count':2}" STRICT "}]}}");
    node_fail("n002");
    succeed("n000");

    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n001", "spec.serial"),
                     text_at(SHELF_ASSIGNMENTS, "n003", "spec.serial"));
    assert_waits_for("RolloutStopped");
}

TEST(a_bad_order_holds_all_work_and_names_the_field) {
    static const struct {
        const char *canary, *rest, *top, *fault;
    } cases[] = {
        { "", ",'after':['canry']", "", "spec.default.after: there is no compartment \"canry\"" },
        { ",'after':['default']", "", "", "spec.default is called __default__" },
        { AFTER, "", "", "spec.compartments[canary].after: names the compartment itself" },
        { ",'after':['__default__']", AFTER, "", "spec.compartments[canary].after: forms a cycle" },
        { ",'soak':'1d'", "", "", "soak" },
        { "", ",'approval':'manual'", "", "approval" },
        { "", "", ",'stopScope':'All'", "stopScope" },
    };

    start(2, 1, "", MANUAL, "");
    succeed("n001");
    ARRAY_FOREACH(each, cases) {
        _cleanup_free_ char *spec = xasprintf(
            "'compartments':[{'name':'canary','budget':{'count':1}%s}],'default':{'budget':{'count':1}%s}%s",
            each->canary, each->rest, each->top);

        world_add_policy("p", spec);
        world_settle();
        assert_waits_for("DeploymentPolicyNotFound");
        assert_contains(condition_of("r", "Stalled", "message"), each->fault);
    }
}

TEST(a_nodewright_with_other_packages_inherits_no_soak_from_its_skyhook) {
    start(2, 1, SOAK, AFTER, "");
    json_object_del(world.shelves[SHELF_NODEWRIGHTS], "r");
    world_add(SHELF_SKYHOOKS, "r",
              test_json("{'spec':{" TOOL
                        "},'status':{'compartmentStatuses':{'canary':{'soak':{'passed':true}}}}}"));
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'deploymentPolicy':'p'");
    world_settle();

    ck_assert_str_eq(world_working_text(), "n001");
}
