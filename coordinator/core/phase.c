#include "coordinator/core/deadline.h"

/* For a report that names no time. Bare metal can take this long to boot. */
#define SILENCE_DEFAULT (30 * USEC_PER_MINUTE)

/* An agent that is up answers a request to stop within this time. */
#define STOP_ANSWER_TIMEOUT (5 * USEC_PER_SEC)

#define REPORT_DIGEST_LENGTH 16

static const FleetSettings *settings_of(const Deadlines *deadlines) {
    return deadlines->reconcile->cluster->settings;
}

Digest node_report_digest(const NodeInfo *node) {
    const Report report = report_without_uses(&node->cached->assignment.status);
    Digest digest = digest_of_value(&report_codec, &report);

    digest.text[REPORT_DIGEST_LENGTH] = '\0';
    return digest;
}

static bool target_is_overdue(Deadlines *deadlines, const Target *target, usec_t limit) {
    const char *silent_at = target->seen.place ? target->seen.place->silent_at : NULL;

    /* An earlier leader has waited already, and nothing has been heard since. */
    if (silent_at && streq(silent_at, node_report_digest(target->node).text))
        return true;
    return agent_is_quiet_for(deadlines, target->node, limit);
}

/* An agent with an unfinished or unanswered serial owes reports, whichever resource that is for. */
static bool target_is_silent(Deadlines *deadlines, const Target *target) {
    if (target->node->idle)
        return false;
    return target_is_overdue(deadlines, target, target->node->report->due_after ?: SILENCE_DEFAULT);
}

const Entry *target_adopted_failure(const Target *target) {
    const Observation *seen = &target->seen;

    if (!seen->selected || seen->plan == PLAN_COMPLETE)
        return NULL;
    if (!seen->report || !seen->has_erroring_entry || target_has_had_grant(target))
        return NULL;

    LIST_FOREACH(entry, seen->report->entries)
        if (entry->state == STATE_ERRORING)
            return entry;
    return NULL;
}

static bool target_has_failures(const Target *target) {
    if (target->seen.report && target->seen.report->failures.n > 0)
        return true;
    return target_adopted_failure(target);
}

bool target_is_unhealthy(const Target *target) {
    const ResourceReport *report = target->seen.report;

    return report && report->failures.n == 1 && failure_is(report->failures.items, REASON_UNHEALTHY);
}

static bool place_predates_reset(const Target *target) {
    return target->seen.place && target->seen.place->batch < target->budget_owner->status.batch.reset_id;
}

static bool failure_stands(const Rollout *rollout, const Target *target) {
    const Batch *batch = &target->budget_owner->status.batch;
    const Observation *seen = &target->seen;

    if (!target_has_failures(target))
        return false;
    if (seen->plan == PLAN_COMPLETE && !target_is_unhealthy(target))
        return false;

    /* A request may lift the failure, so the node's batch waits for that. Once the failure is scored, only
     * the agent's report brings the node into another batch, or it could be scored twice. */
    bool in_open_batch = batch->open && target_is_in_batch(target, target->budget_owner, batch->id);
    if (in_open_batch && !seen->report_is_current)
        return false;

    /* A retry moves the place into a batch of its own, which an adopted failure never had. */
    if (target_adopted_failure(target))
        return !seen->place || seen->place->batch <= batch->reset_id;
    return streq(seen->report->revision, rollout->batches.state.revision);
}

/* That is so on a new disk. It is not so while there are entries that the agent has yet to adopt. */
static bool target_has_nothing_to_finish(const Rollout *rollout, const Target *target) {
    for (Kind kind = 0; kind < _KIND_MAX; kind++)
        if (state_annotation_is_unstamped(target->node->object, kind, rollout->name))
            return false;
    return target->seen.entries.n == 0;
}

/* PHASE_WORKING here means that the node is due its release. */
static Phase phase_when_deselected(const Rollout *rollout, const Target *target) {
    if (rollout->removing)
        return PHASE_WORKING;
    if (rollout->resource->fault == SPEC_UNREADABLE)
        return PHASE_PARKED;
    if (place_predates_reset(target))
        return PHASE_WORKING;
    if (target->seen.report && target->seen.report->untouched)
        return PHASE_WORKING;

    /* A node that failed in the middle of its work does not return to service just because of its labels. */
    if (target_has_failures(target))
        return PHASE_FAILED;
    if (target_has_had_grant(target) || target_has_nothing_to_finish(rollout, target))
        return PHASE_WORKING;
    return PHASE_PARKED;
}

