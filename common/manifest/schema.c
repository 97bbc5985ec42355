#include <regex.h>

#include "common/manifest/schema.h"

bool schema_pattern_matches(const char *pattern, const char *text) {
    _cleanup_free_ char *posix = NULL;
    regex_t regex;

    /* Our patterns are POSIX's, except for `\S`. */
    for (const char *found; (found = strstr(pattern, "\\S")); pattern = found + 2)
        string_append(&posix, "%.*s[^[:space:]]", (int) (found - pattern), pattern);
    string_append(&posix, "%s", pattern);
    if (regcomp(&regex, posix, REG_EXTENDED | REG_NOSUB) != 0)
        abort();

    bool matches = regexec(&regex, text, 0, NULL, 0) == 0;
    regfree(&regex);
    return matches;
}

static const char *type_of(const json_t *value) {
    static const char *const names[] = {
        [JSON_OBJECT] = "object",   [JSON_ARRAY] = "array", [JSON_STRING] = "string",
        [JSON_INTEGER] = "integer", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
        [JSON_FALSE] = "boolean",   [JSON_NULL] = "null",
    };

    return names[json_typeof(value)];
}

static int type_check(const json_t *schema, const json_t *value, Error *err) {
    const char *wanted = json_string_at(schema, "type"), *found = type_of(value);
    bool either = json_is_true(json_at(schema, "x-kubernetes-int-or-string"));

    if (either && (json_is_integer(value) || json_is_string(value)))
        return 0;
    if (!either && (!wanted || streq(wanted, found)))
        return 0;

    bool takes_string = either || streq(wanted, "string");
    bool unquoted = takes_string && (json_is_number(value) || json_is_boolean(value));
    return error_set(err, -EBADMSG, "must be of type %s, not %s%s", either ? "integer or string" : wanted,
                     found, unquoted ? "; put it in quotes" : "");
}

static int enum_check(const json_t *choices, const json_t *value, Error *err) {
    _cleanup_free_ char *names = NULL;
    const json_t *choice;
    size_t i;

    json_array_foreach(choices, i, choice) {
        if (json_equal(choice, value))
            return 0;
        string_append(&names, "%s%s", i > 0 ? ", " : "", json_string_value(choice));
    }
    return names ? error_set(err, -EBADMSG, "must be one of %s", names) : 0;
}

static int integer_check(const json_t *schema, json_int_t value, Error *err) {
    const json_t *least = json_at(schema, "minimum"), *most = json_at(schema, "maximum");

    if (least && value < json_integer_value(least))
        return error_set(err, -EBADMSG, "must be at least %lld", json_integer_value(least));
    if (most && value > json_integer_value(most))
        return error_set(err, -EBADMSG, "must be at most %lld", json_integer_value(most));
    return 0;
}

static int string_check(const json_t *schema, const json_t *value, Error *err) {
    const char *pattern = json_string_at(schema, "pattern");
    json_int_t least = json_integer_value(json_at(schema, "minLength"));

    if ((json_int_t) json_string_length(value) < least)
        return error_set(err, -EBADMSG, "must have a length of at least %lld", least);
    if (pattern && !schema_pattern_matches(pattern, json_string_value(value)))
        return error_set(err, -EBADMSG, "must match %s", pattern);
    return 0;
}

static bool is_absent(const json_t *value) {
    return !value || json_is_null(value);
}

/* Checks the value itself, and not its members. */
static int value_check(const json_t *schema, const json_t *value, Error *err) {
    int r = type_check(schema, value, err);
    if (r >= 0)
        r = enum_check(json_at(schema, "enum"), value, err);
    if (r >= 0 && json_is_integer(value))
        r = integer_check(schema, json_integer_value(value), err);
    if (r >= 0 && json_is_string(value))
        r = string_check(schema, value, err);
    return r;
}

static void value_list_faults(const json_t *schema, const json_t *value, const char *path,
                              StringList *faults) {
    const json_t *name;
    Error err;
    size_t i;

    if (value_check(schema, value, &err) < 0) {
        string_list_addf(faults, "%s: %s", path, err.message);
        return;
    }

    json_array_foreach(json_at(schema, "required"), i, name)
        if (is_absent(json_object_get(value, json_string_value(name))))
            string_list_addf(faults, "%s.%s: is required", path, json_string_value(name));
}

/* Looks either for unknown fields or for wrong values. */
static void walk(const json_t *schema, const json_t *value, const char *path, bool names,
                 StringList *faults) {
    const json_t *properties = json_at(schema, "properties"),
                 *others = json_at(schema, "additionalProperties");
    const json_t *items = json_at(schema, "items"), *member;
    const char *key;

    for (size_t i = 0; items && i < json_array_size(value) && faults->n < SCHEMA_FAULTS_MAX; i++) {
        _cleanup_free_ char *inner_path = xasprintf("%s[%zu]", path, i);

        walk(items, json_array_get(value, i), inner_path, names, faults);
    }

    json_object_foreach(properties || others ? (json_t *) value : NULL, key, member) {
        _cleanup_free_ char *inner_path = xasprintf("%s.%.300s", path, key);
        const json_t *inner = json_object_get(properties, key) ?: others;

        if (faults->n >= SCHEMA_FAULTS_MAX)
            return;
        if (!inner && names)
            string_list_addf(faults, "%s: there is no such field", inner_path);

        /* The server drops a field that is null. */
        if (inner && !is_absent(member))
            walk(inner, member, inner_path, names, faults);
    }
    if (!names)
        value_list_faults(schema, value, path, faults);
}

/* Unknown fields come first: a misspelt name explains why a required one is missing. */
void schema_check(const json_t *schema, const json_t *value, const char *path, StringList *faults) {
    schema_check_names(schema, value, path, faults);
    walk(schema, value, path, false, faults);
}

void schema_check_names(const json_t *schema, const json_t *value, const char *path, StringList *faults) {
    walk(schema, value, path, true, faults);
}
