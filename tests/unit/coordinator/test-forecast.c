/* A forecast is held against what the coordinator's core then does. */
#include "coordinator/cli/model/forecast.h"
#include "tests/unit/cli/reports.h"

#define TOOL_2 "'packages':{'tool':{'version':'2.0.0'}}"
#define BY_TWO "'interruptionBudget':{'count':2}"

static Forecast forecast_of(const char *name) {
    for (Shelf shelf = 0; shelf < _SHELF_MAX; shelf++)
        world_refresh(shelf);

    _cleanup_(forecast_list_done) ForecastList forecasts =
        fleet_forecast(&world.cluster, &(Workloads){}, world.now, 0);
    LIST_FOREACH(forecast, forecasts)
        if (streq(forecast->name, name))
            return TAKE_STRUCT(*forecast);
    ck_abort_msg("there is no forecast of %s", name);
    return (Forecast){};
}

/* The compartments go side by side, so each round has the next batch of each. */
static char *rounds_foretold(const Forecast *forecast) {
    char *text = xstrdup("");

    for (size_t round = 0;; round++) {
        _cleanup_(string_list_done) StringList nodes = {};

        LIST_FOREACH(compartment, forecast->compartments)
            if (round < compartment->batches.n)
                LIST_FOREACH(node, compartment->batches.items[round])
                    string_list_add(&nodes, *node);
        if (nodes.n == 0)
            return text;

        string_list_sort(&nodes);
        _cleanup_free_ char *names = string_list_join(&nodes, " ");
        string_append(&text, "[%s]", names);
    }
}

static void assert_rounds_as_foretold(void) {
    _cleanup_(forecast_done) Forecast forecast = forecast_of("r");
    _cleanup_free_ char *foretold = rounds_foretold(&forecast), *seen = xstrdup("");

    for (world_settle(); world_working()->n > 0; world_settle()) {
        string_append(&seen, "[%s]", world_working_text());

        const StringList *working = world_working();
        LIST_FOREACH(node, *working)
            node_succeed(*node);
    }
    ck_assert_str_ne(seen, "");
    ck_assert_str_eq(foretold, seen);
}

static void assert_held(const char *resource, const char *reason, const char *nodes) {
    _cleanup_(forecast_done) Forecast forecast = forecast_of(resource);
    _cleanup_free_ char *names = NULL;

    LIST_FOREACH(hold, forecast.holds)
        if (streq(hold->reason, reason))
            string_take(&names, string_list_join(&hold->nodes, " "));
    ck_assert_pstr_eq(names, nodes);
}

static const char *const policies[] = {
    "'default':{'budget':{'percent':100},'strategy':{'exponential':{}}}",
    "'default':{'budget':{'count':3},'strategy':{'linear':{}}},'resetBatchStateOnCompletion':false",
    "'default':{'budget':{'percent':25},'strategy':{'fixed':{'initialBatch':5}}},'compartments':[{'name':'few',"
    "'budget':{'count':2},'strategy':{'exponential':{}},'selector':{'matchExpressions':[{'key':'name',"
    "'operator':'In','values':['n001','n004','n005','n008']}]}}]",
};

TEST_EACH(forecast_names_the_batches_of_an_install_and_an_upgrade, policies) {
    world_start(10);
    world_patch(SHELF_NODES, "n000", "{'metadata':{'creationTimestamp':'2026-01-01T00:00:00Z'}}");
    world_add_policy("p", policies[_i]);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'deploymentPolicy':'p'");
    assert_rounds_as_foretold();

    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{" TOOL_2 "}}");
    assert_rounds_as_foretold();
}

static const char *const edits[] = { BY_TWO, TOOL_2, "'interruptionBudget':{'count':3}" };

TEST_EACH(forecast_starts_from_a_rollout_under_way, edits) {
    world_start(7);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL "," BY_TWO);
    world_settle();
    node_succeed("n000");
    world_settle();

    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{%s}}", edits[_i]);
    assert_rounds_as_foretold();
}

TEST(forecast_tells_an_edit_that_retries_failed_nodes_from_one_that_does_not) {
    world_start(4);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL "," BY_TWO);
    world_settle();
    node_fail("n000");
    node_fail("n001");
    world_settle();
    assert_held("r", "NodeFailed", "n000 n001");
    assert_held("r", "WaitingForPlace", "n002 n003");

    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{" TOOL_2 "}}");
    assert_held("r", "NodeFailed", NULL);
    assert_rounds_as_foretold();
}