static Phase phase_between_grants(Deadlines *deadlines, const Rollout *rollout, const Target *target) {
    if (!target->seen.selected)
        return phase_when_deselected(rollout, target);
    if (target_is_leaving(rollout, target))
        return PHASE_WORKING;

    /* Its agent gives the place back by itself. If that takes long, it gets a grant. */
    if (target_lingers(target) &&
        !agent_is_quiet_for(deadlines, target->node, settings_of(deadlines)->offer_timeout))
        return PHASE_SETTLING;
    if (target_is_blocked(target))
        return failure_stands(rollout, target) ? PHASE_FAILED : PHASE_PARKED;

    if (target->seen.annotation.edit == EDIT_ADOPTION) {
        bool late = agent_is_quiet_for(deadlines, target->node, settings_of(deadlines)->offer_timeout);

        return late ? PHASE_PARKED : PHASE_SETTLING;
    }
    return failure_stands(rollout, target) && !target->state.retry_due ? PHASE_FAILED : PHASE_WORKING;
}

/* Whether the node goes on only when its agent has finished other work, or has done a request. */
static bool target_awaits_agent(const Target *target, Phase phase) {
    if (phase == PHASE_FAILED)
        return target->seen.selected && !target->seen.report_is_current;
    return phase == PHASE_WORKING;
}

static Phase phase_with_grant(Deadlines *deadlines, const Target *target) {
    /* A first offer that goes unanswered is withdrawn, and is no failure. */
    if (target_is_only_offered(target))
        return PHASE_WORKING;
    if (target_is_unstarted(target) &&
        target_is_overdue(deadlines, target, settings_of(deadlines)->offer_timeout))
        return PHASE_SILENT;
    return target_is_silent(deadlines, target) ? PHASE_SILENT : PHASE_WORKING;
}

/* A package can pass its checks and still break the kubelet. Then only new work can bring the Node back. */
static bool target_is_due_a_repair(const Rollout *rollout, const Target *target) {
    const Observation *seen = &target->seen;

    if (!seen->place || !target_has_had_grant(target))
        return false;
    if (!seen->selected || target_is_blocked(target))
        return false;

    /* Work that it has handed back is not new. */
    if (seen->report->returned && streq(seen->report->revision, rollout->batches.state.revision))
        return false;

    /* A place that was held only for a release lets no node past a stop. */
    const Grant *last = node_spec(target->node)->grant;
    if (last && !last->revision && compartment_is_stopped(target->budget_owner))
        return false;
    return seen->report_is_current && seen->plan == PLAN_WORK;
}

/* It has given its place back before any stage, so the visit is not why its Node may be down. */
static bool target_has_left_untouched(const Target *target) {
    const Observation *seen = &target->seen;

    if (!seen->place || seen->place->repair)
        return false;
    return seen->report && seen->report->returned && seen->report->untouched;
}

static Phase phase_after_work(Deadlines *deadlines, const Rollout *rollout, const Target *target) {
    if (target->seen.has_hold)
        return target_is_silent(deadlines, target) ? PHASE_SILENT : PHASE_SETTLING;
    if (target->seen.place && target->seen.place->settled)
        return PHASE_DONE;
    if (target->node->back || target_has_left_untouched(target))
        return PHASE_DONE;
    if (target_is_due_a_repair(rollout, target))
        return PHASE_WORKING;
    return target_is_overdue(deadlines, target, settings_of(deadlines)->ready_timeout) ? PHASE_SILENT
                                                                                       : PHASE_SETTLING;
}

static bool target_has_unfinished_work(const Target *target) {
    if (target->seen.agent_holds_place || target_adopted_failure(target))
        return true;

    /* A hold is adopted only if the agent has never had a grant. Otherwise our copy of the Node may be old.
     */
    return target->seen.has_hold && !target_has_had_grant(target);
}

static bool target_has_sign_of_place(const Target *target) {
    if (target->seen.grant || target->seen.place)
        return true;
    if (target->seen.assignment_lost)
        return true;
    return target_holds_place(target) || target_adopted_failure(target);
}

