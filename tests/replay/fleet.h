/* The model of a GPU fleet: nodes, a queue of jobs, and a scheduler that packs them by best fit, with
 * backfill. It also keeps the account of what a rollout costs. Nothing here is the product's code. */
#pragma once

#include "common/util/clock.h"
#include "common/util/codec.h"

#define NODE_GPUS 8U
#define VISIT (30 * USEC_PER_MINUTE)

typedef struct FleetNode {
    char name[16];
    unsigned age; /* 0 for the oldest. */
    unsigned free;
    bool cordoned;
    bool visited;
    bool pods_changed; /* The fleet sets it, and the node's agent clears it. */
} FleetNode;

/* The part of a job that runs on one node. */
typedef struct Share {
    unsigned node;
    unsigned gpus;
} Share;

typedef struct FleetJob {
    usec_t submitted;
    usec_t duration; /* What is left of it. */
    unsigned gpus;
    bool protected;
    bool once;          /* It does not start again after an eviction. */
    LIST(Share) shares; /* While it runs. */
    usec_t ends;
    unsigned evictions;
} FleetJob;

typedef LIST(FleetJob *) FleetJobRefs;

typedef struct Fleet {
    usec_t now;
    LIST(FleetNode) nodes;
    unsigned rack_size; /* A job stays within one rack. 0 for no racks. */
    unsigned budget;    /* In nodes. */

    LIST(FleetJob) jobs; /* By submission. */
    size_t submitted;
    FleetJobRefs queue; /* By submission. */
    FleetJobRefs running;
    FleetJobRefs restarting;

    double lost_gpu_hours;
    unsigned evictions;
    unsigned most_cordoned;
    StringList order; /* The nodes, as their visits began. */
} Fleet;

extern Fleet fleet;

/* When a job next comes or ends. */
usec_t fleet_next_event(void);

/* Moves to that time or to an earlier one, and lets jobs come, end and start. */
void fleet_advance(usec_t to);

void fleet_start_job(FleetJob *job); /* On its `shares`. */
const Share *job_share(const FleetJob *job, const FleetNode *node);

void fleet_set_cordon(FleetNode *node, bool cordoned);
bool fleet_node_is_protected(const FleetNode *node);

/* Evicts the node's jobs, each from all of its nodes. */
void fleet_evict(FleetNode *node);
void fleet_begin_visit(FleetNode *node);

/* Each runs one rollout from now to its end. */
void rollout_oldest_first(void);

typedef struct CoresResult {
    double reported_gpu_hours; /* The sum of the agents' own accounts. */
    unsigned use_writes;       /* Reports that changed nothing but a node's use. */
} CoresResult;

CoresResult rollout_through_cores(const char *prefer_idle_for);
