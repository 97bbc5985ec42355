#include "agent/core/record.h"
#include "common/util/sorted.h"

static const Field attempt_fields[] = {
    FIELD(Attempt, unit, "unit", codec_string, FIELD_REQUIRED),
    FIELD(Attempt, boot_id, "bootID", codec_string, FIELD_REQUIRED),
    FIELD(Attempt, version, "version", codec_string, FIELD_REQUIRED),
    FIELD(Attempt, stage, "stage", stage_codec, FIELD_REQUIRED),
    FIELD(Attempt, start, "start", codec_timestamp, 0),
    FIELD(Attempt, inputs, "inputs", codec_string, 0),
    FIELD(Attempt, former_inputs, "formerInputs", codec_string, 0),
    FIELD(Attempt, covers, "covers", codec_string_list, 0),
    FIELD(Attempt, stopping, "stopping", codec_bool, 0),
    FIELD(Attempt, after_step, "patient", codec_bool, 0),
    FIELD(Attempt, discarded, "discarded", codec_bool, 0),
    {},
};
static const Codec attempt_codec = CODEC_STRUCT(Attempt, attempt_fields);
static const Codec optional_attempt_codec = CODEC_OPTIONAL(attempt_codec);
static const Codec optional_failure_codec = CODEC_OPTIONAL(failure_codec);

static const Field retry_state_fields[] = {
    FIELD(RetryState, version, "version", codec_string, 0),
    FIELD(RetryState, stage, "stage", stage_codec, 0),
    FIELD(RetryState, attempts, "attempts", codec_unsigned, 0),
    FIELD(RetryState, failures, "failures", codec_unsigned, 0),
    FIELD(RetryState, start_failures, "falseStarts", codec_unsigned, 0),
    FIELD(RetryState, reboot_requests, "rebootRequests", codec_unsigned, 0),
    FIELD(RetryState, reboot_refusals, "rebootRefusals", codec_unsigned, 0),
    FIELD(RetryState, reboot_is_own, "rebootIsOwn", codec_bool, 0),
    FIELD(RetryState, reboot_start, "rebootStart", codec_timestamp, 0),
    FIELD(RetryState, retry_at, "retryAt", codec_duration, 0),
    FIELD(RetryState, last_error, "setback", wait_codec, 0),
    FIELD(RetryState, blocked_on, "obstacle", codec_string, 0),
    FIELD(RetryState, blocked_since, "obstacleSince", codec_duration, 0),
    FIELD(RetryState, failure, "failure", optional_failure_codec, 0),
    {},
};
const Codec retry_state_codec = CODEC_STRUCT(RetryState, retry_state_fields);

static const Field task_fields[] = {
    FIELD(Task, package, "package", codec_string, FIELD_REQUIRED),
    FIELD(Task, reference, "reference", codec_string, 0),
    FIELD(Task, digest, "digest", codec_string, 0),
    FIELD(Task, image_checked, "vetted", codec_bool, 0),
    FIELD(Task, artifact, "artifact", codec_bool, 0),
    FIELD(Task, image_in_use, "imageInUse", codec_bool, 0),
    FIELD(Task, resolved, "resolved", codec_bool, 0),
    FIELD(Task, pin_wait_start, "pinWaitStart", codec_duration, 0),
    FIELD(Task, deferred, "deferred", codec_bool, 0),
    FIELD(Task, version, "version", codec_string, 0),
    FIELD(Task, package_uid, "packageUID", codec_string, 0),
    FIELD(Task, generation, "generation", codec_int64, 0),
    FIELD(Task, order, "order", codec_unsigned, 0),
    FIELD(Task, pass, "pass", codec_string, 0),
    FIELD(Task, inherited_markers, "inheritedMarkers", codec_bool, 0),
    FIELD(Task, own_markers, "ownMarkers", codec_bool, 0),
    FIELD(Task, cut_short, "cutShort", codec_unsigned, 0),
    FIELD(Task, cut_stage, "cutStage", stage_codec, 0),
    FIELD(Task, retry, "round", retry_state_codec, 0),
    FIELD(Task, attempt, "attempt", optional_attempt_codec, 0),
    {},
};
const Codec task_codec = CODEC_STRUCT(Task, task_fields);
static const Codec tasks_codec = CODEC_LIST(task_codec);

