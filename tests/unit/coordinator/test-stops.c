#include "tests/unit/coordinator/world.h"

#define CAREFUL "'default':{'budget':{'percent':100},'strategy':{'fixed':{'failureThreshold':1}}}"
#define SILENCE (30 * USEC_PER_MINUTE)

static void start_careful(unsigned nodes, const char *more) {
    world_start(nodes);
    world_add_policy("careful", CAREFUL);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'deploymentPolicy':'careful'%s", more);
    world_settle();
}

static void start_stopped(const char *more) {
    start_careful(3, more);
    node_fail("n000");
    world_settle();
}

TEST(a_stop_names_the_node_the_cause_and_the_way_out) {
    start_stopped("");
    world_wait(100 * USEC_PER_HOUR);

    ck_assert_str_eq(status_of("r"), "erroring");
    ck_assert_str_eq(world_working_text(), "");
    ck_assert_str_eq(label_of("n000", PREFIX "status"), "erroring");
    assert_contains(condition_of("r", "RolloutStopped", "message"), "n000: tool: step.sh exited with 7.");
    assert_contains(condition_of("r", "RolloutStopped", "message"), "kubectl nodewright retry r");
    ck_assert_str_eq(condition_of("r", "Waiting", "reason"), "RolloutStopped");
    ck_assert(string_list_contains(&world.events, "JobFailed"));
}

TEST(a_reset_is_the_whole_recovery) {
    start_stopped("");
    world_reset_batch("r");
    world_settle();

    ck_assert_str_eq(world_working_text(), "n000");
    ck_assert_str_eq(status_of("r"), "in_progress");
    ck_assert_str_eq(condition_of("r", "RolloutStopped", "status"), "");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.requests"), "");
    ck_assert_str_eq(world_finish(), "1 1 1");
}

TEST(a_merge_patch_of_the_batch_state_is_a_reset_too) {
    start_stopped("");
    world_patch(SHELF_NODEWRIGHTS, "r",
                "{'status':{'compartmentStatuses':{'__default__':{'batchState':{'shouldStop':false}}}}}");

    ck_assert_str_eq(world_finish(), "1 1 1");
}

TEST(a_node_that_fails_again_stops_the_rollout_again) {
    start_stopped("");
    world_reset_batch("r");
    world_settle();
    node_fail("n000");
    world_wait(USEC_PER_HOUR);

    ck_assert_str_eq(world_working_text(), "");
    ck_assert_str_eq(batch_state_of("r"), "batch 2, completed 0, failed 1, in a row 1, stopped");
}

TEST(a_node_that_was_only_busy_at_a_reset_gets_no_free_retry) {
    start_careful(3, "");
    world_reset_batch("r");
    world_settle();
    node_fail("n000");
    world_wait(USEC_PER_HOUR);

    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "status.lastRequest"), "");
    ck_assert_str_eq(condition_of("r", "RolloutStopped", "status"), "True");
}

TEST(a_reset_retries_a_failed_package_while_another_still_runs) {
    start_stopped("");
    world_patch(SHELF_ASSIGNMENTS, "n000", "{'status':{'finished':false}}");
    world_reset_batch("r");
    world_settle();

    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "status.lastRequest"), "1");
    ck_assert_str_eq(world_finish(), "1 1 1");
}

TEST(a_request_that_leaves_a_failure_standing_does_not_score_it_again) {
    start_stopped("");
    string_list_add(&world.absent_agents, "n000");
    world_patch(SHELF_ASSIGNMENTS, "n000",
                "{'spec':{'requests':[{'number':1,'type':'Reset','resource':'r','package':'other'}]}}");
    world_settle();

    string_list_done(&world.absent_agents);
    world_patch(SHELF_ASSIGNMENTS, "n000", "{'status':{'lastRequest':1}}");
    world_settle();
    ck_assert_str_eq(batch_state_of("r"), "batch 2, completed 0, failed 1, in a row 1, stopped");
}

TEST(a_new_revision_recovers_where_resets_are_enabled) {
    start_stopped("");
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'version':'1.0.1'}}}}");

    ck_assert_str_eq(world_finish(), "1 1 1");
}

TEST(a_stop_that_outlasts_a_new_revision_still_lets_the_failed_node_have_it) {
    start_stopped(",'deploymentPolicyOptions':{'resetBatchStateOnCompletion':false}");
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'version':'1.0.1'}}}}");

    ck_assert_str_eq(world_finish(), "1");
    assert_contains(condition_of("r", "RolloutStopped", "message"), "n000: tool: step.sh exited with 7.");
}

