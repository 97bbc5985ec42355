/* The order of version 0.1.0, and of the operator that it replaces: the oldest Nodes first, in batches that
 * fill the budget and end with their last node. */
#include "tests/replay/fleet.h"

/* Returns when the node next moves by itself, or 0 once it is back in service. */
static usec_t node_advance(FleetNode *node, usec_t *visit_end) {
    if (!node->cordoned)
        return 0;

    if (!node->visited) {
        if (fleet_node_is_protected(node))
            return USEC_INFINITY;
        fleet_evict(node);
        fleet_begin_visit(node);
        *visit_end = fleet.now + VISIT;
    }
    if (fleet.now < *visit_end)
        return *visit_end;

    fleet_set_cordon(node, false);
    return 0;
}

void rollout_oldest_first(void) {
    _cleanup_free_ usec_t *visit_ends = xcalloc(fleet.nodes.n, sizeof(usec_t));

    for (unsigned first = 0; first < fleet.nodes.n; first += fleet.budget) {
        LIST_FOREACH(node, fleet.nodes)
            if (node->age >= first && node->age < first + fleet.budget)
                fleet_set_cordon(node, true);

        for (;;) {
            usec_t next = 0;

            LIST_FOREACH(node, fleet.nodes) {
                usec_t own = node_advance(node, &visit_ends[node - fleet.nodes.items]);

                next = own && next ? MIN(own, next) : MAX(own, next);
            }
            if (next == 0)
                break;
            fleet_advance(next);
        }
    }
}
