#include "coordinator/status/view.h"
#include "coordinator/rules.h"
#include "coordinator/status/explain.h"
#include "coordinator/status/summary.h"

Reason blocker_cause(const Blocker *blocker) {
    return reason_cause(reason_from_name(blocker->reason, REASON_DRAIN_BLOCKED));
}

/* The table lists a pod that will never leave by itself before one that a budget may yet let go. */
static Reason drain_cause(const NodeView *view) {
    Reason cause = REASON_DRAIN_BLOCKED;

    LIST_FOREACH(blocker, view->blockers)
        cause = MIN(cause, blocker_cause(blocker));
    return cause;
}

static void node_view_set_cause(NodeView *view, Reason reason, char *message) {
    view->cause = reason_cause(reason);
    if (view->cause == REASON_DRAIN_BLOCKED)
        view->cause = drain_cause(view);
    view->message = message;

    /* Jobs come and go, so the Waiting condition leaves them out. */
    if (view->use && view->use->jobs.n > 0 &&
        (view->cause == REASON_IN_USE || reason == REASON_WOULD_BLOCK)) {
        _cleanup_free_ char *jobs = node_use_describe(view->use);

        string_append(&view->message, ": %s", jobs);
    }
}

static void node_view_set_pods(NodeView *view, const Target *target) {
    if (target->seen.report)
        codec_copy(&blocker_list_codec, &view->blockers, &target->seen.report->blockers);
    if (!target->use.wanted || !target->seen.use)
        return;

    view->use = target->seen.use;
    LIST_FOREACH(job, view->use->jobs)
        if (blocker_occupancy(job->blocks) == OCCUPANCY_STUCK)
            *LIST_ADD(&view->blockers) =
                (Blocker){ xstrdup(job->namespace), xstrdup(job->pod), xstrdup(job->blocks) };
}

static void node_view_explain(NodeView *view, const Explanation *explanation) {
    node_view_set_cause(view, explanation->reason, explanation_text(explanation));
    view->subject = explanation->detail;
    view->until = explanation->until;
}

static Reason failure_reason(const Target *target, const Failure *failure) {
    if (target->state.phase == PHASE_SILENT)
        return target->node->idle && !target->seen.has_hold ? REASON_NODE_NOT_READY : REASON_AGENT_SILENT;
    if (!target->seen.selected)
        return REASON_NOT_SELECTED;

    /* An adopted failure has no details. A wait that has outlasted its limit keeps its reason. */
    return failure ? reason_from_name(failure->reason, REASON_STEP_FAILED) : REASON_STEP_FAILED;
}

static void node_view_explain_failure(NodeView *view, const Target *target) {
    /* No retry gets past a gate that blocks. But the taints of a silent node may only be a sign that it is
     * down. */
    bool tainted_by_silence = target->state.phase == PHASE_SILENT && target->gate.reason == REASON_TAINT;

    if (target_is_blocked(target) && !tainted_by_silence && !target_is_unhealthy(target))
        node_view_explain(view, &(Explanation){ target->gate.reason, target->gate.detail });
    else
        node_view_set_cause(view, failure_reason(target, view->failure), target_describe_failure(target));
}

/* Whether the reason that holds up the whole resource says more of the node than its own does. */
static bool resource_reason_comes_first(const Rollout *rollout, const Target *target, Reason own) {
    if (target->seen.grant)
        return false;

    /* A refused write stops nothing but itself, so it explains only a node whose turn has come. */
    if (rollout_may_start(rollout))
        return reason_cause(own) == REASON_WORKING || !target->node->cached;
    if (phase_is_failed(target->state.phase))
        return false;
    return reason_severity(own) == SEVERITY_PENDING || reason_severity(own) == SEVERITY_QUEUED;
}

static void node_view_explain_wait(NodeView *view, const Reconcile *reconcile, const Rollout *rollout,
                                   const Target *target, const ResourceView *whole) {
    bool failed = phase_is_failed(target->state.phase);
    Explanation own = failed ? (Explanation){} : target_explain(reconcile, rollout, target);

    if (whole->cause != REASON_NONE && resource_reason_comes_first(rollout, target, own.reason)) {
        view->cause = whole->cause;
        view->message = xstrdup(whole->message);
    } else if (failed) {
        node_view_explain_failure(view, target);
    } else {
        node_view_explain(view, &own);
    }
}

static void node_view_add(const Reconcile *reconcile, const Rollout *rollout, const Target *target,
                          ResourceView *whole) {
    const TargetState *state = &target->state;
    const Observation *seen = &target->seen;
    const Compartment *compartment =
        state->counts_against_budget ? target->budget_owner : target->compartment;
    NodeView *view = LIST_ADD(&whole->nodes);

    *view = (NodeView){
        .name = target->node->name,
        .node = target->node->object,
        .compartment = &whole->compartments.items[compartment - rollout->batches.compartments.items],
        .status = state->complete ? STATUS_COMPLETE : target_status(reconcile, rollout, target),
        .selected = seen->selected,
        .complete = state->complete,
        .holds_place = state->counts_against_budget,
        .moving = phase_is_moving(state->phase),
        .failed = target_has_failed(target),
        .silent = state->phase == PHASE_SILENT,
        .outdated = seen->outdated,
        .entries = &seen->entries,
        .taint = seen->taint,
        .report = target->node->report,
        .progress = seen->report,
        .granted = seen->grant,
    };
    node_view_set_pods(view, target);
    if (state->phase == PHASE_FAILED && seen->report->failures.n > 0)
        view->failure = &seen->report->failures.items[0];

    usec_t deadline = target_opening(rollout, target, seen->drains)->deadline;
    if (deadline > 0 && seen->plan == PLAN_WORK && !view->holds_place)
        whole->closes_at = MIN(whole->closes_at ?: deadline, deadline);

    if (target_is_unfinished(target))
        node_view_explain_wait(view, reconcile, rollout, target, whole);
}

