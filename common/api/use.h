/* What a drain of a node would cost, and what its visits have cost. The agent works both out from its pods,
 * so that the coordinator need watch none. */
#pragma once

#include "common/api/pod.h"

/* A report names this many jobs of a node, those that matter most. */
#define NODE_JOBS_MAX 16

/* What each GPU of an evicted job is taken to lose: the work since its last checkpoint, and its restart. */
#define EVICTION_LOSS (40 * USEC_PER_MINUTE)

/* The pods of one gang on a node, or else a single pod. */
typedef struct NodeJob {
    char *namespace;
    char *pod;    /* The one that `blocks`, or else the first. */
    char *gang;   /* NULL if it has none. */
    char *blocks; /* The name of the reason why a drain would wait for it, or NULL. */
    unsigned gpus;
    usec_t start; /* Of its latest pod, or 0. */
    usec_t ends;  /* By when its time limit ends it, or 0. */
} NodeJob;

/* Nodes go in this order. */
typedef enum Occupancy {
    OCCUPANCY_FREE,
    OCCUPANCY_EVICTABLE,
    OCCUPANCY_UNKNOWN,
    OCCUPANCY_IN_USE, /* From here on a drain would only wait. */
    OCCUPANCY_STUCK,  /* It would wait until someone acts. */
} Occupancy;

typedef struct NodeUse {
    char *resource;
    unsigned gpus; /* Of all jobs, named or not. */
    LIST(NodeJob) jobs;
} NodeUse;

typedef LIST(NodeUse) NodeUseList;

DECLARE_CODEC(node_use, NodeUse)
DECLARE_CODEC(node_use_list, NodeUseList)

const NodeUse *node_uses_find(const NodeUseList *uses, const char *resource);

/* The coordinator's request for a NodeUse. It has all that decides what the resource's drain would do. */
typedef struct UseQuery {
    char *resource;
    usec_t since; /* On the coordinator's clock. */
    DrainConfig drain;
    SelectorList protected_pods;
} UseQuery;

typedef LIST(UseQuery) UseQueryList;

DECLARE_CODEC(use_query, UseQuery)
DECLARE_CODEC(use_query_list, UseQueryList)

/* `shared` are the MaintenancePolicy's protected pods. The caller releases the result. */
UseQuery use_query_new(const char *resource, const Revision *revision, const SelectorList *shared);

/* Whether removing the pod interrupts a job. The pods of a service only move. */
bool pod_runs_job(const Pod *pod);

/* Those of a job that has neither ended nor begun to leave. */
unsigned pod_gpus_in_use(const Pod *pod);

/* "namespace/name" of the gang, or else of the pod. The caller frees it. */
char *job_name(const char *namespace, const char *pod, const char *gang);

/* `refused` are the pods whose eviction is known to be refused, as "namespace/name". The caller releases the
 * result. */
NodeUse node_use_find(const UseQuery *query, const PodArray *pods, const StringList *refused);

/* What it means for a node that a pod holds up its drain, for the reason of this name. */
Occupancy blocker_occupancy(const char *reason);
Occupancy node_use_occupancy(const NodeUse *use);

/* A node is idle even if it has the pods of a service that a budget has held back. */
bool node_use_is_idle(const NodeUse *use);

/* When all jobs that block a drain will have ended, or USEC_INFINITY if that is unknown. */
usec_t node_use_free_at(const NodeUse *use);

/* Names the jobs, in text that is safe to show. The caller frees it. */
char *node_use_describe(const NodeUse *use);

/* What one revision has cost on one node. A GPU time is a number of GPUs times a duration. */
typedef struct VisitCost {
    usec_t idle_time;   /* The GPU time that the cordon has kept idle, up to `since`. */
    unsigned idle_gpus; /* Those that it has kept idle since. */
    usec_t since;       /* On the node's wall clock. */
    unsigned evicted_gpus;
    StringList evicted_jobs; /* By job_name(), up to NODE_JOBS_MAX. */
} VisitCost;

DECLARE_CODEC(visit_cost, VisitCost)

void visit_cost_set_idle(VisitCost *cost, unsigned gpus, usec_t wall);
double visit_cost_gpu_hours(const VisitCost *cost, usec_t wall);
