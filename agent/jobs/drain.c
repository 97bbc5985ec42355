/* A drain works in rounds. A round checks the preconditions, places the cordon, lists the pods, and then
 * either evicts them or declares the node cleared. Each wait and each failure starts a new round, so that
 * nothing acts on an old read of the resource. */
#include "agent/jobs/drain.h"
#include "agent/cluster/evictor.h"
#include "agent/cluster/marks.h"
#include "agent/cluster/reply.h"
#include "agent/core/precondition.h"
#include "agent/jobs/table.h"
#include "common/daemon/retry.h"

#define RETRY_FIRST_DEFAULT_USEC (2 * USEC_PER_SEC)
#define RETRY_GROWTH 15

/* A server that throttles the agent can make a round last so long that its first reads are out of date. */
#define FACTS_AGE_MAX_USEC (20 * USEC_PER_SEC)

#define CONFIRMING "confirm that the node may be disrupted"

struct Drain {
    Link *link;
    char *node_uid;
    char *namespace;
    Revision revision;
    SelectorList protected_pods;
    bool evict;
    bool if_idle;
    bool was_refused;
    Grant grant;
    int64_t serial;
    CordonClaim claim;
    EvictionList eviction_list;
    StringList over_budget;
    void (*changed)(void *userdata);
    void *userdata;

    DrainState state;
    bool notify_pending;
    Retry retry;     /* Begins the next round. */
    bool has_waited; /* The next round follows a timed retry, and so trusts no earlier read. */
    unsigned conflicts;

    /* The present round. */
    usec_t since;   /* It uses no read from before then. */
    usec_t read_at; /* The time of the oldest that it has used. */
    PreconditionFacts facts;
    KubeRequest *request;
    uint64_t write_number;
    MirrorReader *node_reader;
    Timer claimed; /* Resumes the round once the record has the claim. */
    Evictor *evictor;
    bool facts_expired; /* The round has evicted or waited since it read the facts. */
};

static void drain_set_flag(Drain *drain, bool *flag, bool value) {
    drain->notify_pending |= *flag != value;
    *flag = value;
}

static void drain_set_wait(Drain *drain, Reason reason, const char *message) {
    drain->notify_pending |= cluster_wait_update(&drain->state.wait, reason, message);
}

static void drain_set_blockers(Drain *drain, const BlockerList *blockers) {
    drain->notify_pending |= !codec_equal(&blocker_list_codec, &drain->state.blockers, blockers);
    codec_copy(&blocker_list_codec, &drain->state.blockers, blockers);
}

static void drain_publish_eviction_list(Drain *drain) {
    drain->notify_pending |=
        !codec_equal(&eviction_list_codec, &drain->state.eviction_list, &drain->eviction_list);
    codec_copy(&eviction_list_codec, &drain->state.eviction_list, &drain->eviction_list);
}

/* Every callback does this last, because the owner may free the drain. */
static void drain_notify(Drain *drain) {
    if (TAKE_AND_SET(drain->notify_pending, false))
        drain->changed(drain->userdata);
}

static void drain_end_round(Drain *drain) {
    drain->request = kube_request_free(drain->request);
    drain->node_reader = mirror_reader_free(drain->node_reader);
    timer_at(&drain->claimed, USEC_INFINITY);
    drain->evictor = evictor_free(drain->evictor);
    drain->facts_expired = false;
    drain->state.unclaimed = NULL;
    drain_publish_eviction_list(drain);
    precondition_resource_done(&drain->facts.resource);
    own_node_done(&drain->facts.node);
}

static void drain_retry_now(Drain *drain) {
    drain_end_round(drain);
    drain->has_waited = false;
    timer_after(&drain->retry.timer, 0);
}

static void drain_retry_later(Drain *drain, Reason reason, const char *message, usec_t least_usec) {
    drain_set_wait(drain, reason, message);
    drain_end_round(drain);
    drain->conflicts = 0;
    retry_later(&drain->retry, least_usec);
}

static void drain_fail(Drain *drain, const char *what, int result, const Error *error, usec_t least_usec) {
    _cleanup_free_ char *message = xasprintf("Cannot %s: %s", what, error->message);

    drain_retry_later(drain, cluster_failure_reason(result), message, least_usec);
}

static void drain_clear(Drain *drain) {
    assert(drain->state.cordoned || !drain->evict);

    drain_end_round(drain);
    retry_reset(&drain->retry);
    drain_set_flag(drain, &drain->state.cleared, true);
    drain->state.listed = true;
    drain->state.gpus = 0;
    drain_set_wait(drain, REASON_NONE, NULL);
    drain_set_blockers(drain, &(BlockerList){});
}