TEST(forecast_says_why_nodes_would_not_start) {
    world_start(4);
    world_patch(SHELF_NODES, "n000", "{'metadata':{'labels':{'" PREFIX "ignore':'true'}}}");
    world_patch(SHELF_NODES, "n001", "{'spec':{'taints':[{'key':'gpu','effect':'NoSchedule'}]}}");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'priority':1");
    world_add_resource(KIND_NODEWRIGHT, "later", TOOL ",'additionalTolerations':[{'operator':'Exists'}]");
    assert_held("r", "Ignored", "n000");
    assert_held("r", "TaintNotTolerable", "n001");
    assert_held("later", "WaitingForEarlierResource", "n001");

    _cleanup_(forecast_done) Forecast later = forecast_of("later");
    ck_assert_uint_eq(later.rebooted, 2);
    assert_contains(later.notes.items[0], "The resource r has work on some of these nodes first");

    world_patch(SHELF_NODEWRIGHTS, "r", "{'metadata':{'annotations':{'" PREFIX "pause':'true'}}}");
    assert_held("r", "Paused", "n002 n003");
    assert_held("later", "WaitingForEarlierResource", "n001 n002 n003");
}

TEST(forecast_of_an_edit_that_needs_no_stage_is_empty) {
    world_start(2);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_finish();
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'env':[{'name':'A','value':'1'}]}}}}");

    _cleanup_(forecast_done) Forecast forecast = forecast_of("r");
    ck_assert_uint_eq(forecast.up_to_date.n, 2);
    ck_assert_uint_eq(forecast.working + forecast.groups.n + forecast.holds.n + forecast.notes.n, 0);
}

TEST(forecast_keeps_a_batch_whole_that_is_admitted_in_parts) {
    world_start(600);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'interruptionBudget':{'count':550}");

    _cleanup_(forecast_done) Forecast forecast = forecast_of("r");
    ck_assert_uint_eq(forecast.groups.n, 1);
    ck_assert_uint_eq(forecast.compartments.items[0].batches.n, 2);
    ck_assert_uint_eq(forecast.compartments.items[0].batches.items[0].n, 550);
}

TEST(forecast_lets_work_under_way_finish_though_an_earlier_resource_has_come) {
    world_start(2);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_settle();
    world_patch(SHELF_NODES, "n001", "{'metadata':{'labels':{'" PREFIX "ignore':'true'}}}");
    world_add_resource(KIND_NODEWRIGHT, "earlier", TOOL ",'priority':1,'sequencing':'all'");

    _cleanup_(forecast_done) Forecast earlier = forecast_of("earlier"), later = forecast_of("r");
    ck_assert_uint_eq(earlier.working, 1);
    ck_assert_uint_eq(later.working, 1);
}

TEST(forecast_gets_past_two_interrupts_of_one_package_that_are_both_waived) {
    world_start(1);
    world_add_resource(KIND_NODEWRIGHT, "r", "'packages':{'tool':{'image':'r/tool','version':'1.0.0'}}");
    world_finish();
    world_patch(SHELF_ASSIGNMENTS, "n000",
                "{'status':{'resources':[{'name':'r','entries':["
                "{'name':'tool','version':'1.0.0','stage':'interrupt','state':'in_progress'},"
                "{'name':'tool','version':'0.1.0','stage':'uninstall-interrupt','state':'in_progress'}]}]}}");

    _cleanup_(forecast_done) Forecast forecast = forecast_of("r");
    ck_assert_uint_eq(forecast.working, 1);
    ck_assert_uint_eq(forecast.holds.n, 0);
}

/* The world starts on Friday 2027-01-15 at 08:00 UTC. */
static void assert_dates(const char *name, usec_t visit, const char *start, const char *finish) {
    for (Shelf shelf = 0; shelf < _SHELF_MAX; shelf++)
        world_refresh(shelf);

    _cleanup_(forecast_list_done) ForecastList forecasts =
        fleet_forecast(&world.cluster, &(Workloads){}, world.now, visit);
    const Forecast *forecast = &forecasts.items[streq(name, "b")];
    ck_assert_str_eq(forecast->name, name);
    ck_assert_msg(forecast->holds.n == 0, "%s", forecast->holds.items->message);
    ck_assert_str_eq(timestamp_format(forecast->start).text, start);
    ck_assert_str_eq(timestamp_format(forecast->finish).text, finish);
}

