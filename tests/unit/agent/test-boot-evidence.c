#include "tests/unit/agent/specs.h"
#include "tests/unit/agent/world.h"

#define REBOOTING SPEC(PACKAGE("a", REBOOT))

TEST(a_new_boot_id_pays_the_reboot) {
    World *world = world_new();

    world_grant(world, REBOOTING);
    assert_trace(world, "drain a:apply a:config reboot a:post-interrupt uncordon");
    assert_complete(world);
}

TEST(nothing_is_concluded_or_started_while_the_shutdown_is_held_back) {
    World *world = world_new();

    world->slow_shutdown = true;
    world_grant(world, REBOOTING);
    world_run_for(world, 10 * USEC_PER_MINUTE);
    assert_trace(world, "drain a:apply a:config reboot");
    assert_waits(world, REASON_REBOOTING);

    world_boot(world);
    world_run(world);
    assert_trace(world, "a:post-interrupt uncordon");
}

TEST(a_reboot_that_does_not_happen_is_asked_for_again_and_then_fails) {
    World *world = world_new();

    world->refusal = "Access denied";
    world_grant(world, REBOOTING);
    assert_waits(world, REASON_REBOOT_REFUSED);

    world_run_for(world, USEC_PER_HOUR);
    assert_trace(world, "drain a:apply a:config refused refused refused refused");
    assert_contains(world_assert_failed(world, REASON_REBOOT_FAILED)->message, "Access denied");
    ck_assert_uint_eq(world_entry(world, "a")->restarts, 0);
}

TEST(someone_elses_reboot_pays_a_debt_that_we_had_given_up_on) {
    World *world = world_new();

    world->refusal = "Access denied";
    world_grant(world, REBOOTING);
    world_run_for(world, USEC_PER_HOUR);
    world_take_trace(world);

    world_boot(world);
    world_run(world);
    ck_assert_uint_eq(world_report(world)->failures.n, 0);
    assert_trace(world, "");

    world_offer(world, GRANT_RUN);
    assert_trace(world, "a:post-interrupt uncordon");
}

TEST(no_reboot_is_asked_for_while_the_inhibitors_are_unknown) {
    World *world = world_new();

    world->host.logind_error = xstrdup("Unit is masked");
    world_grant(world, REBOOTING);
    world_run_for(world, USEC_PER_HOUR);
    assert_trace(world, "drain a:apply a:config");
    assert_contains(world_assert_failed(world, REASON_REBOOT_FAILED)->message, "Unit is masked");
}

TEST(an_inhibitor_is_named_and_waited_for) {
    World *world = world_new();

    world->host.inhibitor = xstrdup("fwupd: flashing");
    world_grant(world, REBOOTING);
    world_run_for(world, 10 * USEC_PER_MINUTE);
    assert_trace(world, "drain a:apply a:config");
    assert_contains(world->assignment.status.wait.message, "fwupd: flashing");

    string_set(&world->host.inhibitor, NULL);
    world_run(world);
    assert_trace(world, "reboot a:post-interrupt uncordon");
}

static World *watched;

static void assert_reboot_is_the_last_word(const Event *event, const char *boot_id) {
    if (event->type == EVENT_REBOOT_REQUESTED)
        ck_assert_str_eq(watched->assignment.status.wait.reason, reason_name(REASON_REBOOTING));
}

TEST(an_inhibitor_that_has_let_go_is_not_blamed_for_the_length_of_the_boot) {
    World *world = watched = world_new();

    world->host.inhibitor = xstrdup("fwupd: flashing");
    world_grant(world, REBOOTING);
    world_take_trace(world);

    world->on_event = assert_reboot_is_the_last_word;
    string_set(&world->host.inhibitor, NULL);
    world_run(world);
    assert_trace(world, "reboot a:post-interrupt uncordon");
}

static const Outcome unfinished[] = { OUTCOME_CUT_SHORT, OUTCOME_STOPPED, OUTCOME_RUNNING };

TEST_EACH(a_step_that_a_shutdown_ends_runs_again_at_no_cost, unfinished) {
    World *world = world_new();

    world->held = "a:config";
    world_grant(world, REBOOTING);
    world_take_trace(world);

    world->host.shutting_down = true;
    world_end_held(world, unfinished[_i]);
    world_run_for(world, USEC_PER_MINUTE);
    assert_trace(world, "");

    world->held = "a:config";
    world_boot(world);
    world_run(world);
    assert_waits(world, REASON_CUT_SHORT);
    ck_assert_uint_eq(world_entry(world, "a")->restarts, 0);

    /* That boot came before the end of `config`, so it paid nothing. */
    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
    assert_trace(world, "a:config reboot a:post-interrupt uncordon");
}

