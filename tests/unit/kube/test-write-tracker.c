#include "coordinator/kube/write-tracker.h"
#include "tests/unit/test.h"

#define FIXTURE()                           \
    _cleanup_(fixture_done) Fixture f = {}; \
    fixture_init(&f)

#define NODE_WRITE(type, node, version, ...) ((Write){ type, node, version, __VA_ARGS__ })
#define KEYS(node, version) NODE_WRITE(WRITE_NODE_KEYS, node, version)
#define GRANT(node, version) NODE_WRITE(WRITE_ASSIGNMENT_UPDATE, node, version, .urgent = true)

typedef struct Fixture {
    WriteTracker *tracker;
    usec_t now;
    PendingWrite *sent; /* By the last call of submit(), or NULL. */
    Cluster cluster;
    Resource resource;
    ResourceStatus status;
} Fixture;

static void on_send(PendingWrite *pending, Write *write, Moment now, void *userdata) {
    ((Fixture *) userdata)->sent = pending;
}

static usec_t least_jitter(usec_t delay) {
    return delay / 2;
}

static void fixture_init(Fixture *f) {
    f->tracker = write_tracker_new(&(WriteTransport){ on_send, least_jitter, f });
    f->now = USEC_PER_HOUR;
}

static void fixture_done(Fixture *f) {
    write_tracker_free(f->tracker);
    cluster_done(&f->cluster);
}

/* Submits a list that covers the node, or with NULL the resources, and that has the write if there is one. */
static PendingWrite *submit_list(Fixture *f, const char *node, Write *write) {
    WriteList list = { .writes = { write, write != NULL } };

    list.nodes = (StringList){ (char **) &node, node != NULL };
    list.has_resources = !node;
    f->sent = NULL;
    write_tracker_submit(f->tracker, &list, (Moment){ f->now });
    return f->sent;
}

/* Returns NULL unless the write was sent. */
static PendingWrite *submit(Fixture *f, Write write) {
    return submit_list(f, write_type_is_for_node(write.type) ? write.name : NULL, &write);
}

static Write status_write(Fixture *f, const char *version, bool routine) {
    return (Write){ WRITE_RESOURCE_STATUS, "tune", version, .routine = routine, .resource = &f->resource,
                    .status = &f->status };
}

static WriteOutcome reply(Fixture *f, PendingWrite *pending, int result) {
    const KubeReply answer = { result, { "denied" } };

    ck_assert_ptr_nonnull(pending);
    return write_tracker_complete(f->tracker, pending, &answer, f->now);
}

/* The names of nodes, each followed by a space, and "*" for the resources. */
static void expect_requeue(Fixture *f, const char *expected) {
    _cleanup_(requeue_done) Requeue requeue = write_tracker_take_requeue(f->tracker, f->now);
    _cleanup_free_ char *text = NULL;

    LIST_FOREACH(node, requeue.nodes)
        string_append(&text, "%s ", *node);
    string_append(&text, "%s", requeue.resources ? "*" : "");
    ck_assert_str_eq(text, expected);
}

/* Lets the time pass that the tracker asks for, and returns how long that was. */
static usec_t sleep_until_requeue(Fixture *f, const char *expected) {
    (void) write_tracker_report_refusals(f->tracker, &f->cluster);

    usec_t start = TAKE_AND_SET(f->now, write_tracker_wake(f->tracker, f->now));
    expect_requeue(f, expected);
    return f->now - start;
}

static const char *write_error(Fixture *f) {
    (void) write_tracker_report_refusals(f->tracker, &f->cluster);
    return f->cluster.write_error;
}

static Room room(const Fixture *f) {
    return write_tracker_room(f->tracker, f->now);
}

TEST(a_write_is_not_repeated_while_in_flight_or_until_its_echo_is_overdue) {
    FIXTURE();
    PendingWrite *pending = submit(&f, KEYS("a", "1"));

    ck_assert_ptr_null(submit(&f, KEYS("a", "1")));
    reply(&f, pending, 0);
    ck_assert_ptr_null(submit(&f, KEYS("a", "1")));

    ck_assert_uint_eq(sleep_until_requeue(&f, "a "), WRITE_ECHO_TIMEOUT);
    ck_assert_ptr_nonnull(submit(&f, KEYS("a", "1")));
}

TEST(the_echo_lets_the_next_write_go_at_once) {
    FIXTURE();

    reply(&f, submit(&f, KEYS("a", "1")), 0);
    ck_assert_ptr_nonnull(submit(&f, KEYS("a", "2")));
}

TEST(a_write_that_came_due_behind_another_is_requeued_by_the_reply) {
    FIXTURE();
    PendingWrite *pending = submit(&f, KEYS("a", "1"));

    ck_assert_ptr_null(submit(&f, KEYS("a", "2")));
    reply(&f, pending, 0);
    ck_assert_uint_eq(sleep_until_requeue(&f, "a "), 0);
    ck_assert_ptr_nonnull(submit(&f, KEYS("a", "2")));
}

