#include "coordinator/core/soak.h"
#include "coordinator/core/outage.h"

#define FAILURE_SIZE_MAX 300

/* Then it is that visit which takes the node down, and which judges its health. */
static bool node_is_in_other_visit(const Rollout *rollout, const NodeInfo *node) {
    if (node->cached)
        LIST_FOREACH(place, node_spec(node)->places)
            if (!place->settled && !streq(place->resource, rollout->name))
                return true;
    return false;
}

/* What is wrong with the node, or NULL. */
static const char *target_find_sickness(const Rollout *rollout, const Target *target) {
    if (node_is_in_other_visit(rollout, target->node))
        return NULL;
    if (!target->node->object->ready)
        return "the Node is not Ready";
    if (target->node->object->quarantined)
        return "NVSentinel has quarantined it";
    return target->node->report ? target->node->report->soak_faults : NULL;
}

/* In another resource's visit that fails no soak. But this revision may be why the node does not return. */
static bool node_is_unfit(const NodeInfo *node) {
    if (node->report)
        LIST_FOREACH(resource, node->report->resources)
            LIST_FOREACH(failure, resource->failures)
                if (failure_is(failure, REASON_UNHEALTHY))
                    return true;
    return !node->object->ready || node->object->quarantined;
}

static void compartment_fail_soak(Compartment *compartment, const char *node, const char *failure) {
    CompartmentStatus *status = &compartment->status;
    _cleanup_free_ char *text = reason_describe(REASON_SOAK_FAILED, failure);

    status->soak.failed = status->state.should_stop = true;
    status->soak.start = 0;
    batch_forget_failures(&status->batch);
    status->batch.cause = xasprintf("%s: %s.", node, text);
}

/* The node is lost, like one that is deleted while it is down. */
static void compartment_lose_node(Compartment *compartment, const SoakingNode *member) {
    CompartmentStatus *status = &compartment->status;

    compartment_fail_soak(compartment, member->node, "its Node was deleted");
    if (!SORTED_FIND(status->outages, member->node))
        *SORTED_INSERT(&status->outages, member->node) =
            (Outage){ xstrdup(member->node), xstrdup(member->node_uid), status->batch.id, .lost = true };
}

static bool target_can_soak(const Target *target, const Compartment *compartment) {
    if (target->compartment != compartment || !target->seen.selected || target->node->ignored)
        return false;
    return phase_is_at_rest(target->state.phase);
}

/* Returns whether the node still soaks. */
static bool member_check(const Reconcile *reconcile, const Rollout *rollout, Compartment *compartment,
                         const SoakingNode *member) {
    const NodeInfo *node = SORTED_FIND(reconcile->nodes, member->node);

    if (!node || !streq(node->object->metadata.uid, member->node_uid)) {
        compartment_lose_node(compartment, member);
        return false;
    }

    /* Dead nodes get marked for removal too, so only the mark of a healthy one excuses it. */
    if (node_is_being_removed(node->object) && !member->unhealthy_since && !member->failure)
        return false;
    return target_can_soak(rollout_target(reconcile, rollout, node), compartment);
}

static void soak_drop_members(const Reconcile *reconcile, const Rollout *rollout, Compartment *compartment) {
    Soak *soak = &compartment->status.soak;

    for (size_t i = soak->nodes.n; i > 0; i--) {
        SoakingNode *member = &soak->nodes.items[i - 1];

        if (member_check(reconcile, rollout, compartment, member))
            continue;
        soaking_node_done(member);
        LIST_REMOVE(&soak->nodes, member);
    }

    /* Time that no node has been through proves nothing. */
    if (soak->nodes.n == 0)
        soak->start = 0;
}

/* A node that completes after the start has not been through the whole soak, and is listed only if it must.
 */
static SoakingNode *soak_add_member(Soak *soak, const Target *target, bool unhealthy) {
    const Node *node = target->node->object;

    if (!target->state.complete || node_is_being_removed(node))
        return NULL;
    if (unhealthy ? soak->nodes.n >= 2 * (size_t) SOAKING_NODES_MAX
                  : soak->start || soak->nodes.n >= SOAKING_NODES_MAX)
        return NULL;

    SoakingNode *member = SORTED_INSERT(&soak->nodes, node->metadata.name);
    *member = (SoakingNode){ xstrdup(node->metadata.name), xstrdup(node->metadata.uid) };
    return member;
}

static void member_judge(Deadlines *deadlines, Compartment *compartment, SoakingNode *member,
                         const char *sickness) {
    usec_t now = deadlines->reconcile->now.wall, grace = MIN(compartment->spec->soak / 10, SOAK_GRACE_MAX);

    if (!sickness) {
        member->unhealthy_since = 0;
        return;
    }

    /* The clock may have been set back. */
    member->unhealthy_since = MIN(member->unhealthy_since ?: now, now);
    if (!wall_deadline_has_passed(deadlines, member->unhealthy_since + grace))
        return;

    /* The text may be an agent's. */
    _cleanup_free_ char *printable = string_printable(sickness, strlen(sickness));
    member->failure = string_shorten(printable, FAILURE_SIZE_MAX);
    compartment_fail_soak(compartment, member->node, member->failure);
}

void soak_watch(Deadlines *deadlines, Rollout *rollout, Compartment *compartment) {
    Soak *soak = &compartment->status.soak;

    /* A reset has lifted the stop, so the soak starts again. */
    if (soak->failed && !compartment->status.state.should_stop)
        soak_done(soak);
    soak_drop_members(deadlines->reconcile, rollout, compartment);

    LIST_FOREACH(target, rollout->targets) {
        if (!target_can_soak(target, compartment))
            continue;

        const char *sickness = target_find_sickness(rollout, target);
        SoakingNode *member =
            SORTED_FIND(soak->nodes, target->node->name) ?: soak_add_member(soak, target, sickness);
        if (!member)
            continue;

        target->soaking = true;
        if (!member->failure)
            member_judge(deadlines, compartment, member, sickness);
        if (sickness || node_is_unfit(target->node))
            compartment->order.unhealthy = target->node->name;
        if (member->failure) {
            target->soak_failure = member->failure;
            target->state.complete = false;
        }
    }
}

const char *soak_find_unheard(const Rollout *rollout, const Compartment *compartment) {
    LIST_FOREACH(target, rollout->targets) {
        const NodeInfo *node = target->node;

        if (!target->soaking || target->compartment != compartment || !node->report)
            continue;
        if (node_spec(node)->soak && !node->report->soaking)
            return node->name;
    }
    return NULL;
}
