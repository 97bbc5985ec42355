/* The simulation's rows of the table of jobs. They model the calls that agent/jobs makes. Which jobs run, the
 * preconditions of a drain and the patches of the cordon are the real code. */
#include "agent/cluster/marks.h"
#include "agent/cluster/mirror.h"
#include "agent/core/precondition.h"
#include "agent/core/release.h"
#include "tests/sim/world.h"

#define FACTS_AGE_MAX SECONDS(20)

/* One struct serves every type of job. It lasts until the run ends, since a late write may still point to it.
 */
typedef struct SimJob {
    Machine *machine;
    JobState state; /* It borrows what it points to. */

    /* A job is a chain of calls, which begins again after a failure. */
    Handler *begin;
    Call *call;
    Alarm alarm;
    unsigned failures;

    /* Copied from the request. */
    const char *package;
    Grant grant;
    unsigned resource; /* Of the check, or else of the grant, like the next. */
    const Resource *manifest;
    int64_t serial;
    char *node_uid;
    CordonClaim claim;

    /* Only for a drain. */
    bool evicts;
    bool if_idle;
    bool was_refused;
    bool has_waited;
    usec_t since; /* These two are as in agent/jobs/drain.c. */
    usec_t read_at;
    PreconditionFacts facts; /* Borrowed. */
    Wait refusal;

    Release release;  /* Only for an uncordon. */
    ImageQuery image; /* Only for an image. */
    OwnNode node;     /* Only for the cordon. Borrowed. */
} SimJob;

typedef struct CordonBody {
    json_t *patch;
    const char *version;
    char boot_id[24];
} CordonBody;

static SimJob *job_new(Machine *machine, const JobRequest *request, Handler *begin) {
    const Record *record = request->record;
    SimJob *job = keep(sizeof(SimJob), NULL);

    *job = (SimJob){
        .machine = machine,
        .begin = begin,
        .package = request->package ? package_names[index_of(request->package)] : NULL,
        .serial = record->serial,
        .node_uid = xstrdup(record->node_uid),
    };
    if (record->grant)
        codec_copy(&grant_codec, &job->grant, record->grant);
    if (record->grant || record->check) {
        Subject subject = record_subject(record, NULL);

        job->resource = index_of(subject.resource);
        job->manifest = subject.revision_name ? manifest_of(subject.revision_name) : NULL;
    }
    codec_copy(&cordon_claim_codec, &job->claim, &record->cordon);
    return job;
}

static void job_cancel(void *userdata) {
    SimJob *job = userdata;

    call_abandon(&job->call);
    alarm_cancel(&job->alarm);
    grant_done(&job->grant);
    free(job->node_uid);
    cordon_claim_done(&job->claim);
    wait_done(&job->refusal);
    release_done(&job->release);
}

static JobState job_result(const void *job) {
    return ((const SimJob *) job)->state;
}

static JobState machine_job_state(const Machine *machine, JobType type, const char *package) {
    const SimJob *job = jobs_find(&machine->agent.loop.jobs, type, package);

    return job ? job->state : (JobState){};
}

bool jobs_have_env(const Machine *machine, const char *package) {
    return machine_job_state(machine, JOB_ENV, package).input.state == INPUT_READY;
}

bool jobs_have_found_pods(const Machine *machine) {
    return machine_job_state(machine, JOB_DRAIN, NULL).drain.found_pods;
}

const OwnNode *jobs_watched_node(const Machine *machine) {
    return machine_job_state(machine, JOB_CORDON, NULL).node;
}

static void job_get(SimJob *job, Collection collection, const char *name, void (*on_reply)(Call *call)) {
    job->call = call_start(
        &(Call){ &job->machine->agent.client, collection, name, .on_reply = on_reply, .userdata = job });
}

static void job_finish(SimJob *job) {
    job->state.done = true;
    job->state.wait = (Wait){};
    agent_wake(job->machine);
}

static void job_retry(SimJob *job, Reason reason, const char *message) {
    if (!wait_is(&job->state.wait, reason))
        agent_wake(job->machine);
    job->state.wait = wait_borrow(reason, message);
    alarm_set(&job->alarm, draw_time(1000, 30000), job->begin, job);
}

/* Returns whether the call has failed, in which case its job will begin again. */
static bool call_failed(const Call *call) {
    SimJob *job = call->userdata;

    if (call->result == -ESTALE)
        alarm_set(&job->alarm, 0, job->begin, job);
    else if (call->result < 0)
        job_retry(job, REASON_API_UNREACHABLE, "a call has failed");
    return call->result < 0;
}

