/* A node that another resource is about to admit keeps its cordon for a moment. */
#include "tests/unit/agent/specs.h"
#include "tests/unit/agent/world.h"

static World *world_with_successor(const char *package, Outcome outcome) {
    World *world = world_new();
    AssignmentSpec *spec = &world->assignment.spec;

    world->limits.retries = 0;
    world->held = "a:apply";
    world_grant(world, package);
    string_set(&spec->content.revision, spec->grant->revision);
    string_set(&spec->content.successor, "next");
    world_end_held(world, outcome);
    world_run(world);
    return world;
}

TEST(the_cordon_stays_for_15_seconds_and_then_goes_with_no_grant) {
    World *world = world_with_successor(SPEC(PACKAGE("a", REBOOT)), OUTCOME_SUCCEEDED);

    assert_trace(world, "drain a:apply a:config reboot a:post-interrupt");
    world_run_for(world, 14 * USEC_PER_SEC);
    ck_assert(world->assignment.status.finished && world->cordoned);
    ck_assert(world_report(world)->lingers && world_report(world)->holds_place);
    assert_contains(world->decision.wait.message, "in case next can go next");

    world_run_for(world, USEC_PER_SEC);
    assert_trace(world, "uncordon");
    assert_complete(world);
    ck_assert(!world_report(world)->lingers);
}

TEST(a_node_that_was_not_drained_does_not_linger) {
    World *world = world_with_successor(SPEC(PACKAGE("a", "")), OUTCOME_SUCCEEDED);

    assert_complete(world);
}

TEST(a_node_that_has_failed_does_not_linger) {
    World *world = world_with_successor(SPEC(PACKAGE("a", REBOOT)), OUTCOME_FAILED);

    world_run_for(world, USEC_PER_MINUTE);
    (void) world_assert_failed(world, REASON_STEP_FAILED);
    ck_assert(world->cordoned && !world_report(world)->lingers);
}

TEST(a_node_that_sickens_while_it_lingers_is_not_uncordoned) {
    World *world = world_with_successor(SPEC(PACKAGE("a", REBOOT)), OUTCOME_SUCCEEDED);

    world->quarantined = true;
    world_run_for(world, USEC_PER_MINUTE);
    ck_assert(world->cordoned);
    assert_waits(world, REASON_HEALTH);
}

TEST(the_cordon_stays_for_no_more_than_5_minutes_if_the_next_cannot_pull_its_image) {
    World *world = world_with_successor(SPEC(PACKAGE("a", REBOOT)), OUTCOME_SUCCEEDED);

    world->bad_image = "a";
    world->bad_image_state = INPUT_PENDING;
    string_set(&world->assignment.spec.grant->resource, "next");
    world->assignment.spec.serial++;
    world_run_for(world, 5 * USEC_PER_MINUTE - USEC_PER_SEC);
    ck_assert(world->cordoned);

    world_run_for(world, USEC_PER_SEC);
    ck_assert(!world->cordoned && !world_report(world)->holds_place && world->record.grant);
}
