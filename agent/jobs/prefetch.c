/* JOB_PREFETCH pulls the images of a node whose turn is near, one after another. It tries each once and keeps
 * nothing but the store's files: JOB_IMAGE pulls what is missing, verifies all, and reports any fault. */
#include "agent/image/pull.h"
#include "agent/image/store.h"
#include "agent/jobs/table.h"
#include "agent/message-ids.h"

#define PREFETCH_TIMEOUT USEC_PER_HOUR

typedef struct PrefetchJob {
    const Context *context;
    Prefetch wanted;
    size_t next;
    Pull *pull;
} PrefetchJob;

static void prefetch_advance(PrefetchJob *job);

static void prefetch_on_pulled(const PullResult *result, void *userdata) {
    PrefetchJob *job = userdata;

    if (result->fault != PULL_FAULT_NONE)
        log_message(LOG_NOTICE, MESSAGE_PULL_FAILED, "The image is left for the node's turn: %s.",
                    result->message);
    job->pull = pull_free(job->pull);
    prefetch_advance(job);
}

static void prefetch_advance(PrefetchJob *job) {
    const Context *context = job->context;
    _cleanup_free_ char *fault = NULL;
    _cleanup_free_ char *docker_config =
        unsealer_pull_secret(&context->unsealer, NULL, context->settings->namespace, &fault);

    while (!job->pull && job->next < job->wanted.images.n) {
        const PrefetchImage *image = &job->wanted.images.items[job->next++];
        const PullRequest request = {
            .reference = image->reference,
            .store = IMAGE_STORE,
            .docker_config = docker_config,
            .namespace = context->settings->namespace,
            .digest = image->digest,
            .pinned_version = image->version,
            .keys = image->keys,
        };
        Error err;

        log_message(LOG_INFO, MESSAGE_PULL_STARTED, "Pulling %s ahead of the node's turn.", image->reference);
        if (pull_start(context->event, &request, PREFETCH_TIMEOUT, prefetch_on_pulled, job, &job->pull,
                       &err) < 0)
            log_message(LOG_NOTICE, MESSAGE_PULL_FAILED, "The image is left for the node's turn: %s.",
                        err.message);
    }
}

static void prefetch_update(void *userdata, const JobRequest *request) {
    PrefetchJob *job = userdata;

    if (codec_identical(&prefetch_codec, &job->wanted, &request->needs->prefetch))
        return;

    job->pull = pull_free(job->pull);
    job->next = 0;
    codec_copy(&prefetch_codec, &job->wanted, &request->needs->prefetch);
    prefetch_advance(job);
}

static void *prefetch_start(void *context, const JobRequest *request) {
    PrefetchJob *job = NEW(PrefetchJob);

    job->context = context;
    prefetch_update(job, request);
    return job;
}

static void prefetch_cancel(void *userdata) {
    PrefetchJob *job = userdata;

    pull_free(job->pull);
    prefetch_done(&job->wanted);
    free(job);
}

static JobState prefetch_result(const void *job) {
    return (JobState){};
}

const JobOps prefetch_job_ops = { prefetch_start, prefetch_cancel, prefetch_result, prefetch_update };
