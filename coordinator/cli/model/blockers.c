#include "coordinator/cli/model/blockers.h"

static const Field node_blocker_fields[] = {
    FIELD(NodeBlocker, node, "node", codec_string, FIELD_REQUIRED),
    FIELD(NodeBlocker, blocker.namespace, "namespace", codec_string, FIELD_REQUIRED),
    FIELD(NodeBlocker, blocker.name, "name", codec_string, FIELD_REQUIRED),
    FIELD(NodeBlocker, blocker.reason, "reason", codec_string, FIELD_REQUIRED),
    FIELD(NodeBlocker, blocker.detail, "detail", codec_string, FIELD_REQUIRED),
    {},
};
static const Codec node_blocker_codec = CODEC_STRUCT(NodeBlocker, node_blocker_fields);
const Codec node_blocker_list_codec = CODEC_LIST(node_blocker_codec);

/* These are the rules by which the API server decides on an eviction. */
static bool budget_allows(const DisruptionBudget *budget, const Pod *pod) {
    if (budget->allowed > 0)
        return true;
    if (pod->ready)
        return false;
    if (streq(budget->unhealthy_policy, "AlwaysAllow"))
        return true;
    return budget->healthy_wanted > 0 && budget->healthy >= budget->healthy_wanted;
}

static bool budget_covers(const DisruptionBudget *budget, const Pod *pod) {
    if (!budget->selector || !streq(budget->namespace, pod->namespace))
        return false;
    return selector_matches(budget->selector, &pod->labels);
}

static bool budgets_block(const Workloads *workloads, const Pod *pod, Blocker *ret) {
    const DisruptionBudget *found = NULL;

    /* The API server evicts a pending pod without checking its budgets. */
    if (pod->pending)
        return false;

    LIST_FOREACH(budget, workloads->budgets) {
        if (!budget_covers(budget, pod))
            continue;
        if (TAKE_AND_SET(found, budget)) {
            *ret = pod_blocker(pod, REASON_EVICTION_REFUSED,
                               "it has several disruption budgets, so it cannot be evicted");
            return true;
        }
    }
    if (!found || budget_allows(found, pod))
        return false;

    _cleanup_free_ char *detail = xasprintf("the disruption budget %s allows no disruption", found->name);
    *ret = pod_blocker(pod, REASON_DISRUPTION_BUDGET, detail);
    return true;
}

static bool pod_blocks(const Workloads *workloads, const Pod *pod, const Revision *revision, Blocker *ret) {
    PodClass class = pod_classify(pod, &revision->drain, workloads->own_namespace);

    if (pod_find_protection(pod, &revision->protected_pods, &workloads->protected_pods, ret))
        return true;
    if (class == POD_UNMANAGED || class == POD_HAS_DATA) {
        *ret = pod_blocker_for_class(pod, class);
        return true;
    }
    if (class != POD_REMOVABLE)
        return false;

    /* Budgets limit only evictions, and not deletions. */
    return !revision->drain.disable_eviction && budgets_block(workloads, pod, ret);
}

static int node_blocker_compare(const void *a, const void *b) {
    const NodeBlocker *first = a, *second = b;

    if (!streq(first->node, second->node))
        return strcmp(first->node, second->node);
    if (!streq(first->blocker.namespace, second->blocker.namespace))
        return strcmp(first->blocker.namespace, second->blocker.namespace);
    return strcmp(first->blocker.name, second->blocker.name);
}

NodeBlockerList blockers_find(const Workloads *workloads, const Forecast *forecast,
                              const Revision *revision) {
    _cleanup_(string_list_done) StringList nodes = forecast_drained_nodes(forecast);
    NodeBlockerList blockers = {};
    Blocker blocker;

    LIST_FOREACH(node, nodes) {
        const PodArray *pods = workloads_find_pods(workloads, *node) ?: &(PodArray){};

        LIST_FOREACH(pod, *pods)
            if (pod_blocks(workloads, pod, revision, &blocker))
                *LIST_ADD(&blockers) = (NodeBlocker){ xstrdup(*node), blocker };
    }
    LIST_SORT(&blockers, node_blocker_compare);
    return blockers;
}
