/* That the follower decides rightly is checked in every test's world. These are about what it saves. */
#include "tests/unit/coordinator/world.h"

static void start(unsigned nodes) {
    world_start(nodes);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'interruptionBudget':{'percent':50}");
    world_settle();
}

static Agenda follow(size_t room) {
    for (Shelf shelf = 0; shelf < _SHELF_MAX; shelf++)
        world_refresh(shelf);
    return follower_decide(world.shadow.follower, &world.facts, world.now, room);
}

TEST(a_report_in_the_middle_of_a_batch_is_judged_alone_and_summed_up_later) {
    start(8);
    node_succeed("n001");

    _cleanup_(agenda_done) Agenda first = follow(100);
    ck_assert(!first.has_resources);
    ck_assert_uint_eq(first.nodes.n, 1);
    ck_assert_str_eq(first.nodes.items[0], "n001");
    ck_assert_uint_gt(first.writes.n, 0);
    ck_assert_uint_le(first.wake, world.now.monotonic + USEC_PER_SEC);

    world.now.monotonic = first.wake;
    _cleanup_(agenda_done) Agenda second = follow(100);
    ck_assert(second.has_resources);
    ck_assert_str_eq(second.writes.items[0].status->complete_nodes, "1/8");
}

TEST(the_last_report_of_a_batch_admits_the_next_at_once) {
    start(8);
    for (unsigned i = 0; i < 3; i++)
        node_succeed(node_name(i));
    world_settle();
    node_succeed("n003");

    _cleanup_(agenda_done) Agenda agenda = follow(100);
    ck_assert(agenda.has_resources);
    ck_assert_ptr_nonnull(SORTED_FIND(agenda.writes.items[0].status->rollout.admissions, "n004"));
}

TEST(a_heartbeat_asks_for_nothing) {
    start(8);
    follower_note_node(world.shadow.follower, "n005", false);

    _cleanup_(agenda_done) Agenda agenda = follow(100);
    ck_assert(!agenda.has_resources);
    ck_assert_uint_eq(agenda.writes.n, 0);
    ck_assert_uint_gt(agenda.wake, world.now.monotonic + USEC_PER_SEC);
}

TEST(with_little_room_a_grant_goes_before_the_keys_of_other_nodes) {
    start(8);
    world_patch(SHELF_NODEWRIGHTS, "r", "{'metadata':{'annotations':{'" PREFIX "pause':'true'}}}");

    for (unsigned i = 0; i < 4; i++) {
        _cleanup_(agenda_done) Agenda agenda = follow(1);

        ck_assert_uint_eq(agenda.nodes.n, 1);
        ck_assert(string_list_contains(world_working(), agenda.nodes.items[0]));
        ck_assert_uint_eq(agenda.wake, world.now.monotonic);
    }
}

TEST(a_second_admission_of_a_listed_node_is_asked_for_until_it_is_stored) {
    world_start(2);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'interruptionBudget':{'count':3}");
    world_add_node("n002");
    string_list_add(&world.absent_agents, "n002");
    world_settle();
    world_annotate("n001", PREFIX "cordon_r", NULL);
    world_delete(SHELF_ASSIGNMENTS, "n001");
    string_list_add(&world.absent_agents, "n001");
    world_settle();
    string_list_remove(&world.absent_agents, "n001");
    world_run_agents();

    _cleanup_(agenda_done) Agenda lost = follow(100);
    ck_assert(lost.has_resources);
    world_annotate("n000", PREFIX "note", "changed");

    _cleanup_(agenda_done) Agenda again = follow(100);
    ck_assert(again.has_resources);
}

TEST_LOOP(the_legacy_keys_expire_by_the_present_wall_clock_and_status, 2) {
    world_start(1);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_finish();
    world_annotate("n000", API_GROUP_LEGACY "/status_r", "complete");
    world_settle();

    if (_i)
        world.now.wall += world.settings.legacy_cleanup_delay;
    else
        world_patch(SHELF_NODEWRIGHTS, "r", "{'status':{'rollout':{'firstSeen':'2001-01-01T00:00:00Z'}}}");
    world_settle();
    ck_assert_str_eq(annotation_of("n000", API_GROUP_LEGACY "/status_r"), "");
}
