/* Rows as CSV, by RFC 4180, for a spreadsheet. */
#pragma once

#include "coordinator/cli/print/rows.h"

/* Returns a line of the columns' keys, and a line for each row. Control characters are escaped as in a table.
 * Text that a spreadsheet would take for a formula gets a leading apostrophe. The caller frees the result. */
char *csv_format(const json_t *rows, const Column *columns);
