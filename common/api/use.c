#include "common/api/use.h"

#define JOBS_DESCRIBED_MAX 3

static const Field job_fields[] = {
    FIELD(NodeJob, namespace, "namespace", codec_string, FIELD_REQUIRED),
    FIELD(NodeJob, pod, "pod", codec_string, FIELD_REQUIRED),
    FIELD(NodeJob, gang, "gang", codec_string, 0),
    FIELD(NodeJob, blocks, "blocks", codec_string, 0),
    FIELD(NodeJob, gpus, "gpus", codec_unsigned, 0),
    FIELD(NodeJob, start, "start", codec_timestamp, 0),
    FIELD(NodeJob, ends, "ends", codec_timestamp, 0),
    {},
};
static const Codec job_codec = CODEC_STRUCT(NodeJob, job_fields);
static const Codec jobs_codec = CODEC_LIST(job_codec);

static const Field use_fields[] = {
    FIELD(NodeUse, resource, "resource", codec_string, FIELD_REQUIRED),
    FIELD(NodeUse, gpus, "gpus", codec_unsigned, 0),
    FIELD(NodeUse, jobs, "jobs", jobs_codec, 0),
    {},
};
const Codec node_use_codec = CODEC_STRUCT(NodeUse, use_fields);
const Codec node_use_list_codec = CODEC_LIST(node_use_codec);

static const Field query_fields[] = {
    FIELD(UseQuery, resource, "resource", codec_string, FIELD_REQUIRED),
    FIELD(UseQuery, since, "since", codec_timestamp, 0),
    FIELD(UseQuery, drain, "drainConfig", drain_config_codec, 0),
    FIELD(UseQuery, protected_pods, "protectedPods", selector_list_codec, 0),
    {},
};
const Codec use_query_codec = CODEC_STRUCT(UseQuery, query_fields);
const Codec use_query_list_codec = CODEC_LIST(use_query_codec);

static const Field cost_fields[] = {
    FIELD(VisitCost, idle_time, "idleGPUTime", codec_duration, 0),
    FIELD(VisitCost, idle_gpus, "idleGPUs", codec_unsigned, 0),
    FIELD(VisitCost, since, "since", codec_timestamp, 0),
    FIELD(VisitCost, evicted_gpus, "evictedGPUs", codec_unsigned, 0),
    FIELD(VisitCost, evicted_jobs, "evictedJobs", codec_string_list, 0),
    {},
};
const Codec visit_cost_codec = CODEC_STRUCT(VisitCost, cost_fields);

const NodeUse *node_uses_find(const NodeUseList *uses, const char *resource) {
    LIST_FOREACH(use, *uses)
        if (streq(use->resource, resource))
            return use;
    return NULL;
}

UseQuery use_query_new(const char *resource, const Revision *revision, const SelectorList *shared) {
    UseQuery query = { xstrdup(resource) };

    codec_copy(&drain_config_codec, &query.drain, &revision->drain);
    codec_copy(&selector_list_codec, &query.protected_pods, shared);
    if (!selector_is_empty(&revision->protected_pods))
        codec_copy(&selector_codec, LIST_ADD(&query.protected_pods), &revision->protected_pods);
    return query;
}

bool pod_runs_job(const Pod *pod) {
    if (pod->slurm != SLURM_NONE)
        return pod->slurm == SLURM_BUSY;
    return pod->gpus > 0 || pod->gang;
}

unsigned pod_gpus_in_use(const Pod *pod) {
    return pod->active && !pod->terminating && pod_runs_job(pod) ? pod->gpus : 0;
}

char *job_name(const char *namespace, const char *pod, const char *gang) {
    return xasprintf("%s/%s", namespace, gang ?: pod);
}

Occupancy blocker_occupancy(const char *reason) {
    if (!reason)
        return OCCUPANCY_EVICTABLE;
    if (reason_is_named(REASON_UNMANAGED_POD, reason) || reason_is_named(REASON_EMPTY_DIR, reason) ||
        reason_is_named(REASON_POD_TERMINATING, reason))
        return OCCUPANCY_STUCK;
    return OCCUPANCY_IN_USE;
}

/* Why a drain would wait for the pod, or REASON_NONE. */
static Reason pod_find_obstacle(const Pod *pod, PodClass class, const UseQuery *query,
                                const StringList *refused) {
    LIST_FOREACH(selector, query->protected_pods)
        if (pod_is_protected(pod, selector))
            return REASON_PROTECTED_POD;

    if (class == POD_SKIPPED)
        return REASON_NONE;
    if (class == POD_UNMANAGED)
        return REASON_UNMANAGED_POD;
    if (class == POD_HAS_DATA)
        return REASON_EMPTY_DIR;
    if (pod->slurm == SLURM_BUSY && !query->drain.disable_eviction)
        return REASON_DISRUPTION_BUDGET;

    _cleanup_free_ char *name = job_name(pod->namespace, pod->name, NULL);
    if (!string_list_contains(refused, name))
        return REASON_NONE;
    return class == POD_LEAVING ? REASON_POD_TERMINATING : REASON_EVICTION_REFUSED;
}

static NodeJob *use_ensure_job(NodeUse *use, const Pod *pod) {
    LIST_FOREACH(job, use->jobs)
        if (pod->gang && streq(job->gang, pod->gang) && streq(job->namespace, pod->namespace))
            return job;

    NodeJob *job = LIST_ADD(&use->jobs);
    *job = (NodeJob){ xstrdup(pod->namespace), xstrdup(pod->name), xstrdup(pod->gang), .ends = pod->ends };
    return job;
}

