/* That the reconciler's caches change no decision is checked in every test's world. These are about its pace.
 */
#include "tests/unit/coordinator/world.h"

static void start(unsigned nodes) {
    world_start(nodes);
    world_add_policy("pace", "'default':{'budget':{'percent':50},'strategy':{'fixed':{'initialBatch':4}}}");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'deploymentPolicy':'pace'");
    world_settle();
}

static void pass_time(usec_t duration) {
    world.now.monotonic += duration;
    world.now.wall += duration;
}

static WriteList run(size_t room) {
    for (Shelf shelf = 0; shelf < _SHELF_MAX; shelf++)
        world_refresh(shelf);
    return reconciler_run(world.shadow.reconciler, &world.cluster, world.now, (Room){ room, room });
}

TEST(a_report_in_the_middle_of_a_batch_reaches_its_node_first_and_the_status_later) {
    start(8);
    pass_time(USEC_PER_MSEC);
    node_succeed("n001");

    _cleanup_(write_list_done) WriteList first = run(100);
    ck_assert(!first.has_resources);
    ck_assert_uint_eq(first.nodes.n, 1);
    ck_assert_str_eq(first.nodes.items[0], "n001");
    ck_assert_uint_gt(first.writes.n, 0);
    ck_assert_uint_le(first.wake, world.now.monotonic + USEC_PER_SEC);

    pass_time(first.wake - world.now.monotonic);
    _cleanup_(write_list_done) WriteList second = run(100);
    ck_assert(second.has_resources);
    ck_assert_str_eq(second.writes.items[0].status->complete_nodes, "1/8");
}

TEST(the_last_report_of_a_batch_admits_the_next_at_once) {
    start(8);
    for (unsigned i = 0; i < 3; i++)
        node_succeed(node_name(i));
    world_settle();
    pass_time(USEC_PER_MSEC);
    node_succeed("n003");

    _cleanup_(write_list_done) WriteList list = run(100);
    ck_assert(list.has_resources);
    ck_assert_ptr_nonnull(SORTED_FIND(list.writes.items[0].status->rollout.admissions, "n004"));
}

TEST(changes_that_follow_a_reconcile_closely_share_the_next) {
    start(8);
    world_annotate("n005", PREFIX "note", "a");
    world_annotate("n006", PREFIX "note", "a");

    _cleanup_(write_list_done) WriteList early = run(100);
    ck_assert_uint_eq(early.nodes.n, 0);
    ck_assert_uint_gt(early.wake, world.now.monotonic);
    ck_assert_uint_le(early.wake, world.now.monotonic + USEC_PER_MSEC);

    pass_time(early.wake - world.now.monotonic);
    _cleanup_(write_list_done) WriteList due = run(100);
    ck_assert_uint_eq(due.nodes.n, 2);
}

TEST_LOOP(a_node_at_work_keeps_no_pace_unless_many_are, 2) {
    world_start(_i ? 17 : 16);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'interruptionBudget':{'percent':100}");
    world_settle();
    node_succeed("n001");

    _cleanup_(write_list_done) WriteList list = run(100);
    ck_assert_uint_eq(list.nodes.n, !_i);
}

TEST(reconciles_are_further_apart_while_grants_wait_for_room) {
    usec_t paces[2];

    start(8);
    for (unsigned backlog = 0; backlog < 2; backlog++) {
        pass_time(USEC_PER_SEC);
        world_patch(SHELF_NODEWRIGHTS, "r", "{'metadata':{'annotations':{'" PREFIX "pause':'%s'}}}",
                    backlog ? "true" : "false");
        WriteList first = run(0);
        write_list_done(&first);

        world_annotate("n007", PREFIX "note", backlog ? "b" : "a");
        _cleanup_(write_list_done) WriteList second = run(0);
        paces[backlog] = second.wake - world.now.monotonic;
    }
    ck_assert_uint_gt(paces[0], 0);
    ck_assert_uint_eq(paces[1], 5 * paces[0]);
}

TEST(a_queued_node_that_changes_waits_for_the_next_reconcile_and_the_others_go_on) {
    start(4);
    world_patch(SHELF_NODEWRIGHTS, "r", "{'metadata':{'annotations':{'" PREFIX "pause':'true'}}}");
    _cleanup_(write_list_done) WriteList none = run(0);
    ck_assert_uint_eq(none.nodes.n, 0);

    /* The new Node and its assignment move the others in their lists. */
    world_annotate("n002", PREFIX "note", "changed");
    world_add_node("a-new-first");
    _cleanup_(write_list_done) WriteList others = run(100);
    ck_assert_uint_eq(others.nodes.n, 3);
    ck_assert(!string_list_contains(&others.nodes, "n002"));
    LIST_FOREACH(write, others.writes)
        ck_assert_str_eq(write->node ? write->node->metadata.name : write->assignment->name, write->name);
}

