#include <stdio.h>

#include "agent/core/release.h"
#include "tests/unit/agent/world.h"

#define STEPS_MAX 2000

static const StepOps world_ops;
static const JobTable world_job_table;

World *world_new(void) {
    static const DeviceSliceList slices = {};
    static const PodArray pods = {};
    static const StringList names = {};
    static World world;

    world = (World){
        .loop = { &world_ops, &world, { &world_job_table, &world } },
        .record.format = RECORD_FORMAT,
        .limits = { .retries = 3,
                    .retry_delay = 10 * USEC_PER_SEC,
                    .stage_timeout = USEC_PER_HOUR,
                    .boot_wait = 5 * USEC_PER_MINUTE,
                    .silence = USEC_PER_HOUR },
        .assignment = { .name = xstrdup("node"),
                        .uid = xstrdup("assignment"),
                        .spec.node_uid = xstrdup("node-uid") },
        .fitness = { { INPUT_READY }, { INPUT_READY } },
        .survey = { &slices, &pods, &names, &names },
        .machine_id = "machine",
        .boot_id = "boot-0",
        .now = USEC_PER_SEC,
        .tag = "sha256:0",
        .verdict = CHECK_PASSED,
        .bad_image_reason = REASON_PULL_FAILED,
    };
    world_run(&world);
    return &world;
}

static void unit_end(StageUnit *unit, Outcome outcome) {
    unit->running = false;
    unit->result->outcome = outcome;
    if (outcome == OUTCOME_FAILED) {
        unit->result->exit_code = 143;
        string_set(&unit->result->message, "step run.sh exited with 143");
    }
}

StageUnit *world_held_unit(World *world) {
    LIST_FOREACH(unit, world->host.units)
        if (unit->running)
            return unit;
    ck_abort_msg("nothing is running");
    abort();
}

void world_end_held(World *world, Outcome outcome) {
    unit_end(world_held_unit(world), outcome);
    world->held = NULL;
}

void world_boot(World *world) {
    (void) snprintf(world->boot_id, sizeof(world->boot_id), "boot-%u", ++world->boots);
    world->now = USEC_PER_SEC;
    world->host.shutting_down = false;
    world->host.shutdown_at = 0;
    string_set(&world->host.reboot_refusal, NULL);
    LIST_FOREACH(unit, world->host.units)
        unit->running = false;
}

static void world_start_attempt(void *userdata, const Progress *progress, const Task *task,
                                const Action *action) {
    World *world = userdata;
    const Attempt *attempt = task->attempt;
    _cleanup_free_ char *name = xasprintf("%s:%s", action->package, stage_to_string(attempt->stage));
    _cleanup_free_ char *services = string_list_join(&action->interrupt.services, ",");

    if (stage_is_interrupt(attempt->stage)) {
        world->resumed = action->resume;
        LIST_FOREACH(other, world->host.units)
            ck_assert_msg(!other->running, "%s started beside %s", name, other->name);
    }

    LIST_FOREACH(other, world->host.units)
        ck_assert_msg(!other->running || !strstr(other->name, "-check-"), "%s started beside a check", name);

    StageUnit *unit = LIST_ADD(&world->host.units);
    unit->name = xstrdup(attempt->unit);
    if (streq(name, world->unstartable)) {
        unit->ending = xstrdup("no room for a unit");
        return;
    }

    const char *last_image = world->images.n > 0 ? world->images.items[world->images.n - 1] : NULL;
    if (!stage_is_interrupt(attempt->stage) && !streq(last_image, task->digest))
        string_list_add(&world->images, task->digest);

    string_list_addf(&world->trace, *services ? "%s(%s)" : "%s%s", name, services);
    unit->running = true;
    unit->result = NEW(JobResult);
    *unit->result = (JobResult){ .step = xstrdup("run.sh"), .exit_code = -1 };
    unit->result->refuted = world->refutes;
    unit->result->skipped = world->skips;
    if (!streq(name, world->held))
        unit_end(unit, streq(name, world->failing) ? OUTCOME_FAILED : OUTCOME_SUCCEEDED);
    if (attempt->stage == STAGE_APPLY && world->apply_cures)
        world->verdict = CHECK_PASSED;
}

