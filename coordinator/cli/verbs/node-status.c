#include "coordinator/cli/client/inventory.h"
#include "coordinator/cli/print/rows.h"
#include "coordinator/cli/verbs/verb.h"

static const char *key_of_any_kind(const StringMap *map, const char *name) {
    return key_lookup(map, KIND_NODEWRIGHT, name, NULL) ?: key_lookup(map, KIND_SKYHOOK, name, NULL);
}

/* A Node with no status label has not been seen by the coordinator, so nothing is known about it. */
static const char *bootstrapped_text(const StringMap *labels) {
    if (key_of_any_kind(labels, "bootstrapped"))
        return "true";
    return key_of_any_kind(labels, "status") ? "false" : "unknown";
}

static void row_add_node(json_t *row, const Node *node) {
    const StringMap *labels = &node->metadata.labels, *annotations = &node->metadata.annotations;
    const char *status = key_of_any_kind(labels, "status"),
               *since = key_of_any_kind(annotations, "bootstrappedAt");

    json_put(row, "cordoned", json_boolean(node->unschedulable));
    json_put(row, "runtimeRequiredCordon",
             json_boolean(key_of_any_kind(annotations, "runtimeRequiredCordon")));
    json_put(row, "nodeStatus", json_text(status ?: "unknown"));
    json_put(row, "bootstrapped", json_text(bootstrapped_text(labels)));
    if (!isempty(since))
        json_put(row, "bootstrappedAt", json_text(since));
}

static json_t *package_to_json(const PackageState *package) {
    return must(json_pack("{s:s, s:s, s:s, s:s, s:I, s:s*}", "name", package->name, "version",
                          package->version, "stage", strempty(stage_to_string(package->stage)), "state",
                          state_to_string(package->state), "restarts", (json_int_t) package->restarts,
                          "image", isempty(package->image) ? NULL : package->image));
}

static void row_add_drift(json_t *row, const Node *node, const char *resource) {
    for (Kind kind = 0; kind < _KIND_MAX; kind++) {
        _cleanup_free_ char *type = xasprintf("%s/%s/Drifted", kind_group(kind), resource);
        const Condition *drifted = condition_find(&node->conditions, type);

        if (!drifted)
            continue;

        json_put(row, "drift", json_text(strempty(drifted->message)));
        print_note("%s has drifted from %s: %s", node->metadata.name, resource, strempty(drifted->message));
    }
}

static void node_status_add(const Cli *cli, json_t *rows, const Node *node) {
    const char *filter = flag_string(&cli->line, &flag_resource_filter);
    _cleanup_(string_list_done) StringList names = node_resource_names(node);
    size_t before = json_array_size(rows);

    LIST_FOREACH(name, names) {
        _cleanup_(node_state_done) NodeState state = {};

        if (filter && !streq(filter, *name))
            continue;
        if (!node_state_read_or_skip(cli, node, *name, &state))
            continue;

        json_t *row = row_new(rows, node);
        json_put(row, "skyhookName", json_text(*name));
        row_add_summary(row, &state);
        row_add_node(row, node);
        row_add_drift(row, node, *name);
        if (state.n > 0)
            json_put(row, "packages", json_array());
        LIST_FOREACH(package, state)
            json_array_append_new(json_at(row, "packages"), package_to_json(package));
    }

    if (filter || json_array_size(rows) > before)
        return;

    /* A node with no state for any resource still gets a row if it has labels to show. */
    const StringMap *labels = &node->metadata.labels;
    if (!key_of_any_kind(labels, "status") && !key_of_any_kind(labels, "bootstrapped"))
        return;

    json_t *row = row_new(rows, node);
    json_put(row, "skyhookName", json_text(""));
    row_add_summary(row, &(NodeState){});
    json_put(row, "status", json_text(""));
    row_add_node(row, node);
}

static json_t *rows_by_package(const json_t *rows) {
    json_t *result = must(json_array()), *row;
    size_t i;

    json_array_foreach(rows, i, row) {
        const json_t *packages = json_at(row, "packages");

        for (size_t j = 0; j < MAX(json_array_size(packages), 1); j++) {
            json_t *both = must(json_copy(row));

            (void) json_object_update(both, json_array_get(packages, j));
            json_array_append_new(result, both);
        }
    }
    return result;
}

/* clang-format off */
#define NODE_COLUMNS \
    { "CORDONED", "cordoned" }, { "RUNTIME-REQUIRED-CORDON", "runtimeRequiredCordon" }, \
    { "NODE-STATUS", "nodeStatus" }, { "BOOTSTRAPPED", "bootstrapped" }
/* clang-format on */

static int node_status_run(Cli *cli, Error *err) {
    _cleanup_(string_list_done) StringList patterns = cli_arguments_from(cli, 0);
    _cleanup_(node_list_done) NodeList nodes = {};
    _cleanup_json_ json_t *rows = must(json_array());

    int r = nodes_read(cli, &patterns, NULL, &nodes, err);
    if (r < 0)
        return r;

    LIST_FOREACH(node, nodes) {
        const Condition *held = condition_find(&node->conditions, CONDITION_TAINT_HELD);

        node_status_add(cli, rows, node);
        if (held)
            print_note("%s: %s", node->metadata.name, strempty(held->message));
    }
    if (print_without_table(cli->format, rows, rows, "No nodes found with NodeWright state."))
        return 0;

    if (cli->format == FORMAT_WIDE) {
        _cleanup_json_ json_t *wide = rows_by_package(rows);

        print_rows(wide, COLUMNS({ "NODE", "nodeName" }, { "SKYHOOK", "skyhookName" }, ENTRY_COLUMNS,
                                 { "RESTARTS", "restarts" }, { "IMAGE", "image" }, NODE_COLUMNS,
                                 { "BOOTSTRAPPED-AT", "bootstrappedAt" }));
    } else
        print_rows(rows, COLUMNS({ "NODE", "nodeName" }, { "SKYHOOK", "skyhookName" }, { "STATUS", "status" },
                                 { "PACKAGES" }, NODE_COLUMNS));
    return 0;
}

const Verb verb_node_status = {
    .name = "node status",
    .summary = "Show the status of each resource on each node",
    .description = "NODE is a name or a regular expression. -o wide shows each package.",
    .arguments = { { "NODE", COMPLETE_NODE, .optional = true, .repeated = true } },
    .flags = FLAGS(&flag_resource_filter),
    .run = node_status_run,
};
