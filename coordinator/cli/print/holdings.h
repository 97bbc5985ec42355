/* Sums up the rows of model/holdings.h, so that a table of any fleet fits a screen. */
#pragma once

#include "coordinator/cli/print/rows.h"

/* Returns a row for each set of nodes that agree on a package, the largest set first. It has their `count`,
 * and in `nodes` their names, unless they are many and in the majority. Its `appliedAt` is the latest, its
 * `reboots` a range, and its `digest` is shortened. */
json_t *holdings_sum_up(const json_t *rows);

/* Says why the checks that are not clean are not, with the last line of one node's output. */
void holdings_print_findings(const json_t *rows);
