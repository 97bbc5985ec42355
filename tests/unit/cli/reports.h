/* Edits the reports in the coordinator's test world, as agents would after checks and stages. */
#pragma once

#include "coordinator/rules.h"
#include "tests/unit/coordinator/world.h"

#define VERIFIED \
    "'packages':{'tool':{'image':'r/tool','version':'1.0.0','interrupt':{'type':'reboot'},'verify':{}}}"

/* Merges JSON into the node's report of its first resource, or into the first entry of that. */
#define node_edit_report(node, ...) report_merge(node, false, test_json(__VA_ARGS__))
#define node_edit_entry(node, ...) report_merge(node, true, test_json(__VA_ARGS__))

static inline void report_merge(const char *node, bool entry, const json_t *patch) {
    json_t *report = json_array_get(json_at(world_get(SHELF_ASSIGNMENTS, node), "status.resources"), 0);

    json_merge_patch(entry ? json_array_get(json_at(report, "entries"), 0) : report, patch);
    world_patch(SHELF_ASSIGNMENTS, node, "{}");
}

static inline void node_put_check(const char *node, const char *verdict, unsigned second) {
    node_edit_report(
        node,
        "{'checks':[{'package':'tool','version':'1.0.0','verdict':'%s','time':'2027-01-15T08:00:%02uZ'}]}",
        verdict, second);
}

static inline void tool_edit(const char *fields) {
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{%s}}}}", fields);
}

/* What the plugin would make of the world as it is. */
static inline Reconcile world_observe(void) {
    Reconcile result = { &coordinator_rules };

    for (Shelf shelf = 0; shelf < _SHELF_MAX; shelf++)
        world_refresh(shelf);
    (void) reconcile_run(&result, &world.cluster, world.now);
    return result;
}

/* The values under that key, joined by commas. An unknown one is "?", and a missing one is empty. */
static inline void assert_column(const json_t *rows, const char *key, const char *expected) {
    _cleanup_free_ char *text = xstrdup("");
    const json_t *row;
    size_t i;

    json_array_foreach(rows, i, row) {
        const json_t *value = json_object_get(row, key);

        string_append(&text, "%s%s", i > 0 ? "," : "",
                      json_is_null(value) ? "?" : strempty(json_string_value(value)));
        if (json_is_integer(value))
            string_append(&text, "%lld", json_integer_value(value));
    }
    ck_assert_msg(streq(text, expected), "%s is \"%s\", not \"%s\"", key, text, expected);
}
