#include <inttypes.h>

#include "common/api/version.h"
#include "coordinator/cli/args/connection.h"
#include "coordinator/cli/client/preview.h"
#include "coordinator/cli/client/resource-history.h"
#include "coordinator/cli/model/ownership.h"
#include "coordinator/cli/print/forecast.h"
#include "coordinator/cli/verbs/verb.h"

/* During a rollout the status changes often, and each change makes the write's precondition fail. */
#define UNDO_TRIES 20

static const Flag flag_to_revision = {
    "to-revision", 0, FLAG_INTEGER, "N", "The revision to go back to (default: the one before the current)",
};

static bool package_needs_uninstall(const Package *package, const Revision *target) {
    const Package *old = revision_find(target, package->name);

    if (!package->uninstall_enabled)
        return false;
    return !old || version_compare(old->version, package->version) < 0;
}

/* Admission refuses to remove or downgrade some packages while they are installed. If that may be why it
 * refused the undo, this prints the commands that uninstall them first. */
static void undo_advise(const Cli *cli, const Resource *resource, const PastRevision *target) {
    _cleanup_free_ char *kubectl_flags = connection_flags_for_kubectl(&cli->line);
    _cleanup_free_ char *plugin_flags = connection_flags_for_plugin(&cli->line);
    _cleanup_free_ char *packages = NULL;
    const char *name = resource->metadata.name;
    bool any = false;

    if (resource->fault != SPEC_VALID)
        return;

    LIST_FOREACH(package, resource->revision.packages) {
        if (!package_needs_uninstall(package, &target->revision))
            continue;
        any = true;
        if (!package->uninstall_apply)
            string_append(&packages, "%s\"%s\":{\"uninstall\":{\"apply\":true}}", packages ? "," : "",
                          package->name);
    }
    if (!any)
        return;

    print_note("A package with uninstall.enabled must be uninstalled before it is removed or downgraded:");
    if (packages)
        print_note("  kubectl patch %s %s --type=merge -p '{\"spec\":{\"packages\":{%s}}}'%s",
                   resource_collections[resource->kind].plural, name, packages, kubectl_flags);
    print_note("  " PROGRAM " status %s --wait%s", name, plugin_flags);
    print_note("  " PROGRAM " undo %s --to-revision %" PRId64 "%s", name, target->number, plugin_flags);
}

/* Prints what going back would do. Fails with -EINVAL if it would be refused. */
static int undo_preview(Cli *cli, const ResourceHistory *stored, const PastRevision *target, Error *err) {
    const Resource *resource = &stored->resource;
    const char *name = resource->metadata.name;
    _cleanup_json_ json_t *patch = undo_patch(stored->object, &target->revision), *object = NULL;
    _cleanup_(fleet_freep) Fleet *fleet = NULL;

    int r =
        preview_write(cli, &resource_collections[resource->kind], name, stored->object, patch, &object, err);
    if (r < 0)
        return r;

    r = fleet_load(cli, &fleet, err);
    if (r < 0)
        return r;

    r = preview_put_resource(&fleet->cluster, resource->kind, object, err);
    if (r < 0)
        return r;

    const Resource *after = SORTED_FIND(fleet->cluster.resources[resource->kind], name);
    if (!streq(after->revision_name, target->name))
        return error_set(err, -EBADMSG,
                         "the spec would not be that of %s; something else changes it, or "
                         "the revision is from a newer release than this plugin",
                         target->name);

    _cleanup_(forecast_list_done) ForecastList forecasts =
        fleet_forecast(&fleet->cluster, &(Workloads){}, fleet_now(), 0);
    _cleanup_(string_list_done) StringList changes = revision_changes(&resource->revision, &target->revision);
    _cleanup_free_ char *text = string_list_join(&changes, "; ");

    print_text(STYLE_BOLD, "%s %s back to revision %" PRId64, kind_to_string(resource->kind), name,
               target->number);
    print_line(" (%s)", text);
    LIST_FOREACH(forecast, forecasts)
        if (forecast->kind == resource->kind && streq(forecast->name, name)) {
            forecast_note_leftovers(forecast, resource, after);
            forecast_print(forecast, NULL, cli->format == FORMAT_WIDE);
        }
    print_newline();
    return 0;
}

