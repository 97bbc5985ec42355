#include "coordinator/kube/write-tracker.h"
#include "coordinator/kube/deadlines.h"
#include "coordinator/kube/objects.h"
#include "coordinator/status/message.h"

struct PendingWrite {
    Deadline requeue; /* First, so that the queue's pointer is also one to this struct. */
    WriteType type;
    char *name;
    bool wanted; /* The last list that covered the object had this write. */

    /* Of the latest attempt. */
    char *version;
    usec_t sent_at;
    bool creates;
    bool urgent;
    bool in_flight;
    bool superseded; /* While it was in flight, a write to another version of the object came due. */

    usec_t not_before;  /* The end of the backoff, or of the wait for the echo. */
    unsigned failures;  /* In a row. */
    unsigned conflicts; /* On this version, with a change that the watch has not shown. */
    char *refusal;
};

typedef struct PendingItem {
    char *key;
    PendingWrite *pending;
} PendingItem;

struct WriteTracker {
    WriteTransport transport;
    LIST(PendingItem) items; /* By key: type, kind, name. */
    DeadlineQueue deadlines;
    Requeue requeue;
    bool refusals_changed;

    /* Only writes for nodes are counted. */
    unsigned urgent_in_flight;
    unsigned other_in_flight;

    Throttle urgent_throttle;
    usec_t throttled_until;
    usec_t right_of_way_end;
};

void requeue_done(Requeue *requeue) {
    string_list_done(&requeue->nodes);
}

static bool pending_is_for_node(const PendingWrite *pending) {
    return write_type_is_for_node(pending->type);
}

static char *pending_key(WriteType type, Kind kind, const char *name) {
    return xasprintf("%02d %d %s", type, kind, name);
}

static void pending_item_done(PendingItem *item) {
    free(item->pending->name);
    free(item->pending->version);
    free(item->pending->refusal);
    free(item->pending);
    free(item->key);
}

static PendingItem *tracker_find_for_node(const WriteTracker *tracker, WriteType type, const char *node) {
    _cleanup_free_ char *key = pending_key(type, 0, node);

    return SORTED_FIND(tracker->items, key);
}

static PendingWrite *tracker_ensure(WriteTracker *tracker, const Write *write) {
    _cleanup_free_ char *key =
        pending_key(write->type, write->resource ? write->resource->kind : 0, write->name);
    PendingItem *item = SORTED_FIND(tracker->items, key);

    if (item)
        return item->pending;

    PendingWrite *pending = NEW(PendingWrite);
    *pending = (PendingWrite){ .type = write->type, .name = xstrdup(write->name) };
    item = SORTED_INSERT(&tracker->items, key);
    *item = (PendingItem){ TAKE_PTR(key), pending };
    return pending;
}

static void tracker_remove(WriteTracker *tracker, PendingItem *item) {
    assert(!item->pending->in_flight);
    assert(!item->pending->refusal);
    assert(item->pending->requeue.position == 0);

    pending_item_done(item);
    LIST_REMOVE(&tracker->items, item);
}

static void tracker_requeue_at(WriteTracker *tracker, PendingWrite *pending, usec_t time) {
    deadline_set(&tracker->deadlines, &pending->requeue, time);
}

static void tracker_requeue_now(WriteTracker *tracker, const PendingWrite *pending) {
    if (pending_is_for_node(pending))
        string_list_add(&tracker->requeue.nodes, pending->name);
    else
        tracker->requeue.resources = true;
}

static void tracker_note_refusal_changed(WriteTracker *tracker, const PendingWrite *pending) {
    tracker->refusals_changed = true;

    /* The node's other writes depend on whether the removal of its taint is refused. */
    if (pending->type == WRITE_NODE_UNTAINT)
        tracker_requeue_now(tracker, pending);
}

static void tracker_clear_refusal(WriteTracker *tracker, PendingWrite *pending) {
    if (!pending->refusal)
        return;

    string_set(&pending->refusal, NULL);
    tracker_note_refusal_changed(tracker, pending);
}

