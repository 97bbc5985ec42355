#include "coordinator/cli/client/fleet.h"
#include "coordinator/cli/client/resource-history.h"
#include "coordinator/cli/model/holdings.h"
#include "coordinator/cli/print/csv.h"
#include "coordinator/cli/print/holdings.h"
#include "coordinator/cli/verbs/verb.h"
#include "coordinator/rules.h"

#define NO_ROWS "No selected node has a package to report."

static const Column node_columns[] = {
    { "RESOURCE", "resource" },
    { "NODE", "nodeName" },
    { "PACKAGE", "package" },
    { "STATE", "state" },
    { "VERSION", "version" },
    { "SPEC-VERSION", "specVersion" },
    { "DIGEST", "digest" },
    { "APPLIED", "appliedAt" },
    { "REVISION", "revision" },
    { "REVISION-NAME", "revisionName" },
    { "INPUTS", "inputs" },
    { "CHANGED", "changed" },
    { "REBOOTS", "reboots" },
    { "CHECK", "check" },
    { "CHECKED", "checkedAt" },
    { "STEP", "checkStep" },
    { "MESSAGE", "checkMessage" },
    { "OUTPUT", "checkOutput" },
    {},
};

static void report_print(const json_t *rows, Format format) {
    if (format == FORMAT_CSV) {
        _cleanup_free_ char *csv = csv_format(rows, node_columns);

        (void) fputs(csv, stdout);
        if (json_array_size(rows) == 0)
            print_note(NO_ROWS);
        return;
    }
    if (print_without_table(format, rows, rows, NO_ROWS))
        return;
    if (format == FORMAT_WIDE) {
        print_rows(rows, node_columns);
        return;
    }

    _cleanup_json_ json_t *summary = holdings_sum_up(rows);
    print_rows(summary, COLUMNS({ "RESOURCE", "resource" }, { "PACKAGE", "package" }, { "STATE", "state" },
                                { "VERSION", "version" }, { "DIGEST", "digest" }, { "APPLIED", "appliedAt" },
                                { "REVISION", "revision" }, { "INPUTS", "inputs" }, { "REBOOTS", "reboots" },
                                { "CHECK", "check" }, { "COUNT", "count" }, { "NODES", "nodes" }));
    holdings_print_findings(rows);
}

static int rollout_add_rows(const Rollout *rollout, const json_t *revisions, json_t *rows, Error *err) {
    _cleanup_(history_done) History history = {};

    if (rollout->resource->fault != SPEC_VALID)
        print_note("Warning: the spec of %s is invalid: %s", rollout->name, rollout->resource->fault_message);

    int r = history_decode(revisions, rollout->resource, &history, err);
    if (r >= 0)
        holdings_add(rows, rollout, &history);
    return r;
}

static int report_run(Cli *cli, Error *err) {
    _cleanup_(string_list_done) StringList names = cli_arguments_from(cli, 0);
    _cleanup_json_ json_t *rows = must(json_array()), *revisions = NULL;
    _cleanup_(fleet_freep) Fleet *fleet = NULL;
    _cleanup_(reconcile_done) Reconcile result = { &coordinator_rules };

    int r = fleet_load_reports(cli, &fleet, err);
    if (r < 0)
        return r;

    (void) reconcile_run(&result, &fleet->cluster, fleet_now());
    LIST_FOREACH(name, names)
        if (!reconcile_find_rollout(&result, *name))
            return error_set(err, -ENOENT, "there is no NodeWright or Skyhook \"%s\"", *name);

    r = revisions_list(cli, names.n == 1 ? names.items[0] : NULL, &revisions, err);
    if (r == -EACCES)
        print_note("Warning: the revisions' numbers are left out: %s", err->message);
    else if (r < 0)
        return r;

    LIST_FOREACH(rollout, result.rollouts) {
        if (names.n > 0 && !string_list_contains(&names, rollout->name))
            continue;

        r = rollout_add_rows(rollout, revisions, rows, err);
        if (r < 0)
            return r;
    }

    report_print(rows, cli->format);
    return 0;
}

const Verb verb_report = {
    .name = "report",
    .summary = "Show what each node has of each package, and what its checks last found",
    .description = "With no NAME it covers every resource. Nodes that are alike share a row.\n"
                   "-o wide, json, yaml and csv have a row for each node and package.",
    .arguments = { { "NAME", COMPLETE_RESOURCE, .optional = true, .repeated = true } },
    .prints_csv = true,
    .run = report_run,
};
