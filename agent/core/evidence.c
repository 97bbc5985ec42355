/* Decides what became of the attempts and reboots in the record, from what the host shows: the boot ID, the
 * unit and the result file. How a process ended proves nothing by itself, since a shutdown ends processes in
 * every way. docs/lifecycle.md has the table. */
#include "agent/core/decider.h"
#include "common/plan/inputs.h"
#include "common/plan/waiver.h"

/* A stage that is cut short more often than this is assumed to be in a reboot loop. */
#define CUT_SHORT_MAX 5U

typedef enum Verdict {
    VERDICT_RUNNING,
    VERDICT_SUCCEEDED,
    VERDICT_FAILED,
    VERDICT_CUT_SHORT,
    VERDICT_STOPPED,
    VERDICT_NOT_STARTED,
} Verdict;

static Verdict attempt_verdict(const Attempt *attempt, const StageUnit *unit, const char *boot_id) {
    bool booted = !streq(attempt->boot_id, boot_id);

    if (unit->running)
        return VERDICT_RUNNING;
    /* The runner writes its first result before any step, so no step has run. */
    if (!unit->result)
        return attempt->stopping || booted ? VERDICT_STOPPED : VERDICT_NOT_STARTED;

    switch (unit->result->outcome) {
    case OUTCOME_SUCCEEDED:
        return unit->timed_out && !attempt->stopping ? VERDICT_FAILED : VERDICT_SUCCEEDED;
    case OUTCOME_FAILED:
        return VERDICT_FAILED;
    case OUTCOME_CUT_SHORT:
        return VERDICT_CUT_SHORT;
    default:
        /* The runner was stopped or killed before its last step ended. */
        if (attempt->stopping)
            return VERDICT_STOPPED;
        return booted ? VERDICT_CUT_SHORT : VERDICT_FAILED;
    }
}

/* The entry that a running interrupt is for. The spec may name another version by now. */
static Entry *progress_find_covered(const Progress *progress, const char *package) {
    Entry *latest = NULL;

    LIST_FOREACH(entry, progress->entries)
        if (streq(entry->name, package) && entry_awaits_interrupt(entry))
            latest = entry;
    return latest;
}

static void entry_note_success(Entry *entry, const Attempt *attempt, const JobResult *result, usec_t wall) {
    if (stage_precedes_config(attempt->stage) || attempt->stage == STAGE_CONFIG)
        entry->applied_at = wall;
    if (attempt->stage != STAGE_APPLY || !result->skipped)
        return;

    /* The steps that were skipped ran earlier, and perhaps with other inputs. */
    if (attempt->former_inputs)
        string_set(&entry->inputs, attempt->former_inputs);
    else
        entry->inputs_assumed = true;
}

static void attempt_succeeded(Decider *decider, Progress *progress, Task *task, Entry *entry,
                              const JobResult *result) {
    const Attempt *attempt = task->attempt;

    entry_note_success(entry, attempt, result, decider->facts->wall);

    Event *event = decider_event(decider, EVENT_STAGE_SUCCEEDED, progress, task->package, attempt->stage,
                                 "Finished %s of %s %s.", stage_to_string(attempt->stage), task->package,
                                 attempt->version);
    codec_copy(&codec_string_list, &event->others, &attempt->covers);

    /* The entry gets the attempt's boot ID. If the host has booted since, that boot counts as the
     * interrupt. */
    if (!stage_is_interrupt(attempt->stage))
        plan_finish(&progress->entries, entry, attempt->boot_id);

    LIST_FOREACH(package, attempt->covers)
        if ((entry = progress_find_covered(progress, *package)))
            plan_finish(&progress->entries, entry, attempt->boot_id);

    task->inherited_markers = task->own_markers = false;
    if (attempt->stage >= task->cut_stage)
        task_reset_retries(task);
    else
        retry_state_done(&task->retry);
}

/* Under cgroup v1 only the runner sees an OOM kill. Under v2 systemd kills the runner too, and reports it. */
static bool unit_is_out_of_memory(const StageUnit *unit) {
    return unit->out_of_memory || unit->result->out_of_memory;
}

