/* Runs the interrupt. All packages that wait for one share a single merged interrupt. */
#include "agent/core/decider.h"

Entry *progress_find_due_interrupt(const Progress *progress, const char *package) {
    return plan_find_due_interrupt(&progress->entries, &progress->revision, package);
}

bool interrupt_has_failed(const MergedInterrupt *merged, const Progress *progress) {
    LIST_FOREACH(package, merged->packages)
        if (progress_find_task(progress, *package)->retry.failure)
            return true;
    return false;
}

void interrupt_mark_entries(const MergedInterrupt *merged, Progress *progress) {
    LIST_FOREACH(package, merged->packages) {
        Entry *entry = progress_find_due_interrupt(progress, *package);

        if (entry->state != STATE_ERRORING)
            entry->state = streq(*package, merged->owner->name) ? STATE_IN_PROGRESS : STATE_SKIPPED;
    }
}

static bool status_shows_reboot(const Facts *facts, const Progress *progress, const Entry *entry) {
    if (!facts->assignment)
        return false;

    const Report *status = &facts->assignment->status;
    if (wait_is(&status->wait, REASON_INHIBITED) || wait_is(&status->wait, REASON_VOLUMES))
        return false;

    const ResourceReport *report = report_find(status, progress->name);
    if (!report)
        return false;

    const Entry *reported = entry_list_find(&report->entries, entry->name, entry->version);
    if (!reported)
        return false;
    return reported->stage == entry->stage && streq(reported->armed_boot_id, facts->boot_id);
}

/* The agent cannot report during a reboot, so the stored status must show the reboot beforehand. */
static bool reboot_is_announced(Decider *decider, const Progress *progress, const Entry *entry) {
    const Facts *facts = decider->facts;

    assert(entry);

    if (decider->record->local)
        return true;
    if (status_shows_reboot(facts, progress, entry))
        return true;

    if (facts->api_wait.reason)
        decider_wait_for(decider, &facts->api_wait);
    else if (!facts->assignment)
        decider_wait(decider, REASON_GRANT, "waiting to read this node's NodeAssignment before the reboot");
    return false;
}

static bool reboot_is_inhibited(Decider *decider, Progress *progress, Task *task) {
    _cleanup_(wait_done) Wait wait = {};
    const Facts *facts = decider->facts;

    if (!facts->host->inhibitor || facts->limits->ignore_inhibitors) {
        task_unblock(task, REASON_REBOOT_FAILED);
        return false;
    }

    wait_set(&wait, REASON_INHIBITED, "the reboot for %s is inhibited by %s", task->package,
             facts->host->inhibitor);
    task_block(decider, progress, task, REASON_REBOOT_FAILED, &wait);
    decider_wake_at(decider, facts->now + HOST_POLL_INTERVAL);
    return true;
}

/* A request to reboot has failed if logind refuses it, or if the host is still up after the backoff. */
static void reboot_judge_request(Decider *decider, const Progress *progress, Task *task,
                                 const MergedInterrupt *merged) {
    const Facts *facts = decider->facts;
    RetryState *retry = &task->retry;

    if (retry->reboot_requests > 0 && facts->host->reboot_refusal)
        wait_set(&retry->last_error, REASON_REBOOT_REFUSED, "logind did not reboot the host: %s",
                 facts->host->reboot_refusal);
    else if (facts->now < retry->retry_at)
        return;
    if (retry->reboot_refusals == retry->reboot_requests)
        return;

    const char *due_in = progress_find_due_interrupt(progress, task->package)->armed_boot_id;
    Event *event =
        decider_event(decider, EVENT_REBOOT_REFUSED, progress, task->package, retry->stage,
                      "The reboot for %s has not happened: %s. It became due in boot %s; this is boot %s.",
                      task->package, retry->last_error.message, strempty(due_in), facts->boot_id);
    event->boot_before = xstrdup(due_in);
    codec_copy(&codec_string_list, &event->others, &merged->packages);
    retry->reboot_refusals = retry->reboot_requests;
}

