#include "coordinator/cli/print/csv.h"
#include "common/util/buffer.h"

static bool text_is_formula(const char *text) {
    /* Some locales accept the full-width signs too. */
    static const char *const signs[] = { "=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20" };

    ARRAY_FOREACH(sign, signs)
        if (startswith(text + strspn(text, " "), *sign))
            return true;
    return false;
}

static void csv_add_text(Buffer *csv, const char *raw) {
    _cleanup_free_ char *text = string_printable(raw, strlen(raw));

    /* An import may split at semicolons as well, which would start a new cell in the middle of the text. */
    bool quoted = strpbrk(text, "\",;");

    if (quoted)
        buffer_append(csv, "\"", 1);
    if (text_is_formula(text))
        buffer_append(csv, "'", 1);
    for (const char *c = text; *c; c++) {
        if (*c == '"')
            buffer_append(csv, c, 1);
        buffer_append(csv, c, 1);
    }
    if (quoted)
        buffer_append(csv, "\"", 1);
}

static void csv_add_value(Buffer *csv, const json_t *value) {
    if (json_is_integer(value)) {
        _cleanup_free_ char *number = xasprintf("%lld", json_integer_value(value));

        csv_add_text(csv, number);
    } else {
        csv_add_text(csv, json_is_null(value) ? VALUE_UNKNOWN : strempty(json_string_value(value)));
    }
}

/* With no row it adds the keys. */
static void csv_add_line(Buffer *csv, const json_t *row, const Column *columns) {
    for (const Column *column = columns; column->header; column++) {
        if (column > columns)
            buffer_append(csv, ",", 1);
        if (row)
            csv_add_value(csv, json_object_get(row, column->key));
        else
            csv_add_text(csv, column->key);
    }
    buffer_append(csv, "\r\n", 2);
}

char *csv_format(const json_t *rows, const Column *columns) {
    Buffer csv = {};
    const json_t *row;
    size_t i;

    csv_add_line(&csv, NULL, columns);
    json_array_foreach(rows, i, row)
        csv_add_line(&csv, row, columns);
    return csv.data;
}
