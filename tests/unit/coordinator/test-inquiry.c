/* What the core asks the MaintenancePolicy's gates, and what it does with their answers. */
#include "coordinator/cli/model/forecast.h"
#include "coordinator/status/view.h"
#include "tests/unit/coordinator/world.h"

#define GATES "'gates':[{'name':'tickets','http':{'url':'http://tickets'}}]"
#define NO "tickets, which answers 403: not today"
#define INTERVAL (10 * USEC_PER_SEC)
#define ASKED "2027-01-15T08:00:00Z"

static void start(unsigned nodes, unsigned budget) {
    world_start(nodes);
    world_set_maintenance(GATES);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'interruptionBudget':{'count':%u}", budget);
    world_settle();
}

/* Asks what is due, and returns it as "batch n000 n001; cordon n002". No answer comes. */
static const char *ask(void) {
    static char *text;
    const Question *question;

    string_set(&text, "");
    world_settle();
    while ((question = reconciler_next_question(world.shadow.reconciler, world.now.monotonic))) {
        _cleanup_free_ char *nodes = string_list_join(&question->nodes, " ");

        string_append(&text, "%s%s %s", *text ? "; " : "", question->of_cordon ? "cordon" : "batch", nodes);
        answers_expect(&world.cluster.answers, question, world.now.monotonic);
    }
    return text;
}

static void answer(const char *refusal) {
    LIST_FOREACH(item, world.cluster.answers)
        if (item->pending)
            answers_put(&world.cluster.answers, item->question.key, refusal, world.now.monotonic + INTERVAL);
    world_settle();
}

#define assert_asked(expected) ck_assert_str_eq(ask(), (expected))

static void node_set_cordon(const char *node, bool cordoned) {
    world_annotate(node, PREFIX "cordon_r", cordoned ? "true" : NULL);
    world_patch(SHELF_NODES, node, "{'spec':{'unschedulable':%s}}", cordoned ? "true" : "null");
}

/* The world's agents cordon as they accept, so this takes that back. */
static void node_ask_for_clearance(const char *node, const char *time) {
    Report report = node_report(node);

    ck_assert_int_eq(timestamp_parse(time, &report.resources.items[0].clearance_asked), 0);
    report.resources.items[0].untouched = true;
    node_put_report(node, &report);
    node_set_cordon(node, false);
    world_settle();
}

static void node_give_place_back(const char *node) {
    Report report = node_report(node);

    report.finished = report.resources.items[0].returned = true;
    report.resources.items[0].holds_place = false;
    report.resources.items[0].clearance_asked = 0;
    node_put_report(node, &report);
    world_settle();
}

static const char *clearance_of(const char *node) {
    return text_at(SHELF_ASSIGNMENTS, node, "spec.content.clearance");
}

static void start_at_the_cordon(unsigned nodes) {
    start(nodes, 1);
    assert_asked("batch n000");
    answer(NULL);
    node_ask_for_clearance("n000", ASKED);
}

TEST(a_batch_waits_for_the_gates_and_each_batch_is_asked_for) {
    start(3, 2);
    assert_asked("batch n000 n001");
    assert_asked("");
    ck_assert_str_eq(world_working_text(), "");

    answer(NULL);
    ck_assert_str_eq(world_working_text(), "n000 n001");
    assert_asked("");

    ck_assert_str_eq(world_finish(), "2");
    assert_asked("batch n002");
    answer(NULL);
    ck_assert_str_eq(world_finish(), "1");

    world_wait(USEC_PER_HOUR);
    assert_asked("");
}

TEST(a_closed_gate_is_shown_and_asked_again_and_the_same_reply_costs_no_write) {
    start(2, 1);
    ask();
    answer(NO);
    ck_assert_str_eq(condition_of("r", "Waiting", "reason"), "GateClosed");
    ck_assert_str_eq(condition_of("r", "Waiting", "message"), "n000, n001: waiting for the gate " NO ".");

    unsigned writes = world.writes;
    world_wait(INTERVAL - 1);
    assert_asked("");
    world_wait(1);
    assert_asked("batch n000");
    answer(NO);
    ck_assert_uint_eq(world.writes, writes);

    world_wait(INTERVAL);
    ask();
    answer(NULL);
    ck_assert_str_eq(world_working_text(), "n000");
    ck_assert_str_eq(text_at(SHELF_NODEWRIGHTS, "r", "status.closedGates"), "");
}