/* A new round starts even if no pod changes, in order to notice a pause or an overdue pod. */
static void drain_wait_for_pods(Drain *drain, const PodSummary *summary) {
    Retry *retry = &drain->retry;

    drain_set_wait(drain, wait_reason(&summary->wait), summary->wait.message);
    drain_set_blockers(drain, &summary->blockers);
    drain_set_flag(drain, &drain->state.listed, true);

    if (timer_is_armed(&retry->timer))
        return;
    if (summary->refused > 0)
        retry_later(retry, summary->retry_after_usec);
    else {
        retry_reset(retry);
        timer_after(&retry->timer, backoff_jitter(retry->most_usec));
    }
}

static bool summary_is_empty(const PodSummary *summary) {
    return summary->protected + summary->remaining + summary->unchecked == 0;
}

static bool drain_has_requests_to_send(const Drain *drain, const PodSummary *summary) {
    if (summary->unrequested == 0)
        return false;

    /* With no pods remaining, the requests are dry runs, which even a drain that only watches may send. */
    return drain->evict || summary->remaining == 0;
}

static void drain_advance(Drain *drain, const PodSummary *summary) {
    if (summary->remaining > 0 || summary->refused > 0)
        drain_set_flag(drain, &drain->state.found_pods, true);

    /* Until the evictions are answered, the last round's blockers are the best report. */
    if (summary->in_flight > 0)
        return;
    drain_publish_eviction_list(drain);
    drain_set_flag(drain, &drain->state.found_job, summary->found_job);
    drain->notify_pending |= TAKE_AND_SET(drain->state.gpus, summary->gpus) != summary->gpus;

    if (!summary_is_empty(summary) && !drain_has_requests_to_send(drain, summary)) {
        drain->facts_expired = true;
        drain_wait_for_pods(drain, summary);
        return;
    }

    /* Both evicting and clearing the node need preconditions that have just been read. */
    if (drain->facts_expired) {
        drain_retry_now(drain);
        return;
    }
    usec_t read_at = usec_min(drain->read_at, mirror_listed_at(drain->link->pods));
    if (clock_now(CLOCK_MONOTONIC) - read_at > FACTS_AGE_MAX_USEC) {
        drain_retry_later(drain, REASON_API_UNREACHABLE,
                          "The API server answered too slowly, so the checks before the drain are repeated",
                          0);
        return;
    }

    if (summary_is_empty(summary)) {
        drain_clear(drain);
        return;
    }

    /* Dry runs change nothing, so after them this round may still clear the node. */
    drain->facts_expired = summary->remaining > 0;
    evictor_remove_pods(drain->evictor);
}

static void drain_on_pods(void *userdata) {
    _cleanup_(pod_summary_done) PodSummary summary = {};
    Drain *drain = userdata;

    evictor_observe(drain->evictor, &summary);
    if (summary.failed)
        drain_retry_later(drain, wait_reason(&summary.wait), summary.wait.message,
                          mirror_retry_after(drain->link->pods));
    else if (summary.listed)
        drain_advance(drain, &summary);
    drain_notify(drain);
}

static void drain_list_pods(Drain *drain) {
    const EvictorOptions options = {
        .since = drain->since,
        .namespace = drain->namespace,
        .revision = &drain->revision,
        .protected_pods = &drain->protected_pods,
        .eviction_list = &drain->eviction_list,
        .over_budget = &drain->over_budget,
        .if_idle = drain->if_idle,
        .was_refused = drain->was_refused,
        .changed = drain_on_pods,
        .userdata = drain,
    };

    drain->conflicts = 0;
    drain->evictor = evictor_new(drain->link, &options);
}

static void drain_call(Drain *drain, const KubeCall *call, KubeCallback *callback) {
    kube_request_free(drain->request);
    drain->request = kube_request_start(drain->link->client, call, callback, drain);
}

static void drain_on_cordoned(Drain *drain) {
    drain_set_flag(drain, &drain->state.cordoned, true);
    mirror_expire(drain->link->pods);
    drain_list_pods(drain);
}

static void drain_on_cordon_written(const KubeReply *reply, void *userdata) {
    Drain *drain = userdata;
    Error error;

    mirror_end_write(drain->link->node, drain->write_number, reply);

    int r = cluster_reply_decode(reply, &own_node_codec, &drain->facts.node, &error);
    if (r >= 0 && !drain->facts.node.unschedulable)
        r = error_set(&error, -EINVAL, "an admission controller has undone the change");

    if (r >= 0)
        drain_on_cordoned(drain);
    else if (r == -ESTALE && ++drain->conflicts <= CLUSTER_CONFLICTS_MAX)
        drain_retry_now(drain);
    else
        drain_fail(drain, "cordon the node", r, &error, reply->retry_after_usec);
    drain_notify(drain);
}

