#include "agent/jobs/prune.h"
#include "agent/host/child.h"
#include "agent/host/folders.h"
#include "agent/image/store.h"
#include "agent/jobs/table.h"
#include "agent/message-ids.h"
#include "agent/stage/prune.h"

/* Pulls wait while the store is pruned, so a prune that hangs must be ended. */
#define PRUNE_TIMEOUT (10 * USEC_PER_MINUTE)

/* What the child must keep. */
typedef struct PruneSpec {
    char *copy_root;
    char *log_root;
    StringList resources;
    JobIdentityList folders;
    StringList digests;
    usec_t time;
} PruneSpec;

static const Field prune_spec_fields[] = {
    FIELD(PruneSpec, copy_root, "copyRoot", codec_string, FIELD_REQUIRED),
    FIELD(PruneSpec, log_root, "logRoot", codec_string, FIELD_REQUIRED),
    FIELD(PruneSpec, resources, "resources", codec_string_list, 0),
    FIELD(PruneSpec, folders, "folders", job_identity_list_codec, 0),
    FIELD(PruneSpec, digests, "digests", codec_string_list, 0),
    FIELD(PruneSpec, time, "time", codec_timestamp, FIELD_REQUIRED),
    {},
};
DECLARE_CODEC(prune_spec, PruneSpec)
const Codec prune_spec_codec = CODEC_STRUCT(PruneSpec, prune_spec_fields);

typedef struct PruneJob {
    const Context *context;
    Child *child; /* NULL once it has ended. */
} PruneJob;

static json_t *prune_spec_encode(const Context *context, const Record *record) {
    _cleanup_(prune_spec_done) PruneSpec spec = {
        .copy_root = xstrdup(context->settings->copy_root),
        .log_root = xstrdup(context->settings->log_root),
        .time = clock_now(CLOCK_REALTIME),
    };

    LIST_FOREACH(progress, record->resources) {
        string_list_add(&spec.resources, progress->name);

        LIST_FOREACH(task, progress->tasks) {
            if (task->digest)
                string_list_add_unique(&spec.digests, task->digest);
            if (task_has_folder(task))
                *LIST_ADD(&spec.folders) = folder_identity(context->settings, progress->name, task);
        }
        LIST_FOREACH(state, progress->checks)
            if (state->digest)
                string_list_add_unique(&spec.digests, state->digest);
    }
    if (record->check)
        *LIST_ADD(&spec.folders) = folder_identity_of_check(context->settings, record->check);

    return codec_encode(&prune_spec_codec, &spec);
}

static void prune_on_exit(const json_t *reply, const Error *failure, void *userdata) {
    PruneJob *job = userdata;

    if (failure)
        log_message(LOG_WARNING, MESSAGE_FILE_TROUBLE, "Pruning is incomplete: %s", failure->message);
    job->child = child_free(job->child);
    context_notify(job->context);
}

static void *prune_job_start(void *userdata, const JobRequest *request) {
    const Context *context = userdata;
    _cleanup_json_ json_t *spec = prune_spec_encode(context, request->record);
    PruneJob *job = NEW(PruneJob);
    Error err;

    job->context = context;
    if (child_start(context->event, "prune", spec, PRUNE_TIMEOUT, prune_on_exit, job, &job->child, &err) <
        0) {
        log_message(LOG_WARNING, MESSAGE_FILE_TROUBLE, "Not pruning: %s", err.message);
        context_notify(context);
    }
    return job;
}

static void prune_job_cancel(void *userdata) {
    PruneJob *job = userdata;

    child_free(job->child);
    free(job);
}

static JobState prune_job_result(const void *userdata) {
    const PruneJob *job = userdata;

    return (JobState){ .done = !job->child };
}

const JobOps prune_job_ops = { prune_job_start, prune_job_cancel, prune_job_result };

static int prune_work(const json_t *request, json_t **ret_reply, Error *err) {
    _cleanup_(prune_spec_done) PruneSpec spec = {};

    int r = codec_decode(&prune_spec_codec, request, &spec, err);
    if (r < 0)
        return r;

    /* A failure does not stop the other removals, which can still free the disk. The first error is returned.
     */
    LIST_FOREACH(resource, spec.resources) {
        int result =
            prune_resource(spec.copy_root, spec.log_root, *resource, &spec.folders, r < 0 ? NULL : err);
        r = r < 0 ? r : result;
    }

    int result = store_prune(IMAGE_STORE, &spec.digests, spec.time, r < 0 ? NULL : err);
    return r < 0 ? r : result;
}

int prune_main(void) {
    return child_main(prune_work);
}
