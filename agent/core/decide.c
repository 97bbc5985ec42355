#include "agent/core/decider.h"

static void attempt_follow(Decider *decider, const Task *task) {
    const Attempt *attempt = task->attempt;
    Needs *needs = &decider->decision->needs;
    const char *activity = attempt->after_step ? "pausing after the running step of"
                           : attempt->stopping ? "stopping"
                                               : "running";

    if (attempt->stopping && !host_find_unit(decider->facts->host, attempt->unit)->stopping)
        string_list_add(attempt->after_step ? &needs->paused_units : &needs->stopped_units, attempt->unit);

    decider_wait_for(decider, &task->retry.last_error);
    decider_wait(decider, REASON_RUNNING_STAGE, "%s %s of %s %s", activity, stage_to_string(attempt->stage),
                 task->package, attempt->version);
    decider_wake_at(decider, decider->facts->now + UNIT_POLL_INTERVAL);
}

static void attempts_follow(Decider *decider) {
    LIST_FOREACH(progress, decider->record->resources)
        LIST_FOREACH(task, progress->tasks)
            if (task->attempt)
                attempt_follow(decider, task);
}

/* A stage's unit can outlive its record, as when the file is removed by hand. It may be running the very step
 * that is due, so nothing starts beside it. */
static bool stray_unit_is_running(Decider *decider) {
    LIST_FOREACH(unit, decider->facts->host->units)
        if (unit->running && !record_has_unit(decider->record, unit->name)) {
            decider_wait(decider, REASON_RUNNING_STAGE,
                         "waiting for %s to end; the agent has no record of starting it", unit->name);
            decider_wake_at(decider, decider->facts->now + UNIT_POLL_INTERVAL);
            return true;
        }
    return false;
}

static bool reboot_was_requested(const Record *record) {
    LIST_FOREACH(progress, record->resources)
        LIST_FOREACH(task, progress->tasks)
            if (task->retry.reboot_requests > 0)
                return true;
    return false;
}

static bool host_is_steady(Decider *decider) {
    const Host *host = decider->facts->host;

    if (host->systemd_error)
        decider_wait(decider, REASON_SYSTEMD_UNREACHABLE, "systemd cannot be reached: %s",
                     host->systemd_error);
    else if (host->shutting_down && reboot_was_requested(decider->record))
        decider_wait(decider, REASON_REBOOTING, "the reboot is under way");
    else if (host->shutting_down)
        decider_wait(decider, REASON_SHUTTING_DOWN,
                     "the host is shutting down; work continues after the boot");
    else
        return true;

    decider_wake_at(decider, decider->facts->now + HOST_POLL_INTERVAL);
    return false;
}

static void grant_advance(Decider *decider) {
    Record *record = decider->record;
    Progress *progress = record->grant ? record_ensure(record, record->grant->resource) : NULL;

    /* A newer grant is about to replace the current one. If the API server is unreachable the acceptance
     * cannot be stored, so work on the current grant continues. */
    if (decider->decision->accepting && !decider->facts->api_wait.reason) {
        decider_wait(decider, REASON_GRANT, "confirming with the API server that this node may start");
        return;
    }

    if (!progress)
        return;
    if (decider->facts->unknown_field && !record->local)
        return;
    if (record->check)
        return;
    if (!grant_has_revision(decider, progress))
        return;
    if (stray_unit_is_running(decider))
        return;
    work_on_grant(decider, progress);
}

static void work_advance_all(Decider *decider) {
    const Facts *facts = decider->facts;

    grant_advance(decider);
    if (decider->record->grant)
        return;

    drain_watch_after_timeout(decider);
    health_watch_after_timeout(decider);
    check_schedule_follow(decider);
    if (facts->assignment && !facts->unknown_field)
        codec_copy(&prefetch_codec, &decider->decision->needs.prefetch, &facts->assignment->spec.prefetch);
}

Decision agent_decide(Record *record, const Facts *facts) {
    Decision decision = { .wake_at = USEC_INFINITY };
    Decider decider = { record, facts, &decision };

    assert(facts->boot_id);
    assert(facts->machine_id);

    if (!identity_check(&decider))
        return decision;
    cordon_guard(&decider);

    /* During a shutdown nothing is started, and nothing is concluded. */
    if (!host_is_steady(&decider))
        return decision;

    /* Attempts are judged under the revision that started them, before a new grant can replace it. */
    evidence_judge(&decider);
    assert(streq(record->boot_id, facts->boot_id));

    if (assignment_sync(&decider)) {
        timing_follow_work(&decider);
        return decision;
    }

    /* A request can leave an interrupt owed too. */
    evidence_settle_debts(&decider);

    health_follow_rules(&decider);
    check_drop_obsolete(&decider);
    if (!hand_over_advance(&decider))
        work_advance_all(&decider);

    check_advance(&decider);

    soak_follow(&decider);
    use_follow(&decider);
    yielding_follow(&decider);
    attempts_follow(&decider);
    timing_follow_work(&decider);
    return decision;
}
