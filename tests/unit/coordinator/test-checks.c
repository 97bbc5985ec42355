/* What the coordinator asks of idle nodes, and what it makes of their checks. */
#include "common/api/sealed-values.h"
#include "common/plan/inputs.h"
#include "common/plan/plan.h"
#include "tests/unit/coordinator/world.h"

#define TOOL_WITH(more) \
    "'packages':{'tool':{'image':'r/tool','version':'1.0.0','interrupt':{'type':'reboot'}" more "}}"
#define HOURLY ",'verify':{'interval':'1h'}"
#define SECRET(key) ",'env':[{'name':'A','valueFrom':{'secretKeyRef':{'name':'s','key':'" key "'}}}]"

static void install(unsigned nodes, const char *spec) {
    world_start(nodes);
    world_add_resource(KIND_NODEWRIGHT, "r", "%s", spec);
    world_settle();
    (void) world_finish();
}

static const Package *tool(void) {
    return revision_find(&world.cluster.resources[KIND_NODEWRIGHT].items[0].revision, "tool");
}

static void node_find(const char *node, CheckVerdict verdict, bool before_work) {
    Report report = node_report(node);
    ResourceReport *resource = report_find(&report, "r");

    check_result_list_done(&resource->checks);
    *LIST_ADD(&resource->checks) = (CheckResult){
        xstrdup("tool"),
        xstrdup("1.0.0"),
        verdict,
        before_work ? package_inputs(tool()) : NULL,
        .message = xstrdup("step x.sh of apply-check exited with 1"),
    };
    LIST_FOREACH(entry, resource->entries)
        entry->drifted = verdict == CHECK_FAILED;
    node_put_report(node, &report);
    world_settle();
}

static const char *node_condition(const char *node) {
    const json_t *condition;
    size_t i;

    json_array_foreach(json_at(world_get(SHELF_NODES, node), "status.conditions"), i, condition)
        if (streq(json_string_at(condition, "type"), PREFIX "r/Drifted"))
            return json_string_at(condition, "message");
    return "";
}

static const char *request_of(const char *node) {
    return text_at(SHELF_ASSIGNMENTS, node, "spec.checks.r.packages.tool.version");
}

static unsigned rollout_writes(const char *name, const char *spec) {
    unsigned before = world.writes;

    world_add_resource(KIND_NODEWRIGHT, name, "%s", spec);
    world_settle();
    (void) world_finish();
    return world.writes - before;
}

TEST(regular_checks_cost_a_rollout_no_write_and_none_at_rest) {
    install(3, TOOL_WITH(""));
    unsigned plain = rollout_writes("s", TOOL_WITH(""));

    world_delete(SHELF_NODEWRIGHTS, "s");
    world_settle();
    ck_assert_uint_eq(rollout_writes("t", TOOL_WITH(HOURLY)), plain);
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n002", "spec.checks.t.packages.tool.interval"), "1h");

    unsigned writes = world.writes;
    world_wait(3 * USEC_PER_HOUR);
    ck_assert_uint_eq(world.writes, writes);
}

TEST(no_checks_run_in_a_pause_or_on_an_ignored_node) {
    install(2, TOOL_WITH(HOURLY));
    world_patch(SHELF_NODES, "n000", "{'metadata':{'labels':{'" PREFIX "ignore':'true'}}}");
    world_settle();
    ck_assert_str_eq(request_of("n000"), "");
    ck_assert_str_eq(request_of("n001"), "1.0.0");

    world_annotate_resource("r", "pause", "true");
    world_settle();
    ck_assert_str_eq(request_of("n001"), "");
    world_annotate_resource("r", "pause", NULL);
    world_settle();
    ck_assert_str_eq(request_of("n001"), "1.0.0");
}

TEST(with_no_interval_a_node_may_check_only_while_it_is_asked) {
    install(1, TOOL_WITH(",'verify':{}"));
    ck_assert_str_eq(request_of("n000"), "");
    ck_assert_str_eq(condition_of("r", "Drifted", "status"), "");

    world_patch(SHELF_ASSIGNMENTS, "n000", "{'spec':{'checksAsked':{'r':'x','gone':'y'}}}");
    world_settle();
    ck_assert_str_eq(request_of("n000"), "1.0.0");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.checksAsked.gone"), "");

    Report report = node_report("n000");
    report.resources.items[0].checks_answered = xstrdup("x");
    node_put_report("n000", &report);
    world_settle();
    ck_assert_str_eq(request_of("n000"), "");
}

