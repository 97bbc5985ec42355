#include "agent/jobs/cordon-keeper.h"
#include "agent/cluster/reply.h"
#include "agent/jobs/table.h"
#include "common/daemon/retry.h"

/* The pause doubles with each write, and is reset after a minute without writes. */
#define PAUSE_FIRST_USEC (250 * USEC_PER_MSEC)
#define PAUSE_MAX_USEC (8 * USEC_PER_SEC)
#define PAUSE_RESET_USEC USEC_PER_MINUTE

struct CordonKeeper {
    Link *link;
    void (*changed)(void *userdata);
    void *userdata;

    MirrorReader *reader;
    OwnNode node;
    Wait watch_wait;

    KubeRequest *request;
    uint64_t write_number;
    Retry pause;
    usec_t written_at;
    Wait write_wait;
};

/* Other failures are left out, because the assignment client already reports an unreachable server. */
static void wait_set_if_forbidden(Wait *wait, const char *what, int result, const Error *error) {
    if (result < 0 && cluster_failure_reason(result) == REASON_FORBIDDEN)
        wait_set(wait, REASON_FORBIDDEN, "Cannot %s: %s", what, error->message);
    else
        wait_done(wait);
}

static void keeper_on_node(void *userdata) {
    _cleanup_(own_node_done) OwnNode node = {};
    CordonKeeper *keeper = userdata;
    Error error;

    int r = link_read_node(keeper->link, &node, &error);
    if (r > 0) {
        own_node_done(&keeper->node);
        keeper->node = TAKE_STRUCT(node);
    }
    wait_set_if_forbidden(&keeper->watch_wait, "watch the node's cordon", r, &error);
    keeper->changed(keeper->userdata);
}

static void keeper_on_written(const KubeReply *reply, void *userdata) {
    CordonKeeper *keeper = userdata;

    keeper->request = kube_request_free(keeper->request);
    mirror_end_write(keeper->link->node, keeper->write_number, reply);
    retry_later(&keeper->pause, reply->retry_after_usec);
    wait_set_if_forbidden(&keeper->write_wait, "restore the cordon", reply->result, &reply->error);
    keeper->changed(keeper->userdata);
}

void cordon_keeper_offer(CordonKeeper *keeper, const json_t *patch) {
    usec_t now = clock_now(CLOCK_MONOTONIC);

    if (!patch) {
        wait_done(&keeper->write_wait);
        return;
    }
    if (keeper->request || timer_is_armed(&keeper->pause.timer))
        return;

    if (now - TAKE_AND_SET(keeper->written_at, now) > PAUSE_RESET_USEC)
        retry_reset(&keeper->pause);

    const KubeCall call = own_node_patch_call(&keeper->node, patch);
    keeper->write_number = mirror_begin_write(keeper->link->node, call.if_version);
    keeper->request = kube_request_start(keeper->link->client, &call, keeper_on_written, keeper);
}

CordonKeeper *cordon_keeper_new(Link *link, void (*changed)(void *userdata), void *userdata) {
    CordonKeeper *keeper = NEW(CordonKeeper);

    *keeper = (CordonKeeper){ link, changed, userdata };
    retry_init(&keeper->pause, kube_client_event(link->client), PAUSE_FIRST_USEC, PAUSE_MAX_USEC, changed,
               userdata);
    keeper->reader =
        mirror_reader_new(link->node, &(MirrorOptions){ .changed = keeper_on_node, .userdata = keeper });
    return keeper;
}

CordonKeeper *cordon_keeper_free(CordonKeeper *keeper) {
    if (!keeper)
        return NULL;

    kube_request_free(keeper->request);
    mirror_reader_free(keeper->reader);
    retry_done(&keeper->pause);
    own_node_done(&keeper->node);
    wait_done(&keeper->watch_wait);
    wait_done(&keeper->write_wait);
    free(keeper);
    return NULL;
}

const OwnNode *cordon_keeper_node(const CordonKeeper *keeper) {
    return keeper->node.name ? &keeper->node : NULL;
}

const Wait *cordon_keeper_wait(const CordonKeeper *keeper) {
    return keeper->watch_wait.reason ? &keeper->watch_wait : &keeper->write_wait;
}

static void *cordon_job_start(void *userdata, const JobRequest *request) {
    const Context *context = userdata;

    return cordon_keeper_new(context->link, context->changed, context->userdata);
}

static void cordon_job_cancel(void *job) {
    cordon_keeper_free(job);
}

static JobState cordon_job_result(const void *job) {
    return (JobState){ .node = cordon_keeper_node(job), .wait = *cordon_keeper_wait(job) };
}

static void cordon_job_update(void *job, const JobRequest *request) {
    if (!request->needs->keep_cordon)
        return;

    /* The decision asks for that only if it has seen this job's Node. */
    const OwnNode *node = cordon_keeper_node(job);
    assert(node);

    _cleanup_json_ json_t *patch = cordon_place_patch(node, &request->record->cordon, &request->needs->holds);
    cordon_keeper_offer(job, patch);
}

const JobOps cordon_job_ops = { cordon_job_start, cordon_job_cancel, cordon_job_result, cordon_job_update };