static void world_start_check(void *userdata, const Check *check, const Action *action) {
    static const Outcome outcomes[] = { [CHECK_PASSED] = OUTCOME_SUCCEEDED,
                                        [CHECK_FAILED] = OUTCOME_FAILED,
                                        [CHECK_ERROR] = OUTCOME_FAILED,
                                        [CHECK_MISSING] = OUTCOME_NO_CHECK };
    World *world = userdata;
    _cleanup_free_ char *name = xasprintf("%s:check", check->package);

    LIST_FOREACH(other, world->host.units)
        ck_assert_msg(!other->running, "%s started beside %s", name, other->name);

    StageUnit *unit = LIST_ADD(&world->host.units);
    unit->name = xstrdup(check->unit);
    if (streq(name, world->unstartable)) {
        unit->ending = xstrdup("no room for a unit");
        return;
    }

    string_list_add(&world->trace, name);
    unit->running = true;
    unit->result = NEW(JobResult);
    *unit->result =
        (JobResult){ .mode = xstrdup("apply-check"), .step = xstrdup("check.sh"), .exit_code = -1 };
    if (streq(name, world->held))
        return;

    unit->running = false;
    unit->result->outcome = outcomes[world->verdict];
    unit->result->refuted = world->verdict == CHECK_FAILED;
    unit->result->message = xasprintf("check.sh says %s", check_verdict_to_string(world->verdict));
}

static void world_reboot(void *userdata, const Progress *progress, const Task *task) {
    World *world = userdata;

    ck_assert_msg(world->cordoned || world->record.local, "rebooted with no cordon");
    LIST_FOREACH(unit, world->host.units)
        ck_assert_msg(!unit->running, "rebooted under %s", unit->name);

    string_list_add(&world->trace, world->refusal ? "refused" : "reboot");
    string_set(&world->host.reboot_refusal, world->refusal);
    world->host.shutting_down = !world->refusal;
    if (!world->refusal && !world->slow_shutdown)
        world_boot(world);
}

/* A job's result follows the world, so a test can change it while the job runs. */
typedef struct WorldJob {
    World *world;
    char *package;
    bool evicts;
    char *digest;
    Release release;
    bool refused; /* That is final, unlike the other results. */
} WorldJob;

static void *job_start(void *world, const JobRequest *request) {
    WorldJob *job = NEW(WorldJob);

    *job = (WorldJob){ world, xstrdup(request->package), request->needs->drain == DRAIN_EVICT };
    return job;
}

static void *image_start(void *world, const JobRequest *request) {
    WorldJob *job = job_start(world, request);

    job->digest = xstrdup(record_subject(request->record, job->package).digest ?: job->world->tag);
    return job;
}

static void job_cancel(void *userdata) {
    WorldJob *job = userdata;

    release_done(&job->release);
    free(job->digest);
    free(job->package);
    free(job);
}

static Wait wait_borrow(Reason reason, const char *message) {
    return (Wait){ (char *) reason_name(reason), (char *) message };
}

static JobState image_result(const void *userdata) {
    const WorldJob *job = userdata;
    const World *world = job->world;

    if (streq(job->package, world->bad_package))
        return (
            JobState){ .input = { INPUT_INVALID, NULL, wait_borrow(REASON_INVALID_PACKAGE, "no steps") } };
    if (streq(job->package, world->bad_image))
        return (JobState){ .input = { world->bad_image_state, NULL,
                                      wait_borrow(world->bad_image_reason, "not found") } };
    return (JobState){ .input = { INPUT_READY, job->digest, .artifact = world->artifacts,
                                  .unresolved = world->unresolved, .stepless = world->stepless } };
}