static unsigned *tracker_in_flight_counter(WriteTracker *tracker, const PendingWrite *pending) {
    assert(pending_is_for_node(pending));
    return pending->urgent ? &tracker->urgent_in_flight : &tracker->other_in_flight;
}

static bool write_starts_batch(const Write *write) {
    if (!write->status || write->routine)
        return false;

    LIST_FOREACH(admission, write->status->rollout.admissions)
        if (write_adds_admission(write, admission))
            return true;
    return false;
}

/* Counts a write that is about to be sent against the limits that write_tracker_room() applies. */
static void tracker_take_room(WriteTracker *tracker, const PendingWrite *pending, const Write *write,
                              usec_t now) {
    if (pending_is_for_node(pending))
        ++*tracker_in_flight_counter(tracker, pending);

    if (now >= tracker->right_of_way_end + WRITE_RIGHT_OF_WAY && write_starts_batch(write))
        tracker->right_of_way_end = now + WRITE_RIGHT_OF_WAY;

    if (!write->urgent)
        return;

    throttle_spend(&tracker->urgent_throttle, now);
    if (throttle_allowance(&tracker->urgent_throttle, now) == 0)
        tracker->throttled_until = now + WRITE_URGENT_INTERVAL;
}

static void tracker_send(WriteTracker *tracker, PendingWrite *pending, Write *write, Moment now) {
    assert(!pending->in_flight);

    if (!streq(pending->version, write->version))
        pending->conflicts = 0;
    string_set(&pending->version, write->version);
    pending->sent_at = now.monotonic;
    pending->creates = write_creates_object(write);
    pending->urgent = write->urgent;
    pending->in_flight = true;
    pending->superseded = false;

    tracker_requeue_at(tracker, pending, USEC_INFINITY);
    tracker_take_room(tracker, pending, write, now.monotonic);
    tracker->transport.send(pending, write, now, tracker->transport.userdata);
}

static usec_t pending_earliest_send(const PendingWrite *pending, const Write *write) {
    usec_t time = 0;

    /* A new version shows that the echo has come, but it does not end a backoff. */
    if (pending->failures > 0 || streq(pending->version, write->version))
        time = pending->not_before;
    if (write->routine && pending->sent_at > 0)
        time = MAX(time, pending->sent_at + WRITE_ROUTINE_INTERVAL);
    return time;
}

static void tracker_offer(WriteTracker *tracker, Write *write, Moment now) {
    PendingWrite *pending = tracker_ensure(tracker, write);

    pending->wanted = true;
    if (pending->in_flight) {
        pending->superseded = !streq(pending->version, write->version);
        return;
    }

    usec_t earliest = pending_earliest_send(pending, write);
    if (earliest > now.monotonic)
        tracker_requeue_at(tracker, pending, earliest);
    else
        tracker_send(tracker, pending, write, now);
}

/* Returns whether it has removed the item. */
typedef bool PendingVisitor(WriteTracker *tracker, PendingItem *item, usec_t now);

static bool tracker_mark_unwanted(WriteTracker *tracker, PendingItem *item, usec_t now) {
    item->pending->wanted = false;
    item->pending->superseded = false;
    return false;
}

static bool tracker_forget_unwanted(WriteTracker *tracker, PendingItem *item, usec_t now) {
    PendingWrite *pending = item->pending;

    if (pending->wanted || pending->in_flight)
        return false;

    tracker_clear_refusal(tracker, pending);
    tracker_requeue_at(tracker, pending, USEC_INFINITY);

    /* The next routine status must still keep its distance from this one. */
    if (pending->type == WRITE_RESOURCE_STATUS && now < pending->sent_at + WRITE_ROUTINE_INTERVAL)
        return false;

    tracker_remove(tracker, item);
    return true;
}

