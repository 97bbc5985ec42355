/* The checks of an installed package: when they run, what counts as drift, and how a repair ends. */
#include "common/api/entry-edit.h"
#include "tests/unit/agent/specs.h"
#include "tests/unit/agent/world.h"

#define REPORTED SPEC(PACKAGE("a", REBOOT VERIFY("'interval':'1h'")))
#define REPAIRED SPEC(PACKAGE("a", REBOOT VERIFY("'interval':'1h','onDrift':'Repair'")))
#define REPAIR "a:check drain a:apply a:config reboot a:post-interrupt a:check"

/* As the coordinator does, for the last grant's revision. */
static void world_allow_checks(World *world) {
    AssignmentSpec *spec = &world->assignment.spec;

    check_request_list_done(&spec->checks);
    CheckRequest *request = LIST_ADD(&spec->checks);
    *request =
        (CheckRequest){ xstrdup(WORLD_RESOURCE), xstrdup("uid"), .revision = xstrdup(spec->grant->revision) };
    LIST_FOREACH(package, world->revision.packages)
        *LIST_ADD(&request->packages) =
            (CheckedPackage){ xstrdup(package->name), xstrdup(package->version), package->verify->interval };
    world_run(world);
}

static World *world_installed(const char *spec) {
    World *world = world_new();

    world_grant(world, spec);
    world_allow_checks(world);
    (void) world_take_trace(world);
    return world;
}

static const CheckResult *result_of(const World *world) {
    ck_assert_uint_eq(world_report(world)->checks.n, 1);
    return world_report(world)->checks.items;
}

static void world_drift(World *world) {
    world->verdict = CHECK_FAILED;
    world_run_for(world, USEC_PER_HOUR);
    ck_assert(world_entry(world, "a")->drifted);
    (void) world_take_trace(world);
}

TEST(the_first_result_comes_with_the_visit_and_later_ones_that_agree_cost_no_write) {
    World *world = world_new();

    world_grant(world, REPORTED);
    assert_trace(world, "drain a:apply a:config reboot a:post-interrupt a:check uncordon");
    ck_assert_int_eq(result_of(world)->verdict, CHECK_PASSED);

    unsigned reports = world->reports;
    world_allow_checks(world);
    world_run_for(world, 3 * USEC_PER_HOUR);
    assert_trace(world, "a:check a:check a:check");
    ck_assert_uint_eq(world->reports, reports);
}

TEST(drift_is_reported_once_and_starts_nothing) {
    World *world = world_installed(REPORTED);

    unsigned reports = world->reports;
    world_drift(world);
    world_run_for(world, 3 * USEC_PER_HOUR);
    ck_assert_uint_eq(world->reports, reports + 1);
    ck_assert_str_eq(result_of(world)->step, "check.sh");
    ck_assert_uint_eq(world_entry(world, "a")->restarts, 0);

    (void) world_take_trace(world);
    world_offer(world, GRANT_RUN);
    assert_trace(world, "");

    world->verdict = CHECK_PASSED;
    world_run_for(world, USEC_PER_HOUR);
    ck_assert(!world_entry(world, "a")->drifted);
}

/* The most of 1,000 nodes whose next check falls in one minute, `later` after the last one. */
static unsigned fleet_busiest_minute(usec_t later) {
    World *world = world_installed(REPORTED);
    _cleanup_(record_done) Record installed = {};
    unsigned minutes[61] = {}, most = 0;

    codec_copy(&record_codec, &installed, &world->record);
    installed.resources.items[0].checks.items[0].next_run = later > 0 ? 1 : 0;
    world->now += later;
    world->held = "a:check";
    for (unsigned node = 0; node < 1000; node++) {
        string_take(&world->assignment.name, xasprintf("gpu-%u", node));
        codec_copy(&record_codec, &world->record, &installed);
        world_run(world);

        usec_t delay = world->decision.wake_at - world->now;
        ck_assert_uint_le(delay, USEC_PER_HOUR);
        minutes[delay / USEC_PER_MINUTE]++;
        most = MAX(most, minutes[delay / USEC_PER_MINUTE]);
    }
    assert_trace(world, "");
    return most;
}

TEST(the_checks_of_a_fleet_are_spread_over_the_interval) {
    ck_assert_uint_le(fleet_busiest_minute(0), 35);
}

TEST(a_fleet_that_has_missed_its_checks_does_not_make_up_for_them_at_once) {
    ck_assert_uint_le(fleet_busiest_minute(24 * USEC_PER_HOUR), 35);
}

static void hang(World *world) {
    world_held_unit(world)->timed_out = true;
    world_held_unit(world)->result->refuted = true;
    world_end_held(world, OUTCOME_FAILED);
}

static void shut_down(World *world) {
    world_end_held(world, OUTCOME_CUT_SHORT);
    world_boot(world);
}

static void run_out_of_memory(World *world) {
    world_held_unit(world)->out_of_memory = true;
    world_end_held(world, OUTCOME_RUNNING);
}

