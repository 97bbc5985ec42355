#include "coordinator/status/outbox.h"
#include "common/util/digest.h"
#include "coordinator/status/drift.h"
#include "coordinator/status/explain.h"
#include "coordinator/status/failures.h"
#include "coordinator/status/message.h"
#include "coordinator/status/summary.h"

#define NOTICE_ID_LENGTH 20
#define NOTICE_MESSAGE_MAX 1000
#define NOTICE_NODES_MAX 32

typedef struct Announcer {
    const Cluster *cluster;
    const Rollout *rollout;
    const StatusBuilder *builder;
    const Outbox *stored;
    Outbox *outbox;
} Announcer;

static void outbox_remove(Outbox *outbox, Notice *notice) {
    notice_done(notice);
    LIST_REMOVE(&outbox->pending, notice);
}

static void outbox_remove_taken(Outbox *outbox, const Cluster *cluster) {
    for (size_t i = outbox->pending.n; i > 0; i--) {
        Notice *notice = &outbox->pending.items[i - 1];
        _cleanup_(string_list_done) StringList names = TAKE_STRUCT(notice->receivers);

        LIST_FOREACH(name, names)
            if (receiver_list_find(&cluster->maintenance.spec.receivers, *name) &&
                !deliveries_have(&cluster->deliveries, *name, notice))
                string_list_add(&notice->receivers, *name);
        if (notice->receivers.n == 0)
            outbox_remove(outbox, notice);
    }
}

/* `text` continues a sentence that begins with the resource. Returns NULL if no receiver wants it. */
static Notice *announce(Announcer *announcer, NoticeType type, const char *compartment, const char *text) {
    const Resource *resource = announcer->rollout->resource;
    Outbox *outbox = announcer->outbox;
    Notice notice = { .type = type, .time = usec_whole_seconds(announcer->builder->wall) };

    LIST_FOREACH(receiver, announcer->cluster->maintenance.spec.receivers)
        if (receiver_wants(receiver, type))
            string_list_add(&notice.receivers, receiver->name);
    if (notice.receivers.n == 0)
        return NULL;

    /* The count alone would repeat after a restore of etcd. */
    _cleanup_free_ char *seed = xasprintf("%s %lld %s", strempty(resource->metadata.uid),
                                          (long long) ++outbox->made, timestamp_format(notice.time).text);
    _cleanup_free_ char *message =
        xasprintf("%s %s %s", kind_to_string(resource->kind), resource->metadata.name, text);

    notice.id = xstrndup(digest_of_string(seed).text, NOTICE_ID_LENGTH);
    notice.revision = xstrdup(announcer->rollout->batches.state.revision);
    notice.compartment = xstrdup(compartment);
    notice.message = string_shorten(message, NOTICE_MESSAGE_MAX);

    for (; outbox->pending.n >= OUTBOX_MAX; outbox->dropped++)
        outbox_remove(outbox, outbox->pending.items);
    *LIST_ADD(&outbox->pending) = notice;
    return &outbox->pending.items[outbox->pending.n - 1];
}

/* Nodes that join a complete fleet are no rollout, or an autoscaler would fill the channel. */
static bool rollout_is_starting(const Announcer *announcer, bool revised) {
    LIST_FOREACH(target, announcer->rollout->targets) {
        if (target->state.phase != PHASE_ADMITTED && target->state.phase != PHASE_WORKING)
            continue;
        if (!target->seen.selected || target->seen.plan != PLAN_WORK)
            continue;
        if (revised || !target->node->is_new)
            return true;
    }
    return false;
}

static void announce_start(Announcer *announcer) {
    const Rollout *rollout = announcer->rollout;
    const char *revision = rollout->batches.state.revision;
    Outbox *outbox = announcer->outbox;
    bool revised = !streq(outbox->revision, revision);

    if (rollout->removing || (outbox->running && !revised) || !rollout_is_starting(announcer, revised))
        return;

    _cleanup_free_ char *packages = excerpt_of(announcer->builder->status.package_list);
    _cleanup_free_ char *text = xasprintf(
        "has started to roll out %s (revision %s). Nodes to go: %u of %u.", packages, strempty(revision),
        rollout->counts.selected - rollout->counts.completed, rollout->counts.selected);

    string_set(&outbox->revision, revision);
    outbox->running = true;
    (void) announce(announcer, NOTICE_ROLLOUT_STARTED, NULL, text);
}

static void announce_completion(Announcer *announcer) {
    const Rollout *rollout = announcer->rollout;
    const Condition *ready = condition_find(&announcer->builder->status.conditions, "Ready");

    if (!streq(ready->status, "True"))
        return;

    string_set(&announcer->outbox->revision, rollout->batches.state.revision);
    if (!TAKE_AND_SET(announcer->outbox->running, false))
        return;

    _cleanup_free_ char *text =
        xasprintf("is complete (revision %s). Nodes: %u of %u.", strempty(rollout->batches.state.revision),
                  rollout->counts.completed, rollout->counts.selected);
    (void) announce(announcer, NOTICE_ROLLOUT_COMPLETE, NULL, text);
}

/* The nodes to which something has happened since the last status. */
typedef struct News {
    const StringList *known; /* The stored list of those that have been announced. */
    StringList *announced;   /* The next one. */
    size_t room;
    StringList nodes;
    MessageGroups groups;
} News;

static News news_begin(const StringList *known, StringList *announced) {
    string_list_done(announced);
    return (News){ known, announced, ANNOUNCED_NODES_MAX - MIN(known->n, ANNOUNCED_NODES_MAX) };
}