static Phase target_phase(Deadlines *deadlines, const Rollout *rollout, const Target *target) {
    if (target->seen.admission)
        return PHASE_ADMITTED;
    if (!target_has_sign_of_place(target))
        return PHASE_NONE;

    if (!target->node->report) {
        if (!target_is_overdue(deadlines, target, settings_of(deadlines)->offer_timeout))
            return PHASE_SETTLING;
        return target->seen.grant ? PHASE_SILENT : PHASE_PARKED;
    }
    if (target->seen.grant)
        return phase_with_grant(deadlines, target);
    if (!target_has_unfinished_work(target))
        return phase_after_work(deadlines, rollout, target);

    Phase phase = phase_between_grants(deadlines, rollout, target);
    return target_awaits_agent(target, phase) && target_is_silent(deadlines, target) ? PHASE_SILENT : phase;
}

/* Of an ignored node with a grant: whether a step may be running, or may yet begin. */
static bool target_may_run_step(Deadlines *deadlines, const Target *target) {
    const Grant *grant = target->seen.grant;
    const NodeInfo *node = target->node;

    bool told_to_stop = grant->mode == GRANT_FINISH || grant->mode == GRANT_PAUSE;
    if (grant->revision && !told_to_stop)
        return true;
    if (!target->seen.report || target->seen.report->running.n == 0)
        return !agent_is_quiet_for(deadlines, node, STOP_ANSWER_TIMEOUT);

    /* An agent that has answered is letting its stage finish. One that has not may have gone down. */
    if (node->report->serial >= node_spec(node)->serial)
        return true;
    return !agent_is_quiet_for(deadlines, node, settings_of(deadlines)->offer_timeout);
}

/* Neither its batch nor the budget waits for an ignored node on which no step runs. */
static Phase phase_when_ignored(Deadlines *deadlines, const Target *target, Phase phase) {
    if (!target->seen.grant)
        return phase == PHASE_SETTLING ? PHASE_PARKED : phase;
    return phase == PHASE_WORKING && !target_may_run_step(deadlines, target) ? PHASE_PARKED : phase;
}

/* Deletion waits for uninstalls and for cordons, but not for an agent that is gone and owes neither. */
static bool target_is_released(const Rollout *rollout, const Target *target) {
    if (!rollout->removing || !target_is_leaving(rollout, target))
        return false;
    if (!target->state.counts_against_budget)
        return true;
    if (target->seen.has_hold)
        return false;
    return target->state.phase == PHASE_SILENT || target->state.phase == PHASE_PARKED;
}

static bool target_is_complete(const Target *target) {
    const Observation *seen = &target->seen;

    if (!seen->selected)
        return false;
    if (target->state.released)
        return true;
    if (!seen->report_is_current || seen->awaits_boot)
        return false;
    return seen->plan == PLAN_COMPLETE && phase_is_at_rest(target->state.phase);
}

static void target_decide(Deadlines *deadlines, const Rollout *rollout, Target *target) {
    TargetState *state = &target->state;

    *state = (TargetState){};
    if (place_predates_reset(target) && !target_is_leaving(rollout, target))
        state->retry_due = target_has_failures(target);

    state->phase = target_phase(deadlines, rollout, target);
    if (target->node->ignored)
        state->phase = phase_when_ignored(deadlines, target, state->phase);

    state->counts_against_budget =
        target->node->ignored ? phase_is_moving(state->phase) : !phase_is_at_rest(state->phase);
    state->released = target_is_released(rollout, target);
    state->complete = target_is_complete(target);

    assert(state->phase != PHASE_FAILED || target->seen.report);
    assert(state->phase != PHASE_WORKING || target->node->report);
}

usec_t phases_decide(const Reconcile *reconcile, Rollout *rollout) {
    Deadlines deadlines = deadlines_start(reconcile);

    LIST_FOREACH(target, rollout->targets)
        target_decide(&deadlines, rollout, target);
    return deadlines.next;
}

void phase_admit(Target *target) {
    assert(phase_is_at_rest(target->state.phase) && target_is_eligible(target));

    target->state.phase = PHASE_ADMITTED;
    target->state.counts_against_budget = true;
}
