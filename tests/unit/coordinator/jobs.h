/* Shorthand for tests of nodes that run jobs. */
#pragma once

#include "coordinator/status/view.h"
#include "tests/unit/coordinator/world.h"

#define PROTECTS ",'podNonInterruptLabels':{'matchLabels':{'protected':'yes'}}"
#define TOOL_BY(count) TOOL PROTECTS ",'interruptionBudget':{'count':" #count "}"
#define ONLY(node) ",'nodeSelectors':{'matchLabels':{'name':'" node "'}}"
#define ALL_BUT(node) \
    ",'nodeSelectors':{'matchExpressions':[{'key':'name','operator':'NotIn','values':['" node "']}]}"

#define POD_WITH(name, gpus, labels, status)                                        \
    "{'metadata':{'namespace':'ns','name':'" name "','labels':{" labels "},"        \
    "'ownerReferences':[{'controller':true,'uid':'owner'}]},'status':{" status "}," \
    "'spec':{'containers':[{'resources':{'limits':{'nvidia.com/gpu':'" #gpus "'}}}]}}"
#define JOB(name, gpus) POD_WITH(name, gpus, "", "")
#define GANG(name, gpus) POD_WITH(name, gpus, "'kueue.x-k8s.io/pod-group-name':'" name "'", "")
#define PROTECTED(name, gpus) POD_WITH(name, gpus, "'protected':'yes'", "")
#define BARE_POD "{'metadata':{'namespace':'ns','name':'bare'}}"

static inline void start_gpu_nodes(unsigned nodes) {
    world_start(nodes);
    for (unsigned i = 0; i < nodes; i++)
        world_patch(SHELF_NODES, node_name(i), "{'status':{'allocatable':{'nvidia.com/gpu':'8'}}}");
}

/* "Cause: message" of the first resource's node. It lasts until the next call. */
static inline const char *node_explained(unsigned i) {
    _cleanup_(fleet_view_done) FleetView view = fleet_explain(&world.cluster, world.now);
    const NodeView *node = &view.resources.items[0].nodes.items[i];
    static char *text;

    string_take(&text, xasprintf("%s: %s", reason_name(node->cause), node->message));
    return text;
}

static inline const char *give_way_of(const char *node) {
    return text_at(SHELF_ASSIGNMENTS, node, "spec.content.giveWay");
}
