#include <limits.h>

#include "coordinator/cli/print/holdings.h"
#include "coordinator/status/message.h"

#define DIGEST_DIGITS_SHOWN 12
#define FINDINGS_SHOWN 10

#define KEYS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Returns an array of arrays: the rows that have equal values under all of the keys. */
static json_t *rows_group(const json_t *rows, const char *const *keys) {
    _cleanup_json_ json_t *index = must(json_object());
    json_t *groups = must(json_array()), *row;
    size_t i;

    json_array_foreach(rows, i, row) {
        _cleanup_json_ json_t *values = must(json_array());

        for (const char *const *key = keys; *key; key++)
            json_array_append(values, json_object_get(row, *key) ?: json_false());

        _cleanup_free_ char *text = json_canonical(values);
        if (!json_object_get(index, text)) {
            json_object_set_new(index, text, must(json_array()));
            json_array_append(groups, json_object_get(index, text));
        }
        json_array_append(json_object_get(index, text), row);
    }
    return groups;
}

static char *group_names(const json_t *group) {
    Names names = {};
    const json_t *row;
    size_t i;

    json_array_foreach(group, i, row)
        names_add(&names, json_string_at(row, "nodeName"));
    return names_format(&names);
}

static void summary_add_history(json_t *summary, const json_t *group) {
    json_int_t least = LLONG_MAX, most = 0;
    const char *latest = "";
    const json_t *row;
    size_t i;

    json_array_foreach(group, i, row) {
        const char *applied = json_string_at(row, "appliedAt");

        /* If one node does not know, no figure holds for all. */
        if (!applied) {
            json_object_set(summary, "appliedAt", json_object_get(row, "appliedAt"));
            json_object_set(summary, "reboots", json_object_get(row, "reboots"));
            return;
        }
        latest = strcmp(applied, latest) > 0 ? applied : latest;
        least = MIN(least, json_integer_value(json_at(row, "reboots")));
        most = MAX(most, json_integer_value(json_at(row, "reboots")));
    }

    json_put(summary, "appliedAt", json_text(latest));
    if (least < most)
        json_put(summary, "reboots", json_sprintf("%lld-%lld", least, most));
}

static json_t *group_sum_up(const json_t *group, size_t n_nodes) {
    json_t *summary = must(json_copy(json_array_get(group, 0)));
    const char *digest = json_string_at(summary, "digest"), *changed = json_string_at(summary, "changed");
    size_t n = json_array_size(group);
    _cleanup_free_ char *names = group_names(group);

    /* Only a package of the spec has a row for every selected node. */
    if (n > NAMES_MAX && 2 * n > n_nodes && json_object_get(summary, "specVersion"))
        string_set(&names, n == n_nodes ? "all" : "all others");
    json_put(summary, "count", json_integer((json_int_t) n));
    json_put(summary, "nodes", json_text(names));

    if (digest) {
        _cleanup_free_ char *digits = xstrndup(startswith(digest, "sha256:") ?: digest, DIGEST_DIGITS_SHOWN);

        json_put(summary, "digest", json_text(digits));
    }
    if (changed)
        json_put(summary, "inputs", json_sprintf("other %s", changed));
    if (json_is_null(json_object_get(summary, "revision")))
        json_object_set(summary, "revision", json_object_get(summary, "revisionName"));
    summary_add_history(summary, group);
    return summary;
}

static int group_compare_sizes(const void *a, const void *b) {
    const json_t *first = *(const json_t *const *) a, *second = *(const json_t *const *) b;

    return CMP(json_array_size(second), json_array_size(first))
               ?: strcmp(json_string_at(json_array_get(first, 0), "nodeName"),
                         json_string_at(json_array_get(second, 0), "nodeName"));
}

json_t *holdings_sum_up(const json_t *rows) {
    _cleanup_json_ json_t *packages = rows_group(rows, KEYS("resource", "package"));
    json_t *summaries = must(json_array());
    const json_t *package, *each;
    size_t i, j;

    json_array_foreach(packages, i, package) {
        _cleanup_json_ json_t *groups = rows_group(
            package, KEYS("state", "version", "digest", "revisionName", "inputs", "changed", "check"));
        LIST(const json_t *) sorted = {};

        json_array_foreach(groups, j, each)
            *LIST_ADD(&sorted) = each;
        LIST_SORT(&sorted, group_compare_sizes);
        LIST_FOREACH(group, sorted)
            json_array_append_new(summaries, group_sum_up(*group, json_array_size(package)));
        free(sorted.items);
    }
    return summaries;
}

static void finding_print(const json_t *group) {
    const json_t *first = json_array_get(group, 0);
    const char *check = json_string_at(first, "check"), *output = json_string_at(first, "checkOutput");
    _cleanup_free_ char *names = group_names(group);

    print_newline();
    print_text(streq(check, "drifted") ? STYLE_BAD : STYLE_WARNING,
               "%s of %s, %s:", json_string_at(first, "package"), json_string_at(first, "resource"), check);
    print_line(" %s", names);
    print_line("  %s", json_string_at(first, "checkMessage"));
    if (!output)
        return;

    if (json_array_size(group) > 1)
        print_line("    On %s:", json_string_at(first, "nodeName"));
    print_text(STYLE_DIM, "    | ");
    print_line("%s", output);
}

void holdings_print_findings(const json_t *rows) {
    _cleanup_json_ json_t *groups = rows_group(rows, KEYS("resource", "package", "check", "checkMessage"));
    const json_t *group;
    size_t i, n = 0;

    json_array_foreach(groups, i, group)
        if (json_string_at(json_array_get(group, 0), "checkMessage") && n++ < FINDINGS_SHOWN)
            finding_print(group);
    if (n > FINDINGS_SHOWN)
        print_line("And %zu more, which -o wide shows.", n - FINDINGS_SHOWN);
}
