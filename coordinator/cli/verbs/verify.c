#include "coordinator/cli/client/request.h"
#include "coordinator/cli/client/targets.h"
#include "coordinator/cli/model/survey.h"
#include "coordinator/cli/print/holdings.h"
#include "coordinator/cli/verbs/verb.h"
#include "coordinator/status/message.h"

#define EXIT_DRIFTED 1
#define EXIT_UNDECIDED 2
#define TIMEOUT_USEC (5 * USEC_PER_MINUTE)

static const Flag flag_timeout = {
    "timeout", 0, FLAG_DURATION, "DURATION", "How long to wait for the answers (default 5m; 0 for no limit)",
};

static void revision_note_unasked(const Revision *revision) {
    Names names = {};

    LIST_FOREACH(package, revision->packages)
        if (!package->verify && !package->uninstall_apply)
            names_add(&names, package->name);

    _cleanup_free_ char *text = names_format(&names);
    if (names.n > 0)
        print_note("Note: packages with no `verify` are left out: %s", text);
}

static void survey_start(Survey *survey, const NamedTargets *named) {
    _cleanup_(message_groups_done) MessageGroups barred = {};

    revision_note_unasked(&named->rollout->resource->revision);
    LIST_FOREACH(target, named->targets) {
        const char *bar = survey_add(survey, named->rollout, *target);

        if (bar)
            message_groups_add(&barred, (*target)->node->name, bar);
    }

    _cleanup_free_ char *text = message_groups_format(&barred);
    if (text)
        print_note("Warning: some nodes are not asked. %s", text);
}

static void survey_print_dry_run(const Survey *survey) {
    Names names = {};

    LIST_FOREACH(node, survey->nodes)
        if (!node->rows)
            names_add(&names, node->name);

    _cleanup_free_ char *text = names_format(&names);
    print_line("Would ask: %s", names.n > 0 ? text : "no node");
}

static int survey_ask(Survey *survey, Session *session, const Rollout *rollout, Error *err) {
    _cleanup_json_ json_t *patch =
        must(json_pack("{s{s{ss}}}", "spec", "checksAsked", rollout->name, survey->id));

    LIST_FOREACH(node, survey->nodes) {
        const KubeCall call = { KUBE_PATCH_MERGE, &assignment_collection, .name = node->name, .body = patch,
                                .metadata_only = true };

        int r = node->rows ? 0 : session_call(session, &call, NULL, err);

        /* The other nodes would fare no better, and each might take as long to fail. */
        if (r == -EACCES || r == -EPERM || r == -EHOSTUNREACH || r == -ETIMEDOUT)
            return r;
        if (r < 0)
            survey_node_give_up(node, rollout, err->message);
    }
    return 0;
}

static int survey_begin(Survey *survey, Cli *cli, Error *err) {
    _cleanup_(named_targets_done) NamedTargets named = {};

    int r = named_targets_load(cli, &named, err);
    if (r < 0)
        return r;

    r = rollout_check_verifiable(named.view.reconcile, named.rollout, err);
    if (r < 0)
        return r;
    if (named.resource->cause == REASON_NO_COORDINATOR)
        return error_set(err, -EBUSY,
                         "the nodes cannot be asked while no coordinator leads; see `" PROGRAM " why %s`",
                         named.rollout->name);
    if (named.targets.n == 0)
        return error_set(err, -ENOENT, "%s selects no node", named.rollout->name);

    r = request_id_new(&survey->id, err);
    if (r < 0)
        return r;

    survey_start(survey, &named);
    return cli->dry_run ? 0 : survey_ask(survey, cli->session, named.rollout, err);
}

static int survey_await(Survey *survey, Cli *cli, Error *err) {
    usec_t timeout = flag_duration(&cli->line, &flag_timeout, TIMEOUT_USEC) ?: USEC_INFINITY;
    usec_t deadline = usec_add(clock_now(CLOCK_MONOTONIC), timeout);
    _cleanup_(fleet_freep) Fleet *fleet = NULL;

    /* In a list from before the question, an earlier user's ID would pass for a later one's. */
    int r = fleet_load(cli, &fleet, err);
    for (; r >= 0; r = fleet_refresh(cli, &fleet, deadline, err)) {
        _cleanup_(fleet_view_done) FleetView view = {};
        const ResourceView *resource;

        r = fleet_view_resource(fleet, cli_argument(cli, 0), &view, &resource, err);
        if (r < 0)
            return r;

        const Rollout *rollout = reconcile_find_rollout(view.reconcile, resource->name);
        if (!survey_collect(survey, view.reconcile, rollout, clock_now(CLOCK_MONOTONIC) >= deadline))
            return 0;
    }
    return r;
}

static void survey_print(const Survey *survey, Format format) {
    _cleanup_json_ json_t *rows = survey_rows(survey);

    if (print_without_table(format, rows, rows, "The spec has changed, and has nothing to check any more."))
        return;
    if (format == FORMAT_WIDE) {
        print_rows(rows,
                   COLUMNS({ "NODE", "nodeName" }, { "PACKAGE", "package" }, { "VERSION", "specVersion" },
                           { "CHECK", "check" }, { "CHECKED", "checkedAt" }, { "MESSAGE", "checkMessage" },
                           { "OUTPUT", "checkOutput" }));
        return;
    }

    _cleanup_json_ json_t *summary = holdings_sum_up(rows);
    print_rows(summary, COLUMNS({ "PACKAGE", "package" }, { "VERSION", "specVersion" }, { "CHECK", "check" },
                                { "COUNT", "count" }, { "NODES", "nodes" }));
    holdings_print_findings(rows);
}

static int verify_run(Cli *cli, Error *err) {
    _cleanup_(survey_done) Survey survey = {};

    int r = survey_begin(&survey, cli, err);
    if (r < 0)
        return r;
    if (cli->dry_run) {
        survey_print_dry_run(&survey);
        return 0;
    }

    r = survey_await(&survey, cli, err);
    if (r < 0)
        return r;

    survey_print(&survey, cli->format);
    CheckVerdict verdict = survey_verdict(&survey);
    if (verdict == CHECK_FAILED)
        return EXIT_DRIFTED;
    return verdict == CHECK_PASSED ? 0 : EXIT_UNDECIDED;
}

const Verb verb_verify = {
    .name = "verify",
    .summary = "Run the packages' checks now, and exit 1 on drift",
    .description = "Covers the packages that have `verify`. A node that is at work answers when it is\n"
                   "idle. Exits 0 if all is clean, 1 if anything has drifted, and otherwise 2.",
    .arguments = { { "NAME", COMPLETE_RESOURCE },
                   { "NODE", COMPLETE_NODE, .optional = true, .repeated = true } },
    .flags = FLAGS(&flag_timeout, &flag_ignored_confirm),
    .error_status = EXIT_UNDECIDED,
    .run = verify_run,
};