static char *attempt_describe_failure(const StageUnit *unit) {
    const JobResult *result = unit->result;

    assert(result);
    _cleanup_free_ char *where = result->step
                                     ? xasprintf("step %s of %s", result->step, strempty(result->mode))
                                     : xstrdup("the stage");

    if (unit_is_out_of_memory(unit))
        return xasprintf("%s was killed at the package's memory limit", where);
    if (unit->timed_out)
        return xasprintf("%s ran past the stageTimeout", where);
    if (result->outcome == OUTCOME_FAILED && result->message)
        return xstrdup(result->message);
    return xasprintf("%s was ended from outside, with no shutdown under way (%s)", where,
                     unit->ending ? unit->ending : "its unit was stopped");
}

static void attempt_failed(Decider *decider, Progress *progress, Task *task, Entry *entry,
                           const StageUnit *unit) {
    _cleanup_free_ char *cause = attempt_describe_failure(unit);
    unsigned allowed = decider->facts->limits->retries + 1;
    RetryState *retry = &task->retry;

    entry->restarts++;
    entry->state = STATE_ERRORING;
    task->own_markers = stage_is_interrupt(retry->stage);
    Event *event = decider_event(decider, EVENT_ATTEMPT_FAILED, progress, task->package, retry->stage,
                                 "An attempt at %s of %s failed: %s.", stage_to_string(retry->stage),
                                 task->package, cause);
    codec_copy(&codec_string_list, &event->others, &task->attempt->covers);

    /* We had asked this attempt to stop, so its failure does not use up a retry. */
    if (task->attempt->stopping)
        return;

    if (++retry->failures < allowed) {
        _cleanup_free_ char *message =
            xasprintf("attempt %u of %u at %s of %s failed: %s", retry->failures, allowed,
                      stage_to_string(retry->stage), task->package, cause);
        task_back_off(decider, task, retry->failures, REASON_RETRYING, message);
        return;
    }

    Reason reason = unit_is_out_of_memory(unit) ? REASON_MEMORY_LIMIT
                    : unit->timed_out           ? REASON_STAGE_TIMEOUT
                                                : REASON_STEP_FAILED;
    Failure *failure = task_fail(decider, progress, task, reason, cause);
    failure->step = xstrdup(unit->result->step);
    failure->exit_code = unit->result->exit_code;
    codec_copy(&codec_string_list, &failure->output, &unit->result->output);
}

static bool attempt_refutes_waiver(const Attempt *attempt, const Entry *entry, const JobResult *result) {
    return attempt->stage == STAGE_POST_INTERRUPT && entry->waiver && result->refuted;
}

/* The stages have changed a host that was right before them. That is no failure of theirs. */
static void attempt_withdraw_waiver(Decider *decider, Progress *progress, Task *task, Entry *entry,
                                    const JobResult *result) {
    entry_withdraw_waiver(entry);
    string_set(&entry->armed_boot_id, task->attempt->boot_id);
    task_begin_pass(decider, task);
    decider_event(decider, EVENT_CHECKED, progress, task->package, STAGE_POST_INTERRUPT,
                  "%s %s needs its interrupt after all: %s.", task->package, entry->version,
                  strempty(result->message));
}

static void attempt_cut_short(Decider *decider, Progress *progress, Task *task) {
    RetryState *retry = &task->retry;

    Event *event = decider_event(
        decider, EVENT_STAGE_CUT_SHORT, progress, task->package, retry->stage,
        "A shutdown cut %s of %s short. This does not count as a failure. It started in boot %s; "
        "this is boot %s.",
        stage_to_string(retry->stage), task->package, task->attempt->boot_id, decider->facts->boot_id);
    event->boot_before = xstrdup(task->attempt->boot_id);
    wait_set(&retry->last_error, REASON_CUT_SHORT, "%s of %s was cut short by a shutdown and runs again",
             stage_to_string(retry->stage), task->package);

    task->cut_stage = MAX(task->cut_stage, retry->stage);
    if (++task->cut_short <= CUT_SHORT_MAX)
        return;

    event = decider_event(
        decider, EVENT_REBOOT_LOOP, progress, task->package, retry->stage,
        "Shutdowns have now cut short %u attempts at %s. The last started in boot %s; this is boot %s.",
        task->cut_short, task->package, task->attempt->boot_id, decider->facts->boot_id);
    event->boot_before = xstrdup(task->attempt->boot_id);

    _cleanup_free_ char *message =
        xasprintf("the host went down during each of %u attempts, which looks like a reboot loop; a package "
                  "should declare `interrupt: {type: reboot}` rather than reboot in a step",
                  task->cut_short);
    task_fail(decider, progress, task, REASON_REBOOT_LOOP, message);
}

