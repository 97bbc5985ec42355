/* Says which limit keeps a node waiting, and who fills it. */
#pragma once

#include "coordinator/core/rollout.h"

/* The caller frees the result. */
char *full_limit_describe(const Reconcile *reconcile, FullLimit full);
