/* The daemon: stands for election, and while it leads, turns each change in the cluster into the writes that
 * the core finds due. */
#pragma once

#include "coordinator/options.h"

/* Returns after SIGTERM or SIGINT, having given up the Lease. */
int coordinator_run(const CoordinatorOptions *options, Error *err);