TEST(a_stop_outlasts_the_absence_of_its_policy) {
    start_stopped("");
    world_delete(SHELF_POLICIES, "careful");
    world_settle();
    ck_assert_str_eq(status_of("r"), "blocked");
    assert_contains(condition_of("r", "DeploymentPolicyNotFound", "message"), "spec.deploymentPolicy");

    world_add_policy("careful", CAREFUL);
    ck_assert_str_eq(world_finish(), "");
    ck_assert_str_eq(status_of("r"), "erroring");
}

TEST(a_stop_passes_from_a_skyhook_to_a_nodewright_that_comes_before_its_policy) {
    static const char policy[] =
        CAREFUL ",'compartments':[{'name':'all','selector':{},'budget':{'percent':100},"
                "'strategy':{'fixed':{'failureThreshold':1}}}]";

    world_start(3);
    ck_assert_int_eq(cluster_put_policy(&world.cluster, KIND_SKYHOOK,
                                        test_json("{'metadata':{'name':'p'},'spec':{%s}}", policy), NULL),
                     0);
    world_add_resource(KIND_SKYHOOK, "r", TOOL ",'deploymentPolicy':'p'");
    world_settle();
    node_fail("n000");
    world_settle();

    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'deploymentPolicy':'p'");
    world_settle();
    world_add_policy("p", policy);
    world_finish();
    ck_assert_str_eq(condition_of("r", "RolloutStopped", "status"), "True");
    ck_assert_str_eq(label_of("n001", PREFIX "status_r"), "waiting");
}

TEST(a_batch_that_is_sure_to_stop_takes_in_no_latecomer) {
    world_start(2);
    world_add_policy(
        "wide",
        "'default':{'budget':{'count':9},'strategy':{'fixed':{'initialBatch':9,'failureThreshold':1}}}");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'deploymentPolicy':'wide'");
    world_settle();
    node_fail("n000");
    world_add_node("n002");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001");
}

TEST(a_failure_of_the_last_node_stops_those_that_join_later) {
    start_careful(1, "");
    node_fail("n000");
    world_settle();
    world_patch(SHELF_NODES, "n000", "{'metadata':{'labels':{'" PREFIX "ignore':'true'}}}");
    world_add_node("n001");
    ck_assert_str_eq(world_finish(), "");
}

TEST(a_failure_that_stops_nothing_is_named_and_recovers_the_same_way) {
    start_careful(2, "");
    world_patch(SHELF_POLICIES, "careful", "{'spec':{'default':{'strategy':{'fixed':{'safetyLimit':99}}}}}");
    node_succeed("n000");
    world_settle();
    node_fail("n001");
    world_settle();
    ck_assert_str_eq(condition_of("r", "RolloutStopped", "status"), "");
    assert_contains(condition_of("r", "NodesFailed", "message"), "n001: tool: step.sh exited with 7.");

    world_reset_batch("r");
    ck_assert_str_eq(world_finish(), "1");
    ck_assert_str_eq(status_of("r"), "complete");
}

static void start_exhausted(void) {
    world_start(2);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'interruptionBudget':{'count':1}");
    world_settle();
    node_fail("n000");
    world_settle();
    assert_contains(condition_of("r", "BudgetExhausted", "message"), "n000");
}

TEST(ignoring_a_failed_node_frees_its_place_and_keeps_its_cordon) {
    start_exhausted();
    world_patch(SHELF_NODES, "n000", "{'metadata':{'labels':{'" PREFIX "ignore':'true'}}}");

    ck_assert_str_eq(world_finish(), "1");
    ck_assert_str_eq(condition_of("r", "BudgetExhausted", "status"), "");
    ck_assert_str_eq(annotation_of("n000", PREFIX "cordon_r"), "true");
    ck_assert_str_eq(status_of("r"), "blocked");
}

TEST(a_node_that_is_no_longer_ignored_takes_its_work_up_again) {
    world_start(2);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'interruptionBudget':{'count':1}");
    world_settle();
    world_patch(SHELF_NODES, "n000", "{'metadata':{'labels':{'" PREFIX "ignore':'true'}}}");
    ck_assert_str_eq(world_finish(), "1");

    world_patch(SHELF_NODES, "n000", "{'metadata':{'labels':{'" PREFIX "ignore':null}}}");
    ck_assert_str_eq(world_finish(), "1");
    ck_assert_str_eq(status_of("r"), "complete");
}

TEST(a_failed_node_that_is_deselected_stays_cordoned_until_a_reset) {
    start_exhausted();
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'nodeSelectors':{'matchLabels':{'name':'n001'}}}}");
    ck_assert_str_eq(world_finish(), "");
    assert_contains(condition_of("r", "BudgetExhausted", "message"), "n000: (no longer selected");

    world_reset_batch("r");
    ck_assert_str_eq(world_finish(), "1");
    ck_assert_str_eq(annotation_of("n000", PREFIX "cordon_r"), "");
    ck_assert_str_eq(label_of("n000", PREFIX "status_r"), "");
    ck_assert_str_eq(status_of("r"), "complete");
}

