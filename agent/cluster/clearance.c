/* The work goes in rounds. Each reads the facts, places the cordon, lists the pods, and then either clears
 * the node or evicts. Whatever follows a wait or a failure is a new round, so nothing acts on an old read. */
#include "agent/cluster/clearance.h"
#include "agent/cluster/drain.h"
#include "agent/cluster/permit.h"
#include "agent/cluster/reply.h"
#include "common/daemon/retry.h"

#define RETRY_FIRST_DEFAULT_USEC (2 * USEC_PER_SEC)
#define RETRY_GROWTH 15

/* A server that asks for patience can draw a round out until its first reads are no longer fresh. */
#define FACTS_AGE_MAX_USEC (20 * USEC_PER_SEC)

struct Clearance {
    KubeClient *client;
    char *node_name;
    char *node_uid;
    char *namespace;
    Revision revision;
    bool evict;
    Grant grant;
    int64_t serial;
    CordonClaim claim;
    Roster roster;
    void (*changed)(void *userdata);
    void *userdata;

    ClearanceState state;
    bool unannounced;
    Retry retry; /* Begins the next round. */
    unsigned conflicts;

    /* The present round. */
    usec_t began;
    PermitFacts facts;
    KubeRequest *request;
    Timer claimed; /* Takes it up again after the wait for the claim. */
    Drain *drain;
    bool judged; /* It has evicted or waited, so its reads are too old for more. */
};

static void clearance_set_flag(Clearance *clearance, bool *flag, bool value) {
    clearance->unannounced |= *flag != value;
    *flag = value;
}

static void clearance_set_wait(Clearance *clearance, const char *reason, const char *message) {
    clearance->unannounced |= cluster_wait_update(&clearance->state.wait, reason, message);
}

static void clearance_set_blockers(Clearance *clearance, const BlockerList *blockers) {
    clearance->unannounced |= !codec_equal(&blocker_list_codec, &clearance->state.blockers, blockers);
    codec_copy(&blocker_list_codec, &clearance->state.blockers, blockers);
}

static void clearance_publish_roster(Clearance *clearance) {
    clearance->unannounced |= !codec_equal(&roster_codec, &clearance->state.roster, &clearance->roster);
    codec_copy(&roster_codec, &clearance->state.roster, &clearance->roster);
}

/* The last thing that any callback does, as the owner may free the clearance. */
static void clearance_announce(Clearance *clearance) {
    if (TAKE_AND_SET(clearance->unannounced, false))
        clearance->changed(clearance->userdata);
}

static void clearance_end_round(Clearance *clearance) {
    clearance->request = kube_request_free(clearance->request);
    timer_at(&clearance->claimed, USEC_INFINITY);
    clearance->drain = drain_free(clearance->drain);
    clearance->judged = false;
    clearance->state.unclaimed = NULL;
    clearance_publish_roster(clearance);
    permit_resource_done(&clearance->facts.resource);
    own_node_done(&clearance->facts.node);
}

static void clearance_again_now(Clearance *clearance) {
    clearance_end_round(clearance);
    timer_after(&clearance->retry.timer, 0);
}

static void clearance_again_later(Clearance *clearance, const char *reason, const char *message,
                                  usec_t least_usec) {
    clearance_set_wait(clearance, reason, message);
    clearance_end_round(clearance);
    clearance->conflicts = 0;
    retry_later(&clearance->retry, least_usec);
}

static void clearance_fail(Clearance *clearance, const char *what, int result, const Error *error,
                           usec_t least_usec) {
    _cleanup_free_ char *message = xasprintf("Cannot %s: %s", what, error->message);

    clearance_again_later(clearance, cluster_failure_reason(result), message, least_usec);
}

static void clearance_clear(Clearance *clearance) {
    clearance_end_round(clearance);
    retry_reset(&clearance->retry);
    clearance_set_flag(clearance, &clearance->state.cleared, true);
    clearance_set_wait(clearance, NULL, NULL);
    clearance_set_blockers(clearance, &(BlockerList){});
}

/* A new round comes in any case: it notices a pause, and a pod that is overdue. */
static void clearance_wait_for_pods(Clearance *clearance, const DrainSurvey *survey) {
    Retry *retry = &clearance->retry;

    clearance_set_wait(clearance, survey->wait.reason, survey->wait.message);
    clearance_set_blockers(clearance, &survey->blockers);

    if (timer_is_armed(&retry->timer))
        return;
    if (survey->refused > 0)
        retry_later(retry, survey->retry_after_usec);
    else {
        retry_reset(retry);
        timer_after(&retry->timer, backoff_jitter(retry->most_usec));
    }
}

