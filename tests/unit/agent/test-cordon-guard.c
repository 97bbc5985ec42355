#include "tests/unit/agent/world.h"

#define REBOOTS "{'packages':{'aa':{'image':'i','version':'1','interrupt':{'type':'reboot'}}}}"
#define HOLD "nodewright.nvidia.com/cordon_" WORLD_RESOURCE

static OwnNode node = { .name = (char *) "node", .uid = (char *) "node-uid" };

/* The agent is in the middle of a step, on a node that it has cordoned. */
static World *world_under_step(void) {
    World *world = world_new();

    node.unschedulable = true;
    string_map_set(&node.annotations, HOLD, "true");
    world->node = &node;
    world->held = "aa:apply";
    world_grant(world, REBOOTS);
    assert_trace(world, "drain aa:apply");
    return world;
}

static void world_fail(World *world) {
    world->limits.retries = 0;
    world_end_held(world, OUTCOME_FAILED);
    world_run(world);
    world_assert_failed(world, REASON_STEP_FAILED);
}

static void assert_kept(const World *world, CordonLapse lapse) {
    ck_assert(world->decision.needs.keep_cordon);
    ck_assert(string_list_contains(&world->decision.needs.holds, HOLD));
    ck_assert(string_list_contains(&world->record.cordon.holds, HOLD));
    ck_assert_int_eq(world->record.cordon_lapse, lapse);
}

static const NodeEvent *last_event(const World *world) {
    const NodeEventList *events = &world_report(world)->events;

    ck_assert_uint_gt(events->n, 0);
    return &events->items[events->n - 1];
}

TEST_LOOP(a_lifted_cordon_is_put_back_under_a_step_and_after_a_pause_a_failure_or_a_boot, 4) {
    World *world = world_under_step();

    if (_i == 1)
        world_offer(world, GRANT_PAUSE);
    if (_i >= 2)
        world_fail(world);
    if (_i == 3)
        world_boot(world);

    node.unschedulable = false;
    world_run(world);
    assert_kept(world, LAPSE_LIFTED);
    ck_assert_uint_eq(world_report(world)->events.n, 1);
    ck_assert_str_eq(last_event(world)->reason, NODE_EVENT_CORDON_RESTORED);
}

TEST(no_stage_starts_until_the_cordon_is_back_and_nothing_is_watched_at_the_end) {
    World *world = world_under_step();

    node.unschedulable = false;
    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
    assert_trace(world, "");
    assert_waits(world, REASON_DRAIN_BLOCKED);

    node.unschedulable = true;
    world_run(world);
    assert_complete(world);
    ck_assert(!world->decision.needs.node);
    ck_assert_uint_eq(world->record.cordon.holds.n, 0);
}

TEST(a_removed_hold_is_put_back_and_voids_no_drain) {
    World *world = world_under_step();

    string_map_set(&node.annotations, HOLD, NULL);
    world_run(world);
    assert_kept(world, LAPSE_HOLD_REMOVED);
    ck_assert_uint_eq(world->record.cordon_breaks, 0);
}

TEST(an_ignored_node_can_be_taken_back_but_not_from_under_a_step) {
    World *world = world_under_step();

    string_map_set(&node.labels, "skyhook.nvidia.com/ignore", "true");
    node.unschedulable = false;
    world_run(world);
    assert_kept(world, LAPSE_LIFTED);

    world_fail(world);
    ck_assert(!world->decision.needs.keep_cordon);
    ck_assert_str_eq(last_event(world)->reason, NODE_EVENT_CORDON_CEDED);

    /* Only a grant may take it out of service again. */
    string_map_done(&node.labels);
    world_run(world);
    ck_assert(!world->decision.needs.keep_cordon);
}

TEST_LOOP(a_cordon_that_was_still_being_written_when_the_work_ended_is_guarded_once_it_shows, 2) {
    World *world = world_under_step();

    world_fail(world);
    record_find(&world->record, WORLD_RESOURCE)->cordoned = false;
    node.unschedulable = _i;
    world_run(world);
    ck_assert(world->decision.needs.node);
    ck_assert_int_eq(world->decision.needs.keep_cordon, _i);

    node.unschedulable = true;
    string_map_set(&node.annotations, HOLD, NULL);
    world_run(world);
    assert_kept(world, LAPSE_HOLD_REMOVED);
}

TEST(a_node_that_was_registered_again_is_not_cordoned) {
    World *world = world_under_step();

    node = (OwnNode){ .name = (char *) "node", .uid = (char *) "another", .annotations = node.annotations };
    world_run(world);
    ck_assert(!world->decision.needs.keep_cordon);
}

TEST(a_fight_over_the_cordon_does_not_grow_the_report) {
    World *world = world_under_step();

    for (unsigned i = 0; i < 5 * NODE_EVENTS_MAX; i++) {
        node.unschedulable = !node.unschedulable;
        world_run(world);
    }
    ck_assert_uint_eq(world_report(world)->events.n, NODE_EVENTS_MAX);
    ck_assert_uint_gt(last_event(world)->time, last_event(world)[-1].time);
}

static unsigned journal_lines;

static void count_removals(const Event *event, const char *boot_id) {
    journal_lines += event->type == EVENT_POD_REMOVED;
}

TEST(each_removed_pod_is_in_the_journal_once_and_an_event_names_the_first) {
    _cleanup_(eviction_list_done) EvictionList eviction_list = {};
    World *world = world_new();

    for (unsigned i = 0; i < 200; i++)
        *LIST_ADD(&eviction_list.pods) =
            (EvictionListPod){ xasprintf("%u", i), xasprintf("default/web-%03u", i), .removed = i > 0 };
    world->on_event = count_removals;
    world->eviction_list = &eviction_list;
    world->pods_stay = true;
    world_grant(world, REBOOTS);

    ck_assert_uint_eq(journal_lines, 199);
    ck_assert_uint_eq(world_report(world)->events.n, 1);
    ck_assert(startswith(last_event(world)->message, "Evicted default/web-001, default/web-002, "));
    ck_assert(endswith(last_event(world)->message, "default/web-029 and 170 more."));

    world->pods_stay = false;
    world_run(world);
    assert_complete(world);
    ck_assert_uint_eq(journal_lines, 199);
    ck_assert_uint_eq(record_find(&world->record, WORLD_RESOURCE)->eviction_list.pods.n, 0);
}