TEST_LOOP(a_yes_is_void_when_it_is_old_or_was_for_something_else, 4) {
    start(2, 1);
    assert_asked("batch n000");

    if (_i == 0)
        world_wait(ANSWER_LIFETIME);
    else if (_i == 1)
        world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'version':'2.0.0'}}}}");
    else if (_i == 2)
        world_patch(SHELF_MAINTENANCE, MAINTENANCE_NAME, "{'spec':{" GATES "}}");
    else
        world_patch(SHELF_NODES, "n000", "{'metadata':{'labels':{'" PREFIX "ignore':'true'}}}");

    answer(NULL);
    ck_assert_str_eq(world_working_text(), "");
    assert_asked(_i == 3 ? "batch n001" : "batch n000");
}

TEST(nothing_is_asked_while_something_else_holds_the_nodes_back) {
    start(2, 1);
    world_patch(SHELF_NODEWRIGHTS, "r", "{'metadata':{'annotations':{'" PREFIX "pause':'true'}}}");
    assert_asked("");
}

TEST(a_batch_that_is_refused_leaves_its_room_under_a_limit_to_a_later_resource) {
    world_start(2);
    world_set_maintenance(GATES ",'limits':[{'name':'fleet','maxUnavailable':1}]");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'nodeSelectors':{'matchLabels':{'name':'n000'}}");
    world_add_resource(KIND_NODEWRIGHT, "s", TOOL ",'nodeSelectors':{'matchLabels':{'name':'n001'}}");
    assert_asked("batch n000");
    answer(NO);
    assert_asked("batch n001");
    answer(NULL);
    ck_assert_str_eq(world_working_text(), "n001");

    world_wait(INTERVAL);
    assert_asked("");
}

TEST(an_urgent_resource_and_a_new_node_are_asked_for_and_named_as_such) {
    start(1, 1);
    world_patch(SHELF_NODEWRIGHTS, "r",
                "{'metadata':{'annotations':{'" PREFIX "urgent':'true'}},'spec':{'runtimeRequired':true}}");
    world_patch(SHELF_NODES, "n000",
                "{'spec':{'taints':[{'key':'" API_GROUP
                "','value':'runtime-required','effect':'NoSchedule'}]}}");
    assert_asked("batch n000");

    const Question *question = &world.cluster.answers.items[0].question;
    ck_assert(question->urgent && string_list_contains(&question->new_nodes, "n000"));
}

TEST(a_large_batch_is_admitted_on_one_yes_and_few_of_its_nodes_are_asked_for_at_once) {
    start(100, 100);
    ask();
    answer(NULL);
    ck_assert_uint_eq(world_working()->n, 100);

    for (unsigned i = 0; i <= QUESTIONS_IN_FLIGHT_MAX; i++)
        node_ask_for_clearance(node_name(i), ASKED);
    ask();
    ck_assert_uint_eq(answers_count_pending(&world.cluster.answers), QUESTIONS_IN_FLIGHT_MAX);

    /* The one that has had no turn goes first. */
    answer(NO);
    world_wait(INTERVAL);
    ck_assert(startswith(ask(), "cordon n016; cordon n000"));
}

TEST(a_node_is_cleared_only_by_an_answer_to_its_own_request) {
    start_at_the_cordon(1);
    ck_assert_str_eq(clearance_of("n000"), "{'required':true}");
    assert_asked("cordon n000");

    node_ask_for_clearance("n000", "2027-01-15T08:01:00Z");
    answer(NULL);
    ck_assert_str_eq(clearance_of("n000"), "{'required':true}");

    assert_asked("cordon n000");
    answer(NULL);
    ck_assert_str_eq(clearance_of("n000"), "{'granted':'2027-01-15T08:01:00Z','required':true}");
    world_wait(USEC_PER_MINUTE);
    assert_asked("");
}

TEST(a_refused_node_is_passed_over_until_the_gates_say_yes_to_it) {
    start_at_the_cordon(2);
    ask();
    answer(NO);
    ck_assert_str_eq(clearance_of("n000"), "{'refused':true,'required':true}");
    assert_contains(condition_of("r", "Waiting", "message"), "n000: waiting for the gate " NO);

    node_give_place_back("n000");
    assert_asked("batch n001");
    answer(NULL);
    ck_assert_str_eq(world_finish(), "1");
    assert_contains(condition_of("r", "Waiting", "message"), "n000: waiting for the gate " NO);

    world_wait(INTERVAL);
    assert_asked("cordon n000");
    answer(NULL);
    assert_asked("batch n000");
    answer(NULL);
    ck_assert_str_eq(world_finish(), "1");
    ck_assert_str_eq(status_of("r"), "complete");
}

