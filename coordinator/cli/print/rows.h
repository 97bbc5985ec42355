/* Output for the verbs that list nodes. They build their JSON first, as an array of rows, and their tables
 * show some keys of each row. */
#pragma once

#include "common/api/resource.h"
#include "coordinator/cli/print/output.h"

/* How a null shows. A key that a row lacks does not apply to it, and shows as nothing. */
#define VALUE_UNKNOWN "unknown"

typedef struct Column {
    const char *header; /* NULL ends the list of columns. */
    const char *key;    /* NULL shows the row's packages as "<complete>/<total>". */
} Column;

#define COLUMNS(...) ((const Column[]){ __VA_ARGS__, {} })

/* clang-format off */
#define ENTRY_COLUMNS \
    { "PACKAGE", "name" }, { "VERSION", "version" }, { "STAGE", "stage" }, { "STATE", "state" }
/* clang-format on */

/* Appends a row with the node's name. The array owns it. */
json_t *row_new(json_t *rows, const Node *node);

/* Adds the node's overall status, and the counts of its packages. */
void row_add_summary(json_t *row, const NodeState *state);

void print_rows(const json_t *rows, const Column *columns);

/* Prints the document for -o json or yaml, and `if_empty` if there are no rows. Returns false if it printed
 * nothing, in which case the caller prints a table. */
bool print_without_table(Format format, const json_t *document, const json_t *rows, const char *if_empty);
