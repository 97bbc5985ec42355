#include "coordinator/core/permit.h"
#include "coordinator/core/assignment-edit.h"

/* A used permit stays listed, so that its node counts for a leader that has yet to see the grant. */
static bool permit_is_needed(const Reconcile *reconcile, const Permit *permit) {
    const NodeInfo *node = SORTED_FIND(reconcile->nodes, permit->node);

    return node && (node->claims & (CLAIM_PERMIT | CLAIM_PLACE | CLAIM_LEAVING));
}

static bool ledger_has_room(const Reconcile *reconcile) {
    const PermitList *stored = &reconcile->cluster->ledger.permits;
    size_t n = reconcile->new_permits.n;

    if (n + stored->n < PERMITS_MAX)
        return true;

    LIST_FOREACH(permit, *stored)
        n += permit_is_needed(reconcile, permit);
    return n < PERMITS_MAX;
}

Verdict permit_ask(Reconcile *reconcile, NodeInfo *node) {
    const Assignment *assignment = &node->cached->assignment;

    if (!node->limits)
        return VERDICT_YES;

    /* The write that ends the place would make this grant's write fail, so the room is still the node's. */
    if (node->claims & CLAIM_PLACE)
        return limits_find_full(reconcile, node, COUNT_DOWN).use ? VERDICT_NO : VERDICT_YES;

    /* This is asked again when the permit is used, as others may have gone down while no coordinator ran. */
    if (limits_find_full(reconcile, node, COUNT_HELD).use)
        return VERDICT_NO;

    /* So is this, since another leader may have given the permit to a node that it took to be down. */
    bool places_have_ended = !limits_find_full(reconcile, node, COUNT_STORED).use;

    const Permit *permit = node_pending_permit(reconcile->cluster, node);
    if (permit) {
        node->wants_permit = true;
        return places_have_ended && permit->serial == assignment->spec.serial ? VERDICT_YES : VERDICT_SOON;
    }

    if (node->wants_permit || !places_have_ended || !ledger_has_room(reconcile))
        return VERDICT_SOON;

    node->wants_permit = true;
    limits_claim(reconcile, node, CLAIM_PERMIT);
    *LIST_ADD(&reconcile->new_permits) =
        (Permit){ xstrdup(node->name), xstrdup(assignment->uid), assignment->spec.serial };
    return VERDICT_SOON;
}

void permit_spend_unwanted(NodeInfo *node) {
    const Assignment *assignment = &node->cached->assignment;

    if (!(node->claims & CLAIM_PERMIT) || node->wants_permit || plan_raises_serial(node))
        return;
    plan_grant(node, assignment_grant_has_ended(assignment) ? NULL : assignment->spec.grant);
}

PermitList permits_to_store(const Reconcile *reconcile) {
    PermitList permits = {};

    codec_copy(&permit_list_codec, &permits, &reconcile->new_permits);
    LIST_FOREACH(permit, reconcile->cluster->ledger.permits)
        if (permit_is_needed(reconcile, permit) && !SORTED_FIND(reconcile->new_permits, permit->node))
            *LIST_ADD(&permits) =
                (Permit){ xstrdup(permit->node), xstrdup(permit->assignment_uid), permit->serial };
    LIST_SORT(&permits, string_compare_first);
    return permits;
}