TEST(nothing_is_left_to_wake_for_once_no_write_is_wanted) {
    FIXTURE();

    reply(&f, submit(&f, KEYS("a", "1")), 0);
    reply(&f, submit(&f, status_write(&f, "1", false)), 0);
    submit_list(&f, "a", NULL);
    submit_list(&f, NULL, NULL);
    ck_assert_uint_eq(write_tracker_wake(f.tracker, f.now), USEC_INFINITY);
}

TEST(a_list_forgets_only_the_writes_to_the_objects_that_it_covers) {
    FIXTURE();

    reply(&f, submit(&f, KEYS("a", "1")), 0);
    submit_list(&f, "b", NULL);
    submit_list(&f, NULL, NULL);
    ck_assert_ptr_null(submit(&f, KEYS("a", "1")));
}

TEST(only_a_routine_status_keeps_its_distance_from_the_last) {
    FIXTURE();

    reply(&f, submit(&f, status_write(&f, "1", true)), 0);
    submit_list(&f, NULL, NULL);
    ck_assert_ptr_null(submit(&f, status_write(&f, "2", true)));
    ck_assert_uint_eq(sleep_until_requeue(&f, "*"), WRITE_ROUTINE_INTERVAL);

    reply(&f, submit(&f, status_write(&f, "2", true)), 0);
    ck_assert_ptr_nonnull(submit(&f, status_write(&f, "3", false)));
}

static const struct {
    WriteType type;
    usec_t delay_max;
} backoffs[] = {
    { WRITE_NODE_KEYS, WRITE_RETRY_MAX },
    { WRITE_NODE_UNTAINT, WRITE_UNTAINT_RETRY_MAX },
};

TEST_EACH(the_backoff_doubles_up_to_its_limit_and_a_new_version_does_not_end_it, backoffs) {
    FIXTURE();
    usec_t delay = WRITE_RETRY_FIRST;

    for (unsigned i = 0; i < 14; i++) {
        WriteOutcome outcome = reply(&f, submit(&f, NODE_WRITE(backoffs[_i].type, "a", "1")), -EACCES);

        ck_assert_int_eq(outcome.first_failure, i == 0);
        ck_assert_int_eq(outcome.refusal != NULL, i == 0);
        expect_requeue(&f, outcome.refusal && backoffs[_i].type == WRITE_NODE_UNTAINT ? "a " : "");
        ck_assert_ptr_null(submit(&f, NODE_WRITE(backoffs[_i].type, "a", "2")));
        ck_assert_uint_eq(sleep_until_requeue(&f, "a "), least_jitter(delay));
        delay = MIN(2 * delay, backoffs[_i].delay_max);
    }
    ck_assert_uint_eq(delay, backoffs[_i].delay_max);
}

TEST(the_server_may_ask_for_a_longer_backoff) {
    FIXTURE();
    const KubeReply busy = { -EBUSY, .retry_after_usec = 7 * USEC_PER_SEC };

    write_tracker_complete(f.tracker, submit(&f, KEYS("a", "1")), &busy, f.now);
    ck_assert_uint_eq(sleep_until_requeue(&f, "a "), 7 * USEC_PER_SEC);
}

static const struct {
    WriteType type;
    int result;
    unsigned attempts;
} refusals[] = {
    { WRITE_NODE_KEYS, -EACCES, 1 },
    { WRITE_NODE_KEYS, -EINVAL, 1 },
    { WRITE_ASSIGNMENT_CREATE, -ENOENT, 1 },
    { WRITE_NODE_KEYS, -EREMOTEIO, WRITE_ATTEMPTS_MAX },
    { WRITE_NODE_KEYS, -ESTALE, WRITE_ATTEMPTS_MAX },
    { WRITE_NODE_KEYS, -ENOENT, WRITE_ATTEMPTS_MAX },
    { WRITE_ASSIGNMENT_CREATE, -EEXIST, WRITE_ATTEMPTS_MAX },
};

TEST_EACH(an_error_is_reported_as_a_refusal_after_its_attempts_and_until_a_success, refusals) {
    FIXTURE();
    const Write write = NODE_WRITE(refusals[_i].type, "a", "1");

    for (unsigned i = 0; i < refusals[_i].attempts; i++) {
        ck_assert_ptr_null(write_error(&f));
        reply(&f, submit(&f, write), refusals[_i].result);
        sleep_until_requeue(&f, "a ");
    }
    ck_assert_pstr_eq(write_error(&f), "denied");

    reply(&f, submit(&f, write), 0);
    ck_assert_ptr_null(write_error(&f));
}

TEST(conflicts_that_the_watch_explains_are_no_refusal) {
    FIXTURE();

    for (unsigned i = 0; i < 2 * WRITE_ATTEMPTS_MAX; i++) {
        _cleanup_free_ char *version = xasprintf("%u", i);

        ck_assert(!reply(&f, submit(&f, KEYS("a", version)), -ESTALE).first_failure);
    }
    ck_assert_ptr_null(write_error(&f));
}

