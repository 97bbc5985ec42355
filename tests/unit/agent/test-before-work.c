/* `verify.beforeWork`: which hosts are spared their interrupt, and which never are. */
#include "tests/unit/agent/specs.h"
#include "tests/unit/agent/world.h"

#define CHECKED REBOOT VERIFY("'beforeWork':true")
#define FULL_VISIT "drain a:apply a:config reboot a:post-interrupt uncordon"

static void world_forbid_drain(World *world) {
    world->assignment.spec.grant->no_drain = true;
    world->assignment.spec.serial++;
    world_run(world);
}

TEST(a_host_that_is_right_runs_its_stages_with_no_drain_and_no_interrupt) {
    World *world = world_new();

    world_grant(world, SPEC(PACKAGE("a", CHECKED)));
    assert_trace(world, "a:check a:apply a:config a:post-interrupt");
    assert_complete(world);
    ck_assert_uint_eq(world_entry(world, "a")->reboots, 0);

    world_grant(world, SPEC(PACKAGE_AT("a", "2.0.0", CHECKED)));
    assert_trace(world, "a:check a:upgrade a:config a:post-interrupt");

    world_grant(world, SPEC(PACKAGE_AT("a", "2.0.0", REBOOT)));
    assert_trace(world, "");
}

static const CheckVerdict no_evidence[] = { CHECK_FAILED, CHECK_ERROR, CHECK_MISSING };

TEST_EACH(anything_but_a_pass_means_the_declared_interrupt, no_evidence) {
    World *world = world_new();

    world->verdict = no_evidence[_i];
    world_grant(world, SPEC(PACKAGE("a", CHECKED)));
    assert_trace(world, "a:check " FULL_VISIT);
    ck_assert_uint_eq(world_entry(world, "a")->reboots, 1);
    ck_assert_uint_eq(world_entry(world, "a")->restarts, 0);
}

TEST(a_place_without_a_drain_is_given_back_with_the_verdict_and_the_next_asks_again) {
    World *world = world_new();

    world->held = "a:check";
    world_grant(world, SPEC(PACKAGE("a", CHECKED)));
    world_forbid_drain(world);
    world_held_unit(world)->result->refuted = true;
    world_end_held(world, OUTCOME_FAILED);
    world_run(world);
    assert_trace(world, "a:check");
    ck_assert(world_report(world)->returned && world_report(world)->untouched);
    ck_assert_int_eq(world_report(world)->checks.items[0].verdict, CHECK_FAILED);
    ck_assert_ptr_null(world_entry(world, "a"));

    world_offer(world, GRANT_RUN);
    assert_trace(world, "a:check a:apply a:config a:post-interrupt");
}

TEST(an_interrupt_that_is_owed_is_not_waived_for_the_same_version_or_the_next) {
    World *world = world_new();

    world->refusal = "Access denied";
    world_grant(world, SPEC(PACKAGE("a", REBOOT)));
    world_grant(world, SPEC(PACKAGE("a", CHECKED)));
    ck_assert_ptr_null(strstr(world_take_trace(world), "check"));

    world->refusal = NULL;
    world_grant(world, SPEC(PACKAGE_AT("a", "2.0.0", CHECKED)));
    assert_trace(world, "a:upgrade a:config reboot a:post-interrupt uncordon");
}

TEST(an_edit_after_the_checks_brings_the_interrupt_back) {
    World *world = world_new();

    world->held = "a:apply";
    world_grant(world, SPEC(PACKAGE("a", CHECKED CONFIG("1"))));
    world_grant(world, SPEC(PACKAGE("a", CHECKED CONFIG("2"))));
    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
    assert_trace(world, "a:check a:apply drain a:config reboot a:post-interrupt uncordon");
}

TEST(stages_that_leave_the_host_in_need_of_its_interrupt_get_it_and_fail_nothing) {
    World *world = world_new();

    world->held = "a:post-interrupt";
    world->refutes = true;
    world_grant(world, SPEC(PACKAGE("a", CHECKED)));
    world_end_held(world, OUTCOME_FAILED);
    world_run(world);
    assert_trace(world, "a:check a:apply a:config a:post-interrupt drain reboot a:post-interrupt uncordon");
    assert_complete(world);
}