TEST(a_boot_after_the_last_stage_pays_even_if_the_agent_never_saw_that_stage_end) {
    World *world = world_new();

    world->held = "a:config";
    world_grant(world, REBOOTING);
    world_end_held(world, OUTCOME_SUCCEEDED);
    world_boot(world);
    world_run(world);
    assert_trace(world, "drain a:apply a:config a:post-interrupt uncordon");
}

TEST_LOOP(a_stage_that_always_reboots_is_given_up, 2) {
    World *world = world_new();

    world->limits.reapply_on_reboot = _i;
    world->held = "a:config";
    world_grant(world, REBOOTING);
    for (int i = 0; i < 10; i++) {
        world_boot(world);
        world_run(world);
    }
    assert_trace(world, _i ? "drain a:apply a:config a:apply a:config a:apply a:config a:apply a:config "
                             "a:apply a:config a:apply a:config"
                           : "drain a:apply a:config a:config a:config a:config a:config a:config");
    world_assert_failed(world, REASON_REBOOT_LOOP);
}

TEST(exit_143_with_no_shutdown_is_a_failure) {
    World *world = world_new();

    world->failing = "a:config";
    world_grant(world, REBOOTING);
    assert_waits(world, REASON_RETRYING);

    world_run_for(world, 48 * USEC_PER_HOUR);
    assert_trace(world, "drain a:apply a:config a:config a:config a:config");
    ck_assert_int_eq(world_assert_failed(world, REASON_STEP_FAILED)->exit_code, 143);
    ck_assert_uint_eq(world_entry(world, "a")->restarts, 4);
    ck_assert_uint_eq(world->now, 71 * USEC_PER_SEC);
}

TEST(a_runner_that_is_killed_with_no_shutdown_is_a_failure) {
    World *world = world_new();

    world->held = "a:apply";
    world_grant(world, REBOOTING);
    world_end_held(world, OUTCOME_RUNNING);
    world_run(world);
    ck_assert_uint_eq(world_entry(world, "a")->restarts, 1);
}

TEST(a_stage_that_passes_only_in_its_grace_period_has_still_timed_out) {
    World *world = world_new();

    world->limits.retries = 0;
    world->held = "a:apply";
    world_grant(world, REBOOTING);
    world_held_unit(world)->timed_out = true;
    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
    world_assert_failed(world, REASON_STAGE_TIMEOUT);
}

TEST(a_kill_at_the_memory_limit_is_named_though_only_the_runner_saw_it) {
    World *world = world_new();

    world->limits.retries = 0;
    world->held = "a:apply";
    world_grant(world, REBOOTING);
    StageUnit *unit = world_held_unit(world);
    world_end_held(world, OUTCOME_FAILED);
    unit->result->out_of_memory = true;
    world_run(world);
    world_assert_failed(world, REASON_MEMORY_LIMIT);
}

TEST(a_failing_check_after_the_reboot_is_retried_with_no_second_reboot) {
    World *world = world_new();

    world->limits.retries = 0;
    world->failing = "a:post-interrupt";
    world_grant(world, REBOOTING);
    world_boot(world);
    world_run_for(world, 48 * USEC_PER_HOUR);
    assert_trace(world, "drain a:apply a:config reboot a:post-interrupt");
    world_assert_failed(world, REASON_STEP_FAILED);

    world->failing = NULL;
    world_request(world, REQUEST_RETRY);
    world_offer(world, GRANT_RUN);
    assert_trace(world, "a:post-interrupt uncordon");
}

TEST(a_unit_that_does_not_start_costs_no_attempt_and_ends_by_the_timeout) {
    World *world = world_new();

    world->unstartable = "a:apply";
    world_grant(world, REBOOTING);
    world_run_for(world, 30 * USEC_PER_MINUTE);
    assert_waits(world, REASON_STAGE_NOT_STARTED);

    world_run_for(world, USEC_PER_HOUR);
    assert_contains(world_assert_failed(world, REASON_STAGE_NOT_STARTED)->message, "no room for a unit");
    ck_assert_uint_eq(world_entry(world, "a")->restarts, 0);
}

TEST(steps_wait_for_the_kubelet_after_a_boot_but_not_for_ever) {
    World *world = world_new();

    world->slow_shutdown = true;
    world_grant(world, REBOOTING);
    world_take_trace(world);

    world->host.starting_unit = xstrdup("kubelet.service");
    world_boot(world);
    world_run_for(world, 4 * USEC_PER_MINUTE);
    assert_waits(world, REASON_BOOTING);
    assert_trace(world, "");

    world_run_for(world, 2 * USEC_PER_MINUTE);
    assert_trace(world, "a:post-interrupt uncordon");
}

TEST(no_reboot_is_asked_for_that_the_cluster_has_not_heard_of) {
    World *world = world_new();

    world->held = "a:config";
    world_grant(world, REBOOTING);
    record_find(&world->record, WORLD_RESOURCE)->volumes_overdue = true;
    world->api_down = true;
    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
    assert_trace(world, "drain a:apply a:config");
    assert_contains(world->decision.wait.message, "NodeAssignment");
}

