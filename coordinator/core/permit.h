/* A node that a limit counts gets a place that drains only with a permit, and only once the ledger with that
 * permit has come back through the watch. The result of this is Reconcile.new_permits. */
#pragma once

#include "coordinator/core/rollout.h"

typedef enum Verdict {
    VERDICT_YES,
    VERDICT_SOON, /* A write is on its way: that of the permit, or one that makes room for it. */
    VERDICT_NO,
} Verdict;

/* Whether the node may now be given a grant that lets it be drained. This asks for a permit if it needs one.
 */
Verdict permit_ask(Reconcile *reconcile, NodeInfo *node);

/* Raises the serial of a node whose pending permit nobody has asked for, so that no late write uses it. */
void permit_spend_unwanted(NodeInfo *node);

/* The ledger to store: the new permits, and those of nodes that still count. The caller releases it. */
PermitList permits_to_store(const Reconcile *reconcile);