static OwnNode own_node_from(const Object *object) {
    if (!object)
        return (OwnNode){};

    const Metadata *metadata = &object->node.metadata;
    OwnNode node = { metadata->name,
                     metadata->uid,
                     metadata->resource_version,
                     metadata->labels,
                     metadata->annotations,
                     object->node.unschedulable,
                     { (char *) string_map_get(&metadata->annotations, CORDONED_BY) } };

    health_fill_own_node(&object->node, &node);
    return node;
}

static int cordon_store(Call *call, const Object *object) {
    const CordonBody *body = call->body;
    Machine *machine = ((SimJob *) call->userdata)->machine;
    const json_t *cordon = json_at(body->patch, "spec.unschedulable"), *value;
    const char *key;

    int r = store_check(object, body->version);
    if (r < 0)
        return r;

    Object *draft = store_edit(object);
    json_object_foreach(json_at(body->patch, "metadata.annotations"), key, value)
        string_map_set(&draft->node.metadata.annotations, key, json_string_value(value));
    if (cordon)
        draft->node.unschedulable = json_is_true(cordon);
    if (!draft->node.unschedulable)
        string_map_set(&draft->node.metadata.annotations, CORDONED_BY, NULL);
    health_on_node_write(machine, &object->node, &draft->node, body->boot_id);
    store_commit(draft, machine->name);

    if (object->node.unschedulable && !draft->node.unschedulable &&
        (machine->foreign_cordon || node_has_hold(&draft->node, NULL)))
        violation("no one else's cordon is lifted", "%s has uncordoned its Node", machine->name);
    return 0;
}

static void cordon_body_done(void *userdata) {
    json_decref(((CordonBody *) userdata)->patch);
}

static void job_patch_node(SimJob *job, const OwnNode *node, json_t *patch, void (*on_reply)(Call *call)) {
    CordonBody *body = keep(sizeof(CordonBody), cordon_body_done);
    Machine *machine = job->machine;

    *body = (CordonBody){ patch, node->resource_version };
    memcpy(body->boot_id, machine->boot_id, sizeof(body->boot_id));
    job->call = call_start(&(Call){ &machine->agent.client, COLLECTION_NODES, machine->name, cordon_store,
                                    body, on_reply, job });
}

static void drain_wait_for_pods(SimJob *job) {
    Machine *machine = job->machine;

    if (!TAKE_AND_SET(job->state.drain.found_pods, true))
        agent_wake(machine);
    if (job->evicts)
        pods_evict(machine);
    job_retry(job, REASON_DRAINING, "pods are still there");

    /* The watch on the pods tells the drain when they have gone. */
    if (alarm_is_set(&machine->pods_alarm) && machine->pods_alarm.at < job->alarm.at)
        alarm_set(&job->alarm, time_until(machine->pods_alarm.at), job->begin, job);
}

static bool drain_is_held(SimJob *job) {
    if (!world.workloads.present || !job->evicts)
        return false;

    agent_wake(job->machine);
    return workloads_hold_drain(job->machine, &job->state.drain, job->if_idle, job->was_refused);
}

static void drain_on_pods(Call *call) {
    SimJob *job = call->userdata;

    if (call_failed(call))
        return;

    if (now() - job->read_at > FACTS_AGE_MAX)
        job_retry(job, REASON_API_UNREACHABLE, "the answers are too old");
    else if (drain_is_held(job))
        job_retry(job, REASON_PROTECTED_PODS, "jobs are still there");
    else if (job->machine->has_pods)
        drain_wait_for_pods(job);
    else
        job_finish(job);
}

/* The store holds no pods, but the call that lists them can be slow or fail like any other. */
static void drain_list_pods(SimJob *job) {
    job_get(job, COLLECTION_NODES, job->machine->name, drain_on_pods);
}

static void drain_on_cordoned(SimJob *job) {
    job->state.drain.cordoned = true;
    agent_wake(job->machine);
    drain_list_pods(job);
}

static void drain_on_cordon_written(Call *call) {
    if (!call_failed(call))
        drain_on_cordoned(call->userdata);
}

static void drain_place_cordon(SimJob *job) {
    _cleanup_free_ char *key = key_new(job->grant.kind, "cordon", job->grant.resource);
    const OwnNode *node = &job->facts.node;
    bool foreign = cordon_is_foreign(node, &job->claim);

    job->machine->health.had_foreign_cordon |= foreign;
    job->state.drain.unclaimed = NULL;
    if (!foreign && !string_list_contains(&job->claim.holds, key)) {
        job->state.drain.unclaimed = node;
        agent_wake(job->machine);
        return;
    }

    json_t *cordon = foreign ? NULL : cordon_place_patch(node, &job->claim, &(StringList){ &key, 1 });
    json_t *patch = marks_add(cordon, node, job->grant.resource);
    if (patch)
        job_patch_node(job, node, patch, drain_on_cordon_written);
    else
        drain_on_cordoned(job);
}

