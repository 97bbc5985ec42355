#include "tests/unit/agent/specs.h"
#include "tests/unit/agent/world.h"

#define REBOOTS SPEC(PACKAGE("a", REBOOT))
#define REPAIR SPEC(PACKAGE_AT("a", "1.0.1", REBOOT))
#define SEVEN "it has 7 of 8 nvidia.com/gpu"

/* A node with eight GPUs, whose last stage is running. */
static World *world_after_reboot(void) {
    World *world = world_new();

    world->gpus = "8";
    world->held = "a:post-interrupt";
    world_grant(world, REBOOTS);
    assert_trace(world, "drain a:apply a:config reboot a:post-interrupt");
    return world;
}

static void world_end_work(World *world) {
    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
}

static World *world_with_seven(usec_t waited) {
    World *world = world_after_reboot();

    world->gpus = "7";
    world_end_work(world);
    world_run_for(world, waited);
    assert_trace(world, "");
    return world;
}

static void world_release(World *world) {
    AssignmentSpec *spec = &world->assignment.spec;

    string_set(&spec->grant->revision, NULL);
    spec->grant->mode = GRANT_REMOVE;
    spec->serial++;
    content_done(&spec->content);
    world_run(world);
}

static HealthRules *world_rules(World *world) {
    AssignmentSpec *spec = &world->assignment.spec;

    string_set(&spec->content.revision, spec->grant->revision);
    return &spec->content.health.rules;
}

TEST(a_lost_gpu_is_waited_for_then_fails_the_node_which_finishes_with_no_grant) {
    World *world = world_with_seven(HEALTH_TIMEOUT_DEFAULT - 1);

    assert_waits(world, REASON_HEALTH);
    assert_contains(world->decision.wait.message, SEVEN);
    ck_assert(world->assignment.status.drained);

    world_run_for(world, 1);
    assert_contains(world_assert_failed(world, REASON_UNHEALTHY)->message, SEVEN);
    ck_assert(world->decision.needs.keep_cordon && world->decision.wake_at == USEC_INFINITY);

    world->gpus = "8";
    world_run(world);
    assert_trace(world, "uncordon");
    assert_complete(world);
    ck_assert(world_report(world)->failures.n == 0 && !world->record.visit.baseline);
}

TEST(a_status_from_before_the_reboot_proves_nothing) {
    World *world = world_after_reboot();

    world->kubelet_boot_id = "boot-0";
    world_end_work(world);
    assert_contains(world->decision.wait.message, "has not reported in this boot");

    world->kubelet_boot_id = NULL;
    world_run(world);
    assert_complete(world);
}

TEST_LOOP(the_baseline_outlasts_a_retry_a_pause_a_boot_and_a_new_revision, 4) {
    World *world = world_with_seven(_i == 1 ? 0 : USEC_PER_HOUR);

    if (_i == 0)
        world_request(world, REQUEST_RETRY);
    if (_i == 1)
        world_offer(world, GRANT_PAUSE);
    if (_i == 2)
        world_boot(world);
    if (_i == 3)
        world_grant(world, REPAIR);
    else
        world_offer(world, GRANT_RUN);

    /* Only a retry or new work buys more time. */
    ck_assert(wait_is(&world->decision.wait, REASON_HEALTH) == (_i != 2));
    world_run_for(world, USEC_PER_HOUR);
    assert_contains(world_assert_failed(world, REASON_UNHEALTHY)->message, SEVEN);
    ck_assert(world->cordoned);
}

TEST(a_new_revision_reboots_a_node_whose_kubelet_is_down_and_waits_for_no_volume) {
    static char *volume = (char *) "pv";
    World *world = world_after_reboot();

    world->kubelet_boot_id = "boot-0";
    world->survey.attachments = &(StringList){ &volume, 1 };
    world_end_work(world);
    world_grant(world, REPAIR);
    assert_trace(world, "a:upgrade a:config reboot a:post-interrupt");

    world->kubelet_boot_id = NULL;
    world_run(world);
    assert_complete(world);
}

TEST_LOOP(a_failed_node_goes_back_when_it_is_accepted_or_the_rules_change, 2) {
    World *world = world_with_seven(USEC_PER_HOUR);

    if (_i)
        world->accepted = true;
    else
        world_rules(world)->allocatable = ALLOCATABLE_IGNORE;
    world_run(world);
    assert_complete(world);
}

TEST_LOOP(a_deleted_resource_leaves_an_unhealthy_node_its_cordon_and_a_warning, 2) {
    World *world = world_with_seven(_i ? USEC_PER_HOUR : 0);

    world_release(world);
    assert_trace(world, "let-go");
    assert_complete(world);

    const NodeEventList *events = &world_report(world)->events;
    ck_assert_str_eq(events->items[events->n - 1].reason, NODE_EVENT_LEFT_CORDONED);
    assert_contains(events->items[events->n - 1].message, SEVEN);

    /* The next visit finds the node cordoned, and holds it to what it had before the last. */
    world->node = &(OwnNode){ (char *) "node", (char *) "node-uid", .unschedulable = true };
    world_grant(world, REPAIR);
    assert_contains(world->decision.wait.message, SEVEN);
}