static void attempt_not_started(Decider *decider, Progress *progress, Task *task, const StageUnit *unit) {
    RetryState *retry = &task->retry;

    _cleanup_free_ char *message =
        xasprintf("the unit for %s of %s could not be started: %s", stage_to_string(retry->stage),
                  task->package, unit->ending ? unit->ending : "systemd gave no reason");
    decider_event(decider, EVENT_STAGE_NOT_STARTED, progress, task->package, retry->stage,
                  "Will try again: %s.", message);

    /* No step ran, so the attempt does not count. */
    if (retry->attempts > 0)
        retry->attempts--;
    task_back_off(decider, task, ++retry->start_failures, REASON_STAGE_NOT_STARTED, message);
    task_block(decider, progress, task, REASON_STAGE_NOT_STARTED, &retry->last_error);
}

static void attempt_time(Decider *decider, const Progress *progress, const Task *task,
                         const JobResult *result, bool failed) {
    const Timing timing = {
        .type = TIMING_STAGE,
        .resource = progress->name,
        .package = task->package,
        .stage = task->attempt->stage,
        .failed = failed,
        .duration = result->duration,
    };

    /* The runner's measurement is better, as the agent may have been down when the stage ended. A runner that
     * was killed has left none. */
    if (timing.duration > 0)
        timing_add(decider, &timing);
    else
        timing_add_since(decider, task->attempt->start, timing);
}

static void attempt_judge(Decider *decider, Progress *progress, Task *task) {
    const Attempt *attempt = task->attempt;
    const StageUnit *unit = host_find_unit(decider->facts->host, attempt->unit);

    Verdict verdict = attempt_verdict(attempt, unit, decider->facts->boot_id);
    if (verdict == VERDICT_RUNNING)
        return;

    Entry *entry = stage_is_interrupt(attempt->stage)
                       ? progress_find_covered(progress, task->package)
                       : entry_list_find(&progress->entries, task->package, attempt->version);
    if (attempt->discarded || !entry)
        verdict = VERDICT_STOPPED;
    else
        task_set_stage(task, attempt->version, attempt->stage);

    if (verdict != VERDICT_NOT_STARTED)
        task_unblock(task, REASON_STAGE_NOT_STARTED);

    if (verdict == VERDICT_SUCCEEDED || verdict == VERDICT_FAILED)
        attempt_time(decider, progress, task, unit->result, verdict == VERDICT_FAILED);

    if (verdict == VERDICT_SUCCEEDED)
        attempt_succeeded(decider, progress, task, entry, unit->result);
    else if (verdict == VERDICT_FAILED && attempt_refutes_waiver(attempt, entry, unit->result))
        attempt_withdraw_waiver(decider, progress, task, entry, unit->result);
    else if (verdict == VERDICT_FAILED)
        attempt_failed(decider, progress, task, entry, unit);
    else if (verdict == VERDICT_CUT_SHORT)
        attempt_cut_short(decider, progress, task);
    else if (verdict == VERDICT_NOT_STARTED)
        attempt_not_started(decider, progress, task, unit);
    else
        decider_event(decider, EVENT_STAGE_STOPPED, progress, task->package, attempt->stage,
                      "Stopped %s of %s before its end.", stage_to_string(attempt->stage), task->package);

    task_forget_attempt(task);
}

/* Moves each package that owes an interrupt on to that stage, and notes the boot in which it became due. */
static void debts_make_due(Decider *decider, Progress *progress) {
    LIST_FOREACH(package, progress->revision.packages) {
        const Task *task = progress_find_task(progress, package->name);

        if (!task || !task->attempt)
            plan_advance_to_interrupt(&progress->entries, package);
    }

    LIST_FOREACH(entry, progress->entries)
        if (entry_awaits_interrupt(entry) && !entry->armed_boot_id)
            entry->armed_boot_id = xstrdup(decider->facts->boot_id);
}

/* An interrupt that has failed as a reboot loop is not completed by a boot, or a reapply would run it
 * again. */
static bool debt_is_in_a_loop(const Progress *progress, const Entry *entry) {
    const Task *task = progress_find_task(progress, entry->name);
    const Failure *failure = task ? task->retry.failure : NULL;

    if (!failure)
        return false;
    return failure->stage == entry->stage && failure_is(failure, REASON_REBOOT_LOOP);
}