static void stop_from_outside(World *world) {
    world_end_held(world, OUTCOME_RUNNING);
}

static void schedule_shutdown(World *world) {
    world->host.shutdown_at = world->now + USEC_PER_HOUR;
    world_end_held(world, OUTCOME_SUCCEEDED);
}

static const struct {
    void (*end)(World *world);
    const char *message;
} mishaps[] = {
    { hang, "step check.sh of apply-check did not end within 10m" },
    { shut_down, "step check.sh of apply-check was cut short by a shutdown" },
    { world_boot, "step check.sh of apply-check was cut short by a shutdown" },
    { schedule_shutdown, "was followed by a shutdown" },
    { run_out_of_memory, "memory limit" },
    { stop_from_outside, "was ended from outside" },
};

TEST_EACH(a_check_that_does_not_end_by_itself_is_no_drift_and_says_what_it_is, mishaps) {
    World *world = world_installed(REPAIRED);

    world->held = "a:check";
    world_run_for(world, USEC_PER_HOUR);
    mishaps[_i].end(world);
    world_run(world);
    ck_assert_int_eq(result_of(world)->verdict, CHECK_ERROR);
    assert_contains(result_of(world)->message, mishaps[_i].message);

    world_offer(world, GRANT_RUN);
    assert_trace(world, "a:check");
}

TEST(a_check_that_keeps_taking_the_host_down_runs_again_only_when_asked) {
    World *world = world_installed(REPORTED);

    for (int i = 0; i < 2; i++) {
        world->held = "a:check";
        world_run_for(world, 2 * USEC_PER_HOUR);
        shut_down(world);
    }
    world_run_for(world, 24 * USEC_PER_HOUR);
    assert_trace(world, "a:check a:check");
    assert_contains(result_of(world)->message, "may be its cause");

    string_map_set(&world->assignment.spec.checks_asked, WORLD_RESOURCE, "now");
    world_run_for(world, USEC_PER_HOUR);
    assert_trace(world, "a:check a:check");
}

TEST(a_check_that_cannot_be_prepared_or_started_is_an_error_and_fails_no_package) {
    World *world = world_installed(REPAIRED);

    world->missing_value = "a";
    world_run_for(world, USEC_PER_HOUR);
    ck_assert_str_eq(result_of(world)->message, "no Secret");

    world->missing_value = NULL;
    world->unstartable = "a:check";
    world_run_for(world, USEC_PER_HOUR + USEC_PER_MINUTE);
    ck_assert_str_eq(result_of(world)->message, "its unit could not be started: no room for a unit");
    ck_assert_int_eq(result_of(world)->verdict, CHECK_ERROR);
    ck_assert_uint_eq(world_report(world)->failures.n, 0);
}

TEST(work_stops_a_check_and_waits_for_its_end) {
    World *world = world_installed(REPORTED);

    world->held = "a:check";
    world_run_for(world, USEC_PER_HOUR);
    world_grant(world, SPEC(PACKAGE("a", REBOOT CONFIG("1"))));
    assert_trace(world, "a:check stop a:config");
}

TEST(checks_that_are_asked_for_run_at_once_and_bring_the_time_up_to_date) {
    World *world = world_installed(SPEC(PACKAGE("a", VERIFY("")) "," PACKAGE("b", VERIFY(""))));

    ck_assert_uint_eq(world_report(world)->checks.n, 0);
    string_map_set(&world->assignment.spec.checks_asked, WORLD_RESOURCE, "first");
    world_run_for(world, 2 * USEC_PER_HOUR);
    assert_trace(world, "a:check b:check");
    ck_assert_str_eq(world_report(world)->checks_answered, "first");

    usec_t time = world_report(world)->checks.items[0].time;
    world->now += USEC_PER_SEC;
    string_map_set(&world->assignment.spec.checks_asked, WORLD_RESOURCE, "second");
    world_run(world);
    ck_assert_uint_eq(world_report(world)->checks.items[0].time, time + USEC_PER_SEC);
}

TEST(a_repair_applies_the_package_again_and_shows_the_drift_until_it_is_cured) {
    World *world = world_installed(REPAIRED);

    world_drift(world);
    world->apply_cures = true;
    world->held = "a:post-interrupt";
    world_offer(world, GRANT_RUN);
    ck_assert_int_eq(result_of(world)->verdict, CHECK_FAILED);

    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
    assert_trace(world, REPAIR " uncordon");
    ck_assert_int_eq(result_of(world)->verdict, CHECK_PASSED);
    ck_assert_ptr_nonnull(world->record.resources.items[0].tasks.items[0].pass);
}

static const CheckVerdict no_drift[] = { CHECK_PASSED, CHECK_ERROR };

TEST_EACH(drift_that_is_not_found_again_before_the_cordon_is_not_repaired, no_drift) {
    World *world = world_installed(REPAIRED);

    world_drift(world);
    world->verdict = no_drift[_i];
    world_offer(world, GRANT_RUN);
    assert_trace(world, "a:check");
    assert_complete(world);
}

