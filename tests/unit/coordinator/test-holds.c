/* Writes that only show a passing state. The world's own reconciler holds none back, so these run another. */
#include "tests/unit/coordinator/world.h"

#define STEP (50 * USEC_PER_MSEC)
#define STATUS_LABEL PREFIX "status_r"

typedef struct Counts {
    unsigned keys;        /* Writes of the keys of n000. */
    unsigned completions; /* Its MarkComplete events. */
} Counts;

static Reconciler *reconciler;
static Counts counts;
static bool refuses_grants;

static void count_write(const Write *write) {
    if (write->type != WRITE_NODE_KEYS || !streq(write->name, "n000"))
        return;

    counts.keys++;
    LIST_FOREACH(event, write->events)
        counts.completions += streq(event->action, "MarkComplete");
}

/* The API server takes that many grants a second. */
static void run_for(usec_t duration, size_t rate) {
    static size_t steps;

    reconciler = reconciler ?: reconciler_new();

    for (usec_t passed = 0; passed < duration; passed += STEP) {
        size_t grants = (steps + 1) * rate * STEP / USEC_PER_SEC - steps * rate * STEP / USEC_PER_SEC;

        steps++;
        world.now.monotonic += STEP;
        world.now.wall += STEP;
        for (Shelf shelf = 0; shelf < _SHELF_MAX; shelf++)
            world_refresh(shelf);
        LIST_FOREACH(node, world.cluster.nodes)
            reconciler_note_node(reconciler, node->metadata.name, true);
        reconciler_note_other(reconciler);

        _cleanup_(write_list_done) WriteList list =
            reconciler_run(reconciler, &world.cluster, world.now, (Room){ grants, 100, .holds = true });
        LIST_FOREACH(write, list.writes)
            if (!(refuses_grants && write->type == WRITE_ASSIGNMENT_UPDATE) && world_apply(write))
                count_write(write);
        (void) world_run_agents();
    }
}

static void complete_and_edit(unsigned nodes, unsigned percent, const char *edit) {
    world_start(nodes);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'interruptionBudget':{'percent':%u}", percent);
    world_finish();
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{%s}}}}", edit);
}

#define UPGRADE "'version':'9.0.0'"

TEST(a_visit_in_a_small_batch_is_shown_at_its_start_and_its_end) {
    complete_and_edit(3, 100, UPGRADE);
    run_for(5 * STEP, 1000);
    ck_assert_str_eq(label_of("n000", STATUS_LABEL), "in_progress");

    node_succeed("n000");
    run_for(STEP, 1000);
    ck_assert_str_eq(label_of("n000", STATUS_LABEL), "complete");
    ck_assert_uint_eq(counts.keys, 2);
    ck_assert_uint_eq(counts.completions, 1);
}

TEST(a_node_that_must_wait_says_so_within_a_moment_and_a_failure_at_once) {
    complete_and_edit(4, 25, UPGRADE);
    run_for(7 * STEP, 1000);
    ck_assert_str_eq(label_of("n003", STATUS_LABEL), "waiting");

    node_fail("n000");
    run_for(STEP, 1000);
    ck_assert_str_eq(label_of("n000", STATUS_LABEL), "erroring");
}

static void grant_one_of_many(const char *edit) {
    complete_and_edit(32, 100, edit);
    while (!string_list_contains(world_working(), "n000"))
        run_for(STEP, 1);
    run_for(USEC_PER_SEC, 1);
}

TEST(while_grants_wait_a_quick_visit_costs_one_write_and_still_has_its_event) {
    grant_one_of_many(UPGRADE);
    node_succeed("n000");
    run_for(STEP, 1);
    ck_assert_ptr_nonnull(strstr(annotation_of("n000", PREFIX "nodeState_r"), "9.0.0"));
    ck_assert_uint_eq(counts.keys, 1);
    ck_assert_uint_eq(counts.completions, 1);
}

TEST(while_grants_wait_a_longer_visit_is_shown_all_the_same) {
    grant_one_of_many(UPGRADE);
    ck_assert_str_eq(label_of("n000", STATUS_LABEL), "complete");
    run_for(10 * USEC_PER_SEC, 1);
    ck_assert_str_eq(label_of("n000", STATUS_LABEL), "in_progress");
    ck_assert_str_eq(label_of("n031", STATUS_LABEL), "complete");
}

TEST(a_visit_that_would_leave_no_trace_on_the_node_is_shown_at_once) {
    grant_one_of_many("'configMap':{'a':'b'}");
    ck_assert_str_eq(label_of("n000", STATUS_LABEL), "in_progress");
}

TEST(nodes_whose_grants_are_refused_are_shown_all_the_same) {
    grant_one_of_many(UPGRADE);
    refuses_grants = true;
    run_for(3 * USEC_PER_SEC, 40);
    ck_assert_str_ne(label_of("n031", STATUS_LABEL), "complete");
}

TEST(a_deletion_does_not_wait_for_the_grants_of_another_resource) {
    world_start(70);
    world_add_resource(KIND_NODEWRIGHT, "old", TOOL_AT_ONCE);
    world_finish();
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE);
    run_for(USEC_PER_SEC, 1);

    world_delete(SHELF_NODEWRIGHTS, "old");
    run_for(5 * STEP, 1);
    ck_assert_str_eq(label_of("n069", PREFIX "status_old"), "");
}

TEST(a_queue_of_resources_names_its_first_only_when_that_is_in_trouble) {
    static const char *const names[] = { "a", "b", "c", "d", "e", "f" };

    world_start(1);
    ARRAY_FOREACH(name, names)
        world_add_resource(KIND_NODEWRIGHT, *name,
                           "'packages':{'tool':{'image':'r/tool','version':'1.0.0'}}");
    world_settle();
    ck_assert_str_eq(condition_of("f", "Waiting", "message"), "n000: waiting for the earlier resource e.");

    node_succeed("n000");
    world_settle();
    ck_assert_str_eq(status_of("b"), "in_progress");
    ck_assert_str_eq(condition_of("f", "Waiting", "message"), "n000: waiting for the earlier resource e.");

    node_fail("n000");
    world_settle();
    ck_assert_str_eq(condition_of("f", "Waiting", "message"), "n000: waiting for the earlier resource b.");
}
