/* Prints a forecast, and the pods that would block its drains. */
#pragma once

#include "coordinator/cli/model/price.h"

/* Unless `wide`, long lists of nodes, batches and pods are cut short. */
void forecast_print(const Forecast *forecast, const Price *price, bool wide);
void blockers_print(const NodeBlockerList *blockers, bool wide);