static void reboot_note_causes(Progress *progress, const MergedInterrupt *merged, bool removing) {
    LIST_FOREACH(name, merged->packages) {
        _cleanup_(interrupt_done) Interrupt own =
            plan_interrupt(&progress->entries, revision_find(&progress->revision, *name), removing);

        progress_find_task(progress, *name)->retry.reboot_is_own = own.type == INTERRUPT_REBOOT;
    }
}

/* This runs only in the boot in which the reboot became due, with no shutdown under way. So no earlier
 * request has had an effect. */
static void reboot_run(Decider *decider, Progress *progress, Task *task, const MergedInterrupt *merged) {
    const Package *package = merged->owner;
    const Host *host = decider->facts->host;
    RetryState *retry = &task->retry;

    assert(!host->shutting_down);

    reboot_judge_request(decider, progress, task, merged);
    if (task_is_backing_off(decider, task))
        return;

    if (retry->reboot_requests > decider->facts->limits->retries) {
        _cleanup_free_ char *message =
            xasprintf("after %u requests, %s", retry->reboot_requests, retry->last_error.message);
        task_fail(decider, progress, task, REASON_REBOOT_FAILED, message);
        return;
    }
    if (reboot_is_inhibited(decider, progress, task))
        return;
    if (!gate_volumes(decider, progress, package->name))
        return;

    if (retry->reboot_requests > 0)
        decider_wait_for(decider, &retry->last_error);
    else
        decider_wait(decider, REASON_REBOOTING, "rebooting for %s", package->name);
    if (!reboot_is_announced(decider, progress, progress_find_due_interrupt(progress, package->name)))
        return;
    if (!gate_drain(decider, progress))
        return;

    /* The request counts as failed until a new boot ID proves otherwise. If logind could not list its
     * inhibitors, it is not asked, even though it might answer by now. */
    _cleanup_free_ char *outcome =
        host->logind_error ? xasprintf("logind cannot be reached for the reboot: %s", host->logind_error)
                           : xstrdup("logind was asked to reboot, but the host is still up in the same boot");
    task_back_off(decider, task, ++retry->reboot_requests, REASON_REBOOT_REFUSED, outcome);
    if (host->logind_error)
        return;

    assert(decider->decision->action.type == ACTION_NONE);
    progress->untouched = progress->returnable = false;
    retry->reboot_start = decider->facts->wall;
    task_set_folder(task, package, decider->record->grant);
    reboot_note_causes(progress, merged, decider->record->grant->mode == GRANT_REMOVE);
    decider->decision->action = (Action){ .type = ACTION_REBOOT, .package = xstrdup(package->name) };
    Event *event = decider_event(decider, EVENT_REBOOT_REQUESTED, progress, package->name, retry->stage,
                                 "Asking logind to reboot for %s, from boot %s.", package->name,
                                 decider->facts->boot_id);
    codec_copy(&codec_string_list, &event->others, &merged->packages);
}

void interrupt_run(Decider *decider, Progress *progress, const MergedInterrupt *merged) {
    Task *task = progress_find_task(progress, merged->owner->name);

    assert(!progress_has_attempt(progress));

    if (merged->interrupt.type == INTERRUPT_REBOOT) {
        reboot_run(decider, progress, task, merged);
        return;
    }

    if (task_is_backing_off(decider, task))
        return;
    if (!gate_boot(decider))
        return;
    if (!gate_drain(decider, progress))
        return;

    progress->returnable = false;
    Event *event = attempt_start(decider, progress, task, merged->owner);
    codec_copy(&codec_string_list, &event->others, &merged->packages);
    codec_copy(&codec_string_list, &task->attempt->covers, &merged->packages);
    codec_copy(&interrupt_codec, &decider->decision->action.interrupt, &merged->interrupt);
    decider->decision->action.resume = task->inherited_markers || task->own_markers;
}