static void drain_judge(SimJob *job, OwnNode node) {
    job->facts.node = node;
    if (!preconditions_hold(&job->facts, &job->grant, job->serial, job->node_uid, &job->refusal)) {
        reached("a fresh read forbids a drain");

        /* The former wait may point to the former refusal, which has been freed. */
        job->state.wait = (Wait){};
        job_retry(job, wait_reason(&job->refusal), job->refusal.message);
        return;
    }

    if (!job->state.drain.cordoned)
        drain_place_cordon(job);
    else if (job->facts.node.unschedulable)
        drain_list_pods(job);
    else
        job_retry(job, REASON_DRAIN_BLOCKED, CORDON_LIFTED_MESSAGE);
}

static void drain_on_node(Call *call) {
    if (!call_failed(call))
        drain_judge(call->userdata, own_node_from(call->object));
}

/* The watch may lag, but it is no older than the agent's own writes. */
static void drain_read_node(SimJob *job) {
    const Watch *watch = &job->machine->agent.node_watch;
    const OwnNode *node = jobs_watched_node(job->machine);

    if (!node || !job->state.drain.cordoned || watch->listed_at <= job->since) {
        job_get(job, COLLECTION_NODES, job->machine->name, drain_on_node);
        return;
    }

    reached("a drain takes its Node from the watch");
    job->read_at = MIN(job->read_at, watch->listed_at);
    drain_judge(job, *node);
}

static void drain_on_assignment(Call *call) {
    SimJob *job = call->userdata;

    if (call_failed(call))
        return;

    job->facts.serial = call->object ? call->object->assignment.spec.serial : 0;
    drain_read_node(job);
}

static void drain_on_resource(Call *call) {
    SimJob *job = call->userdata;
    const AssignmentClient *client = &job->machine->agent.assignment_client;
    const Metadata *metadata = call->object ? &call->object->resource.metadata : &(Metadata){};
    usec_t confirmed_at = MAX(client->written_at, client->watch.listed_at);

    if (call_failed(call))
        return;

    job->facts.resource = (PreconditionResource){ metadata->uid, metadata->deleted ? (char *) "set" : NULL,
                                                  metadata->annotations };
    if (client->listing || client->wait.reason || confirmed_at <= job->since) {
        job_get(job, COLLECTION_ASSIGNMENTS, job->machine->name, drain_on_assignment);
        return;
    }

    job->facts.serial = client->assignment ? client->assignment->assignment.spec.serial : 0;
    job->read_at = MIN(job->read_at, confirmed_at);
    drain_read_node(job);
}

static void drain_begin(void *userdata) {
    SimJob *job = userdata;

    job->read_at = now();
    job->since = now() - (TAKE_AND_SET(job->has_waited, true) ? 0 : MIN(now(), MIRROR_AGE_MAX_USEC));
    if (job->evicts)
        job_get(job, (Collection) job->grant.kind, resource_names[index_of(job->grant.resource)],
                drain_on_resource);
    else
        drain_list_pods(job);
}

static void drain_check_fitness(const SimJob *job, const JobRequest *request) {
    const Machine *machine = job->machine;

    if (!job->evicts || record_find(request->record, request->needs->drain_resource)->cordoned)
        return;

    Fitness fitness = machine_job_state(machine, JOB_FITNESS, NULL).fitness;
    if (fitness.for_stages.state != INPUT_READY)
        violation("a host is judged before it is cordoned", "%s asks for a drain, and is not known to be fit",
                  machine->name);
}

static void *drain_start(void *machine, const JobRequest *request) {
    SimJob *job = job_new(machine, request, drain_begin);
    const Progress *progress = record_find(request->record, request->needs->drain_resource);

    job->evicts = request->needs->drain == DRAIN_EVICT;
    job->if_idle = job->grant.if_idle && progress->returnable;
    job->was_refused = progress->yielding.refused_pods.n > 0;
    job->state.drain.cordoned = progress->cordoned;
    drain_check_fitness(job, request);
    drain_begin(job);
    return job;
}

static JobState drain_result(const void *userdata) {
    JobState state = job_result(userdata);

    state.drain.cleared = state.done;
    state.drain.wait = state.wait;
    return state;
}

