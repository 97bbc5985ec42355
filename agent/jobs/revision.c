/* JOB_REVISION reads the ControllerRevision that the grant or the check names, and checks it. */
#include "agent/jobs/table.h"
#include "common/api/validate.h"
#include "common/daemon/retry.h"

#define RETRY_FIRST_USEC USEC_PER_SEC
#define RETRY_MAX_USEC (15 * USEC_PER_SEC)

typedef struct RevisionJob {
    const Context *context;
    char *resource;
    char *uid;
    char *name;

    KubeRequest *request;
    Retry retry;

    bool ready;
    Revision revision;
    Wait wait; /* Set after a failure. */
} RevisionJob;

static int revision_read(const RevisionJob *job, const json_t *object, Revision *ret, Error *err) {
    _cleanup_(revision_done) Revision revision = {};
    const json_t *spec = json_at(object, "data.spec");

    _cleanup_free_ char *name = spec ? revision_name(job->resource, job->uid, spec) : NULL;
    if (!streq(name, job->name))
        return error_set(err, -EBADMSG, "its content does not match its name");

    _cleanup_free_ char *unknown = codec_find_unknown(&revision_codec, spec);
    if (unknown)
        return error_set(err, -EPROTONOSUPPORT, "this agent is too old for its field %s", unknown);

    /* The coordinator has validated it too, but on this host its names become paths and units. */
    int r = codec_decode(&revision_codec, spec, &revision, err);
    if (r >= 0)
        r = revision_validate(&revision, err);
    if (r < 0)
        return r;

    *ret = TAKE_STRUCT(revision);
    return 0;
}

static Reason revision_failure_reason(int result) {
    if (result == -EPROTONOSUPPORT)
        return REASON_AGENT_TOO_OLD;
    if (kube_result_is_transient(result))
        return REASON_API_UNREACHABLE;
    return result == -EACCES ? REASON_FORBIDDEN : REASON_REVISION_UNAVAILABLE;
}

static void revision_on_reply(const KubeReply *reply, void *userdata) {
    RevisionJob *job = userdata;
    Error err = reply->error;
    int r = reply->result;

    job->request = kube_request_free(job->request);
    if (r >= 0)
        r = revision_read(job, reply->body, &job->revision, &err);
    if (r < 0) {
        wait_set(&job->wait, revision_failure_reason(r), "revision %s is unusable: %s", job->name,
                 err.message);
        retry_later(&job->retry, reply->retry_after_usec);
    }

    job->ready = r >= 0;
    context_notify(job->context);
}

static void revision_send(void *userdata) {
    RevisionJob *job = userdata;
    const KubeCall call = {
        .resource = &kube_controller_revisions,
        .namespace = job->context->settings->namespace,
        .name = job->name,
    };

    job->request = kube_request_start(job->context->link->client, &call, revision_on_reply, job);
}

static void *revision_job_start(void *context, const JobRequest *request) {
    const Subject subject = record_subject(request->record, NULL);
    RevisionJob *job = NEW(RevisionJob);

    *job = (RevisionJob){ context, xstrdup(subject.resource), xstrdup(subject.uid),
                          xstrdup(subject.revision_name) };
    retry_init(&job->retry, job->context->event, RETRY_FIRST_USEC, RETRY_MAX_USEC, revision_send, job);
    revision_send(job);
    return job;
}

static void revision_job_cancel(void *userdata) {
    RevisionJob *job = userdata;

    kube_request_free(job->request);
    retry_done(&job->retry);
    free(job->resource);
    free(job->uid);
    free(job->name);
    revision_done(&job->revision);
    wait_done(&job->wait);
    free(job);
}

static JobState revision_job_result(const void *userdata) {
    const RevisionJob *job = userdata;

    return (JobState){ .revision = job->ready ? &job->revision : NULL, .wait = job->wait };
}

const JobOps revision_job_ops = { revision_job_start, revision_job_cancel, revision_job_result };
