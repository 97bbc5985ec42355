#include <inttypes.h>

#include "agent/core/jobs.h"
#include "common/util/digest.h"

static const Progress *record_granted_progress(const Record *record) {
    return record->grant ? record_find(record, record->grant->resource) : NULL;
}

/* Changes with the grant, and with its revision, round of pins, required keys and protected pods. */
static char *record_grant_key(const Record *record) {
    const Progress *progress = record_granted_progress(record);
    char *key = xasprintf("%s %" PRId64 " %s", strempty(record->assignment_uid), record->serial,
                          record->local ? record->last_local_id : "");

    /* The uncordon of a place that has lingered is not that of the grant. */
    LIST_FOREACH(other, record->resources)
        if (other->linger_start > 0)
            string_append(&key, " %s lingers", other->name);

    /* With no grant, each resource that has failed for the node's health is uncordoned in turn. */
    if (!progress) {
        LIST_FOREACH(other, record->resources)
            if (other->health.failure)
                string_append(&key, " %s", other->name);
        return key;
    }

    string_append(&key, " %s %u %" PRId64, strempty(progress->revision_name), progress->revision_protocol,
                  progress->content.round);
    LIST_FOREACH(image, progress->content.images)
        LIST_FOREACH(public_key, image->keys)
            string_append(&key, " %s %s", image->package, *public_key);
    if (progress->content.protected_pods.n > 0)
        string_append(&key, " %s",
                      digest_of_value(&selector_list_codec, &progress->content.protected_pods).text);
    return key;
}

static int64_t record_check_number(const Record *record) {
    return record->check ? record->check->number : 0;
}

static bool job_has_subject(JobType type) {
    return type == JOB_IMAGE || type == JOB_ENV || type == JOB_REVISION;
}

static bool job_is_for_other_check(const Jobs *jobs, const RunningJob *running, const Record *record) {
    return job_has_subject(running->type) && jobs->check_number != record_check_number(record);
}

/* Changes with the resources that need the cordon. JOB_CORDON then starts again, so that the Node which it
 * shows is no older than the latest hold. */
static char *record_cordon_key(const Record *record) {
    char *key = NULL;

    LIST_FOREACH(progress, record->resources)
        if (progress_is_cordoned(progress))
            string_append(&key, "%s ", progress->name);
    return key;
}

static const JobOps *jobs_ops(const Jobs *jobs, JobType type) {
    return (*jobs->table)[type];
}

static RunningJob *jobs_lookup(const Jobs *jobs, JobType type, const char *package) {
    LIST_FOREACH(running, jobs->running)
        if (running->type == type && streq(running->package, package))
            return running;
    return NULL;
}

void *jobs_find(const Jobs *jobs, JobType type, const char *package) {
    const RunningJob *running = jobs_lookup(jobs, type, package);

    return running ? running->job : NULL;
}

/* A job that does not run has a zeroed result. */
static JobState jobs_result(const Jobs *jobs, JobType type, const char *package) {
    const void *job = jobs_find(jobs, type, package);

    return job ? jobs_ops(jobs, type)->result(job) : (JobState){};
}

/* `running` may be NULL. */
static void jobs_cancel(Jobs *jobs, RunningJob *running) {
    if (!running)
        return;

    jobs_ops(jobs, running->type)->cancel(running->job);
    free(running->package);
    free(running->digest);
    LIST_REMOVE(&jobs->running, running);
}

void jobs_done(Jobs *jobs) {
    while (jobs->running.n > 0)
        jobs_cancel(jobs, jobs->running.items);

    free(jobs->running.items);
    free(jobs->grant_key);
    free(jobs->cordon_key);
    free(jobs->drain_resource);
    *jobs = (Jobs){ .table = jobs->table, .context = jobs->context };
}

void jobs_consume(Jobs *jobs, const char *package) {
    jobs_cancel(jobs, jobs_lookup(jobs, JOB_IMAGE, package));
    jobs_cancel(jobs, jobs_lookup(jobs, JOB_ENV, package));
    jobs_cancel(jobs, jobs_lookup(jobs, JOB_DRAIN, NULL));
}

/* Whether the running drain answers the question that `needs` asks. */
static bool drain_is_current(const Jobs *jobs, const Record *record, const Needs *needs) {
    /* Pods may have arrived while the node had no cordon. */
    if (jobs->drain_cordon_breaks != record->cordon_breaks)
        return false;
    return jobs->drain_need == needs->drain && streq(jobs->drain_resource, needs->drain_resource);
}

