/* Applies what is asked of the agent to its record: the NodeAssignment's requests and grant, and the local
 * grants of `apply FILE`. */
#include <inttypes.h>

#include "agent/core/decider.h"
#include "common/api/entry-edit.h"
#include "common/util/digest.h"

#define REQUESTS_KEPT 32

void record_end_grant(Record *record) {
    record_drop_grant(record);
    LIST_FOREACH(progress, record->resources) {
        progress->clearance_asked = 0;
        yielding_end_drain(&progress->yielding);
        if (!progress->drain_failure)
            progress_forget_drain(progress);
        if (!progress->health.failure)
            health_wait_done(&progress->health);

        LIST_FOREACH(task, progress->tasks) {
            task_unblock_all(task);
            task->retry.reboot_requests = task->retry.reboot_refusals = 0;
        }
    }
}

/* Budgets counted the old Node, so the new one starts without a place. */
static void record_forget_node(Decider *decider) {
    decider_event(
        decider, EVENT_NEW_IDENTITY, NULL, NULL, STAGE_NONE,
        "The Node was deleted and has registered again. Keeping its progress and any interrupts that it "
        "owes; it must wait for a new place in the rollout.");
    decider->record->visit.left_unhealthy = decider->record->visit.baseline;
    LIST_FOREACH(progress, decider->record->resources) {
        progress->cordoned = false;
        progress_retry(progress);

        /* The new Node is about to go down, and no other may be admitted in its place. */
        if (step_has_scheduled_shutdown(progress, decider->facts))
            continue;
        progress->holds_place = false;
        string_set(&progress->compartment, NULL);
    }
}

/* Ties the record to an assignment that it has not seen before. */
static void assignment_bind(Decider *decider, const Assignment *assignment) {
    Record *record = decider->record;
    const Report *past = &assignment->status;

    if (record->node_uid && !streq(record->node_uid, assignment->spec.node_uid))
        record_forget_node(decider);
    else if (streq(record->assignment_uid, assignment->uid))
        return;

    identity_count_loss(record, past);

    /* A reimaged host must not repeat the requests and the grant that the status shows as done. Nor may it
     * resume a grant that a restore of etcd has taken back. */
    bool over = past->finished || past->serial > assignment->spec.serial;
    record->serial = over ? past->serial : 0;
    record->last_request = past->last_request;
    string_map_done(&record->requests_done);
    codec_copy(&timing_list_codec, &record->timings, &past->timings);
    record->last_timing = past->timings.n > 0 ? past->timings.items[past->timings.n - 1].number : 0;
    string_set(&record->node_uid, assignment->spec.node_uid);
    string_set(&record->assignment_uid, assignment->uid);
    if (!record->local)
        record_end_grant(record);
}

/* Stops the attempts of entries that are being overwritten, and discards their results. NULL matches any
 * package or version. */
static void tasks_abandon(Progress *progress, const char *package, const char *version) {
    LIST_FOREACH(task, progress->tasks) {
        if (package && !streq(task->package, package))
            continue;

        task_release_image(task);
        task_reset_retries(task);
        if (!task->attempt)
            continue;
        if (version && !streq(task->attempt->version, version))
            continue;

        task_stop_attempt(task, false);
        task->attempt->discarded = true;
    }
}

static void request_reset(Progress *progress, const Request *request) {
    if (request->package)
        check_states_remove(&progress->checks, request->package);
    else
        check_state_list_done(&progress->checks);
    tasks_abandon(progress, request->package, request->version);
    entry_list_apply_request(&progress->entries, request);
    progress_forget_drain(progress);
}

static void request_set_state(Progress *progress, const Request *request) {
    LIST_FOREACH(entry, request->entries) {
        const CheckState *state = check_states_find(&progress->checks, entry->name);

        /* A repair goes on. Its last checks would otherwise find a new drift, and reboot the node again. */
        if (state && !state->repairing)
            check_states_remove(&progress->checks, entry->name);
        tasks_abandon(progress, entry->name, entry->version);
    }
    entry_list_apply_request(&progress->entries, request);
}

