#include "coordinator/housekeeping/checks.h"

bool rollout_bars_checks(const Rollout *rollout) {
    return rollout->paused || rollout->disabled || rollout->removing ||
           rollout->resource->fault != SPEC_VALID;
}

/* A node that has installed the package from this image knows its digest, and a pin would only cost a write.
 */
static const char *package_pin(const Rollout *rollout, const Target *target, const Package *package) {
    const Entry *entry = entry_list_find(&target->seen.entries, package->name, package->version);
    const RolloutState *stored = &rollout->resource->status.rollout;

    if (!entry || (entry->digest && streq(entry->image, package->image)))
        return NULL;
    if (!streq(stored->revision, rollout->resource->revision_name))
        return NULL;

    const ImagePin *pin = rollout_state_find_pin(stored, package->name);
    return pin ? pin->digest : NULL;
}

static void request_add(const Reconcile *reconcile, const Rollout *rollout, const Target *target,
                        CheckRequestList *requests) {
    const Resource *resource = rollout->resource;
    bool asked = assignment_awaits_checks(&target->node->cached->assignment, rollout->name);
    CheckRequest request = {};

    if (!asked && !revision_checks_regularly(&resource->revision))
        return;

    /* Those with no interval are listed too, since the agent may see the plugin's question before we do. */
    LIST_FOREACH(package, resource->revision.packages) {
        if (!package->verify || package->uninstall_apply)
            continue;

        const StringList *keys =
            signature_rules_find(&reconcile->cluster->settings->signature_rules, package->image);
        CheckedPackage *checked = LIST_ADD(&request.packages);
        *checked =
            (CheckedPackage){ xstrdup(package->name), xstrdup(package->version), package->verify->interval,
                              xstrdup(package_pin(rollout, target, package)) };
        if (keys)
            codec_copy(&codec_string_list, &checked->keys, keys);
    }

    request.resource = xstrdup(rollout->name);
    request.uid = xstrdup(resource->metadata.uid);
    request.package_uid = xstrdup(rollout->batches.state.package_uid);
    request.revision = xstrdup(resource->revision_name);
    *SORTED_INSERT(requests, rollout->name) = request;
}

static void asks_drop_orphans(const Reconcile *reconcile, StringMap *asks) {
    for (size_t i = asks->n; i > 0; i--) {
        _cleanup_free_ char *resource = xstrdup(asks->items[i - 1].key);

        if (!reconcile_find_rollout(reconcile, resource))
            string_map_set(asks, resource, NULL);
    }
}

void check_requests_update(const Reconcile *reconcile, const NodeInfo *node, AssignmentSpec *spec) {
    _cleanup_(check_request_list_done) CheckRequestList former = TAKE_STRUCT(spec->checks);

    asks_drop_orphans(reconcile, &spec->checks_asked);
    if (!node->report || node->report->protocol < AGENT_PROTOCOL)
        return;
    if (node->ignored || cluster_has_other_owner(reconcile->cluster))
        return;

    LIST_FOREACH(rollout, reconcile->rollouts) {
        const Target *target = rollout_target(reconcile, rollout, node);
        CheckRequest *before = SORTED_FIND(former, rollout->name);

        if (!target->seen.selected || rollout_bars_checks(rollout))
            continue;

        /* To tell a node that has had no work yet would cost a write. Its grant brings the request along. */
        bool has_work_only = !target->seen.report && !assignment_find_place(spec, rollout->name);
        if (has_work_only && !string_map_get(&spec->checks_asked, rollout->name))
            continue;

        /* Until a new revision is stored, the former request stays. */
        if (rollout->grantable)
            request_add(reconcile, rollout, target, &spec->checks);
        else if (before && streq(before->uid, rollout->resource->metadata.uid))
            codec_copy(&check_request_codec, SORTED_INSERT(&spec->checks, rollout->name), before);
    }
}
