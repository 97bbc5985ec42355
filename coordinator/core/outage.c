#include "coordinator/core/outage.h"

/* For one resource. If more are down at once, those that are listed still show a package that kills hosts. */
#define OUTAGES_MAX 256

bool target_has_returned(const Rollout *rollout, const Target *target) {
    if (!target_has_had_grant(target))
        return false;
    if (streq(target->seen.report->revision, rollout->batches.state.revision))
        return true;

    /* A new machine has a record too, if `apply` ran on its image. That proves nothing of another revision.
     */
    return target->seen.report_is_current && target->seen.plan == PLAN_COMPLETE;
}

void outages_find_losses(const Reconcile *reconcile, Rollout *rollout) {
    LIST_FOREACH(compartment, rollout->batches.compartments) {
        _cleanup_(outage_list_done) OutageList stored = TAKE_STRUCT(compartment->status.outages);

        LIST_FOREACH(outage, stored) {
            const NodeInfo *node = SORTED_FIND(reconcile->nodes, outage->node);

            if (node && streq(node->object->metadata.uid, outage->node_uid))
                continue;

            /* A reset writes off the nodes that had failed, whether they are deleted before it or after. */
            if (outage->batch < compartment->status.batch.reset_id)
                continue;
            if (node && target_has_returned(rollout, rollout_target(reconcile, rollout, node)))
                continue;

            outage->lost = true;
            *LIST_ADD(&compartment->status.outages) = TAKE_STRUCT(*outage);
        }
    }
}

bool node_replaces_lost_node(const Rollout *rollout, const NodeInfo *node) {
    LIST_FOREACH(compartment, rollout->batches.compartments)
        if (compartment->status.outages.n > 0 && SORTED_FIND(compartment->status.outages, node->name))
            return true;
    return false;
}

static bool target_is_known_untouched(const Target *target) {
    if (!target->seen.report || !target->seen.report->untouched)
        return false;

    /* Routine progress is reported late, so a first step can take the host down before anyone hears of it. */
    return !target->seen.grant || !wait_is_routine(&target->node->report->wait);
}

static bool target_is_down(const Target *target) {
    /* An agent whose report cannot be used may have done anything with its grant. */
    if (!target->node->report)
        return target->seen.grant && !target->node->object->ready;
    if (target_is_known_untouched(target))
        return false;

    /* The Node goes on reading Ready for a while after its host has gone. */
    const Wait *wait = &target->node->report->wait;
    bool going_down = wait_is(wait, REASON_REBOOTING) || wait_is(wait, REASON_SHUTTING_DOWN);
    if (target->seen.grant && going_down)
        return true;
    return target_has_had_grant(target) && !target->node->back;
}

bool node_is_being_removed(const Node *node) {
    LIST_FOREACH(taint, node->taints)
        if (streq(taint->key, "ToBeDeletedByClusterAutoscaler") ||
            streq(taint->key, "karpenter.sh/disrupted"))
            return true;
    return node->metadata.deleted;
}

static const Outage *target_listed_outage(const Target *target) {
    const CompartmentStatus *stored = target->budget_owner->stored;

    return stored ? SORTED_FIND(stored->outages, target->node->name) : NULL;
}

static bool target_has_outage(const Target *target) {
    if (!target->state.counts_against_budget || target->state.phase == PHASE_ADMITTED)
        return false;
    if (target->gate.reason == REASON_NODE_REPLACED)
        return false;

    /* The garbage collector may be seen to delete the assignment first. Then nothing newer is known. */
    bool listed = target_listed_outage(target);
    if (listed && !target->node->report)
        return true;
    if (!target_is_down(target))
        return false;

    /* Dead nodes get marked for removal too, so only a mark from before the outage excuses it. */
    return listed || !node_is_being_removed(target->node->object);
}

static int64_t target_outage_batch(const Target *target) {
    const Outage *listed = target_listed_outage(target);

    if (target->seen.place)
        return target->seen.place->batch;
    return listed ? listed->batch : target->budget_owner->status.batch.id;
}

void rollout_list_outages(const Rollout *rollout, CompartmentStatus *statuses) {
    unsigned listed = rollout->counts.lost;

    LIST_FOREACH(target, rollout->targets) {
        const Compartment *owner = target->budget_owner;
        OutageList *outages = &statuses[owner - rollout->batches.compartments.items].outages;
        const char *name = target->node->name;

        if (listed >= OUTAGES_MAX)
            return;
        if (!target_has_outage(target) || SORTED_FIND(*outages, name))
            continue;

        listed++;
        *SORTED_INSERT(outages, name) = (Outage){
            .node = xstrdup(name),
            .node_uid = xstrdup(target->node->object->metadata.uid),
            .batch = target_outage_batch(target),
        };
    }
}