static void request_adopt(Decider *decider, Progress *progress, const Request *request) {
    if (progress->entries.n > 0 || progress_has_attempt(progress))
        return;

    entry_list_apply_request(&progress->entries, request);
    LIST_FOREACH(entry, progress->entries) {
        Task *task = progress_ensure_task(progress, entry->name);

        string_set(&task->version, entry->version);
        string_set(&task->package_uid, request->package_uid);
        task->generation = request->generation;
        task->inherited_markers = entry_awaits_interrupt(entry);

        /* If this is an interrupt and the host has booted since, evidence_settle_debts() clears the
         * failure. */
        if (entry->state == STATE_ERRORING && !task->retry.failure) {
            task_set_stage(task, entry->version, entry->stage);
            task_fail(decider, progress, task, REASON_STEP_FAILED,
                      "it had failed under the previous operator");
        }
    }
}

static bool request_is_new(const Record *record, const Report *stored, const Request *request) {
    if (request->number > record->last_request)
        return true;
    if (request->number <= stored->last_request)
        return false;

    /* After a restore of etcd, a number that we have seen may be given to another request. */
    _cleanup_free_ char *number = xasprintf("%" PRId64, request->number);
    const char *done = string_map_get(&record->requests_done, number);
    return done && !streq(done, digest_of_value(&request_codec, request).text);
}

static void request_note_done(Record *record, const Request *request) {
    _cleanup_free_ char *number = xasprintf("%" PRId64, request->number);
    _cleanup_free_ char *oldest = xasprintf("%" PRId64, request->number - REQUESTS_KEPT);

    string_map_set(&record->requests_done, oldest, NULL);
    string_map_set(&record->requests_done, number, digest_of_value(&request_codec, request).text);
    record->last_request = MAX(record->last_request, request->number);
}

static void request_carry_out(Decider *decider, const Request *request) {
    Progress *progress = record_ensure(decider->record, request->resource);

    if (decider->record->check && streq(decider->record->check->resource, request->resource))
        record_abandon_check(decider->record);

    switch (request->type) {
    case REQUEST_RETRY:
        progress_retry(progress);
        break;
    case REQUEST_RESET:
        request_reset(progress, request);
        break;
    case REQUEST_SET_STATE:
        request_set_state(progress, request);
        break;
    case REQUEST_ADOPT:
        request_adopt(decider, progress, request);
        break;
    case REQUEST_REAPPLY:
        entry_list_apply_request(&progress->entries, request);
        break;
    }

    request_note_done(decider->record, request);
    decider_event(decider, EVENT_REQUEST_DONE, progress, request->package, STAGE_NONE,
                  "Carried out request %" PRId64 " for %s: %s.", request->number, progress->name,
                  request_type_to_string(request->type));
}

/* Whether a stage of another resource is still running. A new grant waits for it. */
static bool record_is_busy_elsewhere(const Record *record, const char *resource) {
    LIST_FOREACH(progress, record->resources)
        if (!streq(progress->name, resource) && progress_has_attempt(progress))
            return true;
    return false;
}

static bool progress_is_unused(const Progress *progress) {
    if (progress->holds_place || progress->cordoned)
        return false;

    /* A verdict is all that a node has of a resource that waits for its first drain. */
    LIST_FOREACH(state, progress->checks)
        if (state->result)
            return false;
    return progress->entries.n == 0 && !progress_has_attempt(progress);
}

/* This waits for the next grant, because a finished resource must still be reported and have its folders
 * pruned. */
static void record_drop_unused_resources(Record *record, const char *keep) {
    for (size_t i = record->resources.n; i > 0; i--) {
        Progress *progress = &record->resources.items[i - 1];

        if (progress_is_unused(progress) && !streq(progress->name, keep)) {
            progress_done(progress);
            LIST_REMOVE(&record->resources, progress);
        }
    }
}