TEST(a_heartbeat_asks_for_nothing) {
    start(8);
    pass_time(USEC_PER_SEC);
    world_patch(SHELF_NODES, "n005", "{}");

    _cleanup_(write_list_done) WriteList list = run(100);
    ck_assert(!list.has_resources);
    ck_assert_uint_eq(list.writes.n, 0);
    ck_assert_uint_gt(list.wake, world.now.monotonic + USEC_PER_SEC);
}

TEST(a_heartbeat_reads_nothing_of_a_resource_that_has_just_moved) {
    world_start(1);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_settle();

    /* These move the resource that the last reconcile points to. */
    for (unsigned i = 0; i < 16; i++)
        world_add_resource(KIND_NODEWRIGHT, node_name(i), TOOL);
    world_patch(SHELF_NODES, "n000", "{}");

    _cleanup_(write_list_done) WriteList list = run(100);
    ck_assert(string_list_contains(&list.nodes, "n000"));
}

TEST(a_grant_stays_urgent_when_it_is_wanted_again_after_the_assignments_have_moved) {
    start(2);
    world_patch(SHELF_NODEWRIGHTS, "r", "{'metadata':{'annotations':{'" PREFIX "pause':'true'}}}");
    _cleanup_(write_list_done) WriteList first = run(100);
    ck_assert_uint_eq(first.nodes.n, 2);

    for (unsigned i = 2; i < 18; i++)
        ck_assert_int_eq(
            cluster_put_assignment(&world.cluster, test_json("{'metadata':{'name':'n%03u'}}", i), 0, NULL),
            0);
    reconciler_note_node(world.shadow.reconciler, "n000", false);

    _cleanup_(write_list_done) WriteList again = run(100);
    ck_assert_int_eq(again.writes.items[0].type, WRITE_ASSIGNMENT_UPDATE);
    ck_assert(again.writes.items[0].urgent);
}

TEST(a_deletion_that_is_wanted_again_before_the_next_reconcile_is_not_lost) {
    start(8);
    world_delete(SHELF_NODES, "n007");
    _cleanup_(write_list_done) WriteList first = run(100);
    ck_assert_uint_eq(first.writes.n, 1);

    reconciler_note_node(world.shadow.reconciler, "n007", false);
    pass_time(USEC_PER_MSEC);
    _cleanup_(write_list_done) WriteList again = run(100);
    ck_assert_uint_eq(again.writes.n, 1);
    ck_assert_int_eq(again.writes.items[0].type, WRITE_ASSIGNMENT_DELETE);
}

TEST(a_write_that_silence_called_for_is_taken_back_after_an_outage) {
    world_start(1);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_finish();
    world_annotate("n000", PREFIX "cordon_gone", "true");
    world_settle();

    pass_time(USEC_PER_MINUTE);
    _cleanup_(write_list_done) WriteList before = run(100);
    ck_assert_uint_eq(before.writes.n, 1);

    world.cluster.listening_since = world.now.monotonic;
    reconciler_note_other(world.shadow.reconciler);
    _cleanup_(write_list_done) WriteList after = run(100);
    ck_assert_uint_eq(after.writes.n, 0);
    ck_assert_uint_eq(after.nodes.n, 1);
    ck_assert_uint_lt(after.wake, world.now.monotonic + USEC_PER_MINUTE);
}

TEST(a_request_for_a_hand_edit_is_taken_back_when_the_status_is_wiped) {
    world_start(1);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_finish();

    pass_time(USEC_PER_SEC);
    world_annotate("n000", PREFIX "nodeState_r", "{}");
    _cleanup_(write_list_done) WriteList before = run(100);
    ck_assert_int_eq(before.writes.items[0].type, WRITE_ASSIGNMENT_UPDATE);

    world_patch(SHELF_NODEWRIGHTS, "r", "{'status':{'rollout':null}}");
    _cleanup_(write_list_done) WriteList after = run(100);
    ck_assert_uint_eq(after.nodes.n, 1);
}

TEST(grants_and_other_writes_each_have_their_own_room) {
    start(8);
    world_patch(SHELF_NODEWRIGHTS, "r", "{'metadata':{'annotations':{'" PREFIX "pause':'true'}}}");

    for (unsigned i = 0; i < 4; i++) {
        _cleanup_(write_list_done) WriteList list = run(1);

        ck_assert_uint_eq(list.nodes.n, 2);
        ck_assert(string_list_contains(world_working(), list.nodes.items[0]));
        ck_assert(!string_list_contains(world_working(), list.nodes.items[1]));
        ck_assert_int_eq(list.wake == world.now.monotonic, i < 3);
    }
}

TEST(assignments_that_have_lost_their_nodes_wait_for_room) {
    start(8);
    for (unsigned i = 4; i < 8; i++)
        world_delete(SHELF_NODES, node_name(i));

    for (unsigned i = 0; i < 2; i++) {
        _cleanup_(write_list_done) WriteList list = run(2);

        ck_assert_uint_eq(list.nodes.n, 2);
    }
}