static void lost_node_view_add(const Outage *outage, const CompartmentView *compartment,
                               ResourceView *whole) {
    static const EntryList none = {};
    static const Node deleted = {};

    /* A new Node of that name stands for the lost one. Whatever else holds it up, only a reset ends the loss.
     */
    NodeView *namesake = SORTED_FIND(whole->nodes, outage->node);
    if (namesake) {
        string_take(&namesake->message, reason_describe(REASON_NODE_REPLACED, NULL));
        namesake->compartment = compartment;
        namesake->failed = true;
        namesake->cause = REASON_NODE_LOST;
        return;
    }

    *SORTED_INSERT(&whole->nodes, outage->node) = (NodeView){
        .name = outage->node,
        .node = &deleted,
        .compartment = compartment,
        .entries = &none,
        .status = STATUS_ERRORING,
        .holds_place = true,
        .failed = true,
        .cause = REASON_NODE_LOST,
        .message = reason_describe(REASON_NODE_LOST, NULL),
    };
}

static void resource_view_fill(const Reconcile *reconcile, const Rollout *rollout, ResourceView *view) {
    Status status = rollout_status(reconcile, rollout);
    Explanation explanation = rollout_explain(reconcile, rollout, status);

    *view = (ResourceView){
        .name = rollout->name,
        .resource = rollout->resource,
        .state = &rollout->batches.state,
        .status = status,
        .all_paused = rollout->all_paused,
        .stopped = rollout_has_stopped(reconcile, rollout),
        .selected = rollout->counts.selected,
        .completed = rollout->counts.completed,
        .cost = rollout_cost(rollout, reconcile->now.wall),
        .cause = reason_cause(explanation.reason),
        .message = explanation_text(&explanation),
    };

    LIST_FOREACH(compartment, rollout->batches.compartments)
        *LIST_ADD(&view->compartments) = (CompartmentView){
            .name = compartment->status.name,
            .status = &compartment->status,
            .pace = compartment->pace,
            .completed = compartment->counts.completed,
            .moving = compartment->counts.moving,
            .failed = compartment->counts.failed,
            .stopped = compartment_is_stopped(compartment),
            .exhausted = compartment_is_exhausted(compartment),
            .lacks_approval = compartment_lacks_approval(rollout, compartment),
        };

    LIST_FOREACH(target, rollout->targets)
        if (target->seen.selected || target->state.counts_against_budget)
            node_view_add(reconcile, rollout, target, view);

    LIST_FOREACH(compartment, view->compartments)
        LIST_FOREACH(outage, compartment->status->outages)
            lost_node_view_add(outage, compartment, view);
}

FleetView fleet_explain(const Cluster *cluster, Moment now) {
    FleetView view = { .reconcile = NEW(Reconcile) };

    view.reconcile->rules = &coordinator_rules;
    (void) reconcile_run(view.reconcile, cluster, now);
    LIST_FOREACH(rollout, view.reconcile->rollouts)
        resource_view_fill(view.reconcile, rollout, LIST_ADD(&view.resources));
    return view;
}

void fleet_view_done(FleetView *view) {
    LIST_FOREACH(resource, view->resources) {
        LIST_FOREACH(node, resource->nodes) {
            free(node->message);
            blocker_list_done(&node->blockers);
        }
        free(resource->nodes.items);
        free(resource->compartments.items);
        free(resource->message);
    }
    free(view->resources.items);
    if (view->reconcile)
        reconcile_done(view->reconcile);
    free(view->reconcile);
    *view = (FleetView){};
}

static bool node_view_awaits_coordinator(const NodeView *node) {
    if (node->granted)
        return false;

    /* An agent can report only once the coordinator has created its assignment. */
    return reason_is_routine(node->cause) || node->cause == REASON_AGENT;
}

void fleet_view_note_no_coordinator(FleetView *view, const char *message) {
    LIST_FOREACH(resource, view->resources) {
        resource->cause = REASON_NO_COORDINATOR;
        string_set(&resource->message, message);

        LIST_FOREACH(node, resource->nodes)
            if (node_view_awaits_coordinator(node)) {
                node->cause = REASON_NO_COORDINATOR;
                node->moving = false;
                string_set(&node->message, message);
            }
    }
}

const ResourceView *fleet_view_find(const FleetView *view, const char *resource) {
    LIST_FOREACH(candidate, view->resources)
        if (streq(candidate->name, resource))
            return candidate;
    return NULL;
}