/* The result must not depend on the order of the pods, or it would be reported again for no change. */
static void job_add_pod(NodeJob *job, const Pod *pod, Reason obstacle) {
    const char *blocks = obstacle == REASON_NONE ? NULL : reason_name(obstacle);
    int order = CMP(blocker_occupancy(blocks), blocker_occupancy(job->blocks)) ?: strcmp(job->pod, pod->name);

    job->gpus += pod->gpus;
    job->start = MAX(job->start, pod->start);
    job->ends = job->ends && pod->ends ? MAX(job->ends, pod->ends) : 0;
    if (order < 0)
        return;

    string_set(&job->pod, pod->name);
    string_set(&job->blocks, blocks);
}

static int job_compare(const void *a, const void *b) {
    const NodeJob *first = a, *second = b;

    return CMP(blocker_occupancy(second->blocks), blocker_occupancy(first->blocks))
               ?: CMP(second->gpus, first->gpus)
               ?: strcmp(first->namespace, second->namespace) ?: strcmp(first->pod, second->pod);
}

NodeUse node_use_find(const UseQuery *query, const PodArray *pods, const StringList *refused) {
    NodeUse use = { xstrdup(query->resource) };

    LIST_FOREACH(pod, *pods) {
        /* A stage pod of the previous operator is told by its labels alone. */
        PodClass class = pod_classify(pod, &query->drain, pod->namespace);
        Reason obstacle = pod_find_obstacle(pod, class, query, refused);

        if (obstacle == REASON_NONE && (class != POD_REMOVABLE || !pod_runs_job(pod)))
            continue;
        job_add_pod(use_ensure_job(&use, pod), pod, obstacle);
        use.gpus += pod->gpus;
    }

    LIST_SORT(&use.jobs, job_compare);
    while (use.jobs.n > NODE_JOBS_MAX)
        codec_done(&job_codec, &use.jobs.items[--use.jobs.n]);
    return use;
}

Occupancy node_use_occupancy(const NodeUse *use) {
    Occupancy occupancy = OCCUPANCY_FREE;

    LIST_FOREACH(job, use->jobs)
        occupancy = MAX(occupancy, blocker_occupancy(job->blocks));
    return occupancy;
}

bool node_use_is_idle(const NodeUse *use) {
    LIST_FOREACH(job, use->jobs)
        if (job->gpus > 0 || job->gang || !reason_is_named(REASON_EVICTION_REFUSED, job->blocks))
            return false;
    return true;
}

usec_t node_use_free_at(const NodeUse *use) {
    usec_t last = 0;

    LIST_FOREACH(job, use->jobs)
        if (job->blocks)
            last = MAX(last, job->ends ?: USEC_INFINITY);
    return last;
}

static void job_describe(char **text, const NodeJob *job) {
    _cleanup_free_ char *name = job_name(job->namespace, job->pod, job->gang);
    _cleanup_free_ char *printable = string_printable(name, strlen(name));
    _cleanup_(string_list_done) StringList notes = {};

    if (job->gpus > 0)
        string_list_addf(&notes, "%u GPU%s", job->gpus, job->gpus == 1 ? "" : "s");
    if (reason_is_named(REASON_PROTECTED_POD, job->blocks))
        string_list_add(&notes, "protected");
    else if (reason_is_named(REASON_UNMANAGED_POD, job->blocks))
        string_list_add(&notes, "no controller");
    else if (reason_is_named(REASON_EMPTY_DIR, job->blocks))
        string_list_add(&notes, "has an emptyDir");
    else if (reason_is_named(REASON_POD_TERMINATING, job->blocks))
        string_list_add(&notes, "stuck terminating");
    else if (job->blocks)
        string_list_add(&notes, "its eviction is refused");
    if (job->ends)
        string_list_addf(&notes, "ends by %s", timestamp_format(usec_whole_seconds(job->ends)).text);

    _cleanup_free_ char *details = string_list_join(&notes, ", ");
    string_append(text, "%s%s", *text ? ", " : "", printable);
    if (notes.n > 0)
        string_append(text, " (%s)", details);
}

char *node_use_describe(const NodeUse *use) {
    char *text = NULL;

    for (size_t i = 0; i < use->jobs.n && i < JOBS_DESCRIBED_MAX; i++)
        job_describe(&text, &use->jobs.items[i]);
    if (use->jobs.n > JOBS_DESCRIBED_MAX)
        string_append(&text, " and %zu%s more", use->jobs.n - JOBS_DESCRIBED_MAX,
                      use->jobs.n >= NODE_JOBS_MAX ? " or" : "");
    return text ?: xstrdup("no job");
}

/* The clock may have been set back. */
static usec_t visit_cost_idle_time(const VisitCost *cost, usec_t wall) {
    usec_t recent;

    if (__builtin_mul_overflow(wall - MIN(cost->since, wall), cost->idle_gpus, &recent))
        return cost->idle_time;
    return usec_add(cost->idle_time, recent);
}

void visit_cost_set_idle(VisitCost *cost, unsigned gpus, usec_t wall) {
    if (gpus == cost->idle_gpus)
        return;

    cost->idle_time = MIN(visit_cost_idle_time(cost, wall), (usec_t) INT64_MAX / 1000);
    cost->idle_gpus = gpus;
    cost->since = gpus > 0 ? wall : 0;
}

double visit_cost_gpu_hours(const VisitCost *cost, usec_t wall) {
    return (double) usec_add(visit_cost_idle_time(cost, wall), cost->evicted_gpus * EVICTION_LOSS) /
           USEC_PER_HOUR;
}
