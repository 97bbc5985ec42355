#include "coordinator/core/deadline.h"

static usec_t rollout_patient_until(const Reconcile *reconcile, const Rollout *rollout, usec_t since,
                                    usec_t duration) {
    usec_t until = usec_add(since, duration);

    if (duration == 0 || rollout->urgent || rollout->removing)
        return 0;
    return until > reconcile->now.wall ? until : 0;
}

static usec_t resource_has_work_since(const Resource *resource, usec_t wall) {
    const Condition *ready = condition_find(&resource->status.conditions, "Ready");

    return usec_whole_seconds(ready && streq(ready->status, "False") ? ready->last_transition : wall);
}

usec_t resource_prefers_idle_since(const Resource *resource, usec_t revised_at, usec_t wall) {
    /* Repairs come with no new revision. */
    LIST_FOREACH(package, resource->revision.packages)
        if (package_is_repaired(package)) {
            usec_t since = resource_has_work_since(resource, wall);

            return MAX(since, revised_at);
        }
    return revised_at;
}

usec_t rollout_idle_only_until(const Reconcile *reconcile, const Rollout *rollout) {
    const Resource *resource = rollout->resource;

    if (resource->spec.prefer_idle_for == 0)
        return 0;

    usec_t since =
        resource_prefers_idle_since(resource, rollout->batches.state.revised_at, reconcile->now.wall);
    return rollout_patient_until(reconcile, rollout, since, resource->spec.prefer_idle_for);
}

/* Further revisions do not start that time again, or weekly ones would leave a node behind for good. */
usec_t rollout_spares_long_jobs_until(const Reconcile *reconcile, const Rollout *rollout) {
    return rollout_patient_until(reconcile, rollout,
                                 resource_has_work_since(rollout->resource, reconcile->now.wall),
                                 LONG_JOBS_SPARED_FOR);
}

static bool target_has_visit_ahead(const Target *target) {
    if (!target->seen.selected || !target->seen.drains || !target->node->report)
        return false;
    return phase_is_at_rest(target->state.phase) || target->state.phase == PHASE_ADMITTED;
}

bool target_has_rivals(const Target *target) {
    const Compartment *compartment = target->compartment;
    unsigned unfinished = compartment->pace.nodes - compartment->counts.completed;

    return target->node->limits ||
           unfinished > batch_capacity(&compartment->pace, &compartment->status.state);
}

/* It is still under the cordon of another resource's visit. */
static bool target_is_drained(const Target *target) {
    return target->node->report->drained && target->node->object->unschedulable;
}

static bool target_needs_query(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    const Observation *seen = &target->seen;

    /* To take a query back would cost two writes. */
    if (seen->use_query)
        return true;
    if (!rollout_may_start(rollout) || target->gate.effect != GATE_OPEN)
        return false;
    if (target->state.phase == PHASE_ADMITTED || target_is_drained(target))
        return false;
    return rollout_idle_only_until(reconcile, rollout) || target_has_rivals(target) ||
           (seen->report && seen->report->returned);
}

static Occupancy blockers_occupancy(const BlockerList *blockers) {
    Occupancy occupancy = OCCUPANCY_IN_USE;

    LIST_FOREACH(blocker, *blockers)
        occupancy = MAX(occupancy, blocker_occupancy(blocker->reason));
    return occupancy;
}

static bool start_is_long_ago(Deadlines *deadlines, usec_t start) {
    return start > 0 && wall_deadline_has_passed(deadlines, usec_add(start, LONG_JOB));
}

static bool drain_waits_for_long_job(Deadlines *deadlines, const Target *target) {
    const ResourceReport *report = target->seen.report;

    if (report->cost.idle_gpus == 0 || report->cost.idle_gpus >= target->node->object->gpus)
        return false;

    LIST_FOREACH(blocker, report->blockers)
        if (blocker_is(blocker, REASON_PROTECTED_POD))
            return start_is_long_ago(deadlines, report->drain_start);
    return false;
}

static bool node_shares_long_job(Deadlines *deadlines, const Target *target) {
    const Node *node = target->node->object;
    unsigned gpus = 0;

    LIST_FOREACH(job, target->seen.use->jobs)
        if (reason_is_named(REASON_PROTECTED_POD, job->blocks) && start_is_long_ago(deadlines, job->start))
            gpus += job->gpus;
    return gpus > 0 && gpus < node->gpus && !node->unschedulable;
}

static TargetUse target_find_use(Deadlines *deadlines, const Rollout *rollout, const Target *target,
                                 bool spares) {
    const Observation *seen = &target->seen;

    if (target_only_waits(target))
        return (TargetUse){ .occupancy = blockers_occupancy(&seen->report->blockers),
                            .long_job = spares && drain_waits_for_long_job(deadlines, target) };
    if (!target_has_visit_ahead(target))
        return (TargetUse){};

    /* Its last answer may be from before that drain. */
    bool wanted = target_needs_query(deadlines->reconcile, rollout, target);
    if (target_is_drained(target) || !wanted)
        return (TargetUse){ .idle = target_is_drained(target), .wanted = wanted };

    if (!seen->use)
        return (TargetUse){ .occupancy = OCCUPANCY_UNKNOWN,
                            .wanted = true,
                            .awaited = !seen->use_query ||
                                       wall_span_is_running(deadlines, seen->use_query->since, USE_TIMEOUT) };
    return (TargetUse){ .occupancy = node_use_occupancy(seen->use),
                        .idle = node_use_is_idle(seen->use),
                        .long_job = spares && node_shares_long_job(deadlines, target),
                        .wanted = true };
}

bool target_waits_for_jobs(const Target *target) {
    return target->use.occupancy >= OCCUPANCY_IN_USE || target->gate.reason == REASON_IDLE_ONLY;
}

void uses_count(Rollout *rollout) {
    if (rollout->resource->spec.sequencing != SEQUENCING_ALL)
        return;

    LIST_FOREACH(target, rollout->targets) {
        rollout->counts.in_use += target->seen.selected && target_waits_for_jobs(target);
        rollout->counts.awaited += target->use.awaited;
    }
}

usec_t uses_decide(const Reconcile *reconcile, Rollout *rollout) {
    Deadlines deadlines = deadlines_start(reconcile);
    bool spares = rollout_spares_long_jobs_until(reconcile, rollout) > 0;

    LIST_FOREACH(target, rollout->targets)
        target->use = target_find_use(&deadlines, rollout, target, spares);
    return deadlines.next;
}
