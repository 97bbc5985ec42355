#include "coordinator/core/rollout.h"

static const Limit built_in_limit = { (char *) LIMIT_CONTROL_PLANE, .max_unavailable = { 1, BUDGET_UNSET } };

static const unsigned counted_claims[_COUNT_MAX] = {
    [COUNT_HELD] = CLAIM_PLACE | CLAIM_PERMIT,
    [COUNT_STORED] = CLAIM_PLACE | CLAIM_PERMIT | CLAIM_LEAVING,
    [COUNT_EXPECTED] = CLAIM_PLACE | CLAIM_PERMIT | CLAIM_ADMISSION,
    [COUNT_PLANNED] = CLAIM_PLACE | CLAIM_PERMIT | CLAIM_ADMISSION | CLAIM_PLAN,
};

static const Limit *control_plane_limit(const MaintenanceSpec *spec) {
    LIST_FOREACH(limit, spec->limits)
        if (streq(limit->name, LIMIT_CONTROL_PLANE))
            return limit;
    return &built_in_limit;
}

static bool limit_selects(const Limit *limit, const NodeInfo *node) {
    if (limit->nodes)
        return selector_matches(limit->nodes, &node->object->metadata.labels);
    return node->control_plane || !streq(limit->name, LIMIT_CONTROL_PLANE);
}

uint64_t limits_selecting(const MaintenanceSpec *spec, const NodeInfo *node) {
    uint64_t limits = (uint64_t) (node->control_plane && limit_selects(control_plane_limit(spec), node))
                      << spec->limits.n;

    /* A new node of the control plane is a member of etcd already. */
    if (node->is_new)
        return limits;

    for (size_t i = 0; i < spec->limits.n; i++)
        limits |= (uint64_t) limit_selects(&spec->limits.items[i], node) << i;
    return limits;
}

static const char *domain_name(const LimitUse *use, const NodeInfo *node) {
    const char *key = use->limit->topology_key;

    return key ? strempty(string_map_get(&node->object->metadata.labels, key)) : "";
}

static bool limit_counts(const Reconcile *reconcile, const LimitUse *use, const NodeInfo *node) {
    return node->limits >> (use - reconcile->limits.items) & 1;
}

/* The node's domain, or NULL if the limit does not count the node. */
static Domain *limit_find_domain(const Reconcile *reconcile, const LimitUse *use, const NodeInfo *node) {
    return limit_counts(reconcile, use, node) ? SORTED_FIND(use->domains, domain_name(use, node)) : NULL;
}

static bool limit_counts_as_unavailable(const LimitUse *use, const NodeInfo *node, Count count) {
    if (count == COUNT_PLANNED && node->only_waits)
        return node->claims & CLAIM_PLAN;
    if (!node->object->ready || (node->claims & counted_claims[count]))
        return true;
    return node->object->unschedulable && !use->ignores_cordons;
}

unsigned limit_bound(const LimitUse *use, const Domain *domain) {
    return budget_ceiling(&use->limit->max_unavailable, domain->nodes);
}

static void domain_add_unavailable(LimitUse *use, Domain *domain, Count count) {
    use->disrupted[count] += domain->unavailable[count]++ == 0;
}

static void domain_add_moving(LimitUse *use, Domain *domain) {
    use->moving++;
    domain->moving++;
}

static bool node_claim_is_moving(const Reconcile *reconcile, const NodeInfo *node) {
    if (node->claims != CLAIM_PLACE)
        return node->claims;

    LIST_FOREACH(rollout, reconcile->rollouts) {
        const Target *target = rollout_target(reconcile, rollout, node);

        if (target->seen.grant ? target->state.phase == PHASE_WORKING : target->state.phase == PHASE_SETTLING)
            return true;
    }
    return false;
}

static bool node_claim_has_failed(const Reconcile *reconcile, const NodeInfo *node) {
    if (node->claims & CLAIM_PLACE)
        LIST_FOREACH(rollout, reconcile->rollouts)
            if (phase_is_failed(rollout_target(reconcile, rollout, node)->state.phase))
                return true;
    return false;
}

