/* What a forecast would cost if the pods that run now were there when their nodes' turns came. */
#pragma once

#include "coordinator/cli/model/blockers.h"

typedef struct Price {
    unsigned gpus;      /* Of the nodes that would be drained. */
    double visit_hours; /* GPU-hours, like the next. */
    double eviction_hours;
    StringList jobs;    /* Those that would be interrupted, by job_name(). */
    StringList waiting; /* The nodes whose drains would wait. */
    unsigned idle_gpus; /* On those. Each costs a GPU-hour for every hour that its node waits. */
} Price;

void price_done(Price *price);

Price price_find(const Workloads *workloads, const Cluster *cluster, const Forecast *forecast,
                 const NodeBlockerList *blockers);

json_t *price_to_json(const Price *price);
