/* What the agent does by itself at the close of a window, and under a grant that allows no drain. */
#include "tests/unit/agent/specs.h"
#include "tests/unit/agent/world.h"

/* The world's wall clock is a day ahead for each boot. */
static usec_t world_wall(const World *world) {
    return world->now + (world->boots + 1) * 24 * USEC_PER_HOUR;
}

static void world_set_deadline(World *world, usec_t deadline) {
    AssignmentSpec *spec = &world->assignment.spec;

    string_set(&spec->content.revision, spec->grant->revision);
    spec->content.not_after = deadline;
    world_run(world);
}

static void assert_returned(const World *world, usec_t deadline) {
    assert_complete(world);
    ck_assert(world_report(world)->returned);
    ck_assert_uint_eq(world_report(world)->missed_deadline, deadline);
}

TEST(a_node_that_is_only_draining_is_uncordoned_at_the_close) {
    World *world = world_new();
    usec_t close = world_wall(world) + USEC_PER_HOUR;

    world->pods_stay = true;
    world_grant(world, SPEC(PACKAGE("a", REBOOT)));
    world_set_deadline(world, close);
    world_run_for(world, USEC_PER_HOUR - USEC_PER_SEC);
    ck_assert(world->cordoned);

    world_run_for(world, 2 * USEC_PER_SEC);
    assert_returned(world, close);
    ck_assert(world_report(world)->untouched);
    ck_assert_ptr_null(world_entry(world, "a"));

    world->pods_stay = false;
    *LIST_ADD(&world->assignment.spec.content.images) = (ImageContent){ xstrdup("a"), xstrdup(world->tag) };
    world->assignment.spec.content.not_after = close + 24 * USEC_PER_HOUR;
    (void) world_take_trace(world);
    world_offer(world, GRANT_RUN);
    assert_trace(world, "drain a:apply a:config reboot a:post-interrupt uncordon");
    ck_assert(!world_report(world)->returned);
}

TEST(a_node_on_which_a_stage_has_begun_finishes_after_the_close) {
    World *world = world_new();

    world->held = "a:apply";
    world_grant(world, SPEC(PACKAGE("a", REBOOT)));
    world_set_deadline(world, USEC_PER_SEC);
    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
    assert_trace(world, "drain a:apply a:config reboot a:post-interrupt uncordon");
    assert_complete(world);
    ck_assert(!world_report(world)->returned);
}

TEST(a_package_that_needs_no_drain_is_finished_before_the_place_is_given_back) {
    World *world = world_new();

    world->held = "a:apply";
    world_grant(world, SPEC(PACKAGE("a", "") "," PACKAGE("b", REBOOT AFTER("a"))));
    world_set_deadline(world, USEC_PER_SEC);
    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
    assert_trace(world, "a:apply a:config");
    assert_returned(world, USEC_PER_SEC);
    ck_assert(!world_report(world)->untouched);
}

static void world_forbid_drain(World *world) {
    world->assignment.spec.grant->no_drain = true;
    world->assignment.spec.serial++;
    world_run(world);
}

TEST(a_grant_that_allows_no_drain_is_given_back_when_one_is_needed) {
    World *world = world_new();

    world->pods_stay = true;
    world_grant(world, SPEC(PACKAGE("a", REBOOT)));
    world_forbid_drain(world);
    assert_returned(world, 0);
}

TEST(a_disrupted_node_keeps_its_cordon_and_waits_for_leave_to_drain) {
    World *world = world_new();

    world->held = "a:apply";
    world_grant(world, SPEC(PACKAGE("a", REBOOT)));
    world_forbid_drain(world);
    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
    assert_trace(world, "drain a:apply");
    ck_assert(world->assignment.status.finished && world->cordoned);
    ck_assert(world_report(world)->holds_place && world_report(world)->needs_drain);

    world_offer(world, GRANT_RUN);
    assert_complete(world);
}
