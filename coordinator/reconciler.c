#include "coordinator/reconciler.h"
#include "coordinator/core/deadline.h"
#include "coordinator/core/permit.h"
#include "coordinator/housekeeping/assignment-writes.h"
#include "coordinator/housekeeping/resource-writes.h"
#include "coordinator/migrate/skyhook.h"
#include "coordinator/migrate/standby.h"
#include "coordinator/node-queue.h"
#include "coordinator/rules.h"
#include "coordinator/status/maintenance-status.h"
#include "coordinator/status/node-metadata.h"
#include "coordinator/status/runtime-taint.h"
#include "coordinator/status/status.h"
#include "coordinator/status/summary.h"

/* The least time between two reconciles for the nodes' sake. It grows with the fleet, as their cost does. */
#define PACE_PER_NODE ((usec_t) 100)
#define PACE_MAX (100 * USEC_PER_MSEC)

/* With no more nodes at work, theirs are few events, and any may let the next node start. So they keep no
 * pace. */
#define AT_WORK_FEW 16

/* While grants wait for room, the API server is the limit, and deciding sooner would start no node sooner. */
#define PACE_FACTOR_WITH_BACKLOG 5

/* How long mere progress may wait to be shown in a status. */
#define STATUS_DELAY_PER_NODE ((usec_t) 200)
#define STATUS_DELAY_MAX USEC_PER_SEC

/* The statuses that only show progress are built together, and no more often than this for each resource. */
#define SURVEY_INTERVAL_PER_RESOURCE (20 * USEC_PER_MSEC)

/* The API server counts as the limit while this many grants wait, for a moment after each change of their
 * number. */
#define BACKLOG_LEAST 16
#define BACKLOG_AFTERMATH (2 * USEC_PER_SEC)

/* For each priority in one run, so that a change to all nodes does not hold up the first writes. */
#define NODES_PER_RUN_MAX 256

struct Reconciler {
    Reconcile result;
    NodeQueue queue;
    size_t backlog;           /* The urgent nodes, as of the last reconcile. */
    bool pressing;            /* The next reconcile keeps no pace. */
    StringList changed_names; /* Sorted. Those with no Node may have left an assignment to delete. */

    /* These are monotonic. */
    usec_t reconcile_at; /* A node has changed, or a deadline comes. */
    usec_t status_at;    /* The resources' writes are due, with a reconcile whatever the pace. */
    usec_t survey_at;    /* Until then, only the resources' writes that cannot wait are worked out. */
    usec_t release_at;   /* No hold ends sooner. */
    usec_t backlog_end;
};

Reconciler *reconciler_new(void) {
    Reconciler *reconciler = NEW(Reconciler);

    reconciler->result.rules = &coordinator_rules;
    reconciler->release_at = USEC_INFINITY;
    return reconciler;
}

Reconciler *reconciler_free(Reconciler *reconciler) {
    if (!reconciler)
        return NULL;

    reconcile_done(&reconciler->result);
    string_list_done(&reconciler->changed_names);
    free(reconciler);
    return NULL;
}

static void reconciler_remember_name(Reconciler *reconciler, const char *name) {
    if (!SORTED_FIND(reconciler->changed_names, name))
        *SORTED_INSERT(&reconciler->changed_names, name) = xstrdup(name);
}

void reconciler_note_node(Reconciler *reconciler, const char *name, bool changed) {
    NodeInfo *node = SORTED_FIND(reconciler->result.nodes, name);

    /* The first run looks at everything. */
    if (!reconciler->result.cluster)
        return;

    if (changed)
        reconciler->reconcile_at = 0;

    /* The last result says nothing of a changed node, so its writes wait for the next. */
    if (changed && node) {
        node->changed = true;
        reconciler->pressing |= node->at_work && reconciler->queue.at_work <= AT_WORK_FEW;
        node_queue_remove(&reconciler->queue, node);
    }

    /* A changed node may have been deleted, and would then never be queued again. */
    if (!node || node->changed)
        reconciler_remember_name(reconciler, name);
    else
        node_queue_add(&reconciler->queue, node);
}

void reconciler_note_other(Reconciler *reconciler) {
    reconciler->status_at = 0;
}

void reconciler_note_answer(Reconciler *reconciler, const Question *question) {
    /* A large batch brings an answer for each node, so those keep to the pace. */
    if (question->of_cordon)
        reconciler->reconcile_at = 0;
    else
        reconciler_note_other(reconciler);
}

const Question *reconciler_next_question(const Reconciler *reconciler, usec_t now) {
    return inquiry_next_question(&reconciler->result, &reconciler->result.cluster->answers, now);
}