static void news_add(News *news, const char *node, const char *text) {
    if (string_list_contains(news->known, node)) {
        string_list_add_unique(news->announced, node);
        return;
    }
    if (news->room == 0)
        return;

    news->room--;
    string_list_add_unique(news->announced, node);
    message_groups_add(&news->groups, node, text);
    if (news->nodes.n < NOTICE_NODES_MAX)
        string_list_add_unique(&news->nodes, node);
}

static void news_announce(News *news, Announcer *announcer, NoticeType type, const char *verb) {
    string_list_sort(news->announced);

    if (news->nodes.n > 0) {
        _cleanup_free_ char *causes = message_groups_format(&news->groups);
        _cleanup_free_ char *text = xasprintf("has %s on %s", verb, causes);
        Notice *notice = announce(announcer, type, NULL, text);

        if (notice)
            notice->nodes = TAKE_STRUCT(news->nodes);
    }
    string_list_done(&news->nodes);
    message_groups_done(&news->groups);
}

static void announce_failures(Announcer *announcer) {
    News news = news_begin(&announcer->stored->failed, &announcer->outbox->failed);
    _cleanup_free_ char *lost = reason_describe(REASON_NODE_LOST, NULL);

    LIST_FOREACH(target, announcer->rollout->targets) {
        _cleanup_free_ char *text = target_has_failed(target) ? target_describe_failure(target) : NULL;

        if (text)
            news_add(&news, target->node->name, text);
    }
    LIST_FOREACH(compartment, announcer->rollout->batches.compartments)
        LIST_FOREACH(outage, compartment->status.outages)
            news_add(&news, outage->node, lost);
    news_announce(&news, announcer, NOTICE_NODE_FAILED, "failed");
}

static void announce_drift(Announcer *announcer) {
    News news = news_begin(&announcer->stored->drifted, &announcer->outbox->drifted);

    LIST_FOREACH(target, announcer->rollout->targets) {
        _cleanup_free_ char *text = target_describe_checks(announcer->rollout, target, CHECK_FAILED);

        if (text)
            news_add(&news, target->node->name, text);
    }
    news_announce(&news, announcer, NOTICE_DRIFT_FOUND, "drifted");
}

/* A rollout can also stop with no compartment halted, as when its failed nodes fill a limit. */
static void announce_stop(Announcer *announcer, const Compartment *compartment, bool all_stopped) {
    const char *name = compartment->status.name;

    if (!compartment_is_halted(compartment) && !(all_stopped && compartment->counts.failed > 0))
        return;

    string_list_add(&announcer->outbox->stopped, name);
    if (string_list_contains(&announcer->stored->stopped, name))
        return;

    _cleanup_free_ char *shown = excerpt_of(name);
    _cleanup_free_ char *cause = halt_describe(announcer->builder, announcer->rollout, compartment);
    _cleanup_free_ char *text = xasprintf("has stopped in compartment %s. To see why, and how to go on: "
                                          "kubectl nodewright why %s\n%s",
                                          shown, announcer->rollout->name, cause);
    (void) announce(announcer, NOTICE_ROLLOUT_STOPPED, name, text);
}

static bool compartment_awaits_approval(const Rollout *rollout, const Compartment *compartment) {
    LIST_FOREACH(target, rollout->targets)
        if (target->compartment == compartment && target->gate.reason == REASON_APPROVAL &&
            target->seen.plan == PLAN_WORK)
            return true;
    return false;
}

/* It is announced once for a revision, even if the nodes wait for something else in between. */
static void announce_approval(Announcer *announcer, const Compartment *compartment) {
    const Rollout *rollout = announcer->rollout;
    const char *name = compartment->status.name;

    if (!compartment_lacks_approval(rollout, compartment))
        return;

    bool known =
        !resource_is_revised(rollout->resource) && string_list_contains(&announcer->stored->unapproved, name);
    if (!known && !compartment_awaits_approval(rollout, compartment))
        return;

    string_list_add(&announcer->outbox->unapproved, name);
    if (known)
        return;

    _cleanup_free_ char *shown = excerpt_of(name);
    _cleanup_free_ char *text =
        xasprintf("needs an approval of revision %s for compartment %s: kubectl nodewright approve %s",
                  strempty(rollout->batches.state.revision), shown, rollout->name);
    (void) announce(announcer, NOTICE_APPROVAL_NEEDED, name, text);
}

void status_set_outbox(StatusBuilder *builder, const Reconcile *reconcile, const Rollout *rollout) {
    Outbox *outbox = &builder->status.outbox;
    Announcer announcer = { reconcile->cluster, rollout, builder, &rollout->origin->status.outbox, outbox };

    /* The receivers of a policy that cannot be read get their news when it has been corrected. */
    codec_copy(&outbox_codec, outbox, announcer.stored);
    if (reconcile->cluster->maintenance.fault)
        return;

    outbox_remove_taken(outbox, reconcile->cluster);
    announce_drift(&announcer);
    announce_start(&announcer);
    announce_failures(&announcer);

    bool stopped = rollout_has_stopped(reconcile, rollout);
    string_list_done(&outbox->stopped);
    string_list_done(&outbox->unapproved);
    LIST_FOREACH(compartment, rollout->batches.compartments) {
        announce_stop(&announcer, compartment, stopped);
        announce_approval(&announcer, compartment);
    }
    announce_completion(&announcer);
}

StringMap receivers_find_failing(const Cluster *cluster) {
    const MaintenancePolicy *policy = &cluster->maintenance;
    StringMap failing = {};

    /* What an earlier leader has stored stands until this one has tried. */
    LIST_FOREACH(receiver, policy->spec.receivers) {
        const Delivery *delivery = SORTED_FIND(cluster->deliveries, receiver->name);
        const char *stored = string_map_get(&policy->status.failing_receivers, receiver->name);

        string_map_set(&failing, receiver->name, delivery ? delivery->failure : stored);
    }
    return failing;
}