static void drain_place_cordon(Drain *drain) {
    _cleanup_free_ char *key = key_new(drain->grant.kind, "cordon", drain->grant.resource);
    const OwnNode *node = &drain->facts.node;
    bool foreign = cordon_is_foreign(node, &drain->claim);

    /* The record must have the hold before the Node does, or a crash would lose whose cordon it is. */
    if (!foreign && !string_list_contains(&drain->claim.holds, key)) {
        drain->state.unclaimed = node;
        drain->notify_pending = true;
        return;
    }

    json_t *cordon = foreign ? NULL : cordon_place_patch(node, &drain->claim, &(StringList){ &key, 1 });
    _cleanup_json_ json_t *patch = marks_add(cordon, node, drain->grant.resource);
    if (!patch) {
        drain_on_cordoned(drain);
        return;
    }

    const KubeCall call = own_node_patch_call(node, patch);
    drain->write_number = mirror_begin_write(drain->link->node, call.if_version);
    drain_call(drain, &call, drain_on_cordon_written);
}

static void drain_on_claimed(void *userdata) {
    drain_place_cordon(userdata);
    drain_notify(userdata);
}

static void drain_ensure_cordon(Drain *drain) {
    if (!drain->state.cordoned)
        drain_place_cordon(drain);
    else if (drain->facts.node.unschedulable)
        drain_list_pods(drain);
    else
        drain_retry_later(drain, REASON_DRAIN_BLOCKED, CORDON_LIFTED_MESSAGE, 0);
}

/* Returns whether the round continues. An object that does not exist is left zeroed, for the preconditions to
 * judge. */
static bool drain_decode_fact(Drain *drain, const KubeReply *reply, const Codec *codec, void *fact) {
    Error error;

    int r = cluster_reply_decode(reply, codec, fact, &error);
    if (r >= 0 || r == -ENOENT)
        return true;

    drain_fail(drain, CONFIRMING, r, &error, reply->retry_after_usec);
    return false;
}

static void drain_check_preconditions(Drain *drain) {
    _cleanup_(wait_done) Wait why = {};

    if (preconditions_hold(&drain->facts, &drain->grant, drain->serial, drain->node_uid, &why)) {
        drain_ensure_cordon(drain);
        return;
    }

    drain_set_blockers(drain, &(BlockerList){});
    drain_retry_later(drain, wait_reason(&why), why.message, 0);
}

static void drain_on_node(void *userdata) {
    Drain *drain = userdata;
    Error error;

    int r = link_read_node(drain->link, &drain->facts.node, &error);
    if (r == 0)
        return;

    drain->read_at = usec_min(drain->read_at, mirror_listed_at(drain->link->node));
    drain->node_reader = mirror_reader_free(drain->node_reader);
    if (r < 0)
        drain_fail(drain, CONFIRMING, r, &error, mirror_retry_after(drain->link->node));
    else
        drain_check_preconditions(drain);
    drain_notify(drain);
}

static void drain_read_node(Drain *drain) {
    const MirrorOptions options = { .since = drain->since, .changed = drain_on_node, .userdata = drain };

    drain->node_reader = mirror_reader_new(drain->link->node, &options);
}

static void drain_on_assignment(const KubeReply *reply, void *userdata) {
    _cleanup_json_ json_t *assignment = NULL;
    Drain *drain = userdata;

    if (drain_decode_fact(drain, reply, &codec_json, &assignment)) {
        drain->facts.serial = json_integer_value(json_at(assignment, "spec.serial"));
        drain_read_node(drain);
    }
    drain_notify(drain);
}

static void drain_read_assignment(Drain *drain) {
    const KubeCall call = { .resource = &assignment_collection, .name = drain->link->node_name };
    const AssignmentClient *client = drain->link->assignment;
    usec_t confirmed_at = client ? assignment_client_confirmed_at(client) : 0;

    if (confirmed_at <= drain->since) {
        drain_call(drain, &call, drain_on_assignment);
        return;
    }

    const Assignment *assignment = assignment_client_get(client);
    drain->facts.serial = assignment ? assignment->spec.serial : 0;
    drain->read_at = usec_min(drain->read_at, confirmed_at);
    drain_read_node(drain);
}

static void drain_on_resource(const KubeReply *reply, void *userdata) {
    Drain *drain = userdata;

    if (drain_decode_fact(drain, reply, &precondition_resource_codec, &drain->facts.resource))
        drain_read_assignment(drain);
    drain_notify(drain);
}

static void drain_begin_round(void *userdata) {
    Drain *drain = userdata;
    const KubeCall call = { .resource = &resource_collections[drain->grant.kind],
                            .name = drain->grant.resource,
                            .metadata_only = true };

    drain_end_round(drain);
    drain->read_at = clock_now(CLOCK_MONOTONIC);
    drain->since = TAKE_AND_SET(drain->has_waited, true) ? drain->read_at : mirror_recently();
    if (drain->evict)
        drain_call(drain, &call, drain_on_resource);
    else
        drain_list_pods(drain);
}