TEST(an_old_refusal_does_not_hide_what_holds_the_node_back_now) {
    start_at_the_cordon(2);
    ask();
    answer(NO);
    node_give_place_back("n000");
    ask();
    answer(NULL);
    node_fail("n001");
    world_wait(INTERVAL);
    assert_asked("");
    ck_assert_str_eq(condition_of("r", "Waiting", "reason"), "WaitingForPlace");
}

TEST_LOOP(a_node_that_is_cordoned_or_down_for_us_is_not_held, 2) {
    start_at_the_cordon(1);
    if (_i) {
        node_set_cordon("n000", true);
    } else {
        Report report = node_report("n000");

        report.resources.items[0].untouched = false;
        string_set(&report.boot_id, "another");
        node_put_report("n000", &report);
    }
    assert_asked("");
    ck_assert_str_eq(clearance_of("n000"), "{'granted':'" ASKED "','required':true}");
}

TEST(a_policy_that_cannot_be_read_clears_no_node_and_one_without_gates_clears_all) {
    start_at_the_cordon(1);
    world_set_maintenance("'gates':[{'name':'tickets','http':{'url':'file:///etc/passwd'}}]");
    assert_asked("");
    ck_assert_str_eq(clearance_of("n000"), "{'required':true}");

    world_set_maintenance("'gates':[]");
    world_settle();
    ck_assert_str_eq(clearance_of("n000"), "");
}

TEST(the_plugin_and_a_new_leader_know_what_a_gate_has_said_and_a_forecast_looks_past_it) {
    start(3, 2);
    ask();
    answer(NO);
    answers_done(&world.cluster.answers);

    unsigned writes = world.writes;
    world_settle();
    ck_assert_uint_eq(world.writes, writes);

    _cleanup_(fleet_view_done) FleetView view = fleet_explain(&world.cluster, world.now);
    ck_assert_int_eq(view.resources.items[0].nodes.items[0].cause, REASON_GATE);

    _cleanup_(forecast_list_done) ForecastList forecasts =
        fleet_forecast(&world.cluster, &(Workloads){}, world.now, 0);
    _cleanup_free_ char *notes = string_list_join(&forecasts.items[0].notes, " ");
    ck_assert_uint_eq(forecasts.items[0].working, 3);
    assert_contains(notes, NO);
}

static const struct {
    const char *spec;
    const char *fault;
} bad_policies[] = {
    { "'gates':[{'name':'g'}]", "spec.gates[g].http: set either this or prometheus" },
    { "'gates':[{'name':'g','http':{}}]", "spec.gates[g].http.url: set either this or urlSecretRef" },
    { "'gates':[{'name':'g','http':{'url':'ftp://a'}}]", "spec.gates[g].http.url: must begin with http" },
    { "'gates':[{'name':'g','http':{'url':'http:///a'}}]", "spec.gates[g].http.url: must begin with http" },
    { "'gates':[{'name':'g','http':{'url':'http://a/\\r\\nX: y'}}]", "http.url: must be printable ASCII" },
    { "'gates':[{'name':'g','prometheus':{'url':'http://a','query':''}}]", "gates[g].prometheus.query" },
    { "'gates':[{'name':'g','http':{'url':'http://a'},'timeout':'21s'}]", "spec.gates[g].timeout" },
    { "'gates':[{'name':'g','http':{'url':'http://a'},'interval':'0s'}]", "spec.gates[g].interval" },
    { "'notifications':[{'name':'n','format':'Slack'}]", "spec.notifications[n].url" },
    { "'notifications':[{'name':'n','format':'Mail','url':'http://a'}]", "format" },
    { "'notifications':[{'name':'n','format':'Slack','url':'http://a','events':['All']}]", "events" },
};

TEST_EACH(a_bad_gate_or_receiver_holds_work_back_and_is_named, bad_policies) {
    start(1, 1);
    world_set_maintenance("%s", bad_policies[_i].spec);
    assert_asked("");
    ck_assert_str_eq(world_working_text(), "");
    assert_contains(condition_of("r", "Waiting", "message"), bad_policies[_i].fault);
}