static void rollout_write(WriteList *list, const Reconcile *result, const Rollout *rollout) {
    revisions_write(list, result->cluster, rollout);

    /* The finalizer and the status are conditional on one version, so the status waits, unless it has a
     * refusal to report. */
    if (finalizer_write(list, result->cluster, rollout) && !result->cluster->write_error)
        return;

    if (standby_keeps_status(result, rollout))
        standby_write_status(list, result, rollout);
    else
        status_write(list, result, rollout);
}

static void ledger_write(WriteList *list, const Reconcile *result) {
    const char *version = result->cluster->ledger.resource_version;

    /* Used permits do no harm, so they leave with the next new one. */
    if (result->new_permits.n > 0)
        write_list_add(list, version ? WRITE_LEDGER_UPDATE : WRITE_LEDGER_CREATE, PERMITS_NAME, version)
            ->permits = permits_to_store(result);
}

/* Whether a node or a user waits for one of its writes. */
static bool rollout_is_pressing(const Reconcile *result, const Rollout *rollout) {
    const Resource *resource = rollout->resource;

    if (!rollout->grantable || rollout->removing || !batches_are_stored(rollout))
        return true;
    if (resource->status.observed_generation != resource->metadata.generation)
        return true;
    return !streq(resource->status.status, status_to_string(rollout_status(result, rollout)));
}

static void resources_write(WriteList *list, const Reconcile *result, bool all) {
    ledger_write(list, result);
    LIST_FOREACH(rollout, result->rollouts)
        if (all || rollout_is_pressing(result, rollout))
            rollout_write(list, result, rollout);
    if (!all)
        return;

    values_role_write_deletion(list, result->cluster);
    maintenance_status_write(list, result);
    skyhooks_write_superseded(list, result->cluster, result->now.wall);
    standby_write_pod_deletions(list, result->cluster);
    list->has_resources = true;
}

static void node_write(WriteList *list, const Reconcile *result, const NodeInfo *node, usec_t wall) {
    string_list_add(&list->nodes, node->name);
    assignment_write(list, result, node);
    if (!cluster_has_other_owner(result->cluster) && !runtime_taint_write(list, result, node))
        node_metadata_write(list, result, node, wall);
    assignment_write_deletion(list, result->cluster, node->name);
}

static void reconciler_reconcile(Reconciler *reconciler, const Cluster *cluster, Moment now) {
    Reconcile *result = &reconciler->result;
    usec_t wake = reconcile_run(result, cluster, now);
    Deadlines deadlines = deadlines_start(result);
    usec_t delay =
        result->new_permits.n > 0 ? 0 : MIN(result->nodes.n * STATUS_DELAY_PER_NODE, STATUS_DELAY_MAX);

    node_queue_refill(&reconciler->queue, result);
    size_t backlog = reconciler->queue.length[PRIORITY_URGENT];
    if (TAKE_AND_SET(reconciler->backlog, backlog) != backlog && backlog >= BACKLOG_LEAST)
        reconciler->backlog_end = now.monotonic + BACKLOG_AFTERMATH;

    LIST_FOREACH(rollout, result->rollouts) {
        (void) wall_deadline_has_passed(&deadlines, skyhook_keys_expiry(result, rollout));
        delay = batches_are_stored(rollout) ? delay : 0;
    }
    reconciler->pressing = false;
    reconciler->reconcile_at = MIN(wake, deadlines.next);
    reconciler->status_at = MIN(reconciler->status_at, now.monotonic + delay);
}

static void reconciler_write_resources(Reconciler *reconciler, WriteList *list, bool holds, usec_t now) {
    const Reconcile *result = &reconciler->result;
    bool all = !holds || now >= reconciler->survey_at;

    resources_write(list, result, all);
    reconciler->status_at = all ? USEC_INFINITY : reconciler->survey_at;
    if (all && result->rollouts.n > 1)
        reconciler->survey_at =
            now + MIN(result->rollouts.n * SURVEY_INTERVAL_PER_RESOURCE, STATUS_DELAY_MAX);
}

static usec_t reconciler_next_reconcile(const Reconciler *reconciler) {
    const Reconcile *result = &reconciler->result;
    usec_t pace = reconciler->pressing ? 0 : MIN(result->nodes.n * PACE_PER_NODE, PACE_MAX);

    if (reconciler->queue.length[PRIORITY_URGENT] > 0)
        pace *= PACE_FACTOR_WITH_BACKLOG;
    return MIN(reconciler->status_at, MAX(reconciler->reconcile_at, result->now.monotonic + pace));
}

