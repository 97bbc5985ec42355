#include <inttypes.h>

#include "coordinator/cli/client/request.h"
#include "coordinator/cli/client/targets.h"
#include "coordinator/cli/model/reapply.h"
#include "coordinator/cli/verbs/verb.h"

static const Flag flag_package = {
    "package",
    0,
    FLAG_STRING,
    "PACKAGE",
    "Only this package; on nodes that you name, even if it is not outdated",
    .completion = COMPLETE_PACKAGE,
};

/* Returns how many items are refused. */
static size_t reapply_print(const Reapply *reapply) {
    _cleanup_(table_done) Table table = table_new("NODE PACKAGE VERSION CHANGED");
    const Rollout *rollout = reapply->rollout;
    size_t refused = 0;

    LIST_FOREACH(item, reapply->items) {
        _cleanup_free_ char *fields = changes_describe(item->changes);

        if (item->refusal) {
            print_note("%s: %s %s is left alone: %s", item->target->node->name, item->package->name,
                       item->package->version, item->refusal);
            refused++;
            continue;
        }
        table_add(&table, item->target->node->name);
        table_add(&table, item->package->name);
        table_add(&table, item->package->version);
        table_add(&table, fields);
    }

    if (reapply->underway > 0)
        print_line("%u package%s left out, since the work ahead of %s brings the present spec.",
                   reapply->underway, reapply->underway == 1 ? " is" : "s are",
                   reapply->underway == 1 ? "its node" : "their nodes");
    if (reapply->nodes == 0) {
        print_line("Nothing to apply again.");
        return refused;
    }

    print_table(&table);
    print_line("%u node%s would have work, as an ordinary rollout: %u drained, %u rebooted.", reapply->nodes,
               reapply->nodes == 1 ? "" : "s", reapply->drained, reapply->rebooted);
    print_line("Every step runs, also those that have run before.");
    if (rollout->paused || rollout->disabled)
        print_line("The work waits while %s is %s.", rollout->name, rollout->paused ? "paused" : "disabled");
    return refused;
}

static int item_on_assignment(const json_t *assignment, const void *userdata, Error *err) {
    const ReapplyItem *item = userdata;

    if (!streq(json_string_at(assignment, "spec.nodeUID"), item->target->node->object->metadata.uid))
        return error_set(err, -ESTALE, "its Node has been replaced; run the command again");
    return 0;
}

/* Canaries are asked first. The others would not wait for one that has no work yet. */
static int item_compare_turn(const void *a, const void *b) {
    const ReapplyItem *first = a, *second = b;

    return CMP(first->turn, second->turn) ?: CMP(first->target, second->target)
               ?: CMP(first->package, second->package);
}

/* Returns how many requests could not be sent. */
static size_t reapply_send(Reapply *reapply, Session *session) {
    size_t failed = 0;

    LIST_SORT(&reapply->items, item_compare_turn);
    LIST_FOREACH(item, reapply->items) {
        const Request request = reapply_request(reapply, item);
        const NodeInfo *node = item->target->node;
        int64_t number;
        Error err;

        if (item->refusal)
            continue;

        if (request_send(session, node->name, &request, item_on_assignment, item, &number, &err) < 0) {
            print_note("%s: %s", node->name, err.message);
            failed++;
            continue;
        }
        print_line("%s: sent request %" PRId64 "%s", node->name, number,
                   item->target->state.phase == PHASE_FAILED
                       ? "; the node has failed, so it also needs `retry`"
                       : "");
    }
    return failed;
}

static int reapply_run(Cli *cli, Error *err) {
    _cleanup_(named_targets_done) NamedTargets named = {};
    _cleanup_(reapply_done) Reapply reapply = {};

    int r = named_targets_load(cli, &named, err);
    if (r < 0)
        return r;

    r = reapply_begin(&named.fleet->cluster, named.rollout, flag_string(&cli->line, &flag_package),
                      cli_argument(cli, 1), &reapply, err);
    if (r < 0)
        return r;

    LIST_FOREACH(target, named.targets)
        reapply_add_node(&reapply, *target);

    size_t failed = reapply_print(&reapply);
    if (reapply.nodes > 0 && cli_confirm(cli))
        failed += reapply_send(&reapply, cli->session);
    return failed > 0 ? error_set(err, -EIO, "%zu of %zu requests could not be sent", failed, reapply.items.n)
                      : 0;
}

const Verb verb_reapply = {
    .name = "reapply",
    .summary = "Apply packages again where they were installed from another spec",
    .description = "Runs apply, the later stages and the interrupt again, reboots too, as an ordinary\n"
                   "rollout. Steps that have run before are not skipped.",
    .arguments = { { "NAME", COMPLETE_RESOURCE },
                   { "NODE", COMPLETE_NODE, .optional = true, .repeated = true } },
    .flags = FLAGS(&flag_package, &flag_confirm),
    .run = reapply_run,
};