TEST(the_date_of_the_finish_follows_the_limits_and_the_windows) {
    world_start(7);
    world_set_maintenance("'limits':[{'name':'fleet','maxUnavailable':2}],"
                          "'windows':[{'name':'w','days':['Sat'],'start':'02:00','duration':'150m'}]");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE);

    /* Two batches of two fit into a window. */
    assert_dates("r", USEC_PER_HOUR, "2027-01-16T02:00:00Z", "2027-01-23T04:00:00Z");
    assert_dates("r", 10 * USEC_PER_MINUTE, "2027-01-16T02:00:00Z", "2027-01-16T02:40:00Z");
}

TEST(the_date_of_the_finish_has_the_soak_in_it_and_takes_an_approval_as_given) {
    world_start(3);
    world_add_policy("p", "'compartments':[{'name':'canary','selector':{'matchLabels':{'name':'n002'}},"
                          "'budget':{'count':1},'soak':'24h'}],'default':{'budget':{'count':1},"
                          "'strategy':{'fixed':{}},'after':['canary'],'approval':'Manual'}");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'deploymentPolicy':'p'");
    assert_dates("r", USEC_PER_HOUR, "2027-01-15T08:00:05Z", "2027-01-16T11:00:05Z");

    _cleanup_(forecast_done) Forecast forecast = forecast_of("r");
    _cleanup_free_ char *notes = string_list_join(&forecast.notes, " ");
    assert_contains(notes, "waits for an approval");
    assert_contains(notes, "last 30m, which is a guess");
}

TEST(a_resource_follows_only_those_that_it_shares_a_node_or_a_limit_with) {
    world_start(2);
    world_add_resource(KIND_NODEWRIGHT, "a", TOOL ",'nodeSelectors':{'matchLabels':{'name':'n000'}}");
    world_add_resource(KIND_NODEWRIGHT, "b", TOOL ",'nodeSelectors':{'matchLabels':{'name':'n001'}}");
    assert_dates("b", USEC_PER_HOUR, "2027-01-15T08:00:05Z", "2027-01-15T09:00:05Z");

    world_set_maintenance("'limits':[{'name':'fleet','maxUnavailable':1}]");
    assert_dates("b", USEC_PER_HOUR, "2027-01-15T09:00:05Z", "2027-01-15T10:00:05Z");
}

TEST(visits_that_are_under_way_give_their_room_back) {
    world_start(3);
    world_set_maintenance("'limits':[{'name':'fleet','maxUnavailable':1}]");
    world_add_resource(KIND_NODEWRIGHT, "b", TOOL_AT_ONCE);
    world_settle();
    world_add_resource(KIND_NODEWRIGHT, "a", TOOL_AT_ONCE);
    assert_dates("a", USEC_PER_HOUR, "2027-01-15T08:00:05Z", "2027-01-15T11:00:05Z");
    assert_dates("b", USEC_PER_HOUR, "2027-01-15T11:00:05Z", "2027-01-15T14:00:05Z");
}

TEST(a_limit_that_stays_full_is_a_hold_whatever_windows_open) {
    world_start(3);
    world_patch(SHELF_NODES, "n002", "{'spec':{'unschedulable':true}}");
    world_set_maintenance(
        "'limits':[{'name':'fleet','maxUnavailable':1}],'windows':["
        "{'name':'a','start':'02:00','duration':'1h','nodeSelector':{'matchLabels':{'name':'n000'}}},"
        "{'name':'b','start':'04:00','duration':'1h','nodeSelector':{'matchLabels':{'name':'n001'}}}]");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE);

    _cleanup_(forecast_done) Forecast forecast = forecast_of("r");
    ck_assert_uint_eq(forecast.working, 1);
    ck_assert_uint_eq(forecast.holds.n, 1);
    assert_contains(forecast.holds.items->message, "is filled by n002 (cordoned)");
}

#define NEW_ENV "'env':[{'name':'A','value':'1'}]"
#define UPGRADE "'version':'2.0.0'"
#define SEEN "'digest':'sha256:0','revision':'r-a'"

