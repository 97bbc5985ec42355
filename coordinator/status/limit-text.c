#include "coordinator/status/limit-text.h"
#include "coordinator/status/message.h"

/* The resource whose disruptive visit the node is in, or NULL. */
static const char *node_find_visitor(const Reconcile *reconcile, const NodeInfo *node) {
    if (node->cached)
        LIST_FOREACH(place, node_spec(node)->places)
            if (!place->no_drain && !place->settled)
                return place->resource;

    LIST_FOREACH(rollout, reconcile->rollouts)
        if (rollout_target(reconcile, rollout, node)->state.phase == PHASE_ADMITTED)
            return rollout->name;
    return NULL;
}

static void fillers_add(StringList *fillers, const Reconcile *reconcile, const NodeInfo *node) {
    const char *visitor = node_find_visitor(reconcile, node);

    if (visitor)
        string_list_addf(fillers, "%s (held by %s)", node->name, visitor);
    else if (!node->object->ready)
        string_list_addf(fillers, "%s (not Ready)", node->name);
    else
        string_list_addf(fillers, "%s (%s)", node->name, node->claims ? "next" : "cordoned");
}

static char *fillers_describe(const Reconcile *reconcile, FullLimit full) {
    _cleanup_(string_list_done) StringList fillers = {};
    const NodeRefs *nodes = full.domain ? &full.domain->fillers : &full.use->fillers;
    Names names = { .n = (unsigned) nodes->n };

    for (size_t i = 0; i < nodes->n && i < NAMES_MAX; i++) {
        fillers_add(&fillers, reconcile, nodes->items[i]);
        names.first[i] = fillers.items[i];
    }
    return names_format(&names);
}

char *full_limit_describe(const Reconcile *reconcile, FullLimit full) {
    _cleanup_free_ char *fillers = fillers_describe(reconcile, full);
    const Limit *limit = full.use->limit;
    char *text = xasprintf("the limit %s allows ", limit->name);

    if (!full.domain) {
        string_append(&text, "unavailable nodes under %u value%s of %s", limit->max_domains,
                      limit->max_domains == 1 ? "" : "s", limit->topology_key);
    } else {
        unsigned bound = limit_bound(full.use, full.domain);

        string_append(&text, "%u unavailable node%s", bound, bound == 1 ? "" : "s");
        if (limit->topology_key && isempty(full.domain->name))
            string_append(&text, " without the label %s", limit->topology_key);
        else if (limit->topology_key)
            string_append(&text, " with %s=%s", limit->topology_key, full.domain->name);
    }
    string_append(&text, ", and is filled by %s", fillers);
    return text;
}
