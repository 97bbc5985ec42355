/* What `verify` takes for an answer. */
#include "coordinator/cli/model/survey.h"
#include "tests/unit/cli/reports.h"

static void start(unsigned nodes) {
    world_start(nodes);
    world_add_resource(KIND_NODEWRIGHT, "r", VERIFIED ",'interruptionBudget':{'percent':100}");
    world_finish();
}

static void node_ask(const char *node, const char *id) {
    world_patch(SHELF_ASSIGNMENTS, node, "{'spec':{'checksAsked':{'r':'%s'}}}", id);
}

static void node_answer(const char *node, const char *id, const char *verdict) {
    if (verdict)
        node_put_check(node, verdict, 30);
    node_edit_report(node, "{'checksAnswered':'%s'}", id);
}

static Survey ask(void) {
    _cleanup_(reconcile_done) Reconcile result = world_observe();
    Survey survey = { xstrdup("ours") };

    LIST_FOREACH(target, result.rollouts.items->targets)
        if (!survey_add(&survey, result.rollouts.items, target))
            node_ask(target->node->name, survey.id);
    return survey;
}

static bool is_awaited(Survey *survey, bool last) {
    _cleanup_(reconcile_done) Reconcile result = world_observe();

    return survey_collect(survey, &result, result.rollouts.items, last);
}

static void assert_answers(const Survey *survey, const char *checks, CheckVerdict verdict) {
    _cleanup_json_ json_t *rows = survey_rows(survey);

    assert_column(rows, "check", checks);
    ck_assert_int_eq(survey_verdict(survey), verdict);
}

static void assert_reason(const Survey *survey, size_t node, const char *reason) {
    assert_contains(json_string_at(json_array_get(survey->nodes.items[node].rows, 0), "checkMessage"),
                    reason);
}

static const struct {
    const char *first, *second, *checks;
    CheckVerdict verdict;
} outcomes[] = {
    { "Passed", "Passed", "clean,clean", CHECK_PASSED },
    { "Error", "Failed", "error,drifted", CHECK_FAILED },
    { "Passed", "Error", "clean,error", CHECK_NONE },
    { "NotCheckable", "Passed", "not checkable,clean", CHECK_NONE },
};

TEST_EACH(only_clean_answers_succeed_and_only_a_failed_check_is_drift, outcomes) {
    start(2);
    _cleanup_(survey_done) Survey survey = ask();

    node_answer("n000", "ours", outcomes[_i].first);
    ck_assert(is_awaited(&survey, false));
    node_answer("n001", "ours", outcomes[_i].second);
    ck_assert(!is_awaited(&survey, false));
    assert_answers(&survey, outcomes[_i].checks, outcomes[_i].verdict);
}

TEST(the_answer_to_a_later_question_counts_and_that_to_an_earlier_one_does_not) {
    start(2);
    _cleanup_(survey_done) Survey survey = ask();

    node_answer("n000", "ours", "Passed");
    node_ask("n000", "later");
    node_answer("n001", "earlier", "Failed");
    node_ask("n001", "later");
    ck_assert(is_awaited(&survey, false));

    node_answer("n001", "later", "Passed");
    ck_assert(!is_awaited(&survey, false));
    assert_answers(&survey, "clean,clean", CHECK_PASSED);
}

TEST(an_older_result_is_not_the_answer_but_one_before_a_repair_is) {
    start(3);
    for (unsigned i = 0; i < 3; i++)
        node_put_check(node_name(i), "Passed", 1);
    _cleanup_(survey_done) Survey survey = ask();

    node_edit_report("n000", "{'holdsPlace':true}");
    node_answer("n000", "ours", NULL);
    node_edit_entry("n001", "{'reapplyAsked':true}");
    node_answer("n001", "ours", NULL);
    node_edit_report("n002", "{'holdsPlace':true}");
    node_answer("n002", "ours", "Failed");

    ck_assert(!is_awaited(&survey, false));
    assert_answers(&survey, "not checked,not checked,drifted", CHECK_FAILED);
    assert_reason(&survey, 0, "in the middle of this resource's work");
    assert_reason(&survey, 1, "has stages ahead");
}

TEST(a_node_that_would_run_no_checks_is_not_waited_for) {
    start(4);
    world_patch(SHELF_NODES, "n000", "{'metadata':{'labels':{'" PREFIX "ignore':'true'}}}");
    world_patch(SHELF_ASSIGNMENTS, "n001", "{'status':{'protocol':1}}");
    world_add_node("n004");
    _cleanup_(survey_done) Survey survey = ask();

    world_delete(SHELF_NODES, "n002");
    world_patch(SHELF_ASSIGNMENTS, "n003", "{'spec':{'checksAsked':null}}");
    ck_assert(!is_awaited(&survey, false));
    ck_assert_int_eq(survey_verdict(&survey), CHECK_NONE);
    assert_reason(&survey, 0, "ignore label");
    assert_reason(&survey, 1, "too old");
    assert_reason(&survey, 2, "has been deleted");
    assert_reason(&survey, 3, "has lost the question");
    assert_reason(&survey, 4, "has not reported");
}

TEST(at_the_timeout_each_silent_node_says_what_it_waits_for) {
    start(4);
    node_edit_entry("n000", "{'reapplyAsked':true}");
    _cleanup_(survey_done) Survey survey = ask();

    world_settle();
    world_patch(SHELF_NODES, "n001", "{'status':{'conditions':[{'type':'Ready','status':'False'}]}}");
    world_patch(SHELF_ASSIGNMENTS, "n002", "{'spec':{'checks':null}}");
    ck_assert(is_awaited(&survey, false));
    ck_assert(!is_awaited(&survey, true));
    assert_reason(&survey, 0, "at work on r");
    assert_reason(&survey, 1, "not Ready");
    assert_reason(&survey, 2, "has not passed the question on");
    assert_reason(&survey, 3, "its checks still run");
}

static const char *const bars[][2] = {
    { "{'metadata':{'annotations':{'" PREFIX "pause':'true'}}}", "r is paused" },
    { "{'metadata':{'annotations':{'" PREFIX "disable':'true'}}}", "r is disabled" },
    { "{'metadata':{'deletionTimestamp':'2027-01-15T08:00:00Z'}}", "r is being deleted" },
    { "{'spec':{'packages':{'tool':{'version':'latest'}}}}", "r has an invalid spec" },
    { "{'spec':{'packages':{'tool':{'verify':null}}}}", "add `verify: {}`" },
};

TEST_EACH(a_resource_that_runs_no_checks_says_why_and_ends_the_wait, bars) {
    start(1);
    _cleanup_(survey_done) Survey survey = ask();
    Error err;

    world_patch(SHELF_NODEWRIGHTS, "r", "%s", bars[_i][0]);

    _cleanup_(reconcile_done) Reconcile result = world_observe();
    ck_assert_int_lt(rollout_check_verifiable(&result, result.rollouts.items, &err), 0);
    assert_contains(err.message, bars[_i][1]);
    ck_assert(!is_awaited(&survey, false));
    ck_assert_int_eq(survey_verdict(&survey), CHECK_NONE);
}