static void assert_notes(const Forecast *forecast, const char *part, bool expected) {
    _cleanup_free_ char *notes = string_list_join(&forecast->notes, "\n");

    ck_assert_msg(!!strstr(notes, part) == expected, "the notes are: %s", notes);
}

static const struct {
    const char *image, *edit;
    const char *canary; /* What an agent has made of the image of 2.0.0, if one has seen it. */
    const char *missed, *reapplied;
    bool empty_upgrade;
} effects[] = {
    { "r/tool", NEW_ENV, .missed = "Env" },
    { "r/tool", "'image':'r/other'," NEW_ENV, .missed = "Env Image" },
    { "r/tool", "'configMap':{'a':'1'}" },
    { "r/tool", "'configMap':{'apply.sh':'1'}", .missed = "ConfigMap" },
    { "r/tool", NEW_ENV ",'reapplyOn':['Env']", .reapplied = "reapplyOn covers its new env" },
    { "r/tool", NEW_ENV ",'uninstall':{'enabled':true,'apply':true}" },
    { "r/tool", UPGRADE "," NEW_ENV },
    { "r/tool", UPGRADE, SEEN },
    { "r/tool", UPGRADE, SEEN ",'noSteps':{'upgrade':true}", "Version", .empty_upgrade = true },
    { "r/tool", UPGRADE ",'reapplyOn':['Version']", SEEN ",'noSteps':{'upgrade':true}",
      .reapplied = "its new version" },
    { "r/shellscript", UPGRADE ",'configMap':{'apply.sh':'1'}", NULL, "Version ConfigMap",
      .empty_upgrade = true },
    { "r/shellscript", "'configMap':{'config.sh':'1'}," NEW_ENV },
};

TEST_EACH(forecast_says_what_an_edit_does_to_hosts_that_have_the_package, effects) {
    world_start(2);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE);
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'image':'%s'}}}}", effects[_i].image);
    world_finish();
    if (effects[_i].canary)
        node_edit_entry("n001", "{'version':'2.0.0','inputs':null,%s}", effects[_i].canary);
    tool_edit(effects[_i].edit);

    _cleanup_(forecast_done) Forecast forecast = forecast_of("r");
    _cleanup_free_ char *missed =
        forecast.misses.n > 0 ? string_list_join(&forecast.misses.items->reapply_on, " ") : NULL;
    const StringList *reapplies = forecast.groups.n > 0 ? &forecast.groups.items->reapplies : &(StringList){};

    ck_assert_pstr_eq(missed, effects[_i].missed);
    ck_assert(!missed || forecast.misses.items->nodes.n == (effects[_i].canary ? 1 : 2));
    assert_notes(&forecast, "2.0.0 has no upgrade steps", effects[_i].empty_upgrade);
    ck_assert_uint_eq(reapplies->n, !!effects[_i].reapplied);
    LIST_FOREACH(why, *reapplies)
        assert_contains(*why, strempty(effects[_i].reapplied));
}

TEST(forecast_tells_a_repair_from_a_reapply) {
    world_start(3);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE);
    world_finish();
    node_edit_entry("n000", "{'drifted':true}");
    node_edit_entry("n001", "{'reapplyAsked':true}");
    tool_edit("'verify':{'onDrift':'Repair'}");

    _cleanup_(forecast_done) Forecast forecast = forecast_of("r");
    ck_assert_uint_eq(forecast.rebooted, 2);
    ck_assert_uint_eq(forecast.groups.n, 2);
    assert_contains(forecast.groups.items[0].reapplies.items[0], "tool has drifted");
    assert_contains(forecast.groups.items[1].reapplies.items[0], "as `reapply` has asked");
}

TEST_LOOP(forecast_takes_checks_before_work_to_spare_no_node, 2) {
    world_start(3);
    world_set_maintenance("'limits':[{'name':'fleet','maxUnavailable':1}]");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE);
    tool_edit("'verify':{'beforeWork':true}");

    /* The second time, the nodes are asking their checks already. */
    if (_i == 1)
        world_settle();

    _cleanup_(forecast_done) Forecast forecast = forecast_of("r");
    ck_assert_uint_eq(forecast.working, 3);
    ck_assert_uint_eq(forecast.rebooted, 3);
    ck_assert_uint_eq(forecast.most_down, 1);
    assert_notes(&forecast, "Up to 3 nodes whose checks pass would be spared", true);
}
