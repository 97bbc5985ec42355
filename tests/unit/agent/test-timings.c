#include "tests/unit/agent/specs.h"
#include "tests/unit/agent/world.h"

#define REBOOTING SPEC(PACKAGE("a", REBOOT))

/* Such as "1:Stage:apply 2:Drain:failed". It lives until the test ends. */
static const char *timings_text(const World *world) {
    _cleanup_free_ char *text = NULL;

    LIST_FOREACH(timing, world->assignment.status.timings)
        string_append(&text, "%s%d:%s%s%s%s", text ? " " : "", (int) timing->number,
                      timing_type_to_string(timing->type), timing->stage ? ":" : "",
                      strempty(stage_to_string(timing->stage)), timing->failed ? ":failed" : "");
    return json_string_value(test_json("'%s'", strempty(text)));
}

static usec_t timing_duration(const World *world, size_t index) {
    return world->assignment.status.timings.items[index].duration;
}

TEST(a_drain_each_stage_and_the_reboot_are_measured_once) {
    World *world = world_new();

    world->pods_stay = true;
    world_grant(world, REBOOTING);
    world->now += 7 * USEC_PER_SEC;
    world->pods_stay = false;
    world->held = "a:apply";
    world_run(world);
    world->now += 3 * USEC_PER_SEC;
    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);

    assert_complete(world);
    ck_assert_str_eq(timings_text(world),
                     "1:Drain 2:Stage:apply 3:Stage:config 4:Reboot 5:Stage:post-interrupt");
    ck_assert_uint_eq(timing_duration(world, 0), 7 * USEC_PER_SEC);
    ck_assert_uint_eq(timing_duration(world, 1), 3 * USEC_PER_SEC);
    ck_assert_uint_gt(timing_duration(world, 3), 23 * USEC_PER_HOUR); /* A boot takes this world a day. */
}

TEST(the_time_that_the_agent_was_away_is_not_charged_to_a_stage) {
    World *world = world_new();

    world->held = "a:apply";
    world_grant(world, SPEC(PACKAGE("a", "")));
    world_held_unit(world)->result->duration = 2 * USEC_PER_SEC;
    world_end_held(world, OUTCOME_SUCCEEDED);
    world->now += USEC_PER_HOUR;
    world_run(world);
    ck_assert_uint_eq(timing_duration(world, 0), 2 * USEC_PER_SEC);
}

TEST(a_shared_reboot_is_measured_once) {
    World *world = world_new();
    unsigned reboots = 0;

    world_grant(world, SPEC(PACKAGE("a", REBOOT) "," PACKAGE("b", REBOOT)));
    LIST_FOREACH(timing, world->assignment.status.timings)
        reboots += timing->type == TIMING_REBOOT;
    ck_assert_uint_eq(reboots, 1);
}

TEST(a_boot_after_the_reboot_was_given_up_is_not_measured) {
    World *world = world_new();

    world->refusal = "Access denied";
    world_grant(world, REBOOTING);
    world_run_for(world, USEC_PER_HOUR);
    world_boot(world);
    world_run(world);
    ck_assert_str_eq(timings_text(world), "1:Stage:apply 2:Stage:config");
}

TEST(only_the_last_measurements_are_kept) {
    World *world = world_new();
    const TimingList *timings = &world->assignment.status.timings;

    world->limits.retries = TIMINGS_MAX + 1;
    world->failing = "a:apply";
    world_grant(world, SPEC(PACKAGE("a", "")));
    world_run_for(world, 10 * USEC_PER_HOUR);

    ck_assert_uint_eq(timings->n, TIMINGS_MAX);
    ck_assert_int_eq(timings->items[0].number, 3);
    ck_assert_int_eq(timings->items[TIMINGS_MAX - 1].number, TIMINGS_MAX + 2);
    ck_assert(timings->items[0].failed);
}

TEST(a_reimaged_host_goes_on_with_the_numbers_of_its_assignment) {
    World *world = world_new();

    world_grant(world, SPEC(PACKAGE("a", "")));
    world_boot(world);
    world->machine_id = "another";
    world_run(world);
    world_offer(world, GRANT_RUN);
    ck_assert_str_eq(timings_text(world), "2:Stage:config 3:Stage:apply 4:Stage:config");
}

TEST(a_new_assignment_gets_no_measurement_that_the_old_one_had) {
    World *world = world_new();

    world_grant(world, SPEC(PACKAGE("a", "")));
    string_set(&world->assignment.uid, "another");
    report_done(&world->assignment.status);
    world_run(world);
    ck_assert_str_eq(timings_text(world), "");
}

TEST(the_report_says_since_when_a_stage_and_the_work_have_run) {
    World *world = world_new();

    world->held = "a:post-interrupt";
    world_grant(world, REBOOTING);
    world_run_for(world, USEC_PER_MINUTE);

    const ResourceReport *report = world_report(world);
    ck_assert_uint_eq(report->running.n, 1);
    ck_assert_int_eq(report->running.items[0].stage, STAGE_POST_INTERRUPT);
    ck_assert_uint_eq(report->work_end, 0);

    usec_t work_start = report->work_start, stage_start = report->running.items[0].start;
    ck_assert(work_start > 0 && work_start < stage_start);

    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
    report = world_report(world);
    ck_assert_uint_eq(report->running.n, 0);
    ck_assert_uint_eq(report->work_start, work_start);
    ck_assert_uint_eq(report->work_end, stage_start + USEC_PER_MINUTE);
    ck_assert_uint_eq(world->assignment.status.waiting_since, 0);
}

TEST(a_lasting_wait_keeps_its_start_and_changes_no_report) {
    _cleanup_(report_done) Report first = {};
    World *world = world_new();

    world->pods_stay = true;
    world_grant(world, REBOOTING);
    codec_copy(&report_codec, &first, &world->assignment.status);
    ck_assert_uint_gt(first.waiting_since, 0);

    world->now += USEC_PER_MINUTE;
    world_run(world);
    ck_assert(codec_equal(&report_codec, &first, &world->assignment.status));
}