static void drain_update(void *userdata, const JobRequest *request) {
    SimJob *job = userdata;

    drain_check_fitness(job, request);
    if (codec_identical(&cordon_claim_codec, &job->claim, &request->record->cordon))
        return;

    codec_copy(&cordon_claim_codec, &job->claim, &request->record->cordon);
    if (job->state.drain.unclaimed)
        drain_place_cordon(job);
}

static void uncordon_on_written(Call *call) {
    if (!call_failed(call))
        job_finish(call->userdata);
}

static void uncordon_on_node(Call *call) {
    SimJob *job = call->userdata;
    const OwnNode node = own_node_from(call->object);

    if (call_failed(call))
        return;

    json_t *patch = NULL;
    if (!release_patch(&job->release, &node, &patch)) {
        reached("a fresh read forbids an uncordon");
        job->state.refused = true;
        agent_wake(job->machine);
    } else if (patch)
        job_patch_node(job, &node, patch, uncordon_on_written);
    else
        job_finish(job);
}

static void uncordon_begin(void *userdata) {
    SimJob *job = userdata;

    job_get(job, COLLECTION_NODES, job->machine->name, uncordon_on_node);
}

static void *uncordon_start(void *machine, const JobRequest *request) {
    SimJob *job = job_new(machine, request, uncordon_begin);
    const OwnNode *node = jobs_watched_node(machine);
    json_t *patch = NULL;

    job->release = release_from_record(request->record, request->needs->uncordon);
    if (node && release_patch(&job->release, node, &patch) && patch)
        job_patch_node(job, node, patch, uncordon_on_written);
    else
        uncordon_begin(job);
    return job;
}

static void survey_on_listed(Call *call) {
    if (!call_failed(call))
        job_finish(call->userdata);
}

/* The store holds none of those objects either. */
static void survey_begin(void *userdata) {
    SimJob *job = userdata;

    job_get(job, COLLECTION_NODES, job->machine->name, survey_on_listed);
}

static void *survey_start(void *machine, const JobRequest *request) {
    SimJob *job = job_new(machine, request, survey_begin);

    survey_begin(job);
    return job;
}

static JobState survey_result(const void *userdata) {
    static char *volume = (char *) "volume";
    static const StringList attachments[] = { {}, { &volume, 1 } };
    static const DeviceSliceList slices = {};
    const SimJob *job = userdata;

    if (!job->state.done)
        return (JobState){ .survey.wait = job->state.wait };

    const Machine *machine = job->machine;
    return (JobState){ .survey = { &slices, workloads_pods(job->machine),
                                   &attachments[now() < machine->health.attached_until],
                                   .unplaced = workloads_unplaced(machine) } };
}

static void revision_on_read(Call *call) {
    SimJob *job = call->userdata;

    if (call_failed(call))
        return;
    if (!call->object) {
        job_retry(job, REASON_REVISION_UNAVAILABLE, "the revision does not exist");
        return;
    }

    job->state.revision = &job->manifest->revision;
    job_finish(job);
}

static void revision_begin(void *userdata) {
    SimJob *job = userdata;

    job_get(job, COLLECTION_REVISIONS, job->manifest->revision_name, revision_on_read);
}

static void *revision_start(void *machine, const JobRequest *request) {
    SimJob *job = job_new(machine, request, revision_begin);

    revision_begin(job);
    return job;
}

/* Starts a job that makes no calls, and has its first result after a moment. */
static SimJob *job_start_soon(Machine *machine, const JobRequest *request, Handler *begin) {
    SimJob *job = job_new(machine, request, begin);

    alarm_set(&job->alarm, draw_time(1, 500), begin, job);
    return job;
}

static int job_defect(const SimJob *job) {
    bool applies = defect_applies(job->machine, job->resource, index_of(job->package));

    return applies ? (int) world.defect.type : DEFECT_NONE;
}

static void job_set_input(SimJob *job, Input input) {
    job->state.input = input;
    if (input.state == INPUT_FAILING || input.state == INPUT_PENDING)
        alarm_set(&job->alarm, draw_time(2000, 16000), job->begin, job);
    agent_wake(job->machine);

    if (machine_job_state(job->machine, JOB_IMAGE, job->package).input.state == INPUT_FAILING &&
        machine_job_state(job->machine, JOB_ENV, job->package).input.state == INPUT_FAILING)
        reached("two obstacles meet");
}

static const Package *job_package(const SimJob *job) {
    return revision_find(&job->manifest->revision, job->package);
}

static void image_begin(void *userdata) {
    SimJob *job = userdata;

    job_set_input(job, image_fetch(&job->image, job_defect(job)));
}

