/* Predicts which running pods would block the drains of a forecast. It uses the agent's own rules for
 * pods, and does no I/O. */
#pragma once

#include "common/api/pod.h"
#include "coordinator/cli/model/forecast.h"

typedef struct ScheduledPod {
    char *node;
    Pod pod;
    bool pending;
} ScheduledPod;

typedef struct DisruptionBudget {
    char *namespace;
    char *name;
    Selector *selector; /* NULL selects no pod. */
    char *unhealthy_policy;
    int allowed;
    int healthy;
    int healthy_wanted;
} DisruptionBudget;

/* The pods on the nodes that would be drained, and all disruption budgets. */
typedef struct Workloads {
    StringList nodes; /* Sorted. */
    char *own_namespace;
    SelectorList protected_pods; /* Borrowed from the MaintenancePolicy. */
    LIST(ScheduledPod) pods;
    LIST(DisruptionBudget) budgets;
    bool pods_known;
    char *warning; /* Says what could not be read, and what the plan therefore leaves out. */
} Workloads;

void workloads_done(Workloads *workloads);

void workloads_add_drained_nodes(Workloads *workloads, const Forecast *forecast);

/* These take API objects. A pod is skipped unless its node has been added. */
void workloads_add_pod(Workloads *workloads, const json_t *object);
int workloads_add_budget(Workloads *workloads, const json_t *object, Error *err);

typedef struct NodeBlocker {
    char *node;
    Blocker blocker;
} NodeBlocker;

typedef LIST(NodeBlocker) NodeBlockerList;

DECLARE_CODEC(node_blocker_list, NodeBlockerList)

/* Returns the blocking pods, sorted by node, namespace and name. The caller releases the list. */
NodeBlockerList blockers_find(const Workloads *workloads, const Forecast *forecast, const Revision *revision);
