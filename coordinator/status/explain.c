#include "coordinator/status/explain.h"
#include "coordinator/core/give-way.h"
#include "coordinator/status/limit-text.h"

bool target_is_unfinished(const Target *target) {
    if (target->state.complete || target->state.released)
        return false;
    return target->seen.selected || target->state.counts_against_budget;
}

Explanation rollout_explain(const Reconcile *reconcile, const Rollout *rollout, Status status) {
    if (status == STATUS_COMPLETE)
        return (Explanation){};
    if (!rollout_may_start(rollout))
        return (Explanation){ rollout->gate.reason, rollout->gate.detail };
    if (reconcile->cluster->write_error)
        return (Explanation){ REASON_WRITE_REFUSED, reconcile->cluster->write_error };
    return (Explanation){};
}

static Explanation agent_explain(const Report *report) {
    if (report->finished && !wait_is(&report->wait, REASON_AGENT_TOO_OLD))
        return (Explanation){ REASON_GRANT_OFFERED };
    if (!report->wait.reason)
        return (Explanation){ REASON_WORKING };
    return (Explanation){ wait_reason(&report->wait), .from_agent = &report->wait };
}

/* REASON_NONE if the node's work needs no room under a limit, or has it. */
static Explanation limit_explain(const Reconcile *reconcile, const Target *target) {
    FullLimit full = target->seen.drains
                         ? limits_find_full_for_admission(reconcile, target->node, COUNT_EXPECTED)
                         : (FullLimit){};

    if (!full.use)
        return (Explanation){};

    /* Visits end by themselves. Failed nodes, and those that are down for other reasons, may not. */
    bool has_visits = full.domain ? full.domain->moving > 0 : full.use->moving > 0;
    return (Explanation){ has_visits ? REASON_LIMIT : REASON_LIMIT_DOWN, .reconcile = reconcile,
                          .full = full };
}

static Explanation use_explain(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    const char *urgent = node_find_urgent(reconcile, rollout, target->node);

    if (urgent)
        return (Explanation){ REASON_URGENT_FIRST, urgent };
    return (Explanation){ target->use.occupancy == OCCUPANCY_STUCK ? REASON_WOULD_BLOCK : REASON_IN_USE };
}

/* Of a node that only the limits, the budget and the batches keep from starting. */
static Explanation turn_explain(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    const Compartment *compartment = target->compartment;
    const char *name = compartment->status.name;

    if (compartment_is_stopped(compartment))
        return (Explanation){ REASON_STOPPED, name };

    Explanation limit = limit_explain(reconcile, target);
    if (limit.reason != REASON_NONE && compartment->counts.used < compartment->pace.ceiling)
        return limit;

    /* A refusal may be old, since the gates are not asked while something else holds the node back. */
    const char *refusal = inquiry_find_refusal(rollout, target);
    if (refusal && compartment->counts.used - compartment->counts.moving < compartment->pace.ceiling)
        return (Explanation){ REASON_GATE, refusal };
    if (target->use.occupancy >= OCCUPANCY_IN_USE && !compartment_is_exhausted(compartment))
        return use_explain(reconcile, rollout, target);
    if (compartment->counts.moving > 0 || compartment->counts.used < compartment->pace.ceiling)
        return (Explanation){ REASON_BATCH, name };
    return (Explanation){ compartment_is_exhausted(compartment) ? REASON_PLACES_FAILED : REASON_PLACE, name };
}

static bool target_waits_for_calendar(const Target *target) {
    Reason cause = reason_cause(target->gate.reason);

    return cause == REASON_OUTSIDE_WINDOW || cause == REASON_FROZEN;
}

Explanation target_explain(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    const Observation *seen = &target->seen;
    const Report *report = target->node->report;
    Phase phase = target->state.phase;

    if (target->soak_failure)
        return (Explanation){ REASON_SOAK_FAILED, target->soak_failure };
    if (report && seen->grant && inquiry_find_refusal(rollout, target))
        return (Explanation){ REASON_GATE, inquiry_find_refusal(rollout, target) };
    if (report && seen->grant)
        return agent_explain(report);

    bool work_is_done = phase == PHASE_SETTLING && seen->annotation.edit != EDIT_ADOPTION;
    if (report && work_is_done)
        return (Explanation){ seen->has_hold ? REASON_UNCORDON : REASON_NODE_NOT_READY };
    if (!seen->selected && phase == PHASE_PARKED)
        return (Explanation){ REASON_NOT_SELECTED };

    if (target_waits_for_calendar(target) && rollout_may_start(rollout)) {
        /* What the opening will not cure should be seen to before it comes. */
        Explanation turn = turn_explain(reconcile, rollout, target);

        if (turn.reason != REASON_BATCH && turn.reason != REASON_LIMIT && turn.reason != REASON_GATE &&
            reason_cause(turn.reason) != REASON_IN_USE)
            return turn;
    }
    if (target->gate.effect != GATE_OPEN)
        return gate_explain(&target->gate);
    if (!rollout_may_start(rollout))
        return (Explanation){};
    if (!target->state.counts_against_budget)
        return turn_explain(reconcile, rollout, target);
    if (target->over_budget)
        return (Explanation){ REASON_OVER_BUDGET, target->budget_owner->status.name };

    Explanation limit = limit_explain(reconcile, target);
    return limit.reason != REASON_NONE ? limit : (Explanation){ REASON_GRANT };
}

bool explanations_are_same(const Explanation *a, const Explanation *b) {
    if (a->from_agent || b->from_agent)
        return false;
    if (a->full.use != b->full.use || a->full.domain != b->full.domain)
        return false;
    return a->reason == b->reason && a->detail == b->detail && a->until == b->until;
}

const char *explanation_name(const Explanation *explanation) {
    return explanation->from_agent ? explanation->from_agent->reason : reason_name(explanation->reason);
}

char *explanation_text(const Explanation *explanation) {
    const Wait *wait = explanation->from_agent;

    if (explanation->reason == REASON_NONE)
        return NULL;
    if (wait)
        return xstrdup(wait->message ?: wait->reason);
    if (explanation->full.use)
        return full_limit_describe(explanation->reconcile, explanation->full);

    char *text = reason_describe(explanation->reason, explanation->detail);
    if (explanation->until)
        string_append(&text, " until %s", timestamp_format(usec_whole_seconds(explanation->until)).text);
    return text;
}

static char *target_describe_silence(const Target *target) {
    const Observation *seen = &target->seen;
    const Report *report = target->node->report;

    bool at_work = seen->has_hold || seen->agent_holds_place;
    if (!seen->grant && !at_work)
        return xstrdup("its work is done, but the Node has not become Ready in that boot");

    char *text = reason_describe(REASON_AGENT_SILENT, NULL);
    if (report && report->wait.message)
        string_append(&text, "; it last said: %s", report->wait.message);
    return text;
}

char *target_describe_failure(const Target *target) {
    const Entry *adopted = target_adopted_failure(target);
    char *text = NULL;

    assert(target_has_failed(target));
    if (target->soak_failure)
        return reason_describe(REASON_SOAK_FAILED, target->soak_failure);
    if (target->gate.reason == REASON_AGENT_FAULT)
        return reason_describe(REASON_AGENT_FAULT, target->gate.detail);
    if (target->state.phase == PHASE_SILENT)
        return target_describe_silence(target);
    if (adopted)
        return xasprintf("package %s %s had failed at %s before this operator took over", adopted->name,
                         adopted->version, stage_to_string(adopted->stage));

    LIST_FOREACH(failure, target->seen.report->failures)
        string_append(&text, "%s%s", text ? " " : "", failure->message);
    return text;
}