TEST(post_interrupt_needs_no_api_server) {
    World *world = world_new();

    world->slow_shutdown = true;
    world_grant(world, REBOOTING);
    world_take_trace(world);

    world->api_down = true;
    world_boot(world);
    world_run(world);
    assert_trace(world, "a:post-interrupt");

    world->api_down = false;
    world_run(world);
    assert_complete(world);
}

TEST(reapply_on_reboot_settles_and_never_reboots_by_itself) {
    World *world = world_new();

    world->limits.reapply_on_reboot = true;
    world_grant(world, REBOOTING);
    assert_trace(world, "drain a:apply a:config reboot a:apply a:config a:post-interrupt uncordon");

    world_boot(world);
    world_run(world);
    assert_trace(world, "");
    world_offer(world, GRANT_RUN);
    assert_trace(world, "a:apply a:config a:post-interrupt");
    assert_complete(world);
}

TEST(a_return_to_a_version_reboots_again_even_if_a_boot_has_made_it_a_reapply) {
    World *world = world_new();

    world->limits.reapply_on_reboot = true;
    world_grant(world, SPEC(PACKAGE_AT("a", "2.0.0", REBOOT)));
    world->held = "a:config";
    world_grant(world, REBOOTING);
    world->pods_stay = true;
    world_grant(world, SPEC(PACKAGE_AT("a", "2.0.0", REBOOT)));
    world_take_trace(world);

    world->held = NULL;
    world->pods_stay = false;
    world_boot(world);
    world_run(world);
    assert_trace(world, "a:apply a:config reboot a:apply a:config a:post-interrupt uncordon");
}

TEST(reapply_on_reboot_repeats_a_service_interrupt) {
    World *world = world_new();

    world->limits.reapply_on_reboot = true;
    world_grant(world, SPEC(PACKAGE("a", SERVICES("'x'"))));
    world_take_trace(world);

    world_boot(world);
    world_offer(world, GRANT_RUN);
    assert_trace(world, "drain a:apply a:config a:interrupt(x) a:post-interrupt uncordon");
}

TEST(a_boot_that_pays_an_old_debt_is_no_retry_of_another_stage) {
    World *world = world_new();

    world->refusal = "no";
    world_grant(world, REBOOTING);
    world->failing = "a:upgrade";
    world_grant(world, SPEC(PACKAGE_AT("a", "2.0.0", REBOOT)));
    world_run_for(world, USEC_PER_HOUR);

    world_boot(world);
    world_run(world);
    world_assert_failed(world, REASON_STEP_FAILED);
}

TEST(reapply_on_reboot_covers_a_boot_that_cut_a_stage_short) {
    World *world = world_new();

    world->limits.reapply_on_reboot = true;
    world->held = "a:config";
    world_grant(world, SPEC(PACKAGE("a", "")));

    world->held = NULL;
    world_boot(world);
    world_run(world);
    assert_trace(world, "a:apply a:config a:apply a:config");
}

TEST(steps_wait_for_the_kubelet_after_a_soft_reboot_too) {
    World *world = world_new();

    world_run(world);
    world->now += USEC_PER_HOUR;
    world->host.starting_unit = xstrdup("kubelet.service");
    world->host.started_at = world->now;
    world_grant(world, SPEC(PACKAGE("a", "")));
    assert_waits(world, REASON_BOOTING);

    world_run_for(world, world->limits.boot_wait + USEC_PER_SEC);
    assert_complete(world);
}

TEST(with_no_logind_a_reboot_is_refused_before_any_package_cordons) {
    World *world = world_new();

    world->host.logind_absent = true;
    world_grant(world, SPEC(PACKAGE("a", SERVICES("'cron'")) "," PACKAGE("b", REBOOT AFTER("a"))));
    assert_trace(world, "");
    assert_contains(world_assert_failed(world, REASON_REBOOT_FAILED)->message, "no logind");
    ck_assert(!world->cordoned);
}

TEST(with_no_logind_packages_without_a_reboot_complete) {
    World *world = world_new();

    world->host.logind_absent = true;
    world_grant(world, SPEC(PACKAGE("a", SERVICES("'cron'")) "," PACKAGE("b", ON_CHANGE_REBOOT)));
    assert_complete(world);
}

TEST(a_reapplied_service_interrupt_that_takes_the_host_down_is_a_reboot_loop) {
    World *world = world_new();

    world->limits.reapply_on_reboot = true;
    world->held = "a:interrupt";
    world_grant(world, SPEC(PACKAGE("a", SERVICES("'x'"))));
    for (unsigned i = 0; i < 6; i++) {
        world_held_unit(world);
        world_boot(world);
        world_run(world);
    }

    ck_assert_int_eq(world_assert_failed(world, REASON_REBOOT_LOOP)->stage, STAGE_INTERRUPT);
}