TEST(a_standing_request_lists_every_package_that_a_question_would_cover) {
    install(1, "'packages':{'other':{'image':'r/other','version':'1.0.0'" HOURLY "},"
               "'tool':{'image':'r/tool','version':'1.0.0','verify':{}}}");
    ck_assert_str_eq(request_of("n000"), "1.0.0");
}

TEST(an_idle_node_keeps_only_the_secrets_of_packages_that_it_checks) {
    _cleanup_(grant_values_done) GrantValues values = {};
    _cleanup_(key_pair_done) KeyPair key = key_pair_generate();
    Error err;

    install(1, "'packages':{'other':{'image':'r/other','version':'1.0.0'" SECRET(
                   "b") "},"
                        "'tool':{'image':'r/tool','version':'1.0.0'" SECRET("a") HOURLY "}}");
    world_add(SHELF_SECRETS, "s", test_json("{'data':{'a':'b25l','b':'dHdv'}}"));
    world_patch(SHELF_ASSIGNMENTS, "n000", "{'status':{'publicKey':'%s'}}", key.public_key);
    world_settle();
    assert_ok(grant_values_unseal(text_at(SHELF_ASSIGNMENTS, "n000", "spec.content.values.sealed"), &key,
                                  &values, &err));
    ck_assert_uint_eq(values.secrets.n, 1);
    ck_assert_str_eq(values.secrets.items[0].key, "s/a");

    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'verify':null}}}}");
    world_settle();
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.content.values.sealed"), "");
}

TEST(drift_shows_on_the_resource_and_the_node_and_is_announced_once) {
    install(2, TOOL_WITH(HOURLY));
    ck_assert_str_eq(condition_of("r", "Drifted", "reason"), "NotChecked");
    world_set_maintenance("'notifications':[{'name':'chat','format':'CloudEvents','url':'http://chat'}]");

    node_find("n000", CHECK_PASSED, false);
    node_find("n001", CHECK_FAILED, false);
    world_wait(USEC_PER_HOUR);
    ck_assert_str_eq(condition_of("r", "Drifted", "message"),
                     "n001: tool: step x.sh of apply-check exited with 1.");
    ck_assert_str_eq(node_condition("n001"), "tool: step x.sh of apply-check exited with 1");
    ck_assert_str_eq(node_condition("n000"), "");
    ck_assert_str_eq(status_of("r"), "complete");

    const Outbox *outbox = &world.cluster.resources[KIND_NODEWRIGHT].items[0].status.outbox;
    ck_assert_uint_eq(outbox->pending.n, 1);
    ck_assert_int_eq(outbox->pending.items[0].type, NOTICE_DRIFT_FOUND);

    node_find("n001", CHECK_PASSED, false);
    ck_assert_str_eq(condition_of("r", "Drifted", "status"), "False");
    ck_assert_str_eq(node_condition("n001"), "");
}

static const struct {
    CheckVerdict verdict;
    const char *reason;
} no_verdicts[] = { { CHECK_ERROR, "CheckError" }, { CHECK_MISSING, "NotCheckable" } };

TEST_EACH(a_package_that_cannot_be_checked_is_never_clean, no_verdicts) {
    install(2, TOOL_WITH(HOURLY));
    node_find("n000", CHECK_PASSED, false);
    node_find("n001", no_verdicts[_i].verdict, false);
    ck_assert_str_eq(condition_of("r", "Drifted", "status"), "Unknown");
    ck_assert_str_eq(condition_of("r", "Drifted", "reason"), no_verdicts[_i].reason);
}

TEST(repairs_keep_to_the_budget) {
    install(3, TOOL_WITH(",'verify':{'interval':'1h','onDrift':'Repair'}"));
    node_find("n002", CHECK_FAILED, false);
    node_find("n001", CHECK_FAILED, false);
    ck_assert_str_eq(world_working_text(), "n002");
    ck_assert_str_eq(world_finish(), "1 1");
}

static bool grant_forbids_drain(const char *node) {
    return json_is_true(json_at(world_get(SHELF_ASSIGNMENTS, node), "spec.grant.noDrain"));
}