static void limit_add_node(const Reconcile *reconcile, LimitUse *use, const NodeInfo *node) {
    const char *name = domain_name(use, node);
    Domain *domain = SORTED_FIND(use->domains, name) ?: SORTED_INSERT(&use->domains, name);

    domain->name = name;
    domain->nodes++;
    domain->waiting += node->only_waits;
    use->waiting += node->only_waits;
    if (node_claim_is_moving(reconcile, node))
        domain_add_moving(use, domain);
    else if (node_claim_has_failed(reconcile, node))
        use->failed_domains += domain->failed++ == 0;
    for (Count count = 0; count < _COUNT_MAX; count++)
        if (limit_counts_as_unavailable(use, node, count))
            domain_add_unavailable(use, domain, count);
}

static unsigned place_claim(const Reconcile *reconcile, const NodeInfo *node, const Place *place) {
    if (place->no_drain || place->settled)
        return 0;

    const Rollout *rollout = reconcile_find_rollout(reconcile, place->resource);
    Phase phase = rollout ? rollout_target(reconcile, rollout, node)->state.phase : PHASE_WORKING;
    return phase == PHASE_DONE || phase == PHASE_ADMITTED ? CLAIM_LEAVING : CLAIM_PLACE;
}

static unsigned target_claim(const Rollout *rollout, const Target *target) {
    if (target->state.phase == PHASE_ADMITTED)
        return target->seen.drains ? CLAIM_ADMISSION : 0;

    /* The place has been lost with an assignment, and so has the knowledge of whether it drains. */
    if (target->state.counts_against_budget && !target->seen.place && rollout->can_interrupt)
        return CLAIM_LEAVING;
    return 0;
}

const Permit *node_pending_permit(const Cluster *cluster, const NodeInfo *node) {
    const Permit *permit = SORTED_FIND(cluster->ledger.permits, node->name);

    if (!permit || !node->cached || !streq(permit->assignment_uid, node->cached->assignment.uid))
        return NULL;
    return node_spec(node)->serial <= permit->serial ? permit : NULL;
}

static unsigned node_claims(const Reconcile *reconcile, const NodeInfo *node) {
    unsigned claims = node_pending_permit(reconcile->cluster, node) ? CLAIM_PERMIT : 0;

    if (node->cached)
        LIST_FOREACH(place, node_spec(node)->places)
            claims |= place_claim(reconcile, node, place);
    LIST_FOREACH(rollout, reconcile->rollouts)
        claims |= target_claim(rollout, rollout_target(reconcile, rollout, node));
    return claims;
}

static bool node_only_waits(const Reconcile *reconcile, const NodeInfo *node) {
    bool waits = false;

    if (node->claims != CLAIM_PLACE || !node->object->ready)
        return false;

    LIST_FOREACH(rollout, reconcile->rollouts) {
        const Target *target = rollout_target(reconcile, rollout, node);
        const Place *place = target->seen.place;

        if (target_holds_place_loosely(target))
            waits = target->seen.has_hold || !node->object->unschedulable;
        else if (target->seen.has_hold || (place && place_claim(reconcile, node, place)))
            return false;
    }
    return waits;
}

void limits_count(Reconcile *reconcile) {
    const MaintenanceSpec *spec = &reconcile->cluster->maintenance.spec;

    LIST_FOREACH(limit, spec->limits)
        LIST_ADD(&reconcile->limits)->limit = limit;
    *LIST_ADD(&reconcile->limits) = (LimitUse){ control_plane_limit(spec), .ignores_cordons = true };

    LIST_FOREACH(node, reconcile->nodes) {
        node->claims = (uint8_t) node_claims(reconcile, node);
        node->only_waits = node_only_waits(reconcile, node);
        node->wants_permit = false;
        LIST_FOREACH(use, reconcile->limits)
            if (limit_counts(reconcile, use, node))
                limit_add_node(reconcile, use, node);
    }
}