TEST(a_release_that_comes_before_the_check_gives_the_node_its_time_under_the_same_rules) {
    World *world = world_after_reboot();

    world_rules(world)->timeout = USEC_PER_MINUTE;
    world_run(world);
    world->gpus = "0";
    world_release(world);
    world_run_for(world, USEC_PER_MINUTE - 1);
    assert_waits(world, REASON_HEALTH);

    world_run_for(world, 1);
    assert_trace(world, "stop let-go");
}

TEST(a_quarantine_that_the_watch_has_yet_to_show_is_not_lifted) {
    World *world = world_after_reboot();

    world->quarantined = world->watch_lags = true;
    world_end_held(world, OUTCOME_SUCCEEDED);
    for (unsigned i = 0; i < 8; i++)
        agent_step(&world->loop, &world->host);
    assert_trace(world, "");

    world->watch_lags = false;
    world_run(world);
    assert_contains(world->decision.wait.message, "NVSentinel has quarantined it");
}

/* The soak, which is another resource's, keeps the watch of the Node open. */
TEST(an_uncordon_that_was_refused_for_a_fault_that_the_watch_never_shows_is_tried_again) {
    World *world = world_with_seven(USEC_PER_HOUR);

    world->assignment.spec.soak = NEW(NodeHealthRules);
    world->gpus = "8";
    world->quarantined = world->watch_lags = true;
    for (unsigned i = 0; i < 8; i++)
        agent_step(&world->loop, &world->host);
    assert_trace(world, "");

    world->quarantined = false;
    world_run_for(world, USEC_PER_MINUTE);
    assert_trace(world, "uncordon");
}

TEST_LOOP(a_node_that_was_only_cordoned_is_held_for_a_quarantine_alone, 2) {
    World *world = world_new();

    world->gpus = "8";
    world->pods_stay = true;
    world_grant(world, REBOOTS);
    world->gpus = "7";
    world->quarantined = _i;
    world_deselect(world);
    assert_trace(world, _i ? "drain" : "drain uncordon");

    world_run_for(world, USEC_PER_HOUR);
    world->quarantined = false;
    world_run(world);
    assert_complete(world);
}

TEST(a_node_that_is_quarantined_between_its_grant_and_its_cordon_gives_its_place_back) {
    World *world = world_new();

    world->node = &(OwnNode){ (char *) "node", (char *) "node-uid", .unschedulable = true };
    world->quarantined = true;
    world_grant(world, REBOOTS);
    assert_complete(world);
    ck_assert(world_report(world)->returned && world_report(world)->entries.n == 0);
}

TEST(devices_that_cannot_be_read_hold_back_the_cordon_and_the_uncordon) {
    const DeviceSliceList slices = { &(DeviceSlice){ .driver = (char *) "gpu", .devices = 8 }, 1 };
    World *world = world_new();

    world->survey.slices = NULL;
    wait_set(&world->survey.wait, REASON_FORBIDDEN, "no slices");
    world->held = "a:post-interrupt";
    world_grant(world, REBOOTS);
    assert_trace(world, "");
    assert_waits(world, REASON_FORBIDDEN);

    world->survey.slices = &slices;
    world_run(world);
    world->survey.slices = NULL;
    world_end_work(world);
    world_run_for(world, USEC_PER_HOUR);
    assert_contains(world_assert_failed(world, REASON_UNHEALTHY)->message, "no slices");
}

TEST_LOOP(a_reboot_waits_for_a_volume_until_it_detaches_or_the_time_is_up, 2) {
    static char *volumes[] = { (char *) "kept", (char *) "slow" }, *claim = (char *) "ns/logs";
    StringList attachments = { volumes, 2 };
    World *world = world_new();

    world->survey.attachments = &attachments;
    world->survey.claimed_volumes = &(StringList){ volumes, 1 };
    world->survey.pods = &(PodArray){
        &(Pod){ .namespace = (char *) "ns", .active = true, .daemon = true, .claims = { &claim, 1 } }, 1
    };
    world_grant(world, REBOOTS);
    world_run_for(world, VOLUME_TIMEOUT_DEFAULT - 1);
    assert_trace(world, "drain a:apply a:config");
    assert_waits(world, REASON_VOLUMES);
    ck_assert(endswith(world->decision.wait.message, "detach: slow"));
    ck_assert_int_eq(world->decision.needs.drain, DRAIN_NOT_NEEDED);

    if (_i)
        attachments.n = 1;
    world_run_for(world, _i ? 0 : 1);
    assert_trace(world, "reboot a:post-interrupt uncordon");
    ck_assert_uint_eq(world_report(world)->events.n, !_i);
}