static const Field health_wait_fields[] = {
    FIELD(HealthWait, start, "start", codec_timestamp, 0),
    FIELD(HealthWait, began_in_removal, "beganInRemoval", codec_bool, 0),
    FIELD(HealthWait, failure, "failure", optional_failure_codec, 0),
    FIELD(HealthWait, passed_in, "passedInBoot", codec_string, 0),
    FIELD(HealthWait, abandoned, "abandoned", codec_bool, 0),
    {},
};
const Codec health_wait_codec = CODEC_STRUCT(HealthWait, health_wait_fields);
static const Codec optional_baseline_codec = CODEC_OPTIONAL(health_baseline_codec);

static const Field visit_fields[] = {
    FIELD(Visit, baseline, "baseline", optional_baseline_codec, 0),
    FIELD(Visit, disrupted, "disrupted", codec_bool, 0),
    FIELD(Visit, left_unhealthy, "leftUnhealthy", codec_bool, 0),
    {},
};
const Codec visit_codec = CODEC_STRUCT(Visit, visit_fields);

static const Field soak_watch_fields[] = {
    FIELD(SoakWatch, baseline, "baseline", optional_baseline_codec, 0),
    FIELD(SoakWatch, watching, "watching", codec_bool, 0),
    FIELD(SoakWatch, faults, "faults", codec_string, 0),
    {},
};
const Codec soak_watch_codec = CODEC_STRUCT(SoakWatch, soak_watch_fields);

static const Field yielding_fields[] = {
    FIELD(Yielding, found_job, "foundJob", codec_bool, 0),
    FIELD(Yielding, only_waits, "onlyWaits", codec_bool, 0),
    FIELD(Yielding, stranded, "stranded", codec_string_list, 0),
    FIELD(Yielding, last_eviction, "lastEviction", codec_timestamp, 0),
    FIELD(Yielding, evicted_controllers, "evictedControllers", codec_string_list, 0),
    FIELD(Yielding, refused_pods, "refusedPods", codec_string_list, 0),
    FIELD(Yielding, deadlocks, "deadlocks", codec_unsigned, 0),
    FIELD(Yielding, rest_start, "restStart", codec_timestamp, 0),
    FIELD(Yielding, rest, "rest", codec_duration, 0),
    {},
};
const Codec yielding_codec = CODEC_STRUCT(Yielding, yielding_fields);

static const Field progress_fields[] = {
    FIELD(Progress, name, "name", codec_string, FIELD_REQUIRED),
    FIELD(Progress, uid, "uid", codec_string, 0),
    FIELD(Progress, revision_name, "revisionName", codec_string, 0),
    FIELD(Progress, revision, "revision", revision_codec, 0),
    FIELD(Progress, revision_protocol, "revisionProtocol", codec_unsigned, 0),
    FIELD(Progress, content, "content", content_codec, 0),
    FIELD(Progress, baked, "baked", codec_bool, 0),
    FIELD(Progress, holds_place, "holdsPlace", codec_bool, 0),
    FIELD(Progress, untouched, "untouched", codec_bool, 0),
    FIELD(Progress, returnable, "returnable", codec_bool, 0),
    FIELD(Progress, returned, "returned", codec_bool, 0),
    FIELD(Progress, needs_drain, "needsDrain", codec_bool, 0),
    FIELD(Progress, missed_deadline, "missedDeadline", codec_timestamp, 0),
    FIELD(Progress, compartment, "compartment", codec_string, 0),
    FIELD(Progress, cordoned, "cordoned", codec_bool, 0),
    FIELD(Progress, clearance_asked, "clearanceAsked", codec_timestamp, 0),
    FIELD(Progress, eviction_list, "roster", eviction_list_codec, 0),
    FIELD(Progress, events, "events", node_event_list_codec, 0),
    FIELD(Progress, drain_start, "drainStart", codec_timestamp, 0),
    FIELD(Progress, drain_failure, "drainFailure", optional_failure_codec, 0),
    FIELD(Progress, yielding, "yielding", yielding_codec, 0),
    FIELD(Progress, cost, "cost", visit_cost_codec, 0),
    FIELD(Progress, linger_start, "lingerStart", codec_timestamp, 0),
    FIELD(Progress, volume_wait_start, "volumeWaitStart", codec_timestamp, 0),
    FIELD(Progress, volumes_overdue, "volumesOverdue", codec_bool, 0),
    FIELD(Progress, health_rules, "healthRules", node_health_rules_codec, 0),
    FIELD(Progress, health, "health", health_wait_codec, 0),
    FIELD(Progress, work_start, "workStart", codec_timestamp, 0),
    FIELD(Progress, work_end, "workEnd", codec_timestamp, 0),
    FIELD(Progress, progress_time, "lastProgress", codec_timestamp, 0),
    FIELD(Progress, stage_boot_id, "stageBootID", codec_string, 0),
    FIELD(Progress, prior_shutdown_at, "priorShutdownAt", codec_timestamp, 0),
    FIELD(Progress, reapplies, "reapplies", codec_unsigned, 0),
    FIELD(Progress, entries, "entries", entry_list_codec, FIELD_REQUIRED),
    FIELD(Progress, tasks, "tasks", tasks_codec, 0),
    FIELD(Progress, checks, "checks", check_state_list_codec, 0),
    FIELD(Progress, checks_answered, "checksAnswered", codec_string, 0),
    {},
};
const Codec progress_codec = CODEC_STRUCT(Progress, progress_fields);
static const Codec resources_codec = CODEC_LIST(progress_codec);
static const Codec optional_grant_codec = CODEC_OPTIONAL(grant_codec);
static const Codec optional_check_codec = CODEC_OPTIONAL(check_codec);