/* Visits the pending writes to the objects that the list covers. */
static void tracker_visit_covered(WriteTracker *tracker, const WriteList *list, PendingVisitor *visit,
                                  usec_t now) {
    for (size_t i = 0; list->has_resources && i < tracker->items.n;) {
        PendingItem *item = &tracker->items.items[i];

        /* The writes for nodes sort last. */
        if (pending_is_for_node(item->pending))
            break;
        if (!visit(tracker, item, now))
            i++;
    }

    LIST_FOREACH(node, list->nodes)
        for (WriteType type = 0; type < _WRITE_TYPE_MAX; type++) {
            if (!write_type_is_for_node(type))
                continue;

            PendingItem *item = tracker_find_for_node(tracker, type, *node);
            if (item)
                (void) visit(tracker, item, now);
        }
}

void write_tracker_submit(WriteTracker *tracker, WriteList *list, Moment now) {
    tracker_visit_covered(tracker, list, tracker_mark_unwanted, now.monotonic);
    LIST_FOREACH(write, list->writes)
        tracker_offer(tracker, write, now);
    tracker_visit_covered(tracker, list, tracker_forget_unwanted, now.monotonic);
}

/* Whether someone else has changed, created or deleted the object first. */
static bool result_is_conflict(int result, const PendingWrite *pending) {
    /* For a creation, it is the namespace or the CRD that is missing. */
    if (result == -ENOENT)
        return !pending->creates;
    return result == -ESTALE || result == -EEXIST;
}

static void tracker_await_echo(WriteTracker *tracker, PendingWrite *pending, usec_t now) {
    pending->failures = 0;
    pending->not_before = now + WRITE_ECHO_TIMEOUT;
    tracker_clear_refusal(tracker, pending);
}

static WriteOutcome tracker_back_off(WriteTracker *tracker, PendingWrite *pending, const KubeReply *reply,
                                     usec_t now) {
    WriteOutcome outcome = { .first_failure = pending->failures == 0 };
    usec_t delay_max = pending->type == WRITE_NODE_UNTAINT ? WRITE_UNTAINT_RETRY_MAX : WRITE_RETRY_MAX;

    pending->failures++;
    usec_t delay = tracker->transport.jitter(backoff_delay(WRITE_RETRY_FIRST, delay_max, pending->failures));
    pending->not_before = now + MAX(delay, reply->retry_after_usec);

    /* The first message stays, so that the status does not change with each attempt. */
    if (pending->refusal)
        return outcome;
    if (kube_result_is_transient(reply->result) && pending->failures < WRITE_ATTEMPTS_MAX)
        return outcome;

    outcome.refusal = pending->refusal = excerpt_of(reply->error.message);
    tracker_note_refusal_changed(tracker, pending);
    return outcome;
}

static void tracker_requeue_after_reply(WriteTracker *tracker, PendingWrite *pending) {
    bool for_node = pending_is_for_node(pending);

    if (pending->wanted || for_node)
        tracker_requeue_at(tracker, pending, pending->not_before);

    /* The newer write could not be sent while this one was in flight. */
    if (pending->superseded)
        tracker_requeue_now(tracker, pending);

    /* Only a list that covers the node lets the tracker forget this write, and none may come unasked. */
    if (!pending->wanted && for_node)
        tracker_requeue_now(tracker, pending);
}

WriteOutcome write_tracker_complete(WriteTracker *tracker, PendingWrite *pending, const KubeReply *reply,
                                    usec_t now) {
    WriteOutcome outcome = {};

    assert(pending->in_flight);
    pending->in_flight = false;
    if (pending_is_for_node(pending))
        --*tracker_in_flight_counter(tracker, pending);

    /* After a conflict, as after a success, the watch should bring a newer version. If it never does, the
     * write counts as refused. */
    bool conflict = result_is_conflict(reply->result, pending);
    pending->conflicts += conflict;
    if (reply->result >= 0 || (conflict && pending->conflicts < WRITE_ATTEMPTS_MAX))
        tracker_await_echo(tracker, pending, now);
    else
        outcome = tracker_back_off(tracker, pending, reply, now);

    tracker_requeue_after_reply(tracker, pending);
    return outcome;
}

