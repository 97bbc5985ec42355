#include "coordinator/cli/model/reapply.h"
#include "common/api/entry-edit.h"
#include "common/plan/steps.h"
#include "coordinator/cli/model/edit-effect.h"

void reapply_done(Reapply *reapply) {
    free(reapply->stepless.items);
    free(reapply->turns.items);
    free(reapply->items.items);
}

/* A compartment's turn is later than those of all that it comes after. */
static void reapply_number_compartments(Reapply *reapply) {
    const __typeof__(reapply->rollout->batches.compartments) *all = &reapply->rollout->batches.compartments;

    while (reapply->turns.n < all->n)
        *LIST_ADD(&reapply->turns) = 0;

    for (size_t round = 1; round < all->n; round++)
        for (size_t i = 0; i < all->n; i++) {
            if (!all->items[i].spec)
                continue;

            LIST_FOREACH(name, all->items[i].spec->after) {
                const Compartment *other = must(SORTED_FIND(*all, *name));
                unsigned before = reapply->turns.items[other - all->items];

                reapply->turns.items[i] = MAX(reapply->turns.items[i], before + 1);
            }
        }
}

int reapply_begin(const Cluster *cluster, const Rollout *rollout, const char *package, bool forced,
                  Reapply *ret, Error *err) {
    const Resource *resource = rollout->resource;
    const Package *only = package ? revision_find(&resource->revision, package) : NULL;

    if (rollout->removing)
        return error_set(err, -EBUSY, "%s is being deleted", rollout->name);
    if (resource->fault != SPEC_VALID)
        return error_set(err, -EINVAL, "the spec of %s is invalid: %s", rollout->name,
                         resource->fault_message);
    if (package && !only)
        return error_set(err, -ENOENT, "%s has no package \"%s\"", rollout->name, package);
    if (only && only->uninstall_apply)
        return error_set(err, -EINVAL, "%s has uninstall.apply, so it cannot be applied", package);

    *ret = (Reapply){ rollout, cluster, only, only && forced };
    LIST_FOREACH(each, resource->revision.packages)
        *LIST_ADD(&ret->stepless) = cluster_find_stepless(cluster, each);
    reapply_number_compartments(ret);
    return 0;
}

Request reapply_request(const Reapply *reapply, const ReapplyItem *item) {
    return (Request){ .type = REQUEST_REAPPLY,
                      .resource = reapply->rollout->resource->metadata.name,
                      .package = item->package->name,
                      .version = item->package->version };
}

/* The entries as they are once the agent has done the requests that it has been sent. */
static EntryList target_expected_entries(const Rollout *rollout, const Target *target) {
    EntryList entries = {};

    codec_copy(&entry_list_codec, &entries, &target->seen.entries);
    if (target->node->report)
        LIST_FOREACH(request, node_spec(target->node)->requests)
            if (request->number > target->node->report->last_request &&
                streq(request->resource, rollout->name))
                entry_list_apply_request(&entries, request);
    return entries;
}

static const char *entry_describe_refusal(const Entry *entry, const Report *report) {
    if (!report)
        return "its agent has not reported";
    if (report->protocol < AGENT_PROTOCOL)
        return "its agent is too old to apply a package again";
    return entry && !stage_is_uninstall(entry->stage) ? NULL : "it does not have that version yet";
}

static bool entry_is_to_be_applied(const Entry *entry) {
    return entry->reapply_asked || (entry->stage == STAGE_APPLY && entry->state != STATE_COMPLETE);
}

/* Returns whether the node is to be asked, and then notes that in `entries`. */
static bool reapply_add_package(Reapply *reapply, const Target *target, const Package *package,
                                EntryList *entries) {
    const Entry *entry = entry_list_find(entries, package->name, package->version);
    Stepless stepless =
        reapply->stepless.items[package - reapply->rollout->resource->revision.packages.items];
    ReapplyItem item = {
        target, package, entries_changes(entries, package),
        entry_describe_refusal(entry, target->node->report),
        reapply->turns.items[target->compartment - reapply->rollout->batches.compartments.items]
    };

    if (!item.changes && !reapply->forced)
        return false;

    /* Asking now would cost a second interrupt for what the stages ahead bring anyway. */
    if (item.changes)
        item.changes = edit_effect_find(entries, package, stepless).missed;
    if (!item.refusal && (entry_is_to_be_applied(entry) || (!item.changes && !reapply->forced))) {
        reapply->underway++;
        return false;
    }

    *LIST_ADD(&reapply->items) = item;
    if (item.refusal)
        return false;

    Request request = reapply_request(reapply, &item);
    entry_list_apply_request(entries, &request);
    return true;
}

void reapply_add_node(Reapply *reapply, const Target *target) {
    _cleanup_(entry_list_done) EntryList entries = target_expected_entries(reapply->rollout, target);
    const Revision *revision = &reapply->rollout->resource->revision;
    bool asked = false;

    LIST_FOREACH(package, revision->packages)
        if (!package->uninstall_apply && (!reapply->only || package == reapply->only))
            asked |= reapply_add_package(reapply, target, package, &entries);
    if (!asked)
        return;

    _cleanup_(plan_done) Plan plan =
        plan_build(&entries, revision, false, reapply->cluster->settings->reapply_on_reboot);
    reapply->nodes++;
    reapply->drained += plan_drains(&plan);
    reapply->rebooted += plan_reboots(&plan) > 0;
}
