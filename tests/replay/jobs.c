/* The agent's table of jobs on the fleet. Each does its work when the agent's step ends, and wakes the agent
 * if it has news. The rules for pods and the patches of the cordon are the real code. */
#include "agent/cluster/marks.h"
#include "agent/core/release.h"
#include "tests/replay/cores.h"

#define DIGEST "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

typedef struct ReplayJob {
    Machine *machine;
    JobState state;
    PodArray pods;
    EvictionList eviction_list;
    bool evicts_next; /* Drains that begin together list their pods before any of them evicts. */
} ReplayJob;

static void job_wake(const ReplayJob *job) {
    job->machine->wake_at = fleet.now;
}

static void *job_start(void *machine, const JobRequest *request) {
    ReplayJob *job = NEW(ReplayJob);

    job->machine = machine;
    job_wake(job);
    return job;
}

static void job_cancel(void *userdata) {
    ReplayJob *job = userdata;

    pod_array_done(&job->pods);
    eviction_list_done(&job->eviction_list);
    blocker_list_done(&job->state.drain.blockers);
    free(job);
}

static JobState job_result(const void *job) {
    return ((const ReplayJob *) job)->state;
}

/* Images, values, the host's fitness, the revision and the Node are there at once. */
static JobState instant_result(const void *userdata) {
    const ReplayJob *job = userdata;

    return (JobState){ .input = { INPUT_READY, DIGEST },
                       .fitness = { { INPUT_READY }, { INPUT_READY } },
                       .node = &job->machine->own,
                       .revision = server_revision() };
}

/* A pod shows what its job is, and nothing of how long it will run. Returns whether the pods are others. */
static bool job_list_pods(ReplayJob *job) {
    _cleanup_(pod_array_done) PodArray former = TAKE_STRUCT(job->pods);
    bool changed = false;

    LIST_FOREACH(entry, fleet.running) {
        const Share *share = job_share(*entry, job->machine->node);
        size_t number = (size_t) (*entry - fleet.jobs.items), i = job->pods.n;

        if (!share)
            continue;

        Pod *pod = LIST_ADD(&job->pods);
        *pod = (Pod){
            .namespace = xstrdup("jobs"),
            .name = xasprintf("job-%zu-%u-%u", number, (*entry)->evictions, share->node),
            .controller = xasprintf("job-%zu", number),
            .gang = (*entry)->shares.n > 1 ? xasprintf("job-%zu", number) : NULL,
            .gpus = share->gpus,
            .start = EPOCH + (*entry)->ends - (*entry)->duration,
            .active = true,
        };
        pod->uid = xstrdup(pod->name);
        if ((*entry)->protected)
            string_map_set(&pod->labels, PROTECTED_LABEL, "true");
        changed |= i >= former.n || !streq(former.items[i].uid, pod->uid);
    }
    return changed || former.n != job->pods.n;
}

static void survey_update(void *job, const JobRequest *request) {
    if (job_list_pods(job))
        job_wake(job);
}

static void *survey_start(void *machine, const JobRequest *request) {
    static const DeviceSliceList no_slices = {};
    static const StringList no_volumes = {};
    ReplayJob *job = job_start(machine, request);

    job->state.survey = (Survey){ &no_slices, &job->pods, &no_volumes };
    survey_update(job, request);
    return job;
}

/* Returns whether the node is cordoned. */
static bool drain_cordon(ReplayJob *job, const Record *record) {
    _cleanup_free_ char *key = key_new(KIND_NODEWRIGHT, "cordon", RESOURCE);
    const OwnNode *node = &job->machine->own;
    DrainFacts *drain = &job->state.drain;

    if (drain->cordoned)
        return true;

    job_wake(job);
    drain->unclaimed = string_list_contains(&record->cordon.holds, key) ? NULL : node;
    if (drain->unclaimed)
        return false;

    json_t *patch =
        marks_add(cordon_place_patch(node, &record->cordon, &(StringList){ &key, 1 }), node, RESOURCE);
    if (patch)
        server_patch_node(job->machine, patch);
    drain->cordoned = true;
    return true;
}

static void drain_evict(ReplayJob *job) {
    PodList pods = {};

    LIST_FOREACH(pod, job->pods)
        *LIST_ADD(&pods) = pod;
    eviction_list_add_listing(&job->eviction_list, &pods);
    free(pods.items);

    LIST_FOREACH(pod, job->eviction_list.pods)
        pod->removed = true;
    fleet_evict(job->machine->node);
    job->state.drain.gpus = 0;
    job->state.drain.cleared = true;
}

static void drain_update(void *userdata, const JobRequest *request) {
    const Progress *progress = record_find(request->record, RESOURCE);
    ReplayJob *job = userdata;
    DrainFacts *drain = &job->state.drain;
    Blocker blocker;

    if (drain->cleared || !drain_cordon(job, request->record))
        return;
    if (job->evicts_next) {
        job_wake(job);
        drain_evict(job);
        return;
    }
    if (!job_list_pods(job) && drain->listed)
        return;

    job_wake(job);
    drain->listed = true;
    drain->gpus = NODE_GPUS - job->machine->node->free;
    drain->found_job = request->record->grant->if_idle && progress->returnable && job->pods.n > 0;
    blocker_list_done(&drain->blockers);
    LIST_FOREACH(pod, job->pods)
        if (pod_find_protection(pod, &progress->revision.protected_pods, &(SelectorList){}, &blocker))
            *LIST_ADD(&drain->blockers) = blocker;

    job->evicts_next = drain->blockers.n == 0 && !drain->found_job;
}

static void *drain_start(void *machine, const JobRequest *request) {
    ReplayJob *job = job_start(machine, request);

    codec_copy(&eviction_list_codec, &job->eviction_list,
               &record_find(request->record, RESOURCE)->eviction_list);
    job->state.drain.eviction_list = &job->eviction_list;
    drain_update(job, request);
    return job;
}

static void *uncordon_start(void *machine, const JobRequest *request) {
    Release release = release_from_record(request->record, RESOURCE);
    ReplayJob *job = job_start(machine, request);
    json_t *patch = NULL;

    job->state.done = release_patch(&release, &job->machine->own, &patch);
    assert(job->state.done);
    if (patch)
        server_patch_node(job->machine, patch);
    release_done(&release);
    return job;
}

static const JobOps instant_ops = { job_start, job_cancel, instant_result };

const JobTable replay_job_table = {
    [JOB_IMAGE] = &instant_ops,
    [JOB_ENV] = &instant_ops,
    [JOB_FITNESS] = &instant_ops,
    [JOB_CORDON] = &instant_ops,
    [JOB_REVISION] = &instant_ops,
    [JOB_DRAIN] = &(const JobOps){ drain_start, job_cancel, job_result, drain_update },
    [JOB_SURVEY] = &(const JobOps){ survey_start, job_cancel, job_result, survey_update },
    [JOB_UNCORDON] = &(const JobOps){ uncordon_start, job_cancel, job_result },
};
