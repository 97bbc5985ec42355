#include "coordinator/cli/model/blockers.h"

static const Codec optional_selector_codec = CODEC_OPTIONAL(selector_codec);

static const Field budget_fields[] = {
    FIELD(DisruptionBudget, namespace, "metadata.namespace", codec_string, FIELD_REQUIRED),
    FIELD(DisruptionBudget, name, "metadata.name", codec_string, FIELD_REQUIRED),
    FIELD(DisruptionBudget, selector, "spec.selector", optional_selector_codec, 0),
    FIELD(DisruptionBudget, unhealthy_policy, "spec.unhealthyPodEvictionPolicy", codec_string, 0),
    FIELD(DisruptionBudget, allowed, "status.disruptionsAllowed", codec_int, 0),
    FIELD(DisruptionBudget, healthy, "status.currentHealthy", codec_int, 0),
    FIELD(DisruptionBudget, healthy_wanted, "status.desiredHealthy", codec_int, 0),
    {},
};
static const Codec disruption_budget_codec = CODEC_STRUCT(DisruptionBudget, budget_fields);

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

void workloads_done(Workloads *workloads) {
    LIST_FOREACH(scheduled, workloads->pods) {
        free(scheduled->node);
        pod_done(&scheduled->pod);
    }
    LIST_FOREACH(budget, workloads->budgets)
        codec_done(&disruption_budget_codec, budget);
    free(workloads->pods.items);
    free(workloads->budgets.items);
    free(workloads->own_namespace);
    free(workloads->warning);
    string_list_done(&workloads->nodes);
}

static void nodes_add_drained(StringList *nodes, const Forecast *forecast) {
    LIST_FOREACH(group, forecast->groups)
        if (plan_drains(&group->plan))
            LIST_FOREACH(node, group->nodes)
                string_list_add(nodes, *node);
    string_list_sort(nodes);
}

static bool nodes_contain(const StringList *nodes, const char *node) {
    return nodes->n > 0 && bsearch(&node, nodes->items, nodes->n, sizeof(char *), string_compare_first);
}

void workloads_add_drained_nodes(Workloads *workloads, const Forecast *forecast) {
    nodes_add_drained(&workloads->nodes, forecast);
}

void workloads_add_pod(Workloads *workloads, const json_t *object) {
    const char *node = strempty(json_string_at(object, "spec.nodeName"));

    if (!nodes_contain(&workloads->nodes, node))
        return;

    ScheduledPod *scheduled = LIST_ADD(&workloads->pods);
    scheduled->node = xstrdup(node);
    scheduled->pending = streq(json_string_at(object, "status.phase"), "Pending");
    pod_from_json(object, &scheduled->pod);
}

int workloads_add_budget(Workloads *workloads, const json_t *object, Error *err) {
    DisruptionBudget budget;

    int r = codec_decode(&disruption_budget_codec, object, &budget, err);
    if (r >= 0)
        *LIST_ADD(&workloads->budgets) = budget;
    return r;
}

/* These are the rules by which the API server decides on an eviction. */
static bool budget_allows(const DisruptionBudget *budget, const ScheduledPod *scheduled) {
    if (budget->allowed > 0)
        return true;
    if (scheduled->pod.ready)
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

static bool budgets_block(const Workloads *workloads, const ScheduledPod *scheduled, Blocker *ret) {
    const DisruptionBudget *found = NULL;
    const Pod *pod = &scheduled->pod;

    /* The API server evicts a pending pod without checking its budgets. */
    if (scheduled->pending)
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
    if (!found || budget_allows(found, scheduled))
        return false;

    _cleanup_free_ char *detail = xasprintf("the disruption budget %s allows no disruption", found->name);
    *ret = pod_blocker(pod, REASON_DISRUPTION_BUDGET, detail);
    return true;
}

static bool pod_blocks(const Workloads *workloads, const ScheduledPod *scheduled, const Revision *revision,
                       Blocker *ret) {
    PodClass class = pod_classify(&scheduled->pod, &revision->drain, workloads->own_namespace);

    if (pod_find_protection(&scheduled->pod, &revision->protected_pods, &workloads->protected_pods, ret))
        return true;
    if (class == POD_UNMANAGED || class == POD_HAS_DATA) {
        *ret = pod_blocker_for_class(&scheduled->pod, class);
        return true;
    }
    if (class != POD_REMOVABLE)
        return false;

    /* Budgets limit only evictions, and not deletions. */
    return !revision->drain.disable_eviction && budgets_block(workloads, scheduled, ret);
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
    _cleanup_(string_list_done) StringList nodes = {};
    NodeBlockerList blockers = {};
    Blocker blocker;

    nodes_add_drained(&nodes, forecast);
    LIST_FOREACH(scheduled, workloads->pods)
        if (nodes_contain(&nodes, scheduled->node) && pod_blocks(workloads, scheduled, revision, &blocker))
            *LIST_ADD(&blockers) = (NodeBlocker){ xstrdup(scheduled->node), blocker };
    LIST_SORT(&blockers, node_blocker_compare);
    return blockers;
}