Drain *drain_new(Link *link, const DrainOptions *options) {
    sd_event *event = kube_client_event(link->client);
    usec_t first = options->retry_usec ?: RETRY_FIRST_DEFAULT_USEC;
    Drain *drain = NEW(Drain);

    *drain = (Drain){
        .link = link,
        .node_uid = xstrdup(options->node_uid),
        .namespace = xstrdup(options->namespace),
        .evict = options->evict,
        .if_idle = options->if_idle,
        .was_refused = options->was_refused,
        .serial = options->serial,
        .state.cordoned = options->cordoned,
        .changed = options->changed,
        .userdata = options->userdata,
    };
    codec_copy(&revision_codec, &drain->revision, options->revision);
    codec_copy(&selector_list_codec, &drain->protected_pods, &options->protected_pods);
    codec_copy(&eviction_list_codec, &drain->eviction_list, options->eviction_list);
    if (options->evict) {
        codec_copy(&grant_codec, &drain->grant, options->grant);
        codec_copy(&cordon_claim_codec, &drain->claim, options->claim);
    }

    wait_set(&drain->state.wait, REASON_DRAINING, "%s",
             options->evict ? "Cordoning and draining the node" : "Looking for pods that have not left");
    retry_init(&drain->retry, event, first, first * RETRY_GROWTH, drain_begin_round, drain);
    timer_init(&drain->claimed, event, drain_on_claimed, drain);
    drain_begin_round(drain);
    return drain;
}

Drain *drain_free(Drain *drain) {
    if (!drain)
        return NULL;

    drain_end_round(drain);
    retry_done(&drain->retry);
    timer_done(&drain->claimed);
    wait_done(&drain->state.wait);
    blocker_list_done(&drain->state.blockers);
    eviction_list_done(&drain->state.eviction_list);
    eviction_list_done(&drain->eviction_list);
    string_list_done(&drain->over_budget);
    cordon_claim_done(&drain->claim);
    revision_done(&drain->revision);
    selector_list_done(&drain->protected_pods);
    grant_done(&drain->grant);
    free(drain->node_uid);
    free(drain->namespace);
    free(drain);
    return NULL;
}

void drain_set_claim(Drain *drain, const CordonClaim *claim) {
    if (codec_equal(&cordon_claim_codec, &drain->claim, claim))
        return;

    codec_copy(&cordon_claim_codec, &drain->claim, claim);
    if (!drain->state.unclaimed)
        return;

    /* The owner must not be called back in the middle of its step, so the round resumes from the event loop.
     */
    drain->state.unclaimed = NULL;
    timer_after(&drain->claimed, 0);
}

const DrainState *drain_state(const Drain *drain) {
    return &drain->state;
}

static void *drain_job_start(void *userdata, const JobRequest *request) {
    const Context *context = userdata;
    const Record *record = request->record;
    const Progress *progress = record_find(record, request->needs->drain_resource);
    const DrainOptions options = {
        .node_uid = record->node_uid,
        .namespace = context->settings->namespace,
        .revision = &progress->revision,
        .protected_pods = progress->content.protected_pods,
        .eviction_list = &progress->eviction_list,
        .evict = request->needs->drain == DRAIN_EVICT,
        .if_idle =
            record_has_grant_for(record, progress->name) && record->grant->if_idle && progress->returnable,
        .was_refused = progress->yielding.refused_pods.n > 0,
        .grant = record->grant,
        .serial = record->serial,
        .claim = &record->cordon,
        .cordoned = progress->cordoned,
        .changed = context->changed,
        .userdata = context->userdata,
        .retry_usec = MIN(context->settings->limits.retry_delay, RETRY_FIRST_DEFAULT_USEC),
    };

    /* Pods may have come while the node had no cordon. */
    if (TAKE_AND_SET(context->link->cordon_breaks, record->cordon_breaks) != record->cordon_breaks)
        mirror_expire(context->link->pods);
    return drain_new(context->link, &options);
}

static void drain_job_cancel(void *job) {
    drain_free(job);
}

static JobState drain_job_result(const void *job) {
    const DrainState *state = drain_state(job);
    const DrainFacts facts = {
        .unclaimed = state->unclaimed,
        .eviction_list = &state->eviction_list,
        .cleared = state->cleared,
        .cordoned = state->cordoned,
        .found_pods = state->found_pods,
        .listed = state->listed,
        .found_job = state->found_job,
        .gpus = state->gpus,
        .wait = state->wait,
        .blockers = state->blockers,
    };

    return (JobState){ .drain = facts };
}

static void drain_job_update(void *job, const JobRequest *request) {
    drain_set_claim(job, &request->record->cordon);
}

const JobOps drain_job_ops = { drain_job_start, drain_job_cancel, drain_job_result, drain_job_update };