static JobState env_result(const void *userdata) {
    const WorldJob *job = userdata;

    if (job->world->values_unsent)
        return (JobState){ .input.wait = wait_borrow(REASON_VALUES_UNSENT, "no box") };
    if (streq(job->package, job->world->missing_value))
        return (JobState){ .input = { INPUT_FAILING, NULL, wait_borrow(REASON_VALUE_MISSING, "no Secret") } };
    return (JobState){ .input.state = INPUT_READY };
}

static JobState fitness_result(const void *job) {
    return (JobState){ .fitness = ((const WorldJob *) job)->world->fitness };
}

/* Unless a test gives one, the Node is cordoned with a hold for as long as the agent wants that. */
static const OwnNode *world_fill_node(const World *world, OwnNode *node, bool fresh) {
    static Condition ready = { (char *) "Ready", (char *) "True" };
    static OwnNode standard = { .name = (char *) "node", .unschedulable = true };
    bool current = fresh || !world->watch_lags;

    string_map_set(&standard.annotations, API_GROUP "/cordon_" WORLD_RESOURCE, "true");
    string_set(&standard.uid, world->record.node_uid);
    codec_copy(&own_node_codec, node, world->node ?: &standard);

    string_set(&node->boot_id, world->kubelet_boot_id ?: world->boot_id);
    codec_copy(&condition_codec, LIST_ADD(&node->conditions), &ready);
    string_map_set(&node->allocatable, "nvidia.com/gpu", world->gpus);
    string_map_set(&node->annotations, "quarantineHealthEvent", current && world->quarantined ? "x" : NULL);
    string_map_set(&node->annotations, ANNOTATION_ACCEPT_HEALTH, current && world->accepted ? "true" : NULL);
    return node;
}

static JobState cordon_result(const void *job) {
    World *world = ((const WorldJob *) job)->world;

    return (JobState){ .node = world->api_down ? NULL : world_fill_node(world, &world->shown, false) };
}

static JobState survey_result(const void *job) {
    const World *world = ((const WorldJob *) job)->world;

    return world->api_down ? (JobState){} : (JobState){ .survey = world->survey };
}

static JobState revision_result(const void *job) {
    const World *world = ((const WorldJob *) job)->world;

    return (JobState){ .revision = world->api_down ? NULL : &world->revision };
}

static JobState drain_result(const void *userdata) {
    const WorldJob *job = userdata;
    World *world = job->world;

    if (world->api_down)
        return (JobState){};
    if (job->evicts && !TAKE_AND_SET(world->cordoned, true))
        string_list_add(&world->trace, "drain");

    bool unclaimed = job->evicts && !world->node && !world->record.visit.baseline;
    if (unclaimed) {
        world_fill_node(world, &world->before_cordon, true);
        world->before_cordon.unschedulable = false;
    }

    const DrainFacts drain = {
        .unclaimed = unclaimed ? &world->before_cordon : NULL,
        .eviction_list = world->eviction_list,
        .cleared = !world->pods_stay,
        .cordoned = world->cordoned,
        .found_pods = world->pods_stay,
        .listed = true,
        .found_job = world->pods_stay && world->record.grant && world->record.grant->if_idle,
        .gpus = world->pods_stay ? world->gpus_in_use : 0,
        .blockers = { &world->blocker, world->pods_stay && world->blocker.reason },
        .wait = wait_borrow(REASON_DRAIN_BLOCKED, "default/db is still there"),
    };
    return (JobState){ .drain = drain };
}

static void *uncordon_start(void *world, const JobRequest *request) {
    WorldJob *job = job_start(world, request);

    job->release = release_from_record(request->record, request->needs->uncordon);
    return job;
}

static JobState uncordon_result(const void *userdata) {
    _cleanup_(own_node_done) OwnNode node = {};
    _cleanup_json_ json_t *patch = NULL;
    WorldJob *job = (WorldJob *) userdata;
    World *world = job->world;

    if (world->api_down)
        return (JobState){};
    if (!world->cordoned)
        return (JobState){ .done = true };

    job->refused = job->refused || !release_patch(&job->release, world_fill_node(world, &node, true), &patch);
    if (job->refused)
        return (JobState){ .refused = true };

    world->cordoned = false;
    string_list_add(&world->trace, job->release.keeps_cordon ? "let-go" : "uncordon");
    return (JobState){ .done = true };
}