static void clearance_judge(Clearance *clearance, const DrainSurvey *survey) {
    bool empty = survey->protected == 0 && survey->remaining == 0 && survey->untried == 0;
    bool may_ask = clearance->evict || survey->remaining == 0; /* With none remaining, it sends dry runs. */
    bool can_act = empty || (may_ask && survey->unasked > 0);

    if (survey->remaining > 0 || survey->refused > 0)
        clearance_set_flag(clearance, &clearance->state.found_pods, true);

    /* Between an eviction and its answer, the last round's blockers are the better report. */
    if (survey->unanswered > 0)
        return;
    clearance_publish_roster(clearance);

    if (!can_act) {
        clearance->judged = true;
        clearance_wait_for_pods(clearance, survey);
    } else if (clearance->judged)
        clearance_again_now(clearance);
    else if (clock_now(CLOCK_MONOTONIC) - clearance->began > FACTS_AGE_MAX_USEC)
        clearance_again_later(clearance, WAIT_API_SERVER, "The API server answers too slowly to act on", 0);
    else if (empty)
        clearance_clear(clearance);
    else {
        /* Dry runs change nothing, so this round may yet clear the node. */
        clearance->judged = survey->remaining > 0;
        drain_remove_pods(clearance->drain);
    }
}

static void clearance_on_pods(void *userdata) {
    _cleanup_(drain_survey_done) DrainSurvey survey = {};
    Clearance *clearance = userdata;

    drain_survey(clearance->drain, &survey);
    if (survey.failed)
        clearance_again_later(clearance, survey.wait.reason, survey.wait.message, 0);
    else if (survey.listed)
        clearance_judge(clearance, &survey);
    clearance_announce(clearance);
}

static void clearance_list_pods(Clearance *clearance) {
    const DrainOptions options = {
        .node_name = clearance->node_name,
        .namespace = clearance->namespace,
        .revision = &clearance->revision,
        .roster = &clearance->roster,
        .changed = clearance_on_pods,
        .userdata = clearance,
    };

    clearance->conflicts = 0;
    clearance->drain = drain_new(clearance->client, &options);
}

static void clearance_call(Clearance *clearance, const KubeCall *call, KubeCallback *callback) {
    kube_request_free(clearance->request);
    clearance->request = kube_request_start(clearance->client, call, callback, clearance);
}

static void clearance_take_cordon(Clearance *clearance) {
    clearance_set_flag(clearance, &clearance->state.cordoned, true);
    clearance_list_pods(clearance);
}

static void clearance_on_cordon(const KubeReply *reply, void *userdata) {
    Clearance *clearance = userdata;
    Error error;

    int r = cluster_reply_decode(reply, &own_node_codec, &clearance->facts.node, &error);
    if (r >= 0 && !clearance->facts.node.unschedulable)
        r = error_set(&error, -EINVAL, "an admission controller has undone the change");

    if (r >= 0)
        clearance_take_cordon(clearance);
    else if (r == -ESTALE && ++clearance->conflicts <= CLUSTER_CONFLICTS_MAX)
        clearance_again_now(clearance);
    else
        clearance_fail(clearance, "cordon the node", r, &error, reply->retry_after_usec);
    clearance_announce(clearance);
}

static void clearance_place_cordon(Clearance *clearance) {
    _cleanup_free_ char *key = key_new(clearance->grant.kind, "cordon", clearance->grant.resource);
    const OwnNode *node = &clearance->facts.node;

    if (cordon_is_foreign(node, &clearance->claim)) {
        clearance_take_cordon(clearance);
        return;
    }
    if (!string_list_contains(&clearance->claim.holds, key)) {
        clearance->state.unclaimed = node;
        clearance->unannounced = true;
        return;
    }

    _cleanup_json_ json_t *patch = cordon_place_patch(node, &clearance->claim, &(StringList){ &key, 1 });
    const KubeCall call = own_node_patch_call(node, patch);
    if (patch)
        clearance_call(clearance, &call, clearance_on_cordon);
    else
        clearance_take_cordon(clearance);
}

static void clearance_on_claimed(void *userdata) {
    clearance_place_cordon(userdata);
    clearance_announce(userdata);
}

static void clearance_cordon(Clearance *clearance) {
    if (!clearance->state.cordoned)
        clearance_place_cordon(clearance);
    else if (clearance->facts.node.unschedulable)
        clearance_list_pods(clearance);
    else
        clearance_again_later(clearance, WAIT_DRAIN_BLOCKED, CORDON_LIFTED_MESSAGE, 0);
}

/* Returns whether the round goes on. An object that does not exist is a fact like any other. */
static bool clearance_take_fact(Clearance *clearance, const KubeReply *reply, const Codec *codec,
                                void *fact) {
    Error error;

    int r = cluster_reply_decode(reply, codec, fact, &error);
    if (r >= 0 || r == -ENOENT)
        return true;

    clearance_fail(clearance, "confirm that the node may be disrupted", r, &error, reply->retry_after_usec);
    return false;
}

