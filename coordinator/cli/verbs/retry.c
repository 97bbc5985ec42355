#include "coordinator/cli/client/batch-reset.h"
#include "coordinator/cli/client/fleet.h"
#include "coordinator/cli/client/request.h"
#include "coordinator/cli/model/recovery.h"
#include "coordinator/cli/verbs/verb.h"
#include "coordinator/status/message.h"

static int compartments_reset(Session *session, const Resource *resource, const StringList *names,
                              Error *err) {
    Resource part = { .metadata = resource->metadata, .kind = resource->kind };

    LIST_FOREACH(name, *names)
        LIST_ADD(&part.status.compartments)->name = *name;

    int r = batches_reset(session, &part, err);
    free(part.status.compartments.items);
    return r;
}

/* After a reset the coordinator does this itself. It must come before a request, which may start work. */
static int tags_resolve_again(Session *session, const Resource *resource, Error *err) {
    _cleanup_json_ json_t *patch = must(json_object());

    json_put(patch, "status.rollout.imageRound", json_integer(resource->status.rollout.image_round + 1));
    return resource_patch_status(session, resource, patch, err);
}

static int recovery_write(Cli *cli, const Resource *resource, const Recovery *recovery, Error *err) {
    const Request request = { .type = REQUEST_RETRY, .resource = resource->metadata.name };

    int r = compartments_reset(cli->session, resource, &recovery->resets, err);
    if (r >= 0 && recovery->resets.n == 0 && recovery->requests.n > 0)
        r = tags_resolve_again(cli->session, resource, err);
    if (r < 0)
        return r;

    size_t failed = 0;
    LIST_FOREACH(node, recovery->requests)
        if (request_send(cli->session, *node, &request, NULL, NULL, NULL, err) < 0) {
            print_note("%s: %s", *node, err->message);
            failed++;
        }
    return failed > 0
               ? error_set(err, -EIO, "writing failed for %zu of %zu nodes", failed, recovery->retried.n)
               : 0;
}

static void names_print(const char *lead, const StringList *list) {
    Names names = {};

    LIST_FOREACH(name, *list)
        names_add(&names, *name);

    _cleanup_free_ char *text = names_format(&names);
    if (names.n > 0)
        print_line("%s: %s", lead, text);
}

static void recovery_print(const ResourceView *resource, const Recovery *recovery, bool dry_run) {
    bool idle = recovery->resets.n + recovery->requests.n == 0;

    names_print(dry_run ? "Would reset compartment" : "Reset compartment", &recovery->resets);
    names_print(dry_run ? "Would retry" : "Retrying", &recovery->retried);
    names_print("No longer selected, and will be uncordoned", &recovery->released);
    names_print("Deleted while down, and no longer counted", &recovery->lost);
    names_print("Silent, and counted as failed until their agents report", &recovery->silent);
    names_print("Stopped until all of its failed nodes are retried", &recovery->held);
    if (idle)
        print_line("Nothing to retry.");
    else if (resource->message)
        print_line("%s", resource->message);
}

static int retry_run(Cli *cli, Error *err) {
    _cleanup_(string_list_done) StringList nodes = cli_arguments_from(cli, 1);
    _cleanup_(fleet_freep) Fleet *fleet = NULL;
    _cleanup_(fleet_view_done) FleetView view = {};
    _cleanup_(recovery_done) Recovery recovery = {};
    const ResourceView *resource = NULL;

    int r = fleet_load(cli, &fleet, err);
    if (r < 0)
        return r;

    r = fleet_view_resource(fleet, cli_argument(cli, 0), &view, &resource, err);
    if (r < 0)
        return r;

    r = recovery_plan(resource, &nodes, &recovery, err);
    if (r < 0)
        return r;

    if (!cli->dry_run) {
        r = recovery_write(cli, resource->resource, &recovery, err);
        if (r < 0)
            return r;
    }

    if (format_is_data(cli->format)) {
        _cleanup_json_ json_t *json = codec_encode(&recovery_codec, &recovery);
        print_data(cli->format, json);
    } else {
        recovery_print(resource, &recovery, cli->dry_run);
    }
    return 0;
}

const Verb verb_retry = {
    .name = "retry",
    .summary = "Retry failed nodes, and continue a stopped rollout",
    .description = "Finished stages and reboots are not repeated. Tags are resolved again for the nodes\n"
                   "that are not complete. If you name nodes, only they are retried, and a compartment\n"
                   "stays stopped while it has other failed nodes.",
    .arguments = { { "NAME", COMPLETE_RESOURCE },
                   { "NODE", COMPLETE_NODE, .optional = true, .repeated = true } },
    .flags = FLAGS(&flag_ignored_confirm),
    .run = retry_run,
};