static bool job_is_needed(JobType type, const char *package, const Needs *needs) {
    switch (type) {
    case JOB_IMAGE:
        return string_list_contains(&needs->images, package);
    case JOB_ENV:
        return string_list_contains(&needs->values, package);
    case JOB_FITNESS:
        return needs->fitness;
    case JOB_CORDON:
        return needs->node;
    case JOB_DRAIN:
        return needs->drain != DRAIN_NOT_NEEDED;
    case JOB_REVISION:
        return needs->revision;
    case JOB_SURVEY:
        return needs->survey.slices || needs->survey.pods || needs->survey.attachments ||
               needs->survey.controllers.n > 0;
    case JOB_PREFETCH:
        return needs->prefetch.images.n > 0;
    case JOB_UNCORDON:
        return needs->uncordon;
    default:
        /* No decision asks for a prune, and none cancels it. */
        assert(type == JOB_PRUNE);
        return true;
    }
}

/* Of a job that belongs to the record's present grant: whether a pin has changed which image it must get. */
static bool job_is_for_other_image(const Jobs *jobs, const RunningJob *running, const Record *record) {
    if (running->type != JOB_IMAGE)
        return false;

    const char *wanted = record_subject(record, running->package).digest;
    if (streq(running->digest, wanted))
        return false;

    /* A job that has resolved the tag to the wanted digest need not start again. */
    const Input image = jobs_ops(jobs, JOB_IMAGE)->result(running->job).input;
    return image.state != INPUT_READY || !streq(image.digest, wanted);
}

static bool job_outlasts_grants(JobType type) {
    return type == JOB_CORDON || type == JOB_PRUNE;
}

static void jobs_cancel_obsolete(Jobs *jobs, const Record *record, const Needs *needs) {
    char *grant_key = record_grant_key(record), *cordon_key = record_cordon_key(record);
    bool same_grant = streq(grant_key, jobs->grant_key);

    for (size_t i = jobs->running.n; i > 0; i--) {
        RunningJob *running = &jobs->running.items[i - 1];
        bool current = same_grant || job_outlasts_grants(running->type);

        if (running->type == JOB_PREFETCH && jobs->prune_due)
            current = false;
        if (job_is_for_other_check(jobs, running, record))
            current = false;
        if (!current || !job_is_needed(running->type, running->package, needs) ||
            job_is_for_other_image(jobs, running, record))
            jobs_cancel(jobs, running);
    }
    if (!streq(cordon_key, jobs->cordon_key))
        jobs_cancel(jobs, jobs_lookup(jobs, JOB_CORDON, NULL));
    if (!drain_is_current(jobs, record, needs))
        jobs_cancel(jobs, jobs_lookup(jobs, JOB_DRAIN, NULL));

    string_take(&jobs->grant_key, grant_key);
    string_take(&jobs->cordon_key, cordon_key);
    jobs->check_number = record_check_number(record);
    jobs->drain_need = needs->drain;
    string_set(&jobs->drain_resource, needs->drain_resource);
    jobs->drain_cordon_breaks = record->cordon_breaks;
}

/* Starts the job, or updates it if it runs. */
static void jobs_run(Jobs *jobs, JobType type, const JobRequest *request) {
    const JobOps *ops = jobs_ops(jobs, type);
    void *job = jobs_find(jobs, type, request->package);

    if (!ops || !job_is_needed(type, request->package, request->needs))
        return;
    if (job) {
        if (ops->update)
            ops->update(job, request);
        return;
    }

    job = ops->start(jobs->context, request);
    assert(job);
    RunningJob *running = LIST_ADD(&jobs->running);
    *running = (RunningJob){ .type = type, .package = xstrdup(request->package), .job = job };
    if (type == JOB_IMAGE)
        running->digest = xstrdup(record_subject(request->record, request->package).digest);
    if (type == JOB_DRAIN)
        jobs->drain_cleared = false;
}

void jobs_update(Jobs *jobs, const Record *record, const Needs *needs) {
    const JobRequest request = { record, needs };

    jobs_cancel_obsolete(jobs, record, needs);

    /* A node that has failed has no grant. It still keeps its cordon, and watches for its pods to leave
     * or its health to return. */
    jobs_run(jobs, JOB_CORDON, &request);
    jobs_run(jobs, JOB_DRAIN, &request);
    jobs_run(jobs, JOB_SURVEY, &request);
    jobs_run(jobs, JOB_UNCORDON, &request);

    /* The record does not name those images, so a prune would remove them. */
    if (!jobs->prune_due && !jobs_find(jobs, JOB_PRUNE, NULL))
        jobs_run(jobs, JOB_PREFETCH, &request);
    if (!record->grant && !record->check)
        return;

    LIST_FOREACH(package, needs->images)
        jobs_run(jobs, JOB_IMAGE, &(JobRequest){ record, needs, *package });
    LIST_FOREACH(package, needs->values)
        jobs_run(jobs, JOB_ENV, &(JobRequest){ record, needs, *package });
    jobs_run(jobs, JOB_FITNESS, &request);
    jobs_run(jobs, JOB_REVISION, &request);
}

