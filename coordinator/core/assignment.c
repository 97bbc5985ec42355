#include "coordinator/core/assignment.h"
#include "coordinator/core/assignment-edit.h"
#include "coordinator/core/orphan.h"
#include "coordinator/core/permit.h"

static Place *target_edit_place(const Rollout *rollout, const Target *target) {
    return must(assignment_find_place(plan_edit(target->node), rollout->name));
}

static Place *target_put_place(const Rollout *rollout, const Target *target, int64_t batch) {
    AssignmentSpec *spec = plan_edit(target->node);
    Place *place = assignment_find_place(spec, rollout->name);

    bool is_new = !place || place->settled;
    if (!place) {
        place = LIST_ADD(&spec->places);
        place->resource = xstrdup(rollout->name);
        place->order = status_node_order(&rollout->resource->status, target->node->name);
    }
    if (target->seen.admission) {
        place->order = target->seen.admission->order;
        place->repair = false;
        place->no_drain = true;
        place->if_idle = target->seen.admission->if_idle;
    } else if (is_new) {
        /* The node is found at work: it was taken over, or its assignment was deleted. */
        place->no_drain = !target->seen.has_hold;
        place->repair = target->seen.has_hold && !target_has_had_grant(target);
        place->if_idle = target->seen.listing && target->seen.listing->if_idle;
    }
    string_set(&place->uid, rollout->resource->metadata.uid);
    string_set(&place->compartment, target->budget_owner->status.name);
    string_set(&place->silent_at, NULL);
    place->settled = false;
    place->batch = batch;
    return place;
}

static bool target_batch_is_open(const Target *target) {
    return compartment_is_stored(target->budget_owner) && target->budget_owner->status.batch.open;
}

static bool target_may_work(const Rollout *rollout, const Target *target) {
    if (!rollout_may_start(rollout) || !rollout->grantable)
        return false;
    return target_batch_is_open(target) && !target->over_budget;
}

static void target_grant_work(const Rollout *rollout, const Target *target, bool drains) {
    const Resource *resource = rollout->resource;
    Place *place = target_put_place(rollout, target, target->budget_owner->status.batch.id);

    /* No work is granted but to a node that the stored status has counted. */
    assert(target->state.counts_against_budget && compartment_is_stored(target->budget_owner));

    bool first_offer = target->seen.admission || target->seen.grant;
    if (!first_offer && target_has_had_grant(target) && target_is_unstarted(target))
        place->repair = true;
    if (drains)
        place->no_drain = false;

    plan_grant(target->node, &(Grant){
                                 .kind = resource->kind,
                                 .resource = resource->metadata.name,
                                 .uid = resource->metadata.uid,
                                 .package_uid = rollout->batches.state.package_uid,
                                 .generation = resource->metadata.generation,
                                 .revision = resource->revision_name,
                                 .mode = rollout->removing ? GRANT_REMOVE : GRANT_RUN,
                                 .compartment = place->compartment,
                                 .order = place->order,
                                 .no_drain = !drains,
                                 .if_idle = place->if_idle,
                             });
}

static Verdict target_may_drain(Reconcile *reconcile, const Target *target) {
    const Place *place = target->seen.place;
    bool goes_on = !target->seen.admission && place && !place->no_drain && !place->settled;

    return target->seen.drains || goes_on ? permit_ask(reconcile, target->node) : VERDICT_NO;
}

static bool target_awaits_drain(const Rollout *rollout, const Target *target) {
    const ResourceReport *report = target->seen.report;

    if (!report || !report->needs_drain || !target->seen.drains)
        return false;
    return streq(report->revision, rollout->resource->revision_name);
}

/* For a node that holds a place. It must not wait in that for a limit: the nodes that fill the limit may be
 * waiting for the place. So it gets a grant without a drain, on which its agent gives the place back. */
static void target_grant_again(Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    const Grant *grant = target->seen.grant;
    Verdict verdict = target_may_drain(reconcile, target);

    if (verdict == VERDICT_SOON)
        return;

    bool has_had_its_chance = grant ? grant_is_current(rollout, grant) : target_awaits_drain(rollout, target);
    if (verdict == VERDICT_YES || !has_had_its_chance)
        target_grant_work(rollout, target, verdict == VERDICT_YES);
}

static void target_release(const Rollout *rollout, const Target *target) {
    plan_release(target->node, rollout->resource->kind, rollout->name, rollout->resource->metadata.uid);
}