static const Content *grant_content(const Decider *decider, const Grant *grant) {
    static const Content none = {};
    const Content *content = &decider->facts->assignment->spec.content;

    return streq(content->revision, grant->revision) ? content : &none;
}

/* Returns whether the record has changed. */
static bool grant_follow_content(Decider *decider) {
    Record *record = decider->record;

    if (!record->grant || record->local)
        return false;

    /* The assignment may have gone on to another grant. */
    const Content *content = grant_content(decider, record->grant);
    return content->revision && progress_store_content(record_find(record, record->grant->resource), content);
}

static bool task_is_installing(const Progress *progress, const Task *task) {
    const Package *package = revision_find(&progress->revision, task->package);
    Stage stage = package ? plan_next_stage(&progress->entries, package, false) : STAGE_NONE;

    return stage != STAGE_NONE && !stage_is_uninstall(stage);
}

/* An installed artifact is kept until its uninstall. */
static void task_let_image_go(const Progress *progress, Task *task) {
    bool keeps_image = task->artifact && task->image_in_use && !task_is_installing(progress, task);

    task_release_image(task);
    task->image_in_use = keeps_image;
}

/* The required keys are stored with the grant, so that no stage can start without them. Work that stood still
 * through a retry goes on from the new pins. Work that was under way keeps its images. */
static void progress_take_content(Progress *progress, const Content *content, bool stood_still) {
    bool same_revision = content->revision && streq(content->revision, progress->content.revision);

    if (stood_still && same_revision && content->round != progress->content.round)
        LIST_FOREACH(task, progress->tasks)
            task_let_image_go(progress, task);
    (void) progress_store_content(progress, content);
    progress->clearance_asked = 0;
}

static Progress *grant_store(Decider *decider, const Grant *grant, bool local) {
    Record *record = decider->record;
    bool stood_still = !record->grant || record->grant->mode == GRANT_PAUSE;

    assert(!record_is_busy_elsewhere(record, grant->resource));

    record_drop_unused_resources(record, grant->resource);
    Progress *progress = record_ensure(record, grant->resource);

    if (!record->grant && !local)
        timings_drop_counted(record);
    record_drop_grant(record);
    record->grant = NEW(Grant);
    codec_copy(&grant_codec, record->grant, grant);
    record->local = local;

    if (grant->mode == GRANT_RUN || grant->mode == GRANT_REMOVE)
        progress_take_content(progress, local ? &(Content){} : grant_content(decider, grant), stood_still);

    string_set(&progress->uid, grant->uid);
    progress->baked = false;
    decider_event(decider, EVENT_GRANT_ACCEPTED, progress, NULL, STAGE_NONE, "%s %s.",
                  grant->mode == GRANT_REMOVE ? "Removing" : "Working on", grant->resource);
    return progress;
}

static void task_pause(const Progress *progress, Task *task) {
    if (!task->attempt)
        return;

    /* Half an interrupt is of no use, so it runs to its end. */
    if (stage_is_interrupt(task->attempt->stage))
        return;

    /* A step may be in the middle of dpkg, so it is killed only if its package sets gracefulShutdown. */
    const Package *package = revision_find(&progress->revision, task->package);
    task_stop_attempt(task, package && package->graceful_shutdown == USEC_INFINITY);
}

/* Unlike new work, a stop takes effect without a stored acceptance. */
static void grant_stop(Record *record, bool pause) {
    if (record->local)
        return;

    record_end_grant(record);
    if (pause)
        LIST_FOREACH(progress, record->resources)
            LIST_FOREACH(task, progress->tasks)
                task_pause(progress, task);
}

/* After a restore of etcd, the assignment can be older than the record's grant, which no budget then
 * counts. */