TEST(checks_before_the_work_need_no_room_under_a_limit_and_a_drain_after_them_does) {
    world_start(2);
    world_patch(SHELF_NODES, "n001",
                "{'spec':{'unschedulable':true},'metadata':{'labels':{'" PREFIX "ignore':'true'}}}");
    world_set_maintenance("'limits':[{'name':'all','maxUnavailable':1}]");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_WITH(",'verify':{'beforeWork':true}"));
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000");
    ck_assert(grant_forbids_drain("n000"));

    node_find("n000", CHECK_FAILED, true);
    Report report = node_report("n000");
    report.resources.items[0].holds_place = false;
    report.resources.items[0].returned = report.finished = true;
    node_put_report("n000", &report);
    world_annotate("n000", PREFIX "cordon_r", NULL);
    world_patch(SHELF_NODES, "n000", "{'spec':{'unschedulable':false}}");
    world_settle();
    ck_assert_str_eq(world_working_text(), "");

    world_patch(SHELF_NODES, "n001", "{'spec':{'unschedulable':false}}");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000");
    ck_assert(!grant_forbids_drain("n000"));
}

TEST(a_node_that_fails_its_checks_does_not_drain_in_the_place_that_it_took_for_them) {
    world_start(1);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_WITH(",'verify':{'beforeWork':true}"));
    world_settle();
    node_find("n000", CHECK_FAILED, true);
    ck_assert(grant_forbids_drain("n000"));
}

TEST(an_edit_that_nothing_acts_on_names_the_nodes_and_the_command) {
    install(2, TOOL_WITH(""));
    ck_assert_str_eq(condition_of("r", "Outdated", "status"), "");

    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'env':[{'name':'A','value':'1'}]}}}}");
    world_settle();
    assert_contains(condition_of("r", "Outdated", "message"),
                    "n000, n001: tool was installed from another env.");
    assert_contains(condition_of("r", "Outdated", "message"), "kubectl nodewright reapply r");
    ck_assert_str_eq(status_of("r"), "complete");

    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'reapplyOn':['Env']}}}}");
    world_settle();
    ck_assert_str_eq(world_finish(), "1 1");
    ck_assert_str_eq(condition_of("r", "Outdated", "status"), "");
}

#define REPAIRED ",'verify':{'interval':'1h','onDrift':'Repair'}"

/* As the agent reports it, once the node is in `apply`. */
static void node_begin_apply(const char *node) {
    Report report = node_report(node);

    (void) plan_begin(&report_find(&report, "r")->entries, tool(), STAGE_APPLY);
    node_put_report(node, &report);
    world_settle();
}

TEST(a_reapply_leaves_no_node_under_the_cordon_that_is_meant_for_new_ones) {
    install(3, TOOL_WITH(",'reapplyOn':['Env']") ",'runtimeRequired':true,'autoTaintNewNodes':true,"
                                                 "'runtimeRequiredCordonAfter':true,"
                                                 "'interruptionBudget':{'count':1}");
    for (unsigned i = 0; i < 3; i++)
        world_patch(SHELF_NODES, node_name(i), "{'spec':{'unschedulable':null}}");
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'env':[{'name':'A','value':'1'}]}}}}");
    world_settle();

    unsigned cordoned = 0;
    for (unsigned i = 0; i < 3; i++) {
        const char *node = world_working_text();

        node_begin_apply(node);
        node_succeed(node);
        world_settle();
    }
    for (unsigned i = 0; i < 3; i++)
        cordoned += streq(text_at(SHELF_NODES, node_name(i), "spec.unschedulable"), "true");
    ck_assert_str_eq(status_of("r"), "complete");
    ck_assert_uint_eq(cordoned, 0);
}

TEST(nodes_that_were_spared_their_reboot_do_not_grow_the_batch_of_the_first_that_gets_it) {
    world_start(15);
    world_add_policy("p", "'default':{'budget':{'percent':100},"
                          "'strategy':{'exponential':{'initialBatch':1,'growthFactor':2}}}");
    world_add_resource(KIND_NODEWRIGHT, "r",
                       TOOL_WITH(",'verify':{'beforeWork':true}") ",'deploymentPolicy':'p'");
    world_settle();

    for (int batch = 0; batch < 3; batch++) {
        const StringList *spared = world_working();

        LIST_FOREACH(node, *spared) {
            ck_assert(grant_forbids_drain(*node));
            node_succeed(*node);
        }
        world_settle();
    }

    const StringList *asked = world_working();
    LIST_FOREACH(node, *asked)
        node_find(*node, CHECK_FAILED, true);
    LIST_FOREACH(node, *asked) {
        Report report = node_report(*node);

        report.resources.items[0].holds_place = false;
        report.resources.items[0].returned = report.resources.items[0].untouched = report.finished = true;
        node_put_report(*node, &report);
        world_annotate(*node, PREFIX "cordon_r", NULL);
        world_patch(SHELF_NODES, *node, "{'spec':{'unschedulable':false}}");
    }
    world_settle();
    ck_assert(!grant_forbids_drain(world_working()->items[0]));
    ck_assert_uint_eq(world_working()->n, 1);
}

