/* The agent's edge: gathers facts, lets the core decide, saves the record, and then acts. */
#pragma once

#include "agent/settings.h"

/* Serves the cluster until it is told to stop. */
int agent_run(const Settings *settings, Error *err);

/* Works with no cluster until the manifest of `apply FILE` is finished or has failed, and then returns 1.
 * Returns 0 if it is told to stop first, and -EBUSY if another process holds the record. */
int agent_run_alone(const Settings *settings, Error *err);