static const JobTable world_job_table = {
    [JOB_IMAGE] = &(const JobOps){ image_start, job_cancel, image_result },
    [JOB_ENV] = &(const JobOps){ job_start, job_cancel, env_result },
    [JOB_FITNESS] = &(const JobOps){ job_start, job_cancel, fitness_result },
    [JOB_CORDON] = &(const JobOps){ job_start, job_cancel, cordon_result },
    [JOB_DRAIN] = &(const JobOps){ job_start, job_cancel, drain_result },
    [JOB_REVISION] = &(const JobOps){ job_start, job_cancel, revision_result },
    [JOB_SURVEY] = &(const JobOps){ job_start, job_cancel, survey_result },
    [JOB_UNCORDON] = &(const JobOps){ uncordon_start, job_cancel, uncordon_result },
};

static void world_observe(void *userdata, Facts *facts) {
    const World *world = userdata;

    facts->now = world->now;
    facts->wall = world->now + (world->boots + 1) * 24 * USEC_PER_HOUR;
    facts->limits = &world->limits;
    facts->machine_id = world->machine_id;
    facts->boot_id = world->boot_id;
    facts->assignment = world->api_down ? NULL : &world->assignment;
    facts->unknown_field = world->unknown_field;
    facts->local = world->local;
}

static int world_load(void *userdata, Record *ret, Error *err) {
    const World *world = userdata;

    if (world->record_unreadable)
        return error_set(err, -EIO, "the disk fails");

    codec_copy(&record_codec, ret, &world->record);
    return 0;
}

static int world_save(void *userdata, const Record *record, const Decision *decision, Error *ret_err) {
    _cleanup_json_ json_t *json = codec_encode(&record_codec, record);
    World *world = userdata;
    Error err;

    if (world->disk_full)
        return error_set(ret_err, -ENOSPC, "the disk is full");

    record_done(&world->record);
    assert_ok(record_decode(json, &world->record, &err));
    world->changes++;

    LIST_FOREACH(event, decision->events)
        if (world->on_event)
            world->on_event(event, world->boot_id);
    return 0;
}

static void world_stop_unit(void *userdata, const char *name) {
    World *world = userdata;

    ck_assert_str_eq(world_held_unit(world)->name, name);
    string_list_add(&world->trace, "stop");
    world_end_held(world, OUTCOME_STOPPED);
}

/* The held stage runs on until the test ends it. */
static void world_pause_unit(void *userdata, const char *name) {
    ck_assert_str_eq(world_held_unit(userdata)->name, name);
}

static void world_forget_unit(void *userdata, const char *name) {
    World *world = userdata;
    StageUnit *unit = host_ensure_unit(&world->host, name);

    stage_unit_done(unit);
    LIST_REMOVE(&world->host.units, unit);
}

static void world_store_report(void *userdata, const Report *report, bool urgent, bool alive) {
    World *world = userdata;

    world->alive = alive;
    if (codec_equal(&report_codec, report, &world->assignment.status))
        return;

    world->changes++;
    world->reports++;
    codec_copy(&report_codec, &world->assignment.status, report);
}

static void world_wait(void *userdata, const Record *record, const Facts *facts, const Decision *decision) {
    World *world = userdata;
    const Needs *needs = &decision->needs;
    Decision *kept = &world->decision;

    ck_assert(!wait_is(&decision->wait, REASON_RECORD_UNSETTLED));

    decision_done(kept);
    *kept = (Decision){
        .needs = { .drain = needs->drain, .node = needs->node, .keep_cordon = needs->keep_cordon },
        .wake_at = decision->wake_at,
    };
    codec_copy(&codec_string_list, &kept->needs.holds, &needs->holds);
    codec_copy(&codec_string_list, &kept->needs.paused_units, &needs->paused_units);
    codec_copy(&wait_codec, &kept->wait, &decision->wait);
}