static bool grant_is_lost(const Record *record, const AssignmentSpec *spec) {
    if (!record->grant)
        return false;
    if (spec->serial != record->serial)
        return spec->serial < record->serial;

    /* The coordinator may have used the same serial again since the restore. */
    if (!spec->grant)
        return true;
    return !codec_equal(&grant_codec, spec->grant, record->grant);
}

/* Returns whether the offered grant is now the record's. */
static bool offer_accept(Decider *decider, const Assignment *assignment) {
    const Grant *grant = assignment->spec.grant;
    Record *record = decider->record;

    assert(assignment->spec.serial > record->serial);

    /* No grant means the same as GRANT_FINISH: start nothing more. */
    GrantMode mode = grant ? grant->mode : GRANT_FINISH;
    if (mode == GRANT_FINISH || mode == GRANT_PAUSE) {
        grant_stop(record, mode == GRANT_PAUSE);
        record->serial = assignment->spec.serial;
        return false;
    }

    if (decider->facts->unknown_field)
        return false;

    if (record->grant && !streq(record->grant->resource, grant->resource))
        grant_stop(record, false);
    if (record->local || record_is_busy_elsewhere(record, grant->resource))
        return false;

    /* Only a stored acceptance shows that the coordinator did not withdraw the offer first. */
    if (assignment->status.serial < assignment->spec.serial) {
        decider->decision->accepting = true;
        return false;
    }

    /* A stage can fail after the Node has registered again and lost its place. A batch reset retries only
     * nodes that hold a place, so that failure is cleared here. */
    Progress *known = record_find(record, grant->resource);
    bool was_granted = known && known->uid;
    if (was_granted && !known->holds_place)
        progress_retry(known);

    Progress *progress = grant_store(decider, grant, false);
    record->serial = assignment->spec.serial;
    if (!progress->holds_place)
        progress->untouched = progress->returnable = !progress_has_attempt(progress);
    progress->returned = progress->needs_drain = false;
    progress->missed_deadline = progress->linger_start = 0;
    progress->yielding.found_job = false;
    progress->holds_place = true;
    string_set(&progress->compartment, grant->compartment);
    return true;
}

static void revision_store(Progress *progress, const char *name, const Revision *revision) {
    string_set(&progress->revision_name, name);
    codec_copy(&revision_codec, &progress->revision, revision);
    progress->revision_protocol = AGENT_PROTOCOL;
}

/* An edit of something else does not change the image of an install that is going well. */
static bool task_is_unaffected(const Progress *progress, const Task *task, const Revision *next) {
    const Package *before = revision_find(&progress->revision, task->package);
    const Package *after = revision_find(next, task->package);

    if (!task->image_in_use || !task_is_installing(progress, task) || task->retry.failures > 0)
        return false;
    return after && codec_equal(&package_codec, before, after);
}

static void revision_begin(Progress *progress, const char *name, const Revision *revision, usec_t wall) {
    LIST_FOREACH(task, progress->tasks) {
        task->deferred = task->image_checked = false;
        if (!task_is_unaffected(progress, task, revision))
            task_let_image_go(progress, task);
    }
    LIST_FOREACH(package, progress->revision.packages)
        if (!revision_find(revision, package->name))
            check_states_remove(&progress->checks, package->name);

    revision_store(progress, name, revision);
    progress_retry(progress);
    progress->yielding.deadlocks = 0;

    /* A cordon that stays goes on costing. */
    unsigned idle_gpus = progress->cost.idle_gpus;
    visit_cost_done(&progress->cost);
    visit_cost_set_idle(&progress->cost, idle_gpus, wall);
}

const LocalGrant *local_grants_current(const LocalGrantList *grants, const Record *record) {
    LIST_FOREACH(local, *grants) {
        if (!streq(local->id, record->last_local_id))
            continue;

        const Progress *progress = record_find(record, local->grant.resource);
        if (!progress || !progress->baked)
            return local;
        return local + 1 < grants->items + grants->n ? local + 1 : NULL;
    }
    return grants->n > 0 ? grants->items : NULL;
}

