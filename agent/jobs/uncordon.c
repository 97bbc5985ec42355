#include "agent/jobs/uncordon.h"
#include "agent/cluster/reply.h"
#include "agent/jobs/table.h"
#include "common/daemon/retry.h"

struct Uncordon {
    KubeClient *client;
    char *node_name;
    Release release;
    void (*changed)(void *userdata);
    void *userdata;

    UncordonState state;
    KubeRequest *request;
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
    if (reply->result >= 0)
        uncordon_finish(uncordon);
    else if (reply->result == -ESTALE && ++uncordon->conflicts <= CLUSTER_CONFLICTS_MAX)
        timer_after(&uncordon->retry.timer, 0);
    else
        uncordon_fail(uncordon, reply->result, &reply->error, reply->retry_after_usec);
}

static void uncordon_on_node(const KubeReply *reply, void *userdata) {
    _cleanup_(own_node_done) OwnNode node = {};
    Uncordon *uncordon = userdata;
    Error error;

    uncordon->request = kube_request_free(uncordon->request);

    int r = cluster_reply_decode(reply, &own_node_codec, &node, &error);
    if (r < 0 && r != -ENOENT) {
        uncordon_fail(uncordon, r, &error, reply->retry_after_usec);
        return;
    }

    _cleanup_json_ json_t *patch = NULL;
    uncordon->state.refused = !release_patch(&uncordon->release, &node, &patch);
    if (!patch) {
        uncordon_finish(uncordon);
        return;
    }

    const KubeCall call = own_node_patch_call(&node, patch);
    uncordon->request = kube_request_start(uncordon->client, &call, uncordon_on_written, uncordon);
}

static void uncordon_read_node(void *userdata) {
    Uncordon *uncordon = userdata;
    const KubeCall call = { .resource = &kube_nodes, .name = uncordon->node_name };

    uncordon->request = kube_request_start(uncordon->client, &call, uncordon_on_node, uncordon);
}

Uncordon *uncordon_new(KubeClient *client, const char *node_name, Release release,
                       void (*changed)(void *userdata), void *userdata) {
    Uncordon *uncordon = NEW(Uncordon);

    *uncordon = (Uncordon){
        .client = client,
        .node_name = xstrdup(node_name),
        .release = release,
        .changed = changed,
        .userdata = userdata,
    };
    wait_set(&uncordon->state.wait, REASON_API_CALL, "Uncordoning the node");
    retry_init(&uncordon->retry, kube_client_event(client), CLUSTER_RETRY_FIRST_USEC, CLUSTER_RETRY_MOST_USEC,
               uncordon_read_node, uncordon);
    uncordon_read_node(uncordon);
    return uncordon;
}

Uncordon *uncordon_free(Uncordon *uncordon) {
    if (!uncordon)
        return NULL;

    kube_request_free(uncordon->request);
    retry_done(&uncordon->retry);
    wait_done(&uncordon->state.wait);
    release_done(&uncordon->release);
    free(uncordon->node_name);
    free(uncordon);
    return NULL;
}

const UncordonState *uncordon_state(const Uncordon *uncordon) {
    return &uncordon->state;
}

static void *uncordon_job_start(void *userdata, const JobRequest *request) {
    const Context *context = userdata;

    return uncordon_new(context->client, context->settings->node_name,
                        release_from_record(request->record, request->needs->uncordon), context->changed,
                        context->userdata);
}

static void uncordon_job_cancel(void *job) {
    uncordon_free(job);
}

static JobState uncordon_job_result(const void *job) {
    const UncordonState *state = uncordon_state(job);

    return (JobState){ .done = state->done, .refused = state->refused, .wait = state->wait };
}

const JobOps uncordon_job_ops = { uncordon_job_start, uncordon_job_cancel, uncordon_job_result };
