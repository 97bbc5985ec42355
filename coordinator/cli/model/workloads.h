/* The pods that run on the nodes which a plan would drain, and all disruption budgets. This does no I/O. */
#pragma once

#include "common/api/use.h"

typedef struct NodePods {
    char *node;
    PodArray pods;
} NodePods;

typedef struct DisruptionBudget {
    char *namespace;
    char *name;
    Selector *selector; /* NULL selects no pod. */
    char *unhealthy_policy;
    int allowed;
    int healthy;
    int healthy_wanted;
} DisruptionBudget;

typedef struct Workloads {
    LIST(NodePods) nodes; /* By name. */
    char *own_namespace;
    SelectorList protected_pods; /* Borrowed from the MaintenancePolicy. */
    LIST(DisruptionBudget) budgets;
    bool pods_known;
    char *warning; /* Says what could not be read, and what the plan therefore leaves out. */
} Workloads;

void workloads_done(Workloads *workloads);

void workloads_add_node(Workloads *workloads, const char *node);

/* These take API objects. A pod is skipped unless its node has been added. */
void workloads_add_pod(Workloads *workloads, const json_t *object);
int workloads_add_budget(Workloads *workloads, const json_t *object, Error *err);

/* NULL if the node's pods are not known. */
const PodArray *workloads_find_pods(const Workloads *workloads, const char *node);

/* What the node's agent would report for these pods. The caller releases the result. */
NodeUse workloads_use(const Workloads *workloads, const PodArray *pods, const char *resource,
                      const Revision *revision);