/* The write is refused if the spec is no longer the one that the preview started from. */
static int undo_write(Cli *cli, const Resource *seen, const PastRevision *target, Error *err) {
    int r = 0;

    for (unsigned tries = 0; tries < UNDO_TRIES; tries++) {
        _cleanup_(resource_done) Resource resource = {};
        _cleanup_json_ json_t *object = NULL;

        r = cli_get_resource(cli, seen->metadata.name, &resource, &object, err);
        if (r < 0)
            return r;

        /* An earlier try, whose reply was lost, may have succeeded. */
        if (streq(resource.revision_name, target->name))
            return 0;
        if (!streq(resource.metadata.uid, seen->metadata.uid) ||
            resource.metadata.generation != seen->metadata.generation)
            return error_set(err, -ESTALE, "it was changed meanwhile, so nothing was written");

        _cleanup_json_ json_t *patch = undo_patch(object, &target->revision);
        const KubeCall call = { KUBE_PATCH_MERGE,
                                &resource_collections[resource.kind],
                                .name = resource.metadata.name,
                                .body = patch,
                                .if_version = resource.metadata.resource_version,
                                .query = (const char *const[]){ "fieldManager", UNDO_MANAGER, NULL } };

        r = session_call(cli->session, &call, NULL, err);
        if (r != -ESTALE && !kube_result_is_uncertain(r))
            break;
    }
    return r;
}

/* A write that changes a field always makes its manager the owner, so this takes a second one. */
static int undo_return_fields(Cli *cli, const Resource *resource, Error *err) {
    int r = -ESTALE;

    for (unsigned tries = 0; tries < UNDO_TRIES && (r == -ESTALE || kube_result_is_uncertain(r)); tries++) {
        KubeCall call = { KUBE_GET, &resource_collections[resource->kind], .name = resource->metadata.name };
        _cleanup_json_ json_t *object = NULL;

        r = session_call(cli->session, &call, &object, err);
        if (r < 0)
            return r;

        _cleanup_json_ json_t *patch = ownership_return_patch(object);
        if (!patch)
            return 0;

        call.verb = KUBE_PATCH_MERGE;
        call.body = patch;
        call.if_version = json_string_at(object, "metadata.resourceVersion");
        r = session_call(cli->session, &call, NULL, err);
    }
    return r;
}

/* Reports the error itself, so that the advice can follow it. Returns the exit status. */
static int undo_fail(const Cli *cli, const Resource *resource, const PastRevision *target, int result,
                     const Error *err) {
    print_note("Error: %s cannot go back to revision %" PRId64 ": %s", resource->metadata.name,
               target->number, err->message);
    if (result == -EINVAL)
        undo_advise(cli, resource, target);
    return EXIT_FAILURE;
}

static int undo_run(Cli *cli, Error *err) {
    _cleanup_(resource_history_done) ResourceHistory stored = {};
    const char *name = cli_argument(cli, 0);
    const PastRevision *target;

    if (format_is_data(cli->format))
        return error_set(err, -EINVAL, "undo shows its plan only as -o table or -o wide");

    int r = resource_history_load(cli, name, &stored, err);
    if (r < 0)
        return r;

    r = history_find(&stored.history, flag_integer(&cli->line, &flag_to_revision, 0), &target, err);
    if (r < 0)
        return r;

    if (stored.resource.metadata.deleted)
        return error_set(err, -EBUSY, "%s is being deleted", name);
    if (target->current) {
        print_line("%s is at revision %" PRId64 " already.", name, target->number);
        return 0;
    }

    r = undo_preview(cli, &stored, target, err);
    if (r < 0)
        return undo_fail(cli, &stored.resource, target, r, err);
    if (!cli_confirm(cli))
        return 0;

    r = undo_write(cli, &stored.resource, target, err);
    if (r < 0)
        return undo_fail(cli, &stored.resource, target, r, err);

    if (undo_return_fields(cli, &stored.resource, err) < 0)
        print_note("Warning: the next server-side apply may need --force-conflicts: %s", err->message);

    _cleanup_free_ char *flags = connection_flags_for_plugin(&cli->line);
    print_line("%s has the spec of revision %" PRId64 " again. To follow the rollout: " PROGRAM
               " status %s --watch%s",
               name, target->number, name, flags);
    return 0;
}

const Verb verb_undo = {
    .name = "undo",
    .summary = "Go back to an earlier revision, as an ordinary rollout",
    .description = "Shows the plan, asks, and patches the spec. The revision becomes the newest, so\n"
                   "a second undo reverts the first. Selectors, budgets and the policy are kept.",
    .arguments = { { "NAME", COMPLETE_RESOURCE } },
    .flags = FLAGS(&flag_to_revision, &flag_confirm),
    .run = undo_run,
};