Requeue write_tracker_take_requeue(WriteTracker *tracker, usec_t now) {
    for (Deadline *deadline; (deadline = deadline_queue_pop(&tracker->deadlines, now));) {
        PendingWrite *pending = (PendingWrite *) deadline;

        tracker_requeue_now(tracker, pending);
        if (!pending_is_for_node(pending))
            continue;

        /* With no count to keep, it can go now. Its node may be queued behind a whole fleet. */
        if (pending->failures == 0 && pending->conflicts == 0)
            tracker_remove(tracker, must(tracker_find_for_node(tracker, pending->type, pending->name)));
    }
    return TAKE_STRUCT(tracker->requeue);
}

bool write_tracker_report_refusals(WriteTracker *tracker, Cluster *cluster) {
    if (!TAKE_AND_SET(tracker->refusals_changed, false))
        return false;

    string_set(&cluster->write_error, NULL);
    string_map_done(&cluster->untaint_errors);

    LIST_FOREACH(item, tracker->items) {
        const PendingWrite *pending = item->pending;

        if (!pending->refusal)
            continue;

        /* The writes of one type are in order of name, as the map must be. */
        if (pending->type == WRITE_NODE_UNTAINT)
            *LIST_ADD(&cluster->untaint_errors) =
                (StringPair){ xstrdup(pending->name), xstrdup(pending->refusal) };
        else if (!cluster->write_error)
            cluster->write_error = xstrdup(pending->refusal);
    }
    return true;
}

/* A node's turn can yield several writes, so more than the limit may be in flight. */
static unsigned room_left(unsigned limit, unsigned in_flight) {
    return limit - MIN(in_flight, limit);
}

Room write_tracker_room(const WriteTracker *tracker, usec_t now) {
    unsigned urgent = room_left(WRITE_URGENT_IN_FLIGHT_MAX, tracker->urgent_in_flight);
    unsigned other_max =
        tracker->urgent_in_flight > 0 ? WRITE_OTHER_BESIDE_URGENT_MAX : WRITE_OTHER_IN_FLIGHT_MAX;
    unsigned other = room_left(other_max, tracker->other_in_flight);
    unsigned allowance = throttle_allowance(&tracker->urgent_throttle, now);

    return (Room){
        .urgent = MIN(urgent, allowance),
        .other = now < tracker->right_of_way_end ? 0 : other,
        .holds = true,
    };
}

usec_t write_tracker_right_of_way_end(const WriteTracker *tracker) {
    return tracker->right_of_way_end;
}

usec_t write_tracker_wake(const WriteTracker *tracker, usec_t now) {
    if (tracker->refusals_changed)
        return now;
    if (tracker->requeue.resources || tracker->requeue.nodes.n > 0)
        return now;

    usec_t wake = deadline_queue_next(&tracker->deadlines);
    if (tracker->right_of_way_end > now)
        wake = MIN(wake, tracker->right_of_way_end);
    if (tracker->throttled_until > now)
        wake = MIN(wake, tracker->throttled_until);
    return wake;
}

WriteTracker *write_tracker_new(const WriteTransport *transport) {
    WriteTracker *tracker = NEW(WriteTracker);

    tracker->transport = *transport;
    tracker->urgent_throttle = (Throttle){ WRITE_URGENT_BURST, WRITE_URGENT_INTERVAL };
    return tracker;
}

WriteTracker *write_tracker_free(WriteTracker *tracker) {
    if (!tracker)
        return NULL;

    LIST_FOREACH(item, tracker->items)
        pending_item_done(item);
    free(tracker->items.items);
    free(tracker->deadlines.items);
    requeue_done(&tracker->requeue);
    free(tracker);
    return NULL;
}