/* Takes the write of the node's keys off the end of the list, if that is to wait. */
static void reconciler_hold_keys(Reconciler *reconciler, WriteList *list, size_t first, NodeInfo *node,
                                 usec_t now) {
    Write *write = list->writes.n > first ? &list->writes.items[list->writes.n - 1] : NULL;

    hold_update(&node->hold, write ? write->passing : PASSING_NOT, now);
    if (!write || write->passing == PASSING_NOT)
        return;

    usec_t end = hold_end(&node->hold, reconciler->backlog_end);
    node->held = end > now;
    if (!node->held)
        return;

    reconciler->release_at = MIN(reconciler->release_at, end);
    write_done(write);
    list->writes.n--;
}

static void reconciler_release_holds(Reconciler *reconciler, usec_t now) {
    usec_t next = USEC_INFINITY;

    LIST_FOREACH(node, reconciler->result.nodes) {
        usec_t end =
            node->held && !node->changed ? hold_end(&node->hold, reconciler->backlog_end) : USEC_INFINITY;

        if (end > now)
            next = MIN(next, end);
        else
            node_queue_add(&reconciler->queue, node);
    }
    reconciler->release_at = MAX(next, now + PACE_MAX);
}

/* This and the next return whether there is more to take, and lack of room was not why nothing was taken. */
static bool reconciler_write_nodes(Reconciler *reconciler, WriteList *list, Priority priority, Room rooms,
                                   Moment now) {
    const Reconcile *result = &reconciler->result;
    size_t room = priority == PRIORITY_URGENT ? rooms.urgent : rooms.other;

    for (size_t n = 0, written = 0; n < NODES_PER_RUN_MAX && written < room; n++) {
        NodeInfo *node = node_queue_pop(&reconciler->queue, result, priority);
        size_t first = list->writes.n;

        if (!node)
            break;

        node_relink(node, result->cluster);
        node_write(list, result, node, now.wall);
        node->held = false;
        if (rooms.holds)
            reconciler_hold_keys(reconciler, list, first, node, now.monotonic);
        if (list->writes.n > first) {
            list->writes.items[first].urgent = priority == PRIORITY_URGENT;
            written++;
        }
    }
    return room > 0 && reconciler->queue.length[priority] > 0;
}

static bool reconciler_write_deletions(Reconciler *reconciler, WriteList *list, size_t room) {
    const Cluster *cluster = reconciler->result.cluster;
    StringList *names = &reconciler->changed_names;
    size_t writes_max = list->writes.n + room;

    while (names->n > 0 && list->writes.n < writes_max) {
        _cleanup_free_ char *name = names->items[--names->n];

        /* A name with a Node has its turn in the queue. */
        if (SORTED_FIND(cluster->nodes, name))
            continue;
        string_list_add(&list->nodes, name);
        assignment_write_deletion(list, cluster, name);
    }
    return room > 0 && names->n > 0;
}

/* Some deadlines are on the wall clock, and the last reconcile has turned them into monotonic ones. */
static bool wall_clock_has_jumped(Moment before, Moment now) {
    int64_t drift = (int64_t) ((now.wall - before.wall) - (now.monotonic - before.monotonic));

    return llabs(drift) >= (int64_t) USEC_PER_SEC;
}

WriteList reconciler_run(Reconciler *reconciler, const Cluster *cluster, Moment now, Room room) {
    WriteList list = {};

    if (!reconciler->result.cluster)
        LIST_FOREACH(cached, cluster->assignments)
            if (!SORTED_FIND(cluster->nodes, cached->assignment.name))
                reconciler_remember_name(reconciler, cached->assignment.name);

    if (wall_clock_has_jumped(reconciler->result.now, now))
        reconciler_note_other(reconciler);
    if (reconciler_next_reconcile(reconciler) <= now.monotonic)
        reconciler_reconcile(reconciler, cluster, now);
    if (reconciler->status_at <= now.monotonic)
        reconciler_write_resources(reconciler, &list, room.holds, now.monotonic);

    if (reconciler->release_at <= now.monotonic)
        reconciler_release_holds(reconciler, now.monotonic);

    bool more = reconciler_write_nodes(reconciler, &list, PRIORITY_URGENT, room, now);
    more |= reconciler_write_nodes(reconciler, &list, PRIORITY_NORMAL, room, now);
    more |= reconciler_write_deletions(reconciler, &list, room.other);

    list.wake =
        more ? now.monotonic : usec_min(reconciler->release_at, reconciler_next_reconcile(reconciler));
    return list;
}
