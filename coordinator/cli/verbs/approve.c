#include "coordinator/cli/client/batch-reset.h"
#include "coordinator/cli/client/fleet.h"
#include "coordinator/cli/model/approval.h"
#include "coordinator/cli/verbs/verb.h"

static const Flag flag_compartment = {
    "compartment", 0, FLAG_STRING, "NAME", "Approve only this compartment, even before its turn",
};

/* The status is no part of what GitOps applies. The patch names the revision, so it needs no precondition. */
static int approvals_write(Session *session, const Resource *resource, const StringList *names, Error *err) {
    _cleanup_json_ json_t *patch = must(json_object());
    json_t *approvals = must(json_object());

    LIST_FOREACH(name, *names)
        json_object_set_new(approvals, *name, json_string(resource->revision_name));
    json_put(patch, "status.rollout.approvals", approvals);
    return resource_patch_status(session, resource, patch, err);
}

static int approve_run(Cli *cli, Error *err) {
    _cleanup_(fleet_freep) Fleet *fleet = NULL;
    _cleanup_(fleet_view_done) FleetView view = {};
    _cleanup_(string_list_done) StringList names = {};
    const ResourceView *whole = NULL;

    int r = fleet_load(cli, &fleet, err);
    if (r < 0)
        return r;

    r = fleet_view_resource(fleet, cli_argument(cli, 0), &view, &whole, err);
    if (r < 0)
        return r;

    const Resource *resource = whole->resource;
    const Policy *policy = SORTED_FIND(fleet->cluster.policies[resource->kind], resource->spec.policy);
    if (resource->fault != SPEC_VALID)
        return error_set(err, -EINVAL, "%s has no revision to approve: %s", whole->name,
                         resource->fault_message);
    if (!isempty(resource->spec.policy) && (!policy || policy->fault))
        return error_set(err, -ENOENT, "the DeploymentPolicy %s is missing or cannot be used",
                         resource->spec.policy);

    r = approval_choose(whole, flag_string(&cli->line, &flag_compartment), &names, err);
    if (r < 0)
        return r;
    if (names.n == 0) {
        print_line("Nothing needs an approval.");
        return 0;
    }

    r = cli->dry_run ? 0 : approvals_write(cli->session, resource, &names, err);
    if (r < 0)
        return r;

    LIST_FOREACH(name, names)
        print_line("%s revision %s for compartment %s.", cli->dry_run ? "Would approve" : "Approved",
                   resource->revision_name, *name);
    return 0;
}

const Verb verb_approve = {
    .name = "approve",
    .summary = "Let compartments with `approval: Manual` start on this revision",
    .description = "Approves the compartments that wait for it now, or else the only one that is\n"
                   "going to. It skips no soak. The next revision needs another approval.",
    .arguments = { { "NAME", COMPLETE_RESOURCE } },
    .flags = FLAGS(&flag_compartment, &flag_ignored_confirm),
    .run = approve_run,
};