TEST(a_place_that_was_held_for_a_release_lets_no_node_past_a_stop) {
    start_careful(2, "");
    node_succeed("n000");
    world_settle();
    node_fail("n001");
    world_settle();

    /* A second leader has sent a release, and meanwhile the node has rebooted and lost its progress. */
    Report report = node_report("n000");
    entry_list_done(&report_find(&report, "r")->entries);
    node_put_report("n000", &report);
    world_patch(SHELF_NODES, "n000", "{'status':{'conditions':[{'type':'Ready','status':'False'}]}}");
    world_patch(SHELF_ASSIGNMENTS, "n000",
                "{'spec':{'grant':{'mode':'Remove','revision':null},"
                "'places':[{'resource':'r','uid':'%s','compartment':'__default__','batch':99}]}}",
                text_at(SHELF_NODEWRIGHTS, "r", "metadata.uid"));
    world_settle();
    ck_assert_str_eq(world_working_text(), "");
}

TEST(a_failed_node_that_is_deselected_and_reimaged_lets_go) {
    start_exhausted();
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'nodeSelectors':{'matchLabels':{'name':'n001'}}}}");
    world_settle();
    world_patch(SHELF_ASSIGNMENTS, "n000", "{'status':{'resources':null}}");

    ck_assert_str_eq(world_finish(), "1");
    ck_assert_str_eq(annotation_of("n000", PREFIX "cordon_r"), "");
}

TEST(silence_fails_a_node_and_its_return_lifts_the_stop) {
    start_careful(3, "");
    world_wait(SILENCE - 1);
    ck_assert_str_eq(status_of("r"), "in_progress");

    world_wait(1);
    assert_contains(condition_of("r", "RolloutStopped", "message"), "n000: its agent is silent");
    ck_assert_str_eq(annotation_of("n000", PREFIX "status_r"), "erroring");

    ck_assert_str_eq(world_finish(), "1 1 1");
    ck_assert_str_eq(status_of("r"), "complete");
}

/* The node has failed with no cordon, and its agent has since left another resource's offer unanswered. */
static void start_deaf_holder(void) {
    start_stopped("");
    world_annotate("n000", PREFIX "cordon_r", NULL);
    string_list_add(&world.absent_agents, "n000");
    world_add_resource(KIND_NODEWRIGHT, "repair",
                       TOOL ",'nodeSelectors':{'matchLabels':{'name':'n000'}},'priority':1");
    world_settle();
    world_wait(world.settings.offer_timeout);
}

TEST(a_holder_that_cannot_be_given_its_grant_falls_silent_too) {
    start_deaf_holder();
    world_reset_batch("r");
    world_settle();
    world_wait(SILENCE);
    assert_contains(condition_of("r", "RolloutStopped", "message"), "n000: its agent is silent");

    string_list_done(&world.absent_agents);
    world_finish();
    ck_assert_str_eq(status_of("r"), "complete");
}

TEST(deletion_does_not_hang_on_a_holder_that_cannot_be_given_its_grant) {
    start_deaf_holder();
    world_delete(SHELF_NODEWRIGHTS, "r");
    world_settle();
    world_wait(SILENCE);

    ck_assert_ptr_null(world_get(SHELF_NODEWRIGHTS, "r"));
}

TEST(a_beat_puts_the_deadline_off) {
    start_careful(3, "");
    world_wait(SILENCE - 1);
    world_patch(SHELF_ASSIGNMENTS, "n000", "{'status':{'beat':1}}");
    world_wait(0);
    world_wait(SILENCE - 1);

    _cleanup_(write_list_done) WriteList list = decide_from_scratch(&world.cluster, world.now);
    ck_assert_str_eq(status_of("r"), "in_progress");
    ck_assert_uint_gt(list.wake, world.now.monotonic);
    ck_assert_uint_le(list.wake, world.now.monotonic + USEC_PER_MSEC);
}

TEST(a_new_leader_knows_who_is_silent) {
    start_careful(3, "");
    world_wait(SILENCE);
    unsigned writes = world.writes;
    world.cluster.listening_since = world.now.monotonic;
    world_settle();

    ck_assert_uint_eq(world.writes, writes);
}

TEST(replacing_a_silent_node_lifts_no_stop) {
    start_careful(3, "");
    world_wait(SILENCE);
    world_add_node("n000");

    ck_assert_str_eq(world_finish(), "");
    ck_assert_str_eq(condition_of("r", "RolloutStopped", "status"), "True");
}