void limits_list_fillers(Reconcile *reconcile) {
    LIST_FOREACH(node, reconcile->nodes)
        LIST_FOREACH(use, reconcile->limits) {
            if (!limit_counts(reconcile, use, node) ||
                !limit_counts_as_unavailable(use, node, COUNT_EXPECTED))
                continue;

            Domain *domain = must(limit_find_domain(reconcile, use, node));
            *LIST_ADD(&domain->fillers) = node;
            *LIST_ADD(&use->fillers) = node;
        }
}

void limits_done(LimitUses *uses) {
    LIST_FOREACH(use, *uses) {
        LIST_FOREACH(domain, use->domains)
            free(domain->fillers.items);
        free(use->domains.items);
        free(use->fillers.items);
    }
    free(TAKE_STRUCT(*uses).items);
}

FullLimit limits_find_full(const Reconcile *reconcile, const NodeInfo *node, Count count) {
    LIST_FOREACH(use, reconcile->limits) {
        const Domain *domain = limit_find_domain(reconcile, use, node);

        if (!domain)
            continue;
        if (limit_counts_as_unavailable(use, node, COUNT_DOWN) &&
            !(count == COUNT_PLANNED && node->only_waits))
            continue;

        unsigned others = domain->unavailable[count] - limit_counts_as_unavailable(use, node, count);
        if (others >= limit_bound(use, domain))
            return (FullLimit){ use, domain };

        unsigned disrupted = use->disrupted[count] + (domain->unavailable[count] == 0);
        if (use->limit->max_domains > 0 && disrupted > use->limit->max_domains)
            return (FullLimit){ use };
    }
    return (FullLimit){};
}

FullLimit limits_find_full_for_admission(const Reconcile *reconcile, const NodeInfo *node, Count count) {
    /* A node that holds such a place is counted already. But others may have gone down since it took it. */
    return limits_find_full(reconcile, node, node->claims & CLAIM_PLACE ? COUNT_DOWN : count);
}

bool full_limit_has_visits(const FullLimit *full) {
    return full->domain ? full->domain->moving > full->domain->waiting
                        : full->use->moving > full->use->waiting;
}

void limits_await(const Reconcile *reconcile, const FullLimit *full) {
    reconcile->limits.items[full->use - reconcile->limits.items].awaited = true;
}

bool limits_are_awaited(const Reconcile *reconcile, const NodeInfo *node) {
    LIST_FOREACH(use, reconcile->limits)
        if (use->awaited && limit_counts(reconcile, use, node))
            return true;
    return false;
}

bool limits_are_filled_by_failures(const Reconcile *reconcile, const NodeInfo *node) {
    LIST_FOREACH(use, reconcile->limits) {
        const Domain *domain = limit_find_domain(reconcile, use, node);
        unsigned max_domains = use->limit->max_domains;

        if (!domain || limit_counts_as_unavailable(use, node, COUNT_HELD))
            continue;
        if (domain->failed >= limit_bound(use, domain))
            return true;
        if (max_domains > 0 && use->failed_domains + (domain->failed == 0) > max_domains)
            return true;
    }
    return false;
}

void limits_claim(const Reconcile *reconcile, NodeInfo *node, Claim claim) {
    LIST_FOREACH(use, reconcile->limits) {
        Domain *domain = limit_find_domain(reconcile, use, node);

        if (!domain)
            continue;
        if (!node->claims)
            domain_add_moving(use, domain);
        for (Count count = 0; count < _COUNT_MAX; count++)
            if ((counted_claims[count] & claim) && !limit_counts_as_unavailable(use, node, count))
                domain_add_unavailable(use, domain, count);
    }
    node->claims |= (uint8_t) claim;
}

void limits_unclaim(const Reconcile *reconcile, NodeInfo *node, Claim claim) {
    assert(node->claims & claim);

    node->claims &= (uint8_t) ~claim;
    LIST_FOREACH(use, reconcile->limits) {
        Domain *domain = limit_find_domain(reconcile, use, node);

        if (!domain)
            continue;
        domain->moving -= !node->claims;
        use->moving -= !node->claims;
        for (Count count = 0; count < _COUNT_MAX; count++)
            if ((counted_claims[count] & claim) && !limit_counts_as_unavailable(use, node, count))
                use->disrupted[count] -= --domain->unavailable[count] == 0;
    }
}