static void target_use_admission(Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    const Admission *admission = target->seen.admission;

    /* It is not stored yet, or our copy of the assignment is older than it. */
    if (!admission || node_spec(target->node)->serial != admission->serial)
        return;

    /* Another resource's admission for the same serial has just been used, which spends this one. */
    if (plan_raises_serial(target->node))
        return;

    /* An admission that must not be used is spent by raising the serial, so that no late write uses it
     * either. */
    bool stands = rollout_may_start(rollout) && target_is_eligible(target);
    if (!stands || target->over_budget) {
        plan_grant(target->node, NULL);
        return;
    }

    /* A node that is being recalled may have accepted its grant already, so its place is not free yet. */
    if (compartment_is_over_ceiling(target->budget_owner))
        return;
    if (!target_may_work(rollout, target))
        return;

    Verdict verdict = target_may_drain(reconcile, target);
    if (verdict == VERDICT_YES || !target->seen.drains)
        target_grant_work(rollout, target, verdict == VERDICT_YES);
    else if (verdict == VERDICT_NO)
        plan_grant(target->node, NULL);
    else if (target->seen.place) /* Other nodes' permits may be waiting for that former place to end. */
        target_edit_place(rollout, target)->settled = true;
}

static bool offer_is_void(Deadlines *deadlines, const Rollout *rollout, const Target *target) {
    if (!rollout_may_start(rollout) || target_is_leaving(rollout, target))
        return true;
    if (target_is_blocked(target) || target->over_budget)
        return true;
    return agent_is_quiet_for(deadlines, target->node,
                              deadlines->reconcile->cluster->settings->offer_timeout);
}

static void grant_change_mode(const Target *target, GrantMode mode) {
    Grant grant = *target->seen.grant;

    if (grant.mode == mode)
        return;
    grant.mode = mode;
    plan_grant(target->node, &grant);
}

/* A report may be older than the first stage, so the agent decides whether it can still give the node back.
 */
static void grant_note_deselection(const Target *target) {
    Grant grant = *target->seen.grant;

    if (grant.deselected || grant.mode != GRANT_RUN)
        return;
    if (!target->seen.report || !target->seen.report->untouched)
        return;
    grant.deselected = true;
    plan_grant(target->node, &grant);
}

static bool grant_is_enough(const Rollout *rollout, const Target *target) {
    /* A node that its checks have shown to need a drain gives its place back, and is chosen like any other.
     */
    if (target->seen.grant->no_drain && target->seen.drains &&
        !revision_checks_before_work(&rollout->resource->revision))
        return false;
    return grant_is_current(rollout, target->seen.grant);
}

/* An accepted grant cannot be withdrawn. It can be asked to stop, or be given a newer revision. */
static void grant_update(Reconcile *reconcile, Deadlines *deadlines, const Rollout *rollout,
                         const Target *target) {
    const Grant *grant = target->seen.grant;
    bool deselected = !target->seen.selected, unreadable = rollout->resource->fault == SPEC_UNREADABLE;

    if (target_is_only_offered(target) && offer_is_void(deadlines, rollout, target)) {
        plan_grant(target->node, NULL);

        /* A release comes with no place of its own. The one that is there waits for the node to be back. */
        if (grant->revision)
            assignment_drop_place(plan_edit(target->node), rollout->name);
    } else if (!grant->revision) {
        /* A release runs nothing, so there is nothing to stop or to revise. */
    } else if (rollout->removing && target_is_leaving(rollout, target)) {
        if (grant->mode != GRANT_REMOVE)
            target_release(rollout, target);
    } else if (deselected && !streq(grant->uid, rollout->resource->metadata.uid)) {
        /* The node cannot finish for a resource that is gone, and the successor has no use for it. */
        if (!unreadable)
            target_release(rollout, target);
    } else if (rollout->paused) {
        grant_change_mode(target, GRANT_PAUSE);
    } else if (rollout->disabled || target->node->ignored || target->over_budget) {
        grant_change_mode(target, GRANT_FINISH);
    } else if (deselected) {
        if (!unreadable)
            grant_note_deselection(target);
    } else if (target->state.phase == PHASE_WORKING && !grant_is_enough(rollout, target)) {
        if (target_may_work(rollout, target) && target->gate.reason != REASON_AGENT_TOO_OLD)
            target_grant_again(reconcile, rollout, target);
    }
}

static bool target_has_just_ended_grant(Deadlines *deadlines, const Rollout *rollout, const Target *target) {
    const Grant *last = node_spec(target->node)->grant;

    if (!last || !streq(last->resource, rollout->name))
        return false;
    if (target->state.retry_due)
        return false;

    bool same = target_is_leaving(rollout, target) ? !last->revision : grant_is_current(rollout, last);
    return same && !agent_is_quiet_for(deadlines, target->node, REGRANT_DELAY);
}

bool target_is_due_a_grant(const Rollout *rollout, const Target *target) {
    if (target->state.phase != PHASE_WORKING || target->seen.grant)
        return false;
    if (target_is_leaving(rollout, target))
        return true;
    if (!rollout_may_start(rollout) || !rollout->grantable)
        return false;
    return target->gate.effect == GATE_OPEN || target->gate.effect == GATE_DELAYS_ADMISSION;
}

static bool target_may_get_grant(const Reconcile *reconcile, const Target *target) {
    return node_is_free(reconcile, target->node) && !cluster_has_other_owner(reconcile->cluster);
}

