#include "coordinator/cli/print/rows.h"

static size_t state_count(const NodeState *state, State wanted) {
    size_t n = 0;

    LIST_FOREACH(package, *state)
        n += package->state == wanted;
    return n;
}

static Status state_status(const NodeState *state) {
    size_t complete = state_count(state, STATE_COMPLETE);

    if (state_count(state, STATE_ERRORING) > 0)
        return STATUS_ERRORING;
    if (complete > 0 && complete == state->n)
        return STATUS_COMPLETE;
    return complete + state_count(state, STATE_IN_PROGRESS) > 0 ? STATUS_IN_PROGRESS : STATUS_UNKNOWN;
}

json_t *row_new(json_t *rows, const Node *node) {
    json_t *row = must(json_pack("{s:s}", "nodeName", node->metadata.name));

    json_array_append_new(rows, row);
    return row;
}

void row_add_summary(json_t *row, const NodeState *state) {
    json_put(row, "status", json_text(status_to_string(state_status(state))));
    json_put(row, "packagesComplete", json_integer((json_int_t) state_count(state, STATE_COMPLETE)));
    json_put(row, "packagesTotal", json_integer((json_int_t) state->n));
}

static void table_add_package_counts(Table *table, const json_t *row) {
    /* A row with no status is about the node alone, and not about a resource. */
    if (isempty(json_string_at(row, "status")))
        table_add(table, NULL);
    else
        table_addf(table, "%lld/%lld", json_integer_value(json_at(row, "packagesComplete")),
                   json_integer_value(json_at(row, "packagesTotal")));
}

static void table_add_value(Table *table, const json_t *value) {
    if (json_is_integer(value))
        table_addf(table, "%lld", json_integer_value(value));
    else if (json_is_boolean(value))
        table_add(table, json_is_true(value) ? "true" : "false");
    else
        table_add(table, json_is_null(value) ? VALUE_UNKNOWN : json_string_value(value));
}

void print_rows(const json_t *rows, const Column *columns) {
    _cleanup_free_ char *headers = NULL;
    const json_t *row;
    size_t i;

    for (const Column *column = columns; column->header; column++)
        string_append(&headers, "%s ", column->header);

    _cleanup_(table_done) Table table = table_new(headers);
    json_array_foreach(rows, i, row)
        for (const Column *column = columns; column->header; column++)
            if (column->key)
                table_add_value(&table, json_object_get(row, column->key));
            else
                table_add_package_counts(&table, row);
    print_table(&table);
}

bool print_without_table(Format format, const json_t *document, const json_t *rows, const char *if_empty) {
    if (json_array_size(rows) == 0) {
        print_empty(format, document, if_empty);
        return true;
    }
    if (!format_is_data(format))
        return false;

    print_data(format, document);
    return true;
}
