/* Each wait of the agent's core has an end, and each loop a bound. */
#include "common/plan/plan.h"
#include "tests/unit/agent/specs.h"
#include "tests/unit/agent/world.h"

#define REBOOTING SPEC(PACKAGE("a", REBOOT))
#define DEPENDANT SPEC(PACKAGE("a", SERVICES("'containerd'")) "," PACKAGE("b", AFTER("a")))
#define TOMORROW (1000 * USEC_PER_HOUR)

TEST(two_obstacles_at_once_are_waited_for_quietly_and_share_one_timeout) {
    World *world = world_new();

    world->bad_image = world->missing_value = "a";
    world->bad_image_state = INPUT_FAILING;
    world_grant(world, SPEC(PACKAGE("a", "")));
    world_run_for(world, 59 * USEC_PER_MINUTE);
    assert_contains(world->decision.wait.message, "not found");
    assert_contains(world->decision.wait.message, "no Secret");

    world_run_for(world, USEC_PER_MINUTE);
    world_assert_failed(world, REASON_PULL_FAILED);
}

TEST_LOOP(an_image_that_cannot_be_pulled_waits_for_its_packages_dependencies, 2) {
    World *world = world_new();

    world->bad_image = "b";
    world->bad_image_state = _i ? INPUT_FAILING : INPUT_INVALID;
    world->held = "a:post-interrupt";
    world_grant(world, DEPENDANT);
    assert_trace(world, "drain a:apply a:config a:interrupt(containerd) a:post-interrupt");

    world->bad_image = NULL;
    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
    assert_trace(world, "b:apply b:config uncordon");
}

TEST(an_image_that_its_dependencies_have_not_helped_fails_by_the_timeout) {
    World *world = world_new();

    world->bad_image = "b";
    world->bad_image_state = INPUT_FAILING;
    world_grant(world, DEPENDANT);
    world_run_for(world, USEC_PER_HOUR);
    ck_assert_str_eq(world_assert_failed(world, REASON_PULL_FAILED)->package, "b");
}

static World *world_in_apply(const char *spec) {
    World *world = world_new();

    world->held = "a:apply";
    world_grant(world, spec);
    return world;
}

static void world_finish_apply(World *world) {
    world_run(world);
    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
}

TEST_LOOP(a_shutdown_that_a_step_schedules_keeps_the_place_until_it_is_over, 2) {
    World *world = world_in_apply(SPEC(PACKAGE("a", "")));

    world->host.shutdown_at = TOMORROW;
    world_finish_apply(world);
    assert_trace(world, "a:apply a:config");
    assert_waits(world, REASON_REBOOT_SCHEDULED);
    ck_assert(world_report(world)->holds_place);

    if (_i)
        world_boot(world);
    else
        world->host.shutdown_at = 0;
    world_run_for(world, 5 * USEC_PER_SEC);
    assert_complete(world);
}

TEST(a_shutdown_that_a_step_schedules_keeps_the_place_of_a_node_that_registers_again) {
    World *world = world_in_apply(SPEC(PACKAGE("a", "")));

    world->host.shutdown_at = TOMORROW;
    assignment_done(&world->assignment);
    world->assignment =
        (Assignment){ .name = xstrdup("node"), .uid = xstrdup("second"), .spec.node_uid = xstrdup("new") };
    world_finish_apply(world);
    ck_assert(world_report(world)->holds_place);
}

TEST(a_step_that_reboots_the_host_whenever_it_is_reapplied_is_given_up) {
    World *world = world_in_apply(SPEC(PACKAGE("a", "")));

    world->limits.reapply_on_reboot = true;
    while (world->boots < 20 && !world->assignment.status.finished) {
        world->host.shutdown_at = TOMORROW;
        world_finish_apply(world);
        world_boot(world);
        world->held = "a:apply";
        world_run(world);
    }
    assert_contains(world_assert_failed(world, REASON_REBOOT_LOOP)->message, "booted 8 times");

    world->held = NULL;
    world_request(world, REQUEST_RETRY);
    world_offer(world, GRANT_RUN);
    assert_complete(world);
}

TEST(a_retry_starts_the_count_of_reapplies_again) {
    World *world = world_new();

    world->limits.reapply_on_reboot = true;
    world->held = "a:apply";
    world_grant(world, SPEC(PACKAGE("a", "")));
    while (!world->assignment.status.finished) {
        world_boot(world);
        world_run(world);
    }
    world_assert_failed(world, REASON_REBOOT_LOOP);

    world_request(world, REQUEST_RETRY);
    world_offer(world, GRANT_RUN);
    for (int i = 0; i < 3; i++) {
        world_boot(world);
        world_run(world);
    }
    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
    assert_complete(world);
}

