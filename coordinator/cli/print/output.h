/* The plugin's output. All text that passes through here has its control characters escaped, newlines and
 * tabs included, so that a step's output or an object's name cannot control the terminal. */
#pragma once

#include <stdio.h>

#include "common/util/json.h"
#include "common/util/text.h"

typedef enum Format {
    FORMAT_TABLE,
    FORMAT_WIDE,
    FORMAT_JSON,
    FORMAT_YAML,
    FORMAT_CSV, /* Only for a verb that has `prints_csv`. */
} Format;

static inline bool format_is_data(Format format) {
    return format == FORMAT_JSON || format == FORMAT_YAML;
}

typedef enum Style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD,
} Style;

/* Whether stdout is a terminal that can move its cursor. */
bool output_is_terminal(void);

/* These write to stdout. print_text() leaves the line open, and the other two end it. */
void print_text(Style style, const char *format, ...) _printf_(2, 3);
void print_line(const char *format, ...) _printf_(1, 2);
void print_newline(void);

/* Writes a line to stderr. It flushes stdout first, so that the two stay in order. */
void print_note(const char *format, ...) _printf_(1, 2);

/* Returns YAML, or ASCII JSON indented by two spaces. The text ends in a newline, and the caller frees it. */
char *data_format(Format format, const json_t *json);
void print_data(Format format, const json_t *json);

/* Prints the sentence for an empty result. With -o json or yaml it prints the data, and the sentence goes to
 * stderr. */
void print_empty(Format format, const json_t *json, const char *sentence);

/* Cells are added row by row. */
typedef struct Table {
    size_t n_columns;
    StringList cells;
} Table;

/* Takes the headers, separated by spaces: "NODE STATUS". */
Table table_new(const char *headers);
void table_done(Table *table);
void table_add(Table *table, const char *text); /* NULL and "" show as "-". */
void table_addf(Table *table, const char *format, ...) _printf_(2, 3);

/* Returns the headers, a row of dashes and the rows, with columns two spaces apart. The caller frees it. */
char *table_format(const Table *table);
void print_table(const Table *table);
