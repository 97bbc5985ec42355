/* The budget of a resource that can interrupt and names neither a budget nor a policy: one node first, then
 * twice as many up to a tenth, with at most one of the control plane, and a stop at the first failure.
 *
 * Nodes that have never had workloads lose nothing by going at once. They have a compartment of their own. */
#include "coordinator/core/pass.h"

static const Budget tenth = { .count = BUDGET_UNSET, .percent = 10 };

static const Strategy doubling = {
    .initial_batch = 1,
    .growth_factor = 2,
    .batch_threshold = 100,
    .failure_threshold = 1,
    .safety_limit = 100,
};

static bool resource_can_interrupt(const Resource *resource) {
    LIST_FOREACH(package, resource->revision.packages)
        if (package->interrupt.type != INTERRUPT_NONE || package->config_interrupts.n > 0)
            return true;
    return false;
}

bool resource_has_default_budget(const Resource *resource) {
    const ResourceSpec *spec = &resource->spec;

    if (!isempty(spec->policy) || spec->budget.count != BUDGET_UNSET || spec->budget.percent != BUDGET_UNSET)
        return false;
    return resource_can_interrupt(resource);
}

bool host_is_control_plane(const Host *host) {
    const StringMap *labels = &host->node->metadata.labels;

    return string_map_get(labels, "node-role.kubernetes.io/control-plane") ||
           string_map_get(labels, "node-role.kubernetes.io/master");
}

/* A node that has failed or is paused, and is up, does not count: its resource may be waiting for the one
 * that asks. */
static bool slot_may_be_down(const Slot *slot) {
    if (slot->host->ignored)
        return false;
    if (slot->admission || slot->grant)
        return true;
    return slot_holds_place(slot) && slot->host->report && !host_is_back(slot->host);
}

/* Resources follow each other through the nodes. With a node of the control plane each, two of them would
 * cost a cluster of three its quorum. */
const char *rollout_find_control_plane_user(const Pass *pass, const Rollout *rollout) {
    if (!rollout->careful)
        return NULL;

    LIST_FOREACH(host, pass->hosts) {
        if (!host_is_control_plane(host))
            continue;

        LIST_FOREACH(other, pass->rollouts) {
            const Slot *slot = rollout_slot(pass, other, host);

            /* Only the earlier resources have been judged in this pass. */
            bool just_admitted = other < rollout && slot->standing == STANDING_ADMITTED;
            if (other == rollout || !resource_can_interrupt(other->resource))
                continue;
            if (just_admitted || slot_may_be_down(slot))
                return other->name;
        }
    }
    return NULL;
}

bool slot_yields_control_plane(const Rollout *rollout, const Slot *slot) {
    if (!rollout->control_plane_user || !host_is_control_plane(slot->host))
        return false;

    /* One that is down already may need this resource to come back. */
    return !slot->host->report || host_is_back(slot->host);
}

/* autoTaintNewNodes also taints the nodes of a running cluster, when it first meets them or they boot. */
static bool host_was_tainted_in_service(const Pass *pass, const Rollout *rollout, const Host *host) {
    const Metadata *node = &host->node->metadata;

    if (!host_was_auto_tainted(pass, host))
        return false;
    return node->created <= rollout->resource->metadata.created ||
           key_is_true(&node->labels, KIND_NODEWRIGHT, "bootstrapped");
}

bool slot_is_new(const Pass *pass, const Rollout *rollout, const Slot *slot) {
    if (!rollout->careful || !slot->selected || !host_is_tainted(pass, slot->host))
        return false;
    return !host_is_control_plane(slot->host) && !host_was_tainted_in_service(pass, rollout, slot->host);
}

bool rollout_has_new_nodes(const Rollout *rollout) {
    const CompartmentStatus *stored = SORTED_FIND(rollout->resource->status.compartments, COMPARTMENT_NEW);

    if (!rollout->careful)
        return false;
    if (stored && (stored->batch.open || stored->outages.n > 0))
        return true;

    LIST_FOREACH(slot, rollout->slots)
        if (slot->is_new || (slot->place && streq(slot->place->compartment, COMPARTMENT_NEW)))
            return true;
    return false;
}

Pace default_budget_pace(const char *compartment) {
    if (streq(compartment, COMPARTMENT_NEW))
        return (Pace){ .type = STRATEGY_NONE };
    return (Pace){ .type = STRATEGY_EXPONENTIAL, .strategy = &doubling };
}

unsigned default_budget_ceiling(const Rollout *rollout, const Lane *lane) {
    if (streq(lane->status->name, COMPARTMENT_NEW))
        return rollout->selected;
    return budget_ceiling(&tenth, lane->pace.nodes);
}