static const Field record_fields[] = {
    FIELD(Record, format, "format", codec_int, FIELD_REQUIRED),
    FIELD(Record, machine_id, "machineID", codec_string, FIELD_REQUIRED),
    FIELD(Record, boot_id, "bootID", codec_string, FIELD_REQUIRED),
    FIELD(Record, boot_seen_at, "bootSeenAt", codec_duration, 0),
    FIELD(Record, node_uid, "nodeUID", codec_string, 0),
    FIELD(Record, assignment_uid, "assignmentUID", codec_string, 0),
    FIELD(Record, serial, "serial", codec_int64, 0),
    FIELD(Record, last_request, "lastRequest", codec_int64, 0),
    FIELD(Record, requests_done, "requestsDone", codec_string_map, 0),
    FIELD(Record, records_lost, "recordsLost", codec_unsigned, 0),
    FIELD(Record, grant, "grant", optional_grant_codec, 0),
    FIELD(Record, local, "local", codec_bool, 0),
    FIELD(Record, last_local_id, "lastLocalID", codec_string, 0),
    FIELD(Record, cordon, "cordon", cordon_claim_codec, 0),
    FIELD(Record, cordon_lapse, "cordonLapse", cordon_lapse_codec, 0),
    FIELD(Record, cordon_breaks, "cordonBreaks", codec_unsigned, 0),
    FIELD(Record, visit, "visit", visit_codec, 0),
    FIELD(Record, soak, "soak", soak_watch_codec, 0),
    FIELD(Record, check, "check", optional_check_codec, 0),
    FIELD(Record, units_started, "unitsStarted", codec_int64, 0),
    FIELD(Record, resources, "resources", resources_codec, FIELD_REQUIRED),
    FIELD(Record, timings, "timings", timing_list_codec, 0),
    FIELD(Record, last_timing, "lastTiming", codec_int64, 0),
    {},
};
const Codec record_codec = CODEC_STRUCT_WITH_DEFAULTS(Record, record_fields, .format = RECORD_FORMAT);

int record_decode(const json_t *json, Record *ret, Error *err) {
    json_int_t format = json_integer_value(json_at(json, "format"));

    if (format > RECORD_FORMAT)
        return error_set(err, -EPROTONOSUPPORT, "it has format %lld, and this agent reads up to %d", format,
                         RECORD_FORMAT);
    if (format < 1)
        return error_set(err, -EBADMSG, "it names no format");
    return codec_decode(&record_codec, json, ret, err);
}

Progress *record_find(const Record *record, const char *resource) {
    LIST_FOREACH(progress, record->resources)
        if (streq(progress->name, resource))
            return progress;
    return NULL;
}

Progress *record_ensure(Record *record, const char *resource) {
    Progress *progress = record_find(record, resource);

    if (!progress) {
        progress = LIST_ADD(&record->resources);
        codec_init(&progress_codec, progress);
        progress->name = xstrdup(resource);
    }
    return progress;
}

void record_drop_grant(Record *record) {
    codec_done(&optional_grant_codec, &record->grant);
    record->local = false;
}

bool record_has_grant_for(const Record *record, const char *resource) {
    return record->grant && streq(record->grant->resource, resource);
}

bool record_has_attempt(const Record *record, const char *unit) {
    LIST_FOREACH(progress, record->resources)
        LIST_FOREACH(task, progress->tasks) {
            if (!task->attempt)
                continue;
            if (!unit || streq(task->attempt->unit, unit))
                return true;
        }
    return false;
}

bool record_has_unit(const Record *record, const char *unit) {
    return record_has_attempt(record, unit) || (record->check && streq(record->check->unit, unit));
}

