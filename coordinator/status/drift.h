/* Shows where hosts are not as the spec says, though their stages are complete: what the checks have found,
 * and the edits that no stage has acted on. */
#pragma once

#include "coordinator/core/rollout.h"
#include "coordinator/status/status-builder.h"

/* "package: why; other package: why", of the packages with that verdict. NULL if there are none. The caller
 * frees it. */
char *target_describe_checks(const Rollout *rollout, const Target *target, CheckVerdict verdict);

/* Sets Drifted and Outdated. */
void status_set_drift(StatusBuilder *builder, const Rollout *rollout);
