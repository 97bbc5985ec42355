#include "coordinator/cli/model/eta.h"
#include "coordinator/cli/model/recovery.h"
#include "coordinator/cli/print/status-table.h"
#include "tests/unit/coordinator/world.h"

#define TWO_COMPARTMENTS                                                                                               \
    "'default':{'budget':{'count':2},'strategy':{'fixed':{'initialBatch':2,'failureThreshold':1,'safetyLimit':100}}}," \
    "'compartments':[{'name':'spare','selector':{'matchLabels':{'spare':'yes'}},'budget':{'count':1}}]"

static void start(unsigned nodes, const char *policy) {
    world_start(nodes);
    world_patch(SHELF_NODES, node_name(nodes - 1), "{'metadata':{'labels':{'spare':'yes'}}}");
    world_add_policy("p", policy);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'deploymentPolicy':'p'");
    world_settle();
}

/* The coordinator does not reconcile first, since the plugin may look before it has. */
static FleetView view_now(void) {
    for (Shelf shelf = 0; shelf < _SHELF_MAX; shelf++)
        world_refresh(shelf);
    return fleet_explain(&world.cluster, world.now);
}

static Ending ending(void) {
    _cleanup_(fleet_view_done) FleetView view = view_now();

    return resource_ending(view.resources.items);
}

static usec_t time_left(void) {
    _cleanup_(fleet_view_done) FleetView view = view_now();

    return resource_time_left(view.resources.items, world.now.wall);
}

static void report_work_times(const char *node, usec_t start, usec_t end) {
    _cleanup_(report_done) Report report = node_report(node);

    report_find(&report, "r")->work_start = start;
    report_find(&report, "r")->work_end = end;
    node_put_report(node, &report);
    world_settle();
}

TEST(the_time_left_follows_the_strategy) {
    start(15, "'default':{'budget':{'percent':100},'strategy':{'exponential':{}}}");
    ck_assert_uint_eq(time_left(), USEC_INFINITY);

    node_succeed("n000");
    report_work_times("n000", world.now.wall - 10 * USEC_PER_MINUTE, world.now.wall);
    ck_assert_uint_eq(time_left(), 30 * USEC_PER_MINUTE); /* Batches of 2, 4 and 8. */

    report_work_times("n001", world.now.wall - 4 * USEC_PER_MINUTE, 0);
    report_work_times("n002", world.now.wall - 3 * USEC_PER_MINUTE, 0);
    ck_assert_uint_eq(time_left(), 27 * USEC_PER_MINUTE);

    node_fail("n001");
    ck_assert_uint_eq(time_left(), USEC_INFINITY);
}

TEST(a_stored_completion_does_not_count_for_a_new_spec_or_a_new_node) {
    start(4, TWO_COMPARTMENTS);
    world_finish();
    ck_assert_int_eq(ending(), ENDING_COMPLETE);

    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'priority':5}}");
    ck_assert_int_eq(ending(), ENDING_NONE);
    world_settle();
    ck_assert_int_eq(ending(), ENDING_COMPLETE);

    world_add_node("new");
    ck_assert_int_eq(ending(), ENDING_NONE);
}

static void start_stopped(void) {
    start(4, TWO_COMPARTMENTS);
    node_fail("n000");
    node_fail("n001");
    world_settle();
}

TEST(a_stopped_compartment_is_no_ending_while_another_goes_on) {
    start_stopped();
    ck_assert_str_eq(status_of("r"), "erroring");
    ck_assert_int_eq(ending(), ENDING_NONE);
}

TEST(a_stored_stop_does_not_outlast_a_retry) {
    start_stopped();
    node_succeed("n003");
    world_settle();
    ck_assert_int_eq(ending(), ENDING_STOPPED);

    world_reset_batch("r");
    ck_assert_str_eq(status_of("r"), "erroring");
    ck_assert_int_eq(ending(), ENDING_NONE);
}

static const struct {
    const char *nodes[2];
    const char *expected;
} retries[] = {
    { {}, "reset __default__; ask ; held " },
    { { "n000", "n001" }, "reset __default__; ask ; held " },
    { { "n001" }, "reset ; ask n001; held __default__" },
    { { "n003" }, "reset ; ask ; held __default__" },
};

TEST_EACH(a_retry_resets_only_a_compartment_whose_failed_nodes_it_covers, retries) {
    _cleanup_(string_list_done) StringList nodes = {};
    _cleanup_(recovery_done) Recovery recovery = {};
    Error err;

    start_stopped();
    ARRAY_FOREACH(node, retries[_i].nodes)
        if (*node)
            string_list_add(&nodes, *node);

    _cleanup_(fleet_view_done) FleetView view = view_now();
    assert_ok(recovery_plan(view.resources.items, &nodes, &recovery, &err));

    _cleanup_free_ char *resets = string_list_join(&recovery.resets, ","),
                        *asked = string_list_join(&recovery.requests, ","),
                        *held = string_list_join(&recovery.held, ",");
    _cleanup_free_ char *text = xasprintf("reset %s; ask %s; held %s", resets, asked, held);
    ck_assert_str_eq(text, retries[_i].expected);
}

TEST(the_status_of_five_thousand_nodes_fits_a_screen) {
    static NodeView nodes[5000];
    const Resource resource = {};
    CompartmentView compartment = {
        "gpu\033", &(CompartmentStatus){}, { .nodes = 5000, .ceiling = 500 },
        2000,      .moving = 480,          .failed = 20,
    };
    const ResourceView view = { "r",
                                &resource,
                                &resource.status.rollout,
                                STATUS_IN_PROGRESS,
                                5000,
                                2000,
                                .compartments = { &compartment, 1 },
                                .nodes = { nodes, ELEMENTSOF(nodes) } };
    char message[] = "at work";

    for (size_t i = 0; i < ELEMENTSOF(nodes); i++)
        nodes[i] = (NodeView){
            "node",
            .compartment = &compartment,
            .message = message,
            .failed = i < 20,
            .moving = i >= 20 && i < 500,
            .cause = i < 20     ? REASON_STEP_FAILED
                     : i < 500  ? REASON_WORKING
                     : i < 3000 ? REASON_BATCH
                                : REASON_NONE,
        };

    _cleanup_(status_table_done) StatusTable table = status_table_draw(&view, USEC_PER_HOUR);
    ck_assert_uint_le(table.n, 24);
    ck_assert_str_eq(table.items[1].text,
                     "  gpu\\x1b  [############>>!...............]  2000/5000, 480 in flight, 20 failed");
    ck_assert_str_eq(table.items[table.n - 2].text, "  WaitingForBatch: node, node, node and 2497 more");
}