static void clearance_on_node(const KubeReply *reply, void *userdata) {
    _cleanup_(wait_done) Wait why = {};
    Clearance *clearance = userdata;
    PermitFacts *facts = &clearance->facts;

    if (clearance_take_fact(clearance, reply, &own_node_codec, &facts->node)) {
        if (permit_holds(facts, &clearance->grant, clearance->serial, clearance->node_uid, &why))
            clearance_cordon(clearance);
        else {
            clearance_set_blockers(clearance, &(BlockerList){});
            clearance_again_later(clearance, why.reason, why.message, 0);
        }
    }
    clearance_announce(clearance);
}

static void clearance_on_resource(const KubeReply *reply, void *userdata) {
    Clearance *clearance = userdata;
    const KubeCall call = { .resource = &kube_nodes, .name = clearance->node_name };

    if (clearance_take_fact(clearance, reply, &permit_resource_codec, &clearance->facts.resource))
        clearance_call(clearance, &call, clearance_on_node);
    clearance_announce(clearance);
}

static void clearance_on_assignment(const KubeReply *reply, void *userdata) {
    _cleanup_json_ json_t *assignment = NULL;
    Clearance *clearance = userdata;
    const KubeCall call = { .resource = &resource_collections[clearance->grant.kind],
                            .name = clearance->grant.resource,
                            .metadata_only = true };

    if (clearance_take_fact(clearance, reply, &codec_json, &assignment)) {
        clearance->facts.serial = json_integer_value(json_at(assignment, "spec.serial"));
        clearance_call(clearance, &call, clearance_on_resource);
    }
    clearance_announce(clearance);
}

static void clearance_begin_round(void *userdata) {
    Clearance *clearance = userdata;
    const KubeCall call = { .resource = &assignment_collection, .name = clearance->node_name };

    clearance_end_round(clearance);
    clearance->began = clock_now(CLOCK_MONOTONIC);
    if (clearance->evict)
        clearance_call(clearance, &call, clearance_on_assignment);
    else
        clearance_list_pods(clearance);
}

Clearance *clearance_new(KubeClient *client, const ClearanceOptions *options) {
    usec_t first = options->retry_usec ?: RETRY_FIRST_DEFAULT_USEC;
    Clearance *clearance = NEW(Clearance);

    *clearance = (Clearance){
        .client = client,
        .node_name = xstrdup(options->node_name),
        .node_uid = xstrdup(options->node_uid),
        .namespace = xstrdup(options->namespace),
        .evict = options->evict,
        .serial = options->serial,
        .state.cordoned = options->cordoned,
        .changed = options->changed,
        .userdata = options->userdata,
    };
    codec_copy(&revision_codec, &clearance->revision, options->revision);
    codec_copy(&roster_codec, &clearance->roster, options->roster);
    if (options->evict) {
        codec_copy(&grant_codec, &clearance->grant, options->grant);
        codec_copy(&cordon_claim_codec, &clearance->claim, options->claim);
    }

    wait_set(&clearance->state.wait, WAIT_DRAIN, "%s",
             options->evict ? "Cordoning and draining the node" : "Looking for pods that have not left");
    retry_init(&clearance->retry, kube_client_event(client), first, first * RETRY_GROWTH,
               clearance_begin_round, clearance);
    timer_init(&clearance->claimed, kube_client_event(client), clearance_on_claimed, clearance);
    clearance_begin_round(clearance);
    return clearance;
}

Clearance *clearance_free(Clearance *clearance) {
    if (!clearance)
        return NULL;

    clearance_end_round(clearance);
    retry_done(&clearance->retry);
    timer_done(&clearance->claimed);
    wait_done(&clearance->state.wait);
    blocker_list_done(&clearance->state.blockers);
    roster_done(&clearance->state.roster);
    roster_done(&clearance->roster);
    cordon_claim_done(&clearance->claim);
    revision_done(&clearance->revision);
    grant_done(&clearance->grant);
    free(clearance->node_name);
    free(clearance->node_uid);
    free(clearance->namespace);
    free(clearance);
    return NULL;
}

void clearance_set_claim(Clearance *clearance, const CordonClaim *claim) {
    if (codec_equal(&cordon_claim_codec, &clearance->claim, claim))
        return;

    codec_copy(&cordon_claim_codec, &clearance->claim, claim);
    if (!clearance->state.unclaimed)
        return;

    /* The owner is in the middle of a pass, so the round goes on from the loop. */
    clearance->state.unclaimed = NULL;
    timer_after(&clearance->claimed, 0);
}

const ClearanceState *clearance_state(const Clearance *clearance) {
    return &clearance->state;
}