TEST(a_repair_prefers_idle_nodes_however_old_the_revision_is) {
    install(1, TOOL_WITH(REPAIRED) ",'preferIdleFor':'72h'");
    world_wait(30 * 24 * USEC_PER_HOUR);
    (void) world_finish();
    ck_assert_str_eq(status_of("r"), "complete");

    node_find("n000", CHECK_FAILED, false);
    ck_assert_str_eq(world_working_text(), "n000");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.grant.ifIdle"), "true");
}

/* The agent answers `verify` with the packages that it finds in the request, and does not wait for more. */
TEST(a_request_for_checks_names_every_package_that_verify_is_to_run) {
    install(1, "'packages':{'other':{'image':'r/other','version':'1.0.0'" HOURLY "},"
               "'tool':{'image':'r/tool','version':'1.0.0','verify':{}}}");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.checks.r.packages.other.version"), "1.0.0");
    ck_assert_str_eq(request_of("n000"), "1.0.0");
}

TEST(a_drained_node_is_handed_over_to_a_resource_that_has_yet_to_ask_its_checks) {
    world_start(1);
    world_add_resource(KIND_NODEWRIGHT, "a", TOOL);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_settle();
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.content.successor"), "r");

    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'verify':{'beforeWork':true}}}}}");
    world_settle();
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.content.successor"), "r");
}

/* n001 is the canary, and has passed. */
static void install_after_canary(const char *soak) {
    world_start(2);
    world_patch(SHELF_NODES, "n001", "{'metadata':{'labels':{'ring':'canary'}}}");
    _cleanup_free_ char *policy =
        xasprintf("'compartments':[{'name':'canary','selector':{'matchLabels':{'ring':'canary'}},"
                  "'budget':{'count':1}%s}],'default':{'budget':{'count':1},'after':['canary']}",
                  soak);
    world_add_policy("p", policy);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_WITH(REPAIRED) ",'deploymentPolicy':'p'");
    world_settle();
    (void) world_finish();
    world_wait(25 * USEC_PER_HOUR);
    (void) world_finish();
    ck_assert_str_eq(status_of("r"), "complete");
}

TEST(a_repair_that_an_edit_causes_waits_until_the_canaries_have_had_their_check) {
    install_after_canary("");
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'env':[{'name':'A','value':'1'}]}}}}");
    world_settle();
    node_find("n000", CHECK_FAILED, false);
    world_wait(USEC_PER_HOUR);
    ck_assert_str_eq(world_working_text(), "");
    assert_contains(condition_of("r", "Waiting", "message"), "canary to run its checks with the edit");

    world_wait(15 * USEC_PER_MINUTE);
    ck_assert_str_eq(world_working_text(), "n000");
}

TEST(a_repair_with_no_edit_waits_for_no_canary) {
    install_after_canary(",'soak':'24h'");
    node_find("n000", CHECK_FAILED, false);
    ck_assert_str_eq(world_working_text(), "n000");
}

TEST(a_reapply_begins_with_the_canaries_and_their_soak) {
    install_after_canary(",'soak':'24h'");
    for (unsigned i = 2; i > 0; i--) {
        Report report = node_report(node_name(i - 1));

        report.resources.items[0].entries.items[0].reapply_asked = true;
        node_put_report(node_name(i - 1), &report);
        world_settle();
    }
    ck_assert_str_eq(world_working_text(), "n001");

    node_succeed("n001");
    world_wait(23 * USEC_PER_HOUR);
    ck_assert_str_eq(world_working_text(), "");
}

TEST(repairs_that_an_edit_causes_begin_with_the_canaries) {
    install_after_canary(",'soak':'24h'");
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'env':[{'name':'A','value':'1'}]}}}}");
    world_settle();
    node_find("n001", CHECK_FAILED, false);
    node_fail("n001");
    node_find("n000", CHECK_FAILED, false);
    world_wait(48 * USEC_PER_HOUR);
    ck_assert_str_eq(world_working_text(), "");
}