static const char *string_keep(const char *text) {
    return text ? memcpy(keep(strlen(text) + 1, NULL), text, strlen(text) + 1) : NULL;
}

static void *image_start(void *machine, const JobRequest *request) {
    SimJob *job = job_start_soon(machine, request, image_begin);
    const Subject subject = record_subject(request->record, job->package);
    const Task *task = subject.task;
    _cleanup_free_ char *reference = package_reference(job_package(job));

    job->image = (ImageQuery){ job_package(job), string_keep(subject.digest),
                               task && streq(task->reference, reference) ? string_keep(task->digest) : NULL };
    return job;
}

static void env_begin(void *userdata) {
    SimJob *job = userdata;

    job_set_input(
        job, values_fetch(job->machine, job_package(job), job->manifest->revision_name, job_defect(job)));
}

static void *env_start(void *machine, const JobRequest *request) {
    return job_start_soon(machine, request, env_begin);
}

static void fitness_begin(void *userdata) {
    SimJob *job = userdata;
    Machine *machine = job->machine;
    const Input fit = { INPUT_READY };
    const Input unfit = { job->failures < world.limits.retries ? INPUT_FAILING : INPUT_INVALID,
                          .wait = wait_borrow(REASON_HOST_UNFIT, "the host is unfit") };

    bool no_stages = machine_has_defect(machine, DEFECT_UNFIT) || now() < machine->systemd_down_until;
    bool no_logind = machine_has_defect(machine, DEFECT_NO_LOGIND) || now() < machine->logind_down_until;
    job->state.fitness = (Fitness){ no_stages ? unfit : fit, no_stages || no_logind ? unfit : fit };
    machine->was_unfit |= no_stages || no_logind;

    if (job->state.fitness.for_reboot.state == INPUT_FAILING) {
        reached("a host is judged again");
        alarm_set(&job->alarm, world.limits.retry_delay << job->failures++, fitness_begin, job);
    }
    agent_wake(machine);
}

static void *fitness_start(void *machine, const JobRequest *request) {
    return job_start_soon(machine, request, fitness_begin);
}

static void cordon_on_node(const Object *object, void *userdata) {
    SimJob *job = userdata;

    job->node = own_node_from(object->gone ? NULL : object);
    job->state.node = object->gone ? NULL : &job->node;
}

static void cordon_on_delivered(void *userdata) {
    agent_wake(((SimJob *) userdata)->machine);
}

static void *cordon_start(void *userdata, const JobRequest *request) {
    Machine *machine = userdata;
    SimJob *job = job_new(machine, request, NULL);

    machine->agent.node_watch = (Watch){ &machine->agent.client, COLLECTION_NODES,    machine->name,
                                         cordon_on_node,         cordon_on_delivered, job };
    watch_open(&machine->agent.node_watch);
    return job;
}

static void cordon_cancel(void *userdata) {
    SimJob *job = userdata;

    watch_close(&job->machine->agent.node_watch);
    job_cancel(job);
}

/* The alarm is the pause between two writes. */
static void cordon_on_written(Call *call) {
    SimJob *job = call->userdata;

    job->call = NULL;
    alarm_set(&job->alarm, draw_time(125, 8000), agent_wake, job->machine);
}

static void cordon_update(void *userdata, const JobRequest *request) {
    SimJob *job = userdata;

    if (!request->needs->keep_cordon)
        return;
    assert(job->state.node);
    if (job->call || alarm_is_set(&job->alarm))
        return;

    json_t *patch = cordon_place_patch(&job->node, &request->record->cordon, &request->needs->holds);
    if (patch) {
        reached("a cordon or a hold is put right");
        job_patch_node(job, &job->node, patch, cordon_on_written);
    }
}

const JobTable sim_job_table = {
    [JOB_IMAGE] = &(const JobOps){ image_start, job_cancel, job_result },
    [JOB_ENV] = &(const JobOps){ env_start, job_cancel, job_result },
    [JOB_FITNESS] = &(const JobOps){ fitness_start, job_cancel, job_result },
    [JOB_CORDON] = &(const JobOps){ cordon_start, cordon_cancel, job_result, cordon_update },
    [JOB_DRAIN] = &(const JobOps){ drain_start, job_cancel, drain_result, drain_update },
    [JOB_REVISION] = &(const JobOps){ revision_start, job_cancel, job_result },
    [JOB_SURVEY] = &(const JobOps){ survey_start, job_cancel, survey_result },
    [JOB_UNCORDON] = &(const JobOps){ uncordon_start, job_cancel, job_result },
};
