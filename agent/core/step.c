#include "agent/core/step.h"

#define RECORD_RETRY_USEC (2 * USEC_PER_SEC)
#define UNSETTLED_RETRY_USEC (30 * USEC_PER_SEC)

void agent_loop_done(AgentLoop *loop) {
    jobs_done(&loop->jobs);
    record_done(&loop->record);
    loop->record_loaded = false;
}

static Decision decision_without_record(const Facts *facts, const char *problem, const Error *err,
                                        const char *advice) {
    Decision decision = { .wake_at = facts->now + RECORD_RETRY_USEC };

    wait_set(&decision.wait, REASON_RECORD_UNUSABLE, "the record %s, so nothing runs: %s%s", problem,
             err->message, advice);
    return decision;
}

/* Whether it may leave images or folders on the host that are no longer needed. */
static bool decision_ends_work(const Decision *decision) {
    LIST_FOREACH(event, decision->events)
        if (event->type == EVENT_COMPLETE || event->type == EVENT_GAVE_UP ||
            event->type == EVENT_STAGE_STOPPED)
            return true;
    return false;
}

/* Decides on a copy, which replaces the record once it is on disk. Sets *ret_changed if the two differ. */
static Decision step_decide_and_save(AgentLoop *loop, const Facts *facts, bool *ret_changed) {
    _cleanup_(record_done) Record draft = {};
    Error err;

    *ret_changed = false;
    if (!loop->record_loaded && loop->ops->load(loop->userdata, &loop->record, &err) < 0)
        return decision_without_record(facts, "cannot be read", &err,
                                       "; restore it, or move it away to treat the host as new");
    loop->record_loaded = true;

    codec_copy(&record_codec, &draft, &loop->record);
    Decision decision = agent_decide(&draft, facts);
    bool changed = !codec_equal(&record_codec, &draft, &loop->record);
    if (!changed && decision.events.n == 0)
        return decision;

    if (loop->ops->save(loop->userdata, &draft, &decision, &err) < 0) {
        decision_done(&decision);
        return decision_without_record(facts, "cannot be saved", &err, "");
    }

    record_done(&loop->record);
    loop->record = TAKE_STRUCT(draft);
    loop->jobs.prune_due |= decision_ends_work(&decision);
    *ret_changed = changed;
    return decision;
}

static void step_act(AgentLoop *loop, const Action *action) {
    if (action->type == ACTION_START_CHECK) {
        loop->ops->start_check(loop->userdata, loop->record.check, action);
        jobs_consume(&loop->jobs, action->package);
        return;
    }

    assert(loop->record.grant);

    const Progress *progress = record_find(&loop->record, loop->record.grant->resource);
    const Task *task = progress_find_task(progress, action->package);
    assert(task);

    if (action->type == ACTION_START_ATTEMPT)
        loop->ops->start_attempt(loop->userdata, progress, task, action);
    else
        loop->ops->reboot(loop->userdata, progress, task);
    jobs_consume(&loop->jobs, action->package);
}

/* An agent that can make no progress sends no heartbeats, so that the coordinator fails its node in the end.
 */
static bool agent_is_alive(const Host *host, const Decision *decision) {
    if (host->shutting_down || host->systemd_error)
        return false;
    return !wait_is(&decision->wait, REASON_RECORD_UNUSABLE);
}

static void step_report(const AgentLoop *loop, const Record *record, const Facts *facts,
                        const Decision *decision) {
    _cleanup_(report_done) Report report = agent_report(record, facts, decision);
    bool urgent = report_is_urgent(&facts->assignment->status, &report);

    loop->ops->report(loop->userdata, &report, urgent, agent_is_alive(facts->host, decision));
}

/* Removes the units and files that the record no longer mentions. */
static void step_clean_up(AgentLoop *loop, const Host *host) {
    for (size_t i = host->units.n; i > 0; i--) {
        const StageUnit *unit = &host->units.items[i - 1];

        if (!unit->running && !record_has_unit(&loop->record, unit->name))
            loop->ops->forget_unit(loop->userdata, unit->name);
    }
    jobs_prune_if_due(&loop->jobs, &loop->record);
}

/* Reports the state, and asks for what the decision needs in order to go on. */
static void step_finish(AgentLoop *loop, const Facts *facts, const Decision *decision) {
    const Record *record = loop->record_loaded ? &loop->record : NULL;

    if (facts->assignment)
        step_report(loop, record, facts, decision);

    /* The report comes first, because this frees results that the facts point to. */
    jobs_update(&loop->jobs, &loop->record, &decision->needs);

    LIST_FOREACH(unit, decision->needs.stopped_units)
        loop->ops->stop_unit(loop->userdata, *unit);
    LIST_FOREACH(unit, decision->needs.paused_units)
        loop->ops->pause_unit(loop->userdata, *unit);
    if (record && !facts->host->systemd_error)
        step_clean_up(loop, facts->host);

    loop->ops->wait(loop->userdata, record, facts, decision);
}

/* The facts borrow everything else. */
static void facts_free_inputs(Facts *facts) {
    free(facts->inputs.items);
}

/* Returns whether to decide again on the same snapshot. */
static bool step_decide_once(AgentLoop *loop, const Host *host, bool last) {
    _cleanup_(facts_free_inputs) Facts facts = { .host = host };
    bool changed;

    loop->ops->observe(loop->userdata, &facts);
    jobs_collect(&loop->jobs, &loop->record, &facts);
    _cleanup_(decision_done) Decision decision = step_decide_and_save(loop, &facts, &changed);

    /* An action changes the host, so the next decision needs a new snapshot. */
    if (decision.action.type != ACTION_NONE) {
        step_act(loop, &decision.action);
        return false;
    }
    if (changed && !last)
        return true;

    if (changed) {
        wait_set(
            &decision.wait, REASON_RECORD_UNSETTLED,
            "the agent keeps changing its record and makes no progress; this is a bug, please report it");
        decision.wake_at = facts.now + UNSETTLED_RETRY_USEC;
    }
    step_finish(loop, &facts, &decision);
    return false;
}

void agent_step(AgentLoop *loop, const Host *host) {
    for (unsigned n = 1; n <= STEP_DECISIONS_MAX; n++)
        if (!step_decide_once(loop, host, n == STEP_DECISIONS_MAX))
            return;
}
