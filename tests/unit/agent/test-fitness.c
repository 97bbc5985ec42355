#include "agent/doctor/checkup.h"
#include "agent/host/runtime-units.h"
#include "agent/host/unit.h"
#include "tests/unit/agent/specs.h"
#include "tests/unit/agent/world.h"

static Input unfit(InputState state) {
    return (Input){ state,
                    .wait = { (char *) reason_name(REASON_HOST_UNFIT), (char *) "something is masked" } };
}

TEST(nothing_is_cordoned_until_the_host_has_been_judged) {
    World *world = world_new();
    Fitness fit = TAKE_AND_SET(world->fitness, (Fitness){});

    world_grant(world, SPEC(PACKAGE("a", REBOOT)));
    assert_trace(world, "");
    assert_contains(world->decision.wait.message, "checking the host");

    world->fitness = fit;
    world_run(world);
    assert_complete(world);
}

TEST(an_unfit_host_says_why_and_goes_on_when_it_is_fixed) {
    World *world = world_new();
    Fitness fit = TAKE_AND_SET(world->fitness, ((Fitness){ unfit(INPUT_FAILING), unfit(INPUT_FAILING) }));

    world_grant(world, SPEC(PACKAGE("a", SERVICES("'cron'"))));
    assert_trace(world, "");
    assert_waits(world, REASON_HOST_UNFIT);

    world->fitness = fit;
    world_run(world);
    assert_complete(world);
}

/* The edge gives up sooner, unless the agent is restarted again and again. */
TEST_LOOP(a_host_that_stays_unfit_fails_with_no_cordon, 2) {
    World *world = world_new();

    world->fitness.for_reboot = unfit(_i ? INPUT_INVALID : INPUT_FAILING);
    world_grant(world, SPEC(PACKAGE("a", REBOOT)));
    world_run_for(world, _i ? 0 : 2 * USEC_PER_HOUR);
    assert_trace(world, "");
    assert_contains(world_assert_failed(world, REASON_HOST_UNFIT)->message, "something is masked");
}

TEST(a_later_packages_reboot_keeps_an_earlier_one_from_cordoning) {
    World *world = world_new();

    world->fitness.for_reboot = unfit(INPUT_INVALID);
    world_grant(world, SPEC(PACKAGE("a", SERVICES("'cron'")) "," PACKAGE("b", REBOOT AFTER("a"))));
    assert_trace(world, "");
    world_assert_failed(world, REASON_HOST_UNFIT);
}

TEST(an_interrupt_with_no_stage_before_it_is_judged_too) {
    World *world = world_new();

    world_grant(world, SPEC(PACKAGE("a", "")));
    (void) world_take_trace(world);
    world->fitness.for_reboot = unfit(INPUT_INVALID);
    world_grant(world, SPEC(PACKAGE("a", REBOOT)));
    assert_trace(world, "");
    world_assert_failed(world, REASON_HOST_UNFIT);
}

TEST(a_host_that_cannot_reboot_still_restarts_services) {
    World *world = world_new();

    world->fitness.for_reboot = unfit(INPUT_INVALID);
    world_grant(world, SPEC(PACKAGE("a", SERVICES("'cron'"))));
    assert_complete(world);
}

TEST(work_that_needs_no_cordon_and_a_cordoned_node_are_not_judged) {
    World *world = world_new();
    Fitness fit = TAKE_AND_SET(world->fitness, (Fitness){});

    world_grant(world, SPEC(PACKAGE("a", "")));
    assert_complete(world);

    world->fitness = fit;
    world->held = "b:apply";
    world_grant(world, SPEC(PACKAGE("b", REBOOT)));
    world->fitness = (Fitness){};
    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
    assert_complete(world);
}

TEST(a_cpu_request_weighs_what_it_would_in_a_container) {
    static const uint64_t weights[][2] = {
        { 1, 1 },      { 100, 17 },       { 500, 59 },          { 1000, 100 },
        { 2000, 174 }, { 256000, 10000 }, { INT64_MAX, 10000 },
    };

    ARRAY_FOREACH(row, weights)
        ck_assert_uint_eq(unit_cpu_weight((int64_t) (*row)[0]), (*row)[1]);
}

TEST(configured_runtime_units_come_before_the_known_ones) {
    const char *setting = " docker.service, data.mount ,,cri@1.service";
    _cleanup_(string_list_done) StringList runtimes = runtime_units_with_runtime(setting);
    _cleanup_(string_list_done) StringList awaited = runtime_units_awaited(setting);

    ck_assert(runtime_units_are_valid(setting) && runtime_units_are_valid(NULL));
    ck_assert_str_eq(runtimes.items[0], "docker.service");
    ck_assert_str_eq(runtimes.items[1], "cri@1.service");
    ck_assert_str_eq(runtimes.items[2], "containerd.service");
    ck_assert(string_list_contains(&awaited, "data.mount") && string_list_contains(&awaited, "k3s.service"));
}

TEST(a_runtime_unit_needs_its_whole_name) {
    _cleanup_free_ char *many = NULL;

    for (unsigned i = 0; i <= RUNTIME_UNITS_MAX; i++)
        string_append(&many, "u%u.service ", i);

    const char *const settings[] = { "docker", "*.service", ".service", "a/b.service", "a.service\n", many };
    ARRAY_FOREACH(setting, settings)
        ck_assert_msg(!runtime_units_are_valid(*setting), "%s", *setting);
}

TEST(a_checkup_reads_by_section_and_keeps_text_from_the_terminal) {
    _cleanup_(checkup_done) Checkup checkup = {};

    checkup_add(&checkup, "Host", CHECKUP_OK, "systemd %d", 252);
    checkup_add(&checkup, "Host", CHECKUP_FAULT, "%s", "\033[2J\n");
    checkup_add(&checkup, "API server", CHECKUP_WARNING, "slow");

    _cleanup_free_ char *text = checkup_to_text(&checkup);
    ck_assert_str_eq(text, "Host\n  ok       systemd 252\n  FAULT    \\x1b[2J\\x0a\n\n"
                           "API server\n  warning  slow\n\n1 fault, 1 warning.\n");
}