void jobs_prune_if_due(Jobs *jobs, const Record *record) {
    if (!jobs->prune_due || jobs_find(jobs, JOB_PRUNE, NULL))
        return;

    /* A package that is being prepared may have an image that the record does not name yet. */
    LIST_FOREACH(running, jobs->running)
        if (running->package)
            return;

    jobs->prune_due = false;
    jobs_run(jobs, JOB_PRUNE, &(JobRequest){ record, &(Needs){} });
}

/* A drain can take hours, and the stage after it should not run with the values from before it. */
static void jobs_expire_env(Jobs *jobs, usec_t now) {
    bool cleared = jobs_result(jobs, JOB_DRAIN, NULL).drain.cleared;
    bool just_cleared = cleared && !jobs->drain_cleared;

    jobs->drain_cleared = cleared;
    for (size_t i = jobs->running.n; i > 0; i--) {
        RunningJob *running = &jobs->running.items[i - 1];

        if (running->type != JOB_ENV)
            continue;
        if (jobs_result(jobs, JOB_ENV, running->package).input.state != INPUT_READY)
            continue;

        running->ready_at = running->ready_at ?: now;
        if (just_cleared && now > running->ready_at + JOB_ENV_AGE_MAX_USEC)
            jobs_cancel(jobs, running);
    }
}

static PackageInputs *facts_ensure_inputs(Facts *facts, const char *package) {
    LIST_FOREACH(inputs, facts->inputs)
        if (streq(inputs->package, package))
            return inputs;

    PackageInputs *inputs = LIST_ADD(&facts->inputs);
    inputs->package = package;
    return inputs;
}

static void facts_add_result(Facts *facts, const Jobs *jobs, const RunningJob *running) {
    const JobState state = jobs_ops(jobs, running->type)->result(running->job);

    switch (running->type) {
    case JOB_IMAGE:
        facts_ensure_inputs(facts, running->package)->image = state.input;
        break;
    case JOB_ENV:
        facts_ensure_inputs(facts, running->package)->values = state.input;
        break;
    case JOB_FITNESS:
        facts->fitness = state.fitness;
        break;
    case JOB_CORDON:
        facts->node = state.node;
        facts->node_wait = state.wait;
        break;
    case JOB_DRAIN:
        facts->drain = state.drain;
        facts->drain.need = jobs->drain_need;
        facts->drain.resource = jobs->drain_resource;
        facts->drain.cordon_breaks = jobs->drain_cordon_breaks;
        break;
    case JOB_REVISION:
        facts->revision = state.revision;
        facts->revision_wait = state.wait;
        break;
    case JOB_SURVEY:
        facts->survey = state.survey;
        break;
    case JOB_UNCORDON:
        facts->uncordoned = state.done;
        facts->uncordon_refused = state.refused;
        facts->uncordon_wait = state.wait;
        break;
    default:
        /* No decision depends on these. */
        assert(running->type == JOB_PREFETCH || running->type == JOB_PRUNE);
    }
}

void jobs_collect(Jobs *jobs, const Record *record, Facts *facts) {
    _cleanup_free_ char *grant_key = record_grant_key(record), *cordon_key = record_cordon_key(record);
    bool same_grant = streq(grant_key, jobs->grant_key), same_cordon = streq(cordon_key, jobs->cordon_key);

    jobs_expire_env(jobs, facts->now);
    if (jobs_result(jobs, JOB_PRUNE, NULL).done)
        jobs_cancel(jobs, jobs_lookup(jobs, JOB_PRUNE, NULL));

    /* The record can change several times before jobs_update() cancels what no longer matches it. */
    LIST_FOREACH(running, jobs->running) {
        bool current = running->type == JOB_CORDON ? same_cordon : same_grant;

        if (current && !job_is_for_other_check(jobs, running, record) &&
            !job_is_for_other_image(jobs, running, record))
            facts_add_result(facts, jobs, running);
    }
}
