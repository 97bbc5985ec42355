#include "tests/unit/agent/specs.h"
#include "tests/unit/agent/world.h"

#define SEVEN "it has 7 of 8 nvidia.com/gpu"

static World *world_after(const char *spec) {
    World *world = world_new();

    world->gpus = "8";
    world_grant(world, spec);
    assert_complete(world);
    return world;
}

static const char *faults_with(World *world, const char *gpus) {
    AssignmentSpec *spec = &world->assignment.spec;

    spec->soak = spec->soak ?: NEW(NodeHealthRules);
    world->gpus = gpus;
    world_run(world);
    ck_assert(world->assignment.status.soaking);
    return world->assignment.status.soak_faults;
}

TEST(a_gpu_that_goes_before_the_watch_begins_is_missed_all_the_same) {
    World *world = world_after(SPEC(PACKAGE("a", REBOOT)));

    ck_assert_pstr_eq(faults_with(world, "7"), SEVEN);
    ck_assert(!world->cordoned);
    ck_assert_pstr_eq(faults_with(world, "8"), NULL);
}

TEST(work_with_no_drain_is_held_to_what_the_node_had_when_the_watch_began) {
    World *world = world_after(SPEC(PACKAGE("a", "")));

    ck_assert_pstr_eq(faults_with(world, "8"), NULL);
    ck_assert_pstr_eq(faults_with(world, "7"), SEVEN);
}

TEST(a_watch_writes_nothing_at_rest_and_keeps_its_baseline_through_a_boot) {
    World *world = world_after(SPEC(PACKAGE("a", "")));

    ck_assert_pstr_eq(faults_with(world, "8"), NULL);
    unsigned changes = world->changes;
    world_run_for(world, 24 * USEC_PER_HOUR);
    ck_assert_uint_eq(world->changes, changes);

    world_boot(world);
    ck_assert_pstr_eq(faults_with(world, "7"), SEVEN);
}

TEST(a_later_stage_may_change_what_the_node_has) {
    World *world = world_after(SPEC(PACKAGE("a", REBOOT)));

    ck_assert_pstr_eq(faults_with(world, "8"), NULL);
    world->held = "c:apply";
    world_grant(world, SPEC(PACKAGE("a", REBOOT) "," PACKAGE("c", "")));
    ck_assert_pstr_eq(faults_with(world, "4"), NULL);
    world_end_held(world, OUTCOME_SUCCEEDED);
    ck_assert_pstr_eq(faults_with(world, "4"), NULL);
}

TEST(the_end_of_the_soak_ends_the_watch) {
    World *world = world_after(SPEC(PACKAGE("a", REBOOT)));

    ck_assert_pstr_eq(faults_with(world, "7"), SEVEN);
    free(TAKE_PTR(world->assignment.spec.soak));
    world_run(world);

    ck_assert(!world->assignment.status.soaking && !world->assignment.status.soak_faults);
    ck_assert_ptr_null(world->record.soak.baseline);
}
