/* Adds to a forecast what its plans do not show: the edits that no stage would act on, and the interrupts
 * that the checks may spare. */
#pragma once

#include "coordinator/cli/model/forecast.h"
#include "coordinator/core/rollout.h"

/* `rollout` has the nodes as they are before their work, and `resource` is the one in `cluster`. */
void forecast_note_edits(Forecast *forecast, const Cluster *cluster, const Resource *resource,
                         const Rollout *rollout);
