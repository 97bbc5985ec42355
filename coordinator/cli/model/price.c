#include "coordinator/cli/model/price.h"
#include "coordinator/status/cost.h"

void price_done(Price *price) {
    string_list_done(&price->jobs);
    string_list_done(&price->waiting);
}

static bool pod_would_be_evicted(const Pod *pod, const Workloads *workloads, const Revision *revision,
                                 const NodeBlockerList *blockers) {
    if (pod_classify(pod, &revision->drain, workloads->own_namespace) != POD_REMOVABLE)
        return false;

    LIST_FOREACH(item, *blockers)
        if (streq(item->blocker.name, pod->name) && streq(item->blocker.namespace, pod->namespace))
            return false;
    return true;
}

/* The node's part of a list that is sorted by node. It starts at *cursor, which moves past it. */
static NodeBlockerList blockers_of(const NodeBlockerList *all, const char *node, size_t *cursor) {
    size_t first = *cursor;

    while (*cursor < all->n && streq(all->items[*cursor].node, node))
        (*cursor)++;
    return *cursor > first ? (NodeBlockerList){ all->items + first, *cursor - first } : (NodeBlockerList){};
}

Price price_find(const Workloads *workloads, const Cluster *cluster, const Forecast *forecast,
                 const NodeBlockerList *blockers) {
    const Resource *resource = must(SORTED_FIND(cluster->resources[forecast->kind], forecast->name));
    _cleanup_(string_list_done) StringList nodes = forecast_drained_nodes(forecast);
    size_t cursor = 0;
    Price price = {};

    LIST_FOREACH(name, nodes) {
        const Node *node = must(SORTED_FIND(cluster->nodes, *name));
        const NodeBlockerList own = blockers_of(blockers, *name, &cursor);
        const PodArray *pods = workloads_find_pods(workloads, *name) ?: &(PodArray){};
        unsigned in_use = 0;

        price.gpus += node->gpus;
        LIST_FOREACH(pod, *pods) {
            in_use += pod_gpus_in_use(pod);
            if (!pod_runs_job(pod) || !pod_would_be_evicted(pod, workloads, &resource->revision, &own))
                continue;
            price.eviction_hours += (double) (pod->gpus * EVICTION_LOSS) / USEC_PER_HOUR;
            *LIST_ADD(&price.jobs) = job_name(pod->namespace, pod->name, pod->gang);
        }

        if (own.n > 0) {
            string_list_add(&price.waiting, *name);
            price.idle_gpus += node->gpus - MIN(in_use, node->gpus);
        }
    }

    price.visit_hours = (double) price.gpus * (double) forecast->visit / USEC_PER_HOUR;
    string_list_sort_unique(&price.jobs);
    return price;
}

json_t *price_to_json(const Price *price) {
    return must(json_pack(
        "{so so so so so si}", "gpuHours", gpu_hours_to_json(price->visit_hours + price->eviction_hours),
        "visitGPUHours", gpu_hours_to_json(price->visit_hours), "evictionGPUHours",
        gpu_hours_to_json(price->eviction_hours), "interruptedJobs",
        codec_encode(&codec_string_list, &price->jobs), "waitingNodes",
        codec_encode(&codec_string_list, &price->waiting), "idleGPUsWhileWaiting", (int) price->idle_gpus));
}
