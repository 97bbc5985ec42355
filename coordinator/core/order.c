#include "common/plan/inputs.h"
#include "coordinator/core/soak.h"

/* For a check to start, run and be reported. */
#define CHECK_ALLOWANCE (15 * USEC_PER_MINUTE)

static bool policy_has_order(const Policy *policy) {
    const CompartmentSpec *fallback = &policy->fallback;

    LIST_FOREACH(spec, policy->compartments)
        if (spec->after.n > 0 || spec->soak > 0 || spec->approval == APPROVAL_MANUAL)
            return true;
    return fallback->after.n > 0 || fallback->soak > 0 || fallback->approval == APPROVAL_MANUAL;
}

/* What a compartment has proved must outlast a policy or a spec that cannot be read. */
static bool rollout_has_no_order(const Rollout *rollout) {
    if (rollout->policy_missing || rollout->resource->fault != SPEC_VALID)
        return false;
    return !rollout->policy || !policy_has_order(rollout->policy);
}

/* Soaks and approvals are for one revision. A return to an earlier one is a new rollout too. */
static void order_forget_other_revisions(Rollout *rollout) {
    RolloutState *state = &rollout->batches.state;
    _cleanup_(string_map_done) StringMap stored = TAKE_STRUCT(state->approvals);

    LIST_FOREACH(approval, stored)
        if (streq(approval->value, state->revision))
            *LIST_ADD(&state->approvals) = TAKE_STRUCT(*approval);

    /* A NodeWright that replaces a Skyhook takes over its status, but may have other packages. */
    bool revised = resource_is_revised(rollout->resource) || rollout->origin != rollout->resource;
    if (revised || rollout->removing || rollout_has_no_order(rollout))
        LIST_FOREACH(compartment, rollout->batches.compartments)
            soak_done(&compartment->status.soak);
}

static bool target_has_run_revision(const Rollout *rollout, const Target *target) {
    return target_has_had_grant(target) &&
           streq(target->seen.report->revision, rollout->batches.state.revision);
}

static bool target_is_reset(const Rollout *rollout, const Target *target) {
    if (!target_has_run_revision(rollout, target))
        return false;

    LIST_FOREACH(request, node_spec(target->node)->requests)
        if (request->type == REQUEST_RESET && !request->package && streq(request->resource, rollout->name))
            return true;
    return target->seen.entries.n == 0;
}

static bool target_is_asked_to_reapply(const Rollout *rollout, const Target *target) {
    LIST_FOREACH(entry, target->seen.entries)
        if (entry->reapply_asked)
            return true;
    if (target->node->cached)
        LIST_FOREACH(request, node_spec(target->node)->requests)
            if (request->type == REQUEST_REAPPLY && streq(request->resource, rollout->name))
                return true;
    return false;
}

/* An edit that runs nothing may make the node drift, and the repair would then install it. A check that finds
 * no change is not reported, so only the time shows that it has run. Returns that time, or 0. */
static usec_t target_checks_edit_by(const Rollout *rollout, const Target *target) {
    usec_t interval = 0;

    if (!target->seen.outdated)
        return 0;

    LIST_FOREACH(package, rollout->resource->revision.packages)
        if (package_is_repaired(package) && entries_changes(&target->seen.entries, package))
            interval = MAX(interval, package->verify->interval);
    return interval > 0 ? usec_add(rollout->batches.state.revised_at + CHECK_ALLOWANCE, interval) : 0;
}

/* Returns whether the revision has changed nothing on any node, and has nothing left to change. */
static bool order_count(Rollout *rollout) {
    bool idle = true;

    LIST_FOREACH(target, rollout->targets) {
        CompartmentOrder *order = &target->compartment->order;

        if (!target->seen.selected || target->node->ignored)
            continue;

        order->nodes++;
        order->unfinished += !target->state.complete;
        order->reset += !target->state.complete && target_is_reset(rollout, target);
        order->reapplies |= target_is_asked_to_reapply(rollout, target);
        if (!target->compartment->status.soak.passed)
            order->checked_by = MAX(order->checked_by, target_checks_edit_by(rollout, target));
        idle = idle && target->state.complete && !target_has_run_revision(rollout, target);
    }
    return idle;
}

