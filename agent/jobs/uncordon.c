#include "agent/jobs/uncordon.h"
#include "agent/cluster/reply.h"
#include "agent/jobs/table.h"
#include "common/daemon/retry.h"

struct Uncordon {
    Link *link;
    Release release;
    void (*changed)(void *userdata);
    void *userdata;

    UncordonState state;
    usec_t started_at;
    MirrorReader *reader;
    KubeRequest *request;
    uint64_t write_number;
    Retry retry;
    unsigned conflicts;
};

static void uncordon_finish(Uncordon *uncordon) {
    uncordon->state.done = !uncordon->state.refused;
    wait_done(&uncordon->state.wait);
    uncordon->changed(uncordon->userdata);
}

static void uncordon_fail(Uncordon *uncordon, int result, const Error *error, usec_t least_usec) {
    _cleanup_free_ char *message = xasprintf("Cannot uncordon the node: %s", error->message);

    uncordon->conflicts = 0;
    retry_later(&uncordon->retry, least_usec);
    if (cluster_wait_update(&uncordon->state.wait, cluster_failure_reason(result), message))
        uncordon->changed(uncordon->userdata);
}

static void uncordon_on_written(const KubeReply *reply, void *userdata) {
    Uncordon *uncordon = userdata;

    uncordon->request = kube_request_free(uncordon->request);
    mirror_end_write(uncordon->link->node, uncordon->write_number, reply);
    if (reply->result >= 0)
        uncordon_finish(uncordon);
    else if (reply->result == -ESTALE && ++uncordon->conflicts <= CLUSTER_CONFLICTS_MAX)
        timer_after(&uncordon->retry.timer, 0);
    else
        uncordon_fail(uncordon, reply->result, &reply->error, reply->retry_after_usec);
}

static void uncordon_read_node(void *userdata);

static void uncordon_on_node(void *userdata) {
    _cleanup_(own_node_done) OwnNode node = {};
    _cleanup_json_ json_t *patch = NULL;
    Uncordon *uncordon = userdata;
    Link *link = uncordon->link;
    Error error;

    int r = link_read_node(link, &node, &error);
    if (r == 0)
        return;

    bool fresh = mirror_listed_at(link->node) >= uncordon->started_at;
    uncordon->reader = mirror_reader_free(uncordon->reader);
    if (r < 0) {
        uncordon_fail(uncordon, r, &error, mirror_retry_after(link->node));
        return;
    }

    /* A write fails if the mirror has lagged. With none to make, only a new list can tell. */
    bool allowed = release_patch(&uncordon->release, &node, &patch);
    if (patch) {
        const KubeCall call = own_node_patch_call(&node, patch);

        uncordon->write_number = mirror_begin_write(link->node, call.if_version);
        uncordon->request = kube_request_start(link->client, &call, uncordon_on_written, uncordon);
    } else if (fresh) {
        uncordon->state.refused = !allowed;
        uncordon_finish(uncordon);
    } else {
        mirror_expire(link->node);
        uncordon_read_node(uncordon);
    }
}

static void uncordon_read_node(void *userdata) {
    Uncordon *uncordon = userdata;
    const MirrorOptions options = { .changed = uncordon_on_node, .userdata = uncordon };

    uncordon->reader = mirror_reader_new(uncordon->link->node, &options);
}

Uncordon *uncordon_new(Link *link, Release release, void (*changed)(void *userdata), void *userdata) {
    Uncordon *uncordon = NEW(Uncordon);

    *uncordon = (Uncordon){ link, release, changed, userdata, .started_at = clock_now(CLOCK_MONOTONIC) };
    wait_set(&uncordon->state.wait, REASON_API_CALL, "Uncordoning the node");
    retry_init(&uncordon->retry, kube_client_event(link->client), CLUSTER_RETRY_FIRST_USEC,
               CLUSTER_RETRY_MOST_USEC, uncordon_read_node, uncordon);
    uncordon_read_node(uncordon);
    return uncordon;
}

Uncordon *uncordon_free(Uncordon *uncordon) {
    if (!uncordon)
        return NULL;

    mirror_reader_free(uncordon->reader);
    kube_request_free(uncordon->request);
    retry_done(&uncordon->retry);
    wait_done(&uncordon->state.wait);
    release_done(&uncordon->release);
    free(uncordon);
    return NULL;
}

const UncordonState *uncordon_state(const Uncordon *uncordon) {
    return &uncordon->state;
}

static void *uncordon_job_start(void *userdata, const JobRequest *request) {
    const Context *context = userdata;

    return uncordon_new(context->link, release_from_record(request->record, request->needs->uncordon),
                        context->changed, context->userdata);
}

static void uncordon_job_cancel(void *job) {
    uncordon_free(job);
}

static JobState uncordon_job_result(const void *job) {
    const UncordonState *state = uncordon_state(job);

    return (JobState){ .done = state->done, .refused = state->refused, .wait = state->wait };
}

const JobOps uncordon_job_ops = { uncordon_job_start, uncordon_job_cancel, uncordon_job_result };