static Entry *debt_find_paid(const Progress *progress, const char *boot_id) {
    LIST_FOREACH(entry, progress->entries) {
        if (!entry_awaits_interrupt(entry))
            continue;
        if (streq(entry->armed_boot_id, boot_id))
            continue;
        if (!debt_is_in_a_loop(progress, entry))
            return entry;
    }
    return NULL;
}

/* Any boot completes every interrupt that was due before it, whatever its type and whoever rebooted. */
static void debts_mark_paid(Decider *decider, Progress *progress) {
    for (Entry *entry; (entry = debt_find_paid(progress, decider->facts->boot_id));) {
        Event *event = decider_event(
            decider, EVENT_REBOOT_PROVED, progress, entry->name, entry->stage,
            "The interrupt of %s is done, because the host has rebooted. It became due in boot %s; "
            "this is boot %s.",
            entry->name, entry->armed_boot_id, decider->facts->boot_id);
        event->boot_before = xstrdup(entry->armed_boot_id);

        /* If the agent had given up on the reboot, someone else caused this boot, so it is not timed. */
        RetryState *retry = &progress_ensure_task(progress, entry->name)->retry;
        if (!retry->failure)
            timing_add_since(
                decider, retry->reboot_start,
                (Timing){ .type = TIMING_REBOOT, .resource = progress->name, .package = entry->name });

        entry->reboots += TAKE_AND_SET(retry->reboot_is_own, false);

        /* An edit may have moved the package to another stage, whose failures still count. */
        if (stage_is_interrupt(retry->stage))
            retry_state_done(retry);

        progress_forget_drain(progress);
        plan_finish(&progress->entries, entry, decider->facts->boot_id);
    }
}

static void progress_reapply(Progress *progress) {
    LIST_FOREACH(entry, progress->entries) {
        const Task *task = progress_find_task(progress, entry->name);

        /* A failed package stays failed. Only the user may start it again. */
        if (task && task->retry.failure)
            continue;
        if (!progress->revision_name || revision_find(&progress->revision, entry->name))
            plan_reapply(&progress->entries, entry);
    }
}

static void record_note_boot(Decider *decider) {
    Record *record = decider->record;

    if (streq(record->boot_id, decider->facts->boot_id))
        return;

    LIST_FOREACH(progress, record->resources) {
        if (decider->facts->limits->reapply_on_reboot) {
            bool working = record_has_grant_for(record, progress->name);

            if (working && !debt_find_paid(progress, decider->facts->boot_id))
                progress->reapplies++;
            progress_reapply(progress);
        }

        /* The boot may have put the host right. After an error they are not asked again: they may be its
         * cause. */
        LIST_FOREACH(state, progress->checks)
            state->fresh &= !state->result || state->result->verdict != CHECK_FAILED;

        /* These times were on the monotonic clock of the last boot. */
        LIST_FOREACH(task, progress->tasks) {
            task->retry.retry_at = task->pin_wait_start = 0;
            task_unblock_all(task);
        }
    }

    string_set(&record->boot_id, decider->facts->boot_id);
    record->boot_seen_at = decider->facts->now;
}

void evidence_settle_debts(Decider *decider) {
    LIST_FOREACH(progress, decider->record->resources) {
        debts_make_due(decider, progress);
        debts_mark_paid(decider, progress);
    }
}

/* Older agents stored no inputs. Those of the last revision are what later edits are compared with. */
static void progress_fill_in_entries(Progress *progress) {
    LIST_FOREACH(entry, progress->entries) {
        const Task *task = progress_find_task(progress, entry->name);

        if (entry->inputs)
            continue;

        entry_assume_inputs(entry, revision_find(&progress->revision, entry->name));
        if (entry->inputs && !entry->digest && task && streq(task->version, entry->version))
            string_set(&entry->digest, task->digest);
    }
}

void evidence_judge(Decider *decider) {
    check_judge(decider);
    LIST_FOREACH(progress, decider->record->resources)
        progress_fill_in_entries(progress);

    LIST_FOREACH(progress, decider->record->resources)
        LIST_FOREACH(task, progress->tasks)
            if (task->attempt)
                attempt_judge(decider, progress, task);

    evidence_settle_debts(decider);
    record_note_boot(decider);
}