static bool compartment_is_finished(const Compartment *compartment) {
    if (compartment->status.outages.n > 0 || compartment->status.soak.failed)
        return false;
    return compartment->order.unfinished == 0;
}

usec_t compartment_soak_end(const Compartment *compartment) {
    const Soak *soak = &compartment->status.soak;

    if (!soak->start || !compartment_is_finished(compartment))
        return 0;
    return usec_add(soak->start, compartment->spec->soak);
}

static bool compartment_prove(Deadlines *deadlines, Rollout *rollout, Compartment *compartment, bool idle) {
    CompartmentOrder *order = &compartment->order;
    Soak *soak = &compartment->status.soak;

    /* A deletion goes in order, but must come to an end with no node to try it on and nobody to ask. */
    if (rollout->removing)
        return compartment_is_finished(compartment);

    if ((order->nodes > 0 && order->reset == order->nodes) || order->reapplies)
        soak->passed = false;
    if (soak->passed)
        return true;

    if (compartment->spec->soak > 0 || soak->failed)
        soak_watch(deadlines, rollout, compartment);
    if (order->checked_by && (rollout->urgent || wall_deadline_has_passed(deadlines, order->checked_by)))
        order->checked_by = 0;
    if (order->nodes == 0 || !compartment_is_finished(compartment) || order->checked_by || order->reapplies)
        return false;
    if (compartment->spec->soak == 0 || idle)
        return true;
    if (order->unhealthy)
        return false;

    if (!soak->start && soak->nodes.n > 0)
        soak->start = deadlines->reconcile->now.wall;
    if (rollout->urgent)
        return true;
    if (!soak->start || !wall_deadline_has_passed(deadlines, compartment_soak_end(compartment)))
        return false;

    order->unheard = soak_find_unheard(rollout, compartment);
    return !order->unheard;
}

/* One that is not complete comes before one that soaks, and a later end of a soak before an earlier one. */
static const Compartment *compartment_find_awaited(const Rollout *rollout, const Compartment *compartment) {
    const Compartment *awaited = NULL;

    LIST_FOREACH(name, compartment->spec->after) {
        const Compartment *other = must(SORTED_FIND(rollout->batches.compartments, *name));

        if (other->status.soak.passed)
            continue;
        if (!compartment_soak_end(other))
            return other;
        if (!awaited || compartment_soak_end(other) > compartment_soak_end(awaited))
            awaited = other;
    }
    return awaited;
}

/* A compartment with no work may be proved early, and passes only when those before it have. Returns whether
 * any has passed just now. */
static bool compartments_pass(Rollout *rollout) {
    bool any = false;

    LIST_FOREACH(compartment, rollout->batches.compartments) {
        Soak *soak = &compartment->status.soak;

        compartment->order.awaited = compartment_find_awaited(rollout, compartment);
        if (soak->passed || !compartment->order.proved || compartment->order.awaited)
            continue;

        soak_done(soak);
        any = soak->passed = true;
    }
    return any;
}

usec_t order_decide(const Reconcile *reconcile, Rollout *rollout) {
    Deadlines deadlines = deadlines_start(reconcile);

    LIST_FOREACH(target, rollout->targets) {
        target->soak_failure = NULL;
        target->soaking = false;
    }
    order_forget_other_revisions(rollout);
    if (!rollout->policy || !policy_has_order(rollout->policy) || rollout->resource->fault != SPEC_VALID)
        return deadlines.next;

    bool idle = order_count(rollout);
    LIST_FOREACH(compartment, rollout->batches.compartments)
        compartment->order.proved = compartment_prove(&deadlines, rollout, compartment, idle);
    while (compartments_pass(rollout))
        continue;
    return deadlines.next;
}

bool compartment_lacks_approval(const Rollout *rollout, const Compartment *compartment) {
    if (!compartment->spec || compartment->spec->approval != APPROVAL_MANUAL || rollout->removing)
        return false;
    return !string_map_get(&rollout->batches.state.approvals, compartment->status.name);
}

const Compartment *rollout_find_stop(const Rollout *rollout) {
    if (!rollout->policy || rollout->policy->stop_scope != STOP_SCOPE_ROLLOUT)
        return NULL;

    LIST_FOREACH(compartment, rollout->batches.compartments)
        if (compartment_is_halted(compartment))
            return compartment;
    return NULL;
}