TEST(a_repair_that_does_not_cure_fails_the_node_until_a_retry) {
    World *world = world_installed(REPAIRED);

    world_drift(world);
    world_offer(world, GRANT_RUN);
    world_run_for(world, 24 * USEC_PER_HOUR);
    world_offer(world, GRANT_RUN);
    assert_trace(world, REPAIR);
    assert_contains(world_assert_failed(world, REASON_REPAIR_FAILED)->message, "has not cured");
    ck_assert(world->cordoned);

    world->apply_cures = true;
    (void) world_request(world, REQUEST_RETRY);
    world_offer(world, GRANT_RUN);
    assert_complete(world);
}

TEST(a_stage_that_is_rerun_during_a_repair_does_not_bring_a_second_repair) {
    World *world = world_installed(REPAIRED);

    world_drift(world);
    world->held = "a:post-interrupt";
    world_offer(world, GRANT_RUN);
    (void) world_take_trace(world);

    const Entry *seen = world_entry(world, "a");
    const PackageState rerun = { .name = seen->name, .version = seen->version, .stage = STAGE_CONFIG };
    request_add_edit(world_request(world, REQUEST_SET_STATE), seen, world->revision.packages.items, &rerun);
    world->held = NULL;
    world_run(world);
    assert_trace(world, "stop a:config a:post-interrupt a:check");
    assert_contains(world_assert_failed(world, REASON_REPAIR_FAILED)->message, "has not cured");
}

TEST(drift_that_keeps_coming_back_fails_the_node_before_a_fourth_drain) {
    World *world = world_installed(REPAIRED);

    world->apply_cures = true;
    for (int i = 0; i < 3; i++) {
        world_drift(world);
        world_offer(world, GRANT_RUN);
        assert_trace(world, REPAIR " uncordon");
    }

    world_drift(world);
    world_offer(world, GRANT_RUN);
    assert_trace(world, "a:check");
    assert_contains(world_assert_failed(world, REASON_REPAIR_FAILED)->message, "after 3 repairs");
    ck_assert(!world->cordoned);
}

TEST(repairs_that_hold_for_half_a_day_may_come_without_end) {
    World *world = world_installed(REPAIRED);

    world->apply_cures = true;
    for (int i = 0; i < 6; i++) {
        world_run_for(world, 13 * USEC_PER_HOUR);
        world_drift(world);
        world_offer(world, GRANT_RUN);
        assert_complete(world);
    }
    ck_assert_uint_eq(world_entry(world, "a")->reboots, 7);
}

TEST(drift_is_not_repaired_if_an_edit_of_the_config_map_has_put_the_check_right) {
    World *world = world_installed(
        SPEC(PACKAGE("a", REBOOT CONFIG("wrong") VERIFY("'interval':'1h','onDrift':'Repair'"))));

    world_drift(world);
    world->verdict = CHECK_PASSED;
    world_grant(world,
                SPEC(PACKAGE("a", REBOOT CONFIG("right") VERIFY("'interval':'1h','onDrift':'Repair'"))));
    ck_assert_msg(world->boots == 1, "%s", world_take_trace(world));
}

TEST(an_upgrade_that_leaves_drift_reboots_once_in_its_visit) {
    World *world = world_installed(REPAIRED);

    /* As in shellscript: only `apply` brings what the new version's apply-check looks for. */
    world->verdict = CHECK_FAILED;
    world->apply_cures = true;
    world_grant(world, SPEC(PACKAGE_AT("a", "2.0.0", REBOOT VERIFY("'interval':'1h','onDrift':'Repair'"))));
    ck_assert_msg(world->boots == 2, "%s", world_take_trace(world));
}

TEST(a_slow_check_does_not_cost_the_next_package_its_turn) {
    World *world = world_installed(
        SPEC(PACKAGE("a", VERIFY("'interval':'1h'")) "," PACKAGE("b", VERIFY("'interval':'1h'"))));

    for (int i = 0; i < 4; i++) {
        world->held = "a:check";
        world->now = world->decision.wake_at;
        world_run(world);
        world->now += 2 * USEC_PER_MINUTE;
        world_end_held(world, OUTCOME_SUCCEEDED);
        world_run(world);
    }
    assert_trace(world, "a:check b:check a:check b:check a:check b:check a:check b:check");
}

TEST(checks_that_are_asked_for_while_an_edit_waits_do_not_answer_with_an_old_pass) {
    World *world = world_installed(SPEC(PACKAGE("a", CONFIG("1") VERIFY("'interval':'1h'"))));

    /* The edit has no grant yet, as outside a window. */
    string_map_set(&world->revision.packages.items[0].config_map, "grub.conf", "2");
    world->verdict = CHECK_FAILED;
    string_map_set(&world->assignment.spec.checks_asked, WORLD_RESOURCE, "now");
    world_run_for(world, 3 * USEC_PER_HOUR);
    ck_assert_str_eq(world_report(world)->checks_answered, "now");
    ck_assert_int_ne(result_of(world)->verdict, CHECK_PASSED);
}
