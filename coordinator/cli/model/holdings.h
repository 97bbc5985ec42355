/* What each node has of each package, as the rows that `report` prints. A value that the node's record does
 * not know is null, and one that does not apply is left out. */
#pragma once

#include "coordinator/cli/model/revisions.h"
#include "coordinator/core/rollout.h"

/* Appends a row for each selected node and each package that is in the spec or on that node. */
void holdings_add(json_t *rows, const Rollout *rollout, const History *history);

/* A row with the keys that say what it is about. */
json_t *holding_new(const char *resource, const char *node, const Package *package);

/* Adds the keys about a check. With no result, it is "not checked". */
void holding_add_check(json_t *row, const CheckResult *result);