TEST(a_boot_after_post_interrupt_check_has_said_no_is_the_interrupt) {
    World *world = world_new();

    world->held = "a:post-interrupt";
    world->refutes = true;
    world_grant(world, SPEC(PACKAGE("a", CHECKED)));
    world_end_held(world, OUTCOME_FAILED);
    world_boot(world);
    world_run(world);
    ck_assert_msg(world->boots == 1, "%s", world_take_trace(world));
    assert_complete(world);
}

TEST(a_post_interrupt_that_cannot_run_causes_no_reboot) {
    World *world = world_new();

    world->failing = "a:post-interrupt";
    world_grant(world, SPEC(PACKAGE("a", CHECKED)));
    world_run_for(world, USEC_PER_HOUR);
    (void) world_assert_failed(world, REASON_STEP_FAILED);
    ck_assert_uint_eq(world->boots, 0);
}

TEST(checks_come_before_another_packages_cordon_and_after_their_own_dependencies) {
    World *world = world_new();

    world_grant(world, SPEC(PACKAGE("a", SERVICES("'x'")) "," PACKAGE("b", CHECKED) "," PACKAGE(
                           "c", CHECKED AFTER("b"))));
    const char *trace = world_take_trace(world);
    ck_assert_msg(startswith(trace, "b:check "), "%s", trace);
    ck_assert_msg(strstr(trace, "c:check") > strstr(trace, "b:post-interrupt"), "%s", trace);
    ck_assert_uint_eq(world->boots, 0);
    assert_complete(world);
}

TEST(a_pause_stops_a_check_and_leaves_no_verdict) {
    World *world = world_new();

    world->held = "a:check";
    world_grant(world, SPEC(PACKAGE("a", CHECKED)));
    assert_contains(world->decision.wait.message, "running the checks of a 1.0.0");
    world_offer(world, GRANT_PAUSE);
    assert_trace(world, "a:check stop");
    ck_assert_uint_eq(world_report(world)->checks.n, 0);
}

TEST(a_check_that_takes_the_host_down_is_not_asked_again) {
    World *world = world_new();

    world->held = "a:check";
    world_grant(world, SPEC(PACKAGE("a", CHECKED)));
    world_boot(world);
    world_run(world);
    assert_trace(world, "a:check " FULL_VISIT);
}

TEST(an_edit_does_not_take_away_the_interrupt_that_post_interrupt_check_then_asks_for) {
    World *world = world_new();

    world->failing = "a:post-interrupt";
    world_grant(world, SPEC(PACKAGE("a", CHECKED ENV("typo"))));
    world_run_for(world, USEC_PER_HOUR);
    (void) world_take_trace(world);

    world->refutes = true;
    world_grant(world, SPEC(PACKAGE("a", CHECKED ENV("right"))));
    world_run_for(world, USEC_PER_HOUR);
    (void) world_request(world, REQUEST_RETRY);
    world_offer(world, GRANT_RUN);
    world_run_for(world, USEC_PER_HOUR);
    ck_assert_msg(world->boots == 1, "%s", world_take_trace(world));
}

TEST(checks_that_lacked_a_secret_are_asked_once_it_is_there) {
    World *world = world_new();

    world->missing_value = "a";
    world_grant(world, SPEC(PACKAGE("a", CHECKED)));
    assert_trace(world, "");

    world->missing_value = NULL;
    world_run_for(world, USEC_PER_HOUR);
    assert_trace(world, "a:check a:apply a:config a:post-interrupt");
}

TEST(an_image_that_cannot_be_pulled_holds_up_no_package_that_needs_no_drain) {
    World *world = world_new();

    world->bad_image = "b";
    world->bad_image_state = INPUT_FAILING;
    world_grant(world, SPEC(PACKAGE("a", "") "," PACKAGE("b", CHECKED)));
    assert_trace(world, "a:apply a:config");
}

TEST(a_waiver_does_not_outlast_a_stage_of_another_version) {
    World *world = world_new();

    world->failing = "a:config";
    world_grant(world, SPEC(PACKAGE_AT("a", "3.0.0", CHECKED)));
    world->failing = "a:apply";
    world_grant(world, SPEC(PACKAGE_AT("a", "2.0.0", CHECKED)));

    world->failing = NULL;
    world_grant(world, SPEC(PACKAGE_AT("a", "3.0.0", CHECKED)));
    world_run_for(world, USEC_PER_HOUR);
    ck_assert_msg(world->boots == 1, "%s", world_take_trace(world));
}
