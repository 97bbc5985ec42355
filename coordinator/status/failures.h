/* The conditions that tell of failed nodes, and of the compartments that they have stopped. */
#pragma once

#include "coordinator/core/rollout.h"
#include "coordinator/status/status-builder.h"

/* What failed in the compartment's `failed_batch`, for a later stop to say. The caller frees it. */
char *failed_batch_describe(const Rollout *rollout, const Compartment *compartment);

/* For these two, the builder must have the compartments' statuses already. The first says what has stopped a
 * compartment or used up its budget, and the caller frees that. */
char *halt_describe(const StatusBuilder *builder, const Rollout *rollout, const Compartment *compartment);
void status_set_failures(StatusBuilder *builder, const Rollout *rollout);