void record_forget_check(Record *record) {
    codec_done(&optional_check_codec, &record->check);
}

void record_abandon_check(Record *record) {
    if (record->check && record->check->unit)
        record->check->abandoned = true;
    else
        record_forget_check(record);
}

Task *progress_find_task(const Progress *progress, const char *package) {
    /* They are in order, unless a later revision has added one. */
    Task *found = SORTED_FIND(progress->tasks, package);
    if (found)
        return found;

    LIST_FOREACH(task, progress->tasks)
        if (streq(task->package, package))
            return task;
    return NULL;
}

Task *progress_ensure_task(Progress *progress, const char *package) {
    Task *task = progress_find_task(progress, package);

    if (!task) {
        task = LIST_ADD(&progress->tasks);
        task->package = xstrdup(package);
    }
    return task;
}

bool progress_has_attempt(const Progress *progress) {
    LIST_FOREACH(task, progress->tasks)
        if (task->attempt)
            return true;
    return false;
}

const Failure *progress_first_failure(const Progress *progress) {
    LIST_FOREACH(task, progress->tasks)
        if (task->retry.failure)
            return task->retry.failure;
    return progress->drain_failure;
}

StringList progress_pending_packages(const Progress *progress) {
    StringList packages = {};

    LIST_FOREACH(task, progress->tasks)
        if (task->retry.stage != STAGE_NONE)
            string_list_add(&packages, task->package);

    if (packages.n == 0)
        LIST_FOREACH(package, progress->revision.packages)
            string_list_add(&packages, package->name);
    return packages;
}

bool progress_is_cordoned(const Progress *progress) {
    return progress->cordoned && progress->holds_place;
}

bool record_is_cordoned(const Record *record) {
    LIST_FOREACH(progress, record->resources)
        if (progress_is_cordoned(progress))
            return true;
    return false;
}

void progress_add_event(Progress *progress, usec_t wall, const char *reason, const char *message) {
    NodeEventList *events = &progress->events;
    usec_t time = events->n > 0 ? MAX(wall, events->items[events->n - 1].time + 1) : wall;

    if (events->n >= NODE_EVENTS_MAX) {
        node_event_done(events->items);
        LIST_REMOVE(events, events->items);
    }
    *LIST_ADD(events) = (NodeEvent){ time, xstrdup(reason), xstrdup(message) };
}

void progress_forget_drain(Progress *progress) {
    progress->drain_start = progress->volume_wait_start = 0;
    progress->volumes_overdue = false;
    codec_done(&optional_failure_codec, &progress->drain_failure);
}

void progress_retry(Progress *progress) {
    progress->reapplies = 0;
    health_wait_done(&progress->health);
    if (progress->drain_failure)
        progress_forget_drain(progress);

    LIST_FOREACH(state, progress->checks) {
        const Task *task = progress_find_task(progress, state->package);

        state->fresh = false;
        if (task && task->retry.failure) {
            state->repairs = 0;
            state->uncured = false;
        }
    }

    LIST_FOREACH(task, progress->tasks) {
        if (task->retry.failure)
            task_release_image(task);
        task_reset_retries(task);
    }

    LIST_FOREACH(entry, progress->entries)
        if (entry->state == STATE_ERRORING)
            entry->state = STATE_IN_PROGRESS;
}

void task_reset_retries(Task *task) {
    retry_state_done(&task->retry);
    task->cut_short = 0;
    task->cut_stage = STAGE_NONE;
}

void task_release_image(Task *task) {
    task->image_checked = task->image_in_use = task->resolved = false;
    task->pin_wait_start = 0;
}

const char *task_wanted_digest(const Progress *progress, const Task *task) {
    const Package *package = revision_find(&progress->revision, task->package);
    const char *pin = content_find_image(&progress->content, task->package)->digest;

    assert(package);
    if (!isempty(package->container_sha))
        return package->container_sha;

    _cleanup_free_ char *reference = package_reference(package);
    if (!streq(task->reference, reference))
        return pin;
    if (task->image_in_use)
        return task->digest;
    if (pin)
        return pin;
    return task->resolved || task->image_checked ? task->digest : NULL;
}

void task_stop_attempt(Task *task, bool after_step) {
    Attempt *attempt = task->attempt;

    assert(attempt);

    /* A stop that may kill the step is never relaxed. */
    if (!attempt->stopping || attempt->after_step)
        attempt->after_step = after_step;
    attempt->stopping = true;
}

void task_forget_attempt(Task *task) {
    codec_done(&optional_attempt_codec, &task->attempt);
}