static void target_resume(Reconcile *reconcile, Deadlines *deadlines, const Rollout *rollout,
                          const Target *target) {
    /* The node whose turn it is may be waiting for this one's room under a limit. */
    if (target->over_budget && target->seen.place && target->node->back)
        target_edit_place(rollout, target)->no_drain = true;

    if (!target_is_due_a_grant(rollout, target) || !target_may_get_grant(reconcile, target))
        return;
    if (target_has_just_ended_grant(deadlines, rollout, target))
        return;

    if (target_is_leaving(rollout, target))
        target_release(rollout, target);
    else if (target_may_work(rollout, target))
        target_grant_again(reconcile, rollout, target);
}

/* The retry and the move to the new batch are one write, so a reset buys exactly one. */
static void target_join_batch(const Rollout *rollout, const Target *target) {
    int64_t batch = target->budget_owner->status.batch.id;

    if (!target_batch_is_open(target))
        return;
    if (target->seen.place && target->seen.place->batch >= batch)
        return;

    /* The place of a deselected node must go on showing that a reset has come, until the node is released. */
    if (!target->seen.selected && !target->seen.grant)
        return;

    target_put_place(rollout, target, batch);
    if (target->state.retry_due)
        assignment_add_request(plan_edit(target->node), &target->node->cached->assignment.status,
                               &(Request){ .type = REQUEST_RETRY, .resource = xstrdup(rollout->name) });
}

static void target_release_stray_hold(Deadlines *deadlines, const Rollout *rollout, const Target *target) {
    if (!target->seen.has_hold || target->seen.annotation.edit == EDIT_ADOPTION || target_lingers(target))
        return;
    if (!target_may_get_grant(deadlines->reconcile, target))
        return;
    if (agent_is_quiet_for(deadlines, target->node, STRAY_HOLD_DELAY))
        target_release(rollout, target);
}

static void target_record_place(const Rollout *rollout, const Target *target) {
    if (!compartment_is_stored(target->budget_owner))
        return;

    if (!target->seen.place)
        target_put_place(rollout, target, target->budget_owner->status.batch.reset_id);

    /* The ignore label is the way past a node that holds up a limit. Without the label it needs a permit
     * again. */
    if (!target->state.counts_against_budget && !target->seen.grant)
        target_edit_place(rollout, target)->no_drain = true;
    if (target->state.phase == PHASE_SILENT)
        string_set(&target_edit_place(rollout, target)->silent_at, node_report_digest(target->node).text);
}

/* Why the node counts as failed, as the name of a reason. NULL if it has not failed. */
static const char *target_failure_reason(const Target *target) {
    if (target->state.phase == PHASE_SILENT)
        return reason_name(REASON_NODE_SILENT);
    if (target->state.phase != PHASE_FAILED)
        return NULL;

    const ResourceReport *report = target->seen.report;
    return report->failures.n > 0 ? report->failures.items[0].reason : reason_name(REASON_STEP_FAILED);
}

static void target_note_failure(const Rollout *rollout, const Target *target) {
    const AssignmentSpec *planned = target->node->plan;
    const Place *place = planned ? assignment_find_place(planned, rollout->name) : target->seen.place;
    const char *reason = target_failure_reason(target);

    if (place && !streq(place->failure, reason))
        string_set(&target_edit_place(rollout, target)->failure, reason);
}

static void target_plan(Reconcile *reconcile, Deadlines *deadlines, const Rollout *rollout,
                        const Target *target) {
    /* Whatever has become of it meanwhile is to count in that batch. */
    if (target_is_being_carried(target) && target->state.phase != PHASE_ADMITTED) {
        if (!compartment_is_stored(target->budget_owner))
            return;
        target_edit_place(rollout, target)->batch = target->budget_owner->status.batch.id;
        return;
    }

    switch (target->state.phase) {
    case PHASE_ADMITTED:
        target_use_admission(reconcile, rollout, target);
        break;
    case PHASE_WORKING:
        target_join_batch(rollout, target);
        if (target->seen.grant)
            grant_update(reconcile, deadlines, rollout, target);
        else
            target_resume(reconcile, deadlines, rollout, target);
        break;
    case PHASE_SETTLING:
        target_release_stray_hold(deadlines, rollout, target);
        break;
    case PHASE_SILENT:
    case PHASE_FAILED:
    case PHASE_PARKED:
        target_record_place(rollout, target);
        if (target->seen.grant && target->node->report)
            grant_update(reconcile, deadlines, rollout, target);
        break;
    case PHASE_DONE: /* See places_retire(). */
        break;
    case PHASE_NONE:
        return;
    }
    target_note_failure(rollout, target);
}

usec_t assignments_plan(Reconcile *reconcile) {
    Deadlines deadlines = deadlines_start(reconcile);

    LIST_FOREACH(node, reconcile->nodes) {
        /* An assignment that could be read only in part must not be written back. */
        if (!node->cached || node->cached->fault)
            continue;

        LIST_FOREACH(rollout, reconcile->rollouts)
            target_plan(reconcile, &deadlines, rollout, rollout_target(reconcile, rollout, node));
        if (node->has_orphans)
            orphans_release(&deadlines, node);
        permit_spend_unwanted(node);
    }
    return deadlines.next;
}
