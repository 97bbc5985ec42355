#include "agent/cluster/release.h"
#include "agent/cluster/reply.h"
#include "common/daemon/retry.h"

struct Release {
    KubeClient *client;
    char *node_name;
    CordonClaim claim;
    char *resource;
    void (*changed)(void *userdata);
    void *userdata;

    ReleaseState state;
    KubeRequest *request;
    Retry retry;
    unsigned conflicts;
};

static void release_finish(Release *release) {
    release->state.done = true;
    wait_done(&release->state.wait);
    release->changed(release->userdata);
}

static void release_fail(Release *release, int result, const Error *error, usec_t least_usec) {
    _cleanup_free_ char *message = xasprintf("Cannot uncordon the node: %s", error->message);

    release->conflicts = 0;
    retry_later(&release->retry, least_usec);
    if (cluster_wait_update(&release->state.wait, cluster_failure_reason(result), message))
        release->changed(release->userdata);
}

static void release_on_written(const KubeReply *reply, void *userdata) {
    Release *release = userdata;

    release->request = kube_request_free(release->request);
    if (reply->result >= 0)
        release_finish(release);
    else if (reply->result == -ESTALE && ++release->conflicts <= CLUSTER_CONFLICTS_MAX)
        timer_after(&release->retry.timer, 0);
    else
        release_fail(release, reply->result, &reply->error, reply->retry_after_usec);
}

static void release_on_node(const KubeReply *reply, void *userdata) {
    _cleanup_(own_node_done) OwnNode node = {};
    Release *release = userdata;
    Error error;

    release->request = kube_request_free(release->request);

    int r = cluster_reply_decode(reply, &own_node_codec, &node, &error);
    if (r < 0 && r != -ENOENT) {
        release_fail(release, r, &error, reply->retry_after_usec);
        return;
    }

    _cleanup_json_ json_t *patch = cordon_release_patch(&node, &release->claim, release->resource);
    if (!patch) {
        release_finish(release);
        return;
    }

    const KubeCall call = own_node_patch_call(&node, patch);
    release->request = kube_request_start(release->client, &call, release_on_written, release);
}

static void release_read_node(void *userdata) {
    Release *release = userdata;
    const KubeCall call = { .resource = &kube_nodes, .name = release->node_name };

    release->request = kube_request_start(release->client, &call, release_on_node, release);
}

Release *release_new(KubeClient *client, const char *node_name, const CordonClaim *claim,
                     const char *resource, void (*changed)(void *userdata), void *userdata) {
    Release *release = NEW(Release);

    *release = (Release){
        .client = client,
        .node_name = xstrdup(node_name),
        .resource = xstrdup(resource),
        .changed = changed,
        .userdata = userdata,
    };
    codec_copy(&cordon_claim_codec, &release->claim, claim);
    wait_set(&release->state.wait, WAIT_CLUSTER, "Uncordoning the node");
    retry_init(&release->retry, kube_client_event(client), CLUSTER_RETRY_FIRST_USEC, CLUSTER_RETRY_MOST_USEC,
               release_read_node, release);
    release_read_node(release);
    return release;
}

Release *release_free(Release *release) {
    if (!release)
        return NULL;

    kube_request_free(release->request);
    retry_done(&release->retry);
    wait_done(&release->state.wait);
    cordon_claim_done(&release->claim);
    free(release->node_name);
    free(release->resource);
    free(release);
    return NULL;
}

const ReleaseState *release_state(const Release *release) {
    return &release->state;
}
