#include "coordinator/cli/model/workloads.h"
#include "common/util/sorted.h"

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

void workloads_done(Workloads *workloads) {
    LIST_FOREACH(node, workloads->nodes) {
        free(node->node);
        pod_array_done(&node->pods);
    }
    LIST_FOREACH(budget, workloads->budgets)
        codec_done(&disruption_budget_codec, budget);
    free(workloads->nodes.items);
    free(workloads->budgets.items);
    free(workloads->own_namespace);
    free(workloads->warning);
}

void workloads_add_node(Workloads *workloads, const char *node) {
    if (!SORTED_FIND(workloads->nodes, node))
        SORTED_INSERT(&workloads->nodes, node)->node = xstrdup(node);
}

void workloads_add_pod(Workloads *workloads, const json_t *object) {
    NodePods *node = SORTED_FIND(workloads->nodes, strempty(json_string_at(object, "spec.nodeName")));

    if (node)
        pod_from_json(object, LIST_ADD(&node->pods));
}

int workloads_add_budget(Workloads *workloads, const json_t *object, Error *err) {
    DisruptionBudget budget;

    int r = codec_decode(&disruption_budget_codec, object, &budget, err);
    if (r >= 0)
        *LIST_ADD(&workloads->budgets) = budget;
    return r;
}

const PodArray *workloads_find_pods(const Workloads *workloads, const char *node) {
    const NodePods *found = workloads->pods_known ? SORTED_FIND(workloads->nodes, node) : NULL;

    return found ? &found->pods : NULL;
}

NodeUse workloads_use(const Workloads *workloads, const PodArray *pods, const char *resource,
                      const Revision *revision) {
    _cleanup_(use_query_done) UseQuery query = use_query_new(resource, revision, &workloads->protected_pods);

    return node_use_find(&query, pods, &(StringList){});
}
