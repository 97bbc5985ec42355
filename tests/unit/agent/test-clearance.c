#include "tests/unit/agent/specs.h"
#include "tests/unit/agent/world.h"

static World *world_with_gates(const char *spec) {
    World *world = world_new();
    Content *content = &world->assignment.spec.content;
    Error err;

    assert_ok(codec_decode(&revision_codec, test_json("%s", spec), &world->revision, &err));
    _cleanup_json_ json_t *json = codec_encode(&revision_codec, &world->revision);

    *content = (Content){ revision_name(WORLD_RESOURCE, "uid", json), .clearance.required = true };
    *LIST_ADD(&content->images) = (ImageContent){ xstrdup("a"), xstrdup("pin") };
    return world;
}

static void clear(World *world, usec_t asked) {
    world->assignment.spec.content.clearance.granted = asked;
    world_run(world);
}

TEST(the_agent_asks_after_the_pull_and_cordons_only_on_the_answer) {
    World *world = world_with_gates(SPEC(PACKAGE("a", REBOOT)));

    world->bad_image = "a";
    world->bad_image_state = INPUT_PENDING;
    world_offer(world, GRANT_RUN);
    ck_assert_uint_eq(world_report(world)->clearance_asked, 0);

    world->bad_image = NULL;
    world_run_for(world, USEC_PER_HOUR);
    assert_waits(world, REASON_CLEARANCE);
    assert_trace(world, "");
    ck_assert(!world->cordoned && !world->assignment.status.finished);

    clear(world, world_report(world)->clearance_asked);
    assert_complete(world);
}

TEST(an_answer_that_comes_late_is_not_used_and_the_agent_asks_again) {
    World *world = world_with_gates(SPEC(PACKAGE("a", REBOOT)));

    world_offer(world, GRANT_RUN);
    usec_t first = world_report(world)->clearance_asked;

    world->now += CLEARANCE_LIFETIME;
    clear(world, first);
    assert_waits(world, REASON_CLEARANCE);
    ck_assert(!world->cordoned);
    ck_assert_uint_gt(world_report(world)->clearance_asked, first);
}

TEST(a_cordoned_node_finishes_whatever_the_gates_say_later) {
    World *world = world_with_gates(SPEC(PACKAGE("a", REBOOT)));

    world->pods_stay = true;
    world_offer(world, GRANT_RUN);
    clear(world, world_report(world)->clearance_asked);
    ck_assert(world->cordoned);

    world->assignment.spec.content.clearance = (Clearance){ .required = true, .refused = true };
    world_run_for(world, 2 * CLEARANCE_LIFETIME);
    world->pods_stay = false;
    world_run(world);
    assert_complete(world);
    assert_contains(world_take_trace(world), "reboot");
}

TEST(work_with_no_drain_needs_no_clearance) {
    World *world = world_with_gates(SPEC(PACKAGE("a", "")));

    world_offer(world, GRANT_RUN);
    assert_complete(world);
}

TEST(a_refused_node_gives_its_place_back_with_no_failure) {
    World *world = world_with_gates(SPEC(PACKAGE("a", REBOOT)));

    world_offer(world, GRANT_RUN);
    world->assignment.spec.content.clearance.refused = true;
    world_run(world);
    assert_complete(world);
    ck_assert(world_report(world)->returned && world_report(world)->failures.n == 0);
    ck_assert(!strstr(world_take_trace(world), "drain"));
}