TEST(the_first_stage_after_an_obstacle_is_reported_at_once) {
    _cleanup_(report_done) Report before = {};
    World *world = world_new();

    world->missing_value = "a";
    world->held = "a:apply";
    world_grant(world, SPEC(PACKAGE("a", "")));
    codec_copy(&report_codec, &before, &world->assignment.status);

    world->missing_value = NULL;
    world_run(world);
    assert_trace(world, "a:apply");
    ck_assert(report_is_urgent(&before, &world->assignment.status));
}

TEST(a_shutdown_that_was_scheduled_before_the_first_stage_is_not_ours) {
    World *world = world_new();

    world->host.shutdown_at = TOMORROW;
    world_grant(world, SPEC(PACKAGE("a", "")));
    assert_complete(world);
}

TEST(a_step_that_changes_the_machine_id_gets_one_reboot) {
    World *world = world_in_apply(REBOOTING);

    world->machine_id = "another";
    world_finish_apply(world);
    assert_trace(world, "drain a:apply a:config reboot a:post-interrupt uncordon");
}

TEST(a_step_that_removes_the_machine_id_does_not_run_again_after_the_next_boot) {
    World *world = world_in_apply(SPEC(PACKAGE("a", "")));

    world->machine_id = "";
    world_finish_apply(world);
    world_boot(world);
    world->machine_id = "another";
    world_run(world);
    ck_assert_ptr_nonnull(world_entry(world, "a"));
}

TEST(a_disk_whose_machine_id_was_removed_at_rest_starts_afresh) {
    World *world = world_new();

    world_grant(world, REBOOTING);
    world->machine_id = "";
    world_run(world);
    world_boot(world);
    world->machine_id = "another";
    world_run(world);
    ck_assert_uint_eq(world->record.resources.n, 0);
}

TEST_LOOP(a_machine_id_that_changes_with_our_reboot_is_judged_by_the_node, 2) {
    World *world = world_new();

    world->slow_shutdown = true;
    world_grant(world, REBOOTING);
    assert_trace(world, "drain a:apply a:config reboot");

    world_boot(world);
    world->machine_id = "another";
    world->api_down = true;
    world_run(world);
    assert_trace(world, "");

    world->api_down = false;
    if (_i)
        string_set(&world->assignment.spec.node_uid, "that-of-a-copy");
    world_run(world);
    assert_trace(world, _i ? "a:apply a:config reboot" : "a:post-interrupt uncordon");
}

static void world_boot_without_record(World *world) {
    world_boot(world);
    record_done(&world->record);
    world->record.format = RECORD_FORMAT;
    decision_done(&world->decision);
    world_run(world);
}

TEST(a_host_that_keeps_no_record_is_not_rebooted_for_ever) {
    World *world = world_new();

    world->slow_shutdown = true;
    world_grant(world, REBOOTING);
    world_boot_without_record(world);
    assert_trace(world, "drain a:apply a:config reboot a:apply a:config reboot");

    world_boot_without_record(world);
    assert_trace(world, "");
    assert_contains(world_assert_failed(world, REASON_REBOOT_LOOP)->message, "record 2 times");

    world->slow_shutdown = false;
    world_request(world, REQUEST_RETRY);
    world_offer(world, GRANT_RUN);
    assert_complete(world);
}

static char *spec_with_many_keys(const char *last_value) {
    char *keys = NULL;

    for (int i = 0; i < 999; i++)
        string_append(&keys, "'%0250d':'x',", i);
    string_take(&keys, xasprintf(SPEC(PACKAGE("a", ",'configMap':{%s'last':'%s'}")), keys, last_value));
    return keys;
}

TEST(a_report_with_no_room_for_every_key_still_tells_whether_a_package_is_current) {
    _cleanup_free_ char *first = spec_with_many_keys("1"), *second = spec_with_many_keys("2");
    _cleanup_(revision_done) Revision edited = {};
    World *world = world_new();
    Error err;

    world_grant(world, first);
    _cleanup_json_ json_t *json = codec_encode(&report_codec, &world->assignment.status);
    ck_assert_uint_lt(json_dumpb(json, NULL, 0, JSON_COMPACT), 2000);

    assert_ok(codec_decode(&revision_codec, test_json("%s", second), &edited, &err));
    ck_assert_int_eq(plan_status(&world_report(world)->entries, &world->revision, false), PLAN_COMPLETE);
    ck_assert_int_eq(plan_status(&world_report(world)->entries, &edited, false), PLAN_WORK);
}