bool local_grants_have_ended(const LocalGrantList *grants, const Record *record) {
    const LocalGrant *current = local_grants_current(grants, record);

    if (!current)
        return true;

    /* It was started and is no longer the record's grant, yet it is not complete. */
    return streq(current->id, record->last_local_id) && !record->local;
}

/* Returns whether the local grant is now the record's. */
static bool local_grant_accept(Decider *decider, const LocalGrant *local) {
    Record *record = decider->record;
    const Progress *known = record_find(record, local->grant.resource);

    /* Each one is started only once. */
    if (streq(local->id, record->last_local_id))
        return false;

    /* The cluster's work comes first, whether it is on offer, under way, failed or paused. */
    if (decider->decision->accepting)
        return false;
    if (record->grant && !record->local)
        return false;
    if (known && known->holds_place)
        return false;

    if (record_is_busy_elsewhere(record, local->grant.resource))
        return false;

    revision_begin(grant_store(decider, &local->grant, true), local->grant.revision, &local->revision,
                   decider->facts->wall);
    string_set(&record->last_local_id, local->id);
    return true;
}

/* Returns whether there was any. */
static bool requests_carry_out(Decider *decider, const Assignment *assignment) {
    bool any = false;

    LIST_FOREACH(request, assignment->spec.requests)
        if (request_is_new(decider->record, &assignment->status, request)) {
            request_carry_out(decider, request);
            any = true;
        }
    return any;
}

static bool assignment_follow(Decider *decider, const Assignment *assignment) {
    Record *record = decider->record;
    const char *unknown = decider->facts->unknown_field;

    assignment_bind(decider, assignment);
    if (unknown)
        decider_wait(decider, REASON_AGENT_TOO_OLD,
                     "its agent is too old for the field %s of its NodeAssignment, and starts nothing",
                     unknown);
    else if (requests_carry_out(decider, assignment))
        return true;

    /* The record keeps its serial, and the coordinator's next one is above that. */
    if (grant_is_lost(record, &assignment->spec))
        grant_stop(record, false);

    if (assignment->spec.serial > record->serial && offer_accept(decider, assignment))
        return true;
    return grant_follow_content(decider);
}

bool assignment_sync(Decider *decider) {
    const Assignment *assignment = decider->facts->assignment;
    const LocalGrant *local = local_grants_current(&decider->facts->local, decider->record);

    if (assignment && assignment_follow(decider, assignment))
        return true;
    return local && local_grant_accept(decider, local);
}

bool grant_asks_for_no_work(const Grant *grant, const Progress *progress) {
    if (!grant->revision)
        return true;

    /* A node that is deselected before its first stage starts none. */
    return grant->deselected && progress->untouched;
}

bool grant_has_revision(Decider *decider, Progress *progress) {
    const char *wanted = decider->record->grant->revision;
    const Facts *facts = decider->facts;

    if (grant_asks_for_no_work(decider->record->grant, progress))
        return true;

    /* After an upgrade or a downgrade the copy is read again, but work goes on while that is impossible. */
    bool has_copy = streq(wanted, progress->revision_name);
    bool cannot_read = decider->record->local || facts->api_wait.reason;
    if (has_copy && (progress->revision_protocol == AGENT_PROTOCOL || cannot_read))
        return true;

    if (facts->revision) {
        if (has_copy)
            revision_store(progress, wanted, facts->revision);
        else
            revision_begin(progress, wanted, facts->revision, facts->wall);
        return false;
    }

    decider->decision->needs.revision = true;
    if (facts->revision_wait.reason)
        decider_wait_for(decider, &facts->revision_wait);
    else
        decider_wait(decider, REASON_GRANT, "reading revision %s", wanted);
    return false;
}
