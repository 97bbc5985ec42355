/* What the rollouts would do from here on, if every stage succeeded and nobody stepped in. It runs the
 * coordinator's own reconcile on a copy of the cluster, batch by batch, and asks the planner for each node's
 * plan. */
#pragma once

#include "common/plan/inputs.h"
#include "common/plan/steps.h"
#include "coordinator/cli/model/workloads.h"
#include "coordinator/writes.h"

/* Nodes that would all do the same. */
typedef struct ForecastGroup {
    Plan plan;
    StringList nodes;
    StringList reapplies; /* A sentence for each package that they have, and would apply again. */
} ForecastGroup;

/* Nodes that have a package, and on which no stage would act on the same edits of it. */
typedef struct ForecastMiss {
    char *package;
    Changes changes;
    StringList reapply_on; /* The same, as `reapplyOn` spells them. */
    StringList nodes;
} ForecastMiss;

/* Nodes that would not start, or not reach the end, for the same reason. */
typedef struct ForecastHold {
    char *reason;
    char *message;
    StringList nodes;
} ForecastHold;

typedef struct ForecastCompartment {
    char *name;
    unsigned nodes;
    unsigned ceiling;
    LIST(StringList) batches;
} ForecastCompartment;

typedef struct Forecast {
    Kind kind;
    char *name;
    unsigned selected;
    unsigned working;
    unsigned drained;
    unsigned rebooted;
    unsigned most_down; /* Of the drained, at one time. Compartments advance side by side. */
    unsigned most_control_plane_down;
    usec_t start; /* On the wall clock: of the first visit, and the end of the last. 0 if there is none. */
    usec_t finish;
    usec_t visit; /* How long each is taken to last. */

    LIST(ForecastGroup) groups;
    LIST(ForecastCompartment) compartments;
    LIST(ForecastHold) holds;
    LIST(ForecastMiss) misses;
    StringList up_to_date;
    StringList notes; /* Sentences on what the forecast assumes, and on what the spec leaves undone. */
} Forecast;

DECLARE_CODEC(forecast, Forecast)

typedef LIST(Forecast) ForecastList;

DECLARE_CODEC(forecast_list, ForecastList)

/* One for each resource that counts, in the order in which they run. `visit` is how long each visit lasts, or
 * 0 to estimate that. A node whose pods are not known is taken to run what its agent has reported, or
 * nothing. */
ForecastList fleet_forecast(const Cluster *cluster, const Workloads *workloads, Moment now, usec_t visit);

/* By name. The caller releases the list. */
StringList forecast_drained_nodes(const Forecast *forecast);