TEST(a_refusal_ends_when_the_write_is_no_longer_wanted) {
    FIXTURE();

    reply(&f, submit(&f, KEYS("a", "1")), -EACCES);
    ck_assert_pstr_eq(write_error(&f), "denied");

    submit_list(&f, "a", NULL);
    ck_assert_uint_eq(write_tracker_wake(f.tracker, f.now), f.now);
    ck_assert_ptr_null(write_error(&f));
}

TEST(a_write_that_became_unwanted_in_flight_is_requeued_so_that_its_refusal_can_end) {
    FIXTURE();
    PendingWrite *pending = submit(&f, KEYS("a", "1"));

    submit_list(&f, "a", NULL);
    reply(&f, pending, -EACCES);
    expect_requeue(&f, "a ");
}

TEST(refused_removals_of_the_taint_are_reported_by_node_and_hold_up_no_rollout) {
    FIXTURE();

    reply(&f, submit(&f, NODE_WRITE(WRITE_NODE_UNTAINT, "b", "1")), -EACCES);
    reply(&f, submit(&f, NODE_WRITE(WRITE_NODE_UNTAINT, "a", "1")), -EACCES);
    ck_assert_ptr_null(write_error(&f));
    ck_assert_uint_eq(f.cluster.untaint_errors.n, 2);
    ck_assert_str_eq(f.cluster.untaint_errors.items[0].key, "a");
    ck_assert(!write_tracker_report_refusals(f.tracker, &f.cluster));
}

TEST(a_node_is_requeued_at_once_when_the_removal_of_its_taint_is_refused) {
    FIXTURE();

    reply(&f, submit(&f, NODE_WRITE(WRITE_NODE_UNTAINT, "a", "1")), -EACCES);
    expect_requeue(&f, "a ");
}

TEST(writes_for_nodes_take_room_of_their_own_class_until_they_are_answered) {
    FIXTURE();
    PendingWrite *grant = submit(&f, GRANT("a", "1")), *keys = submit(&f, KEYS("b", "1"));

    submit(&f, status_write(&f, "1", false));
    ck_assert_uint_eq(room(&f).urgent, WRITE_URGENT_IN_FLIGHT_MAX - 1);
    ck_assert_uint_eq(room(&f).other, WRITE_OTHER_BESIDE_URGENT_MAX - 1);

    reply(&f, grant, -EACCES);
    reply(&f, keys, 0);
    ck_assert_uint_eq(room(&f).urgent, WRITE_URGENT_IN_FLIGHT_MAX);
    ck_assert_uint_eq(room(&f).other, WRITE_OTHER_IN_FLIGHT_MAX);
}

TEST(grants_are_rate_limited_after_a_burst) {
    FIXTURE();

    for (unsigned i = 0; i < WRITE_URGENT_BURST; i++) {
        _cleanup_free_ char *node = xasprintf("n%u", i);

        ck_assert_uint_gt(room(&f).urgent, 0);
        reply(&f, submit(&f, GRANT(node, "1")), 0);
    }
    ck_assert_uint_eq(room(&f).urgent, 0);
    ck_assert_uint_eq(sleep_until_requeue(&f, ""), WRITE_URGENT_INTERVAL);
    ck_assert_uint_eq(room(&f).urgent, 1);
}

TEST(an_admission_holds_back_other_writes_and_then_leaves_them_as_long) {
    FIXTURE();
    Admission admission = { (char *) "a" };

    f.status.rollout.admissions.items = &admission;
    f.status.rollout.admissions.n = 1;
    reply(&f, submit(&f, status_write(&f, "1", false)), 0);
    ck_assert_uint_eq(room(&f).other, 0);
    ck_assert_uint_eq(room(&f).urgent, WRITE_URGENT_IN_FLIGHT_MAX);

    ck_assert_uint_eq(sleep_until_requeue(&f, ""), WRITE_RIGHT_OF_WAY);
    reply(&f, submit(&f, status_write(&f, "2", false)), 0);
    ck_assert_uint_eq(room(&f).other, WRITE_OTHER_IN_FLIGHT_MAX);

    f.now += WRITE_RIGHT_OF_WAY;
    reply(&f, submit(&f, status_write(&f, "3", false)), 0);
    ck_assert_uint_eq(room(&f).other, 0);
}

TEST(an_admission_that_is_already_stored_holds_back_nothing) {
    FIXTURE();
    Admission admission = { (char *) "a" };

    f.status.rollout.admissions.items = &admission;
    f.status.rollout.admissions.n = 1;
    f.resource.status = f.status;
    ck_assert_ptr_nonnull(submit(&f, status_write(&f, "1", false)));
    ck_assert_uint_eq(room(&f).other, WRITE_OTHER_IN_FLIGHT_MAX);
}