static const StepOps world_ops = {
    .observe = world_observe,
    .load = world_load,
    .save = world_save,
    .start_attempt = world_start_attempt,
    .start_check = world_start_check,
    .reboot = world_reboot,
    .stop_unit = world_stop_unit,
    .pause_unit = world_pause_unit,
    .forget_unit = world_forget_unit,
    .report = world_store_report,
    .wait = world_wait,
};

/* Returns whether the record or the report has changed. */
static bool world_step(World *world) {
    AgentLoop *loop = &world->loop;
    unsigned changes = world->changes;

    /* The jobs' results are matched against the loop's record, so it is replaced before the step. */
    if (loop->record_loaded)
        codec_copy(&record_codec, &loop->record, &world->record);
    agent_step(loop, &world->host);
    return world->changes != changes;
}

void world_run(World *world) {
    /* A job starts in one step and has its result in the next, and an action needs several in turn.
     */
    for (unsigned steps = 0, quiet = 0; quiet < 4; steps++) {
        ck_assert_msg(steps < STEPS_MAX, "the agent never comes to rest: %s", world_take_trace(world));
        quiet = world_step(world) ? 0 : quiet + 1;
    }

    const Report *status = &world->assignment.status;
    ck_assert_msg(!world->record.grant || world->decision.wait.reason,
                  "the agent does not say what it waits for");
    ck_assert(world->api_down || status->finished || status->wait.reason);
}

void world_run_for(World *world, usec_t duration) {
    for (world_run(world); duration > 0 && world->decision.wake_at != USEC_INFINITY; world_run(world)) {
        ck_assert_uint_gt(world->decision.wake_at, world->now);

        usec_t step = MIN(world->decision.wake_at - world->now, duration);
        world->now += step;
        duration -= step;
    }
}

void world_offer(World *world, GrantMode mode) {
    _cleanup_json_ json_t *json = codec_encode(&revision_codec, &world->revision);
    AssignmentSpec *spec = &world->assignment.spec;

    if (!spec->grant)
        spec->grant = NEW(Grant);
    grant_done(spec->grant);
    *spec->grant = (Grant){
        .resource = xstrdup(WORLD_RESOURCE),
        .uid = xstrdup("uid"),
        .revision = revision_name(WORLD_RESOURCE, "uid", json),
        .generation = ++spec->serial,
        .mode = mode,
    };
    world_run(world);
}

void world_deselect(World *world) {
    world->assignment.spec.grant->deselected = true;
    world->assignment.spec.serial++;
    world_run(world);
}

void world_grant(World *world, const char *spec) {
    Error err;

    revision_done(&world->revision);
    assert_ok(codec_decode(&revision_codec, test_json("%s", spec), &world->revision, &err));
    world_offer(world, GRANT_RUN);
}

Request *world_request(World *world, RequestType type) {
    Request *request = LIST_ADD(&world->assignment.spec.requests);

    *request = (Request){
        .number = (int64_t) world->assignment.spec.requests.n,
        .type = type,
        .resource = xstrdup(WORLD_RESOURCE),
    };
    return request;
}

const ResourceReport *world_report(const World *world) {
    return must(report_find(&world->assignment.status, WORLD_RESOURCE));
}

const Entry *world_entry(const World *world, const char *package) {
    return entry_list_find(&world_report(world)->entries, package, NULL);
}

const char *world_take_trace(World *world) {
    static char *text;

    string_take(&text, string_list_join(&world->trace, " "));
    string_list_done(&world->trace);
    return text;
}

const Failure *world_assert_failed(const World *world, Reason reason) {
    const ResourceReport *report = world_report(world);

    ck_assert_msg(world->assignment.status.finished, "still at work: %s",
                  strempty(world->decision.wait.message));
    ck_assert(report->holds_place);
    ck_assert_uint_eq(report->failures.n, 1);
    ck_assert_str_eq(report->failures.items[0].reason, reason_name(reason));
    return report->failures.items;
}
