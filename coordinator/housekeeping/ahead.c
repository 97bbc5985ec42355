#include "coordinator/housekeeping/ahead.h"

static bool spec_has_place(const AssignmentSpec *spec, const Rollout *rollout) {
    const Place *place = assignment_find_place(spec, rollout->name);

    return place && !place->settled;
}

/* A policy that cannot be read has taken nothing back. */
static UseQuery target_query(const Reconcile *reconcile, const Rollout *rollout, const Target *target) {
    const MaintenancePolicy *policy = &reconcile->cluster->maintenance;
    const UseQuery *stored = target->seen.use_query;
    UseQuery query = {};

    if (stored && policy->fault) {
        codec_copy(&use_query_codec, &query, stored);
        return query;
    }

    query = use_query_new(rollout->name, &rollout->resource->revision, &policy->spec.protected_pods);
    query.since = stored ? stored->since : reconcile->now.wall;
    return query;
}

void use_queries_update(const Reconcile *reconcile, const NodeInfo *node, AssignmentSpec *spec) {
    use_query_list_done(&spec->use_queries);
    if (node->cached->assignment.status.protocol < AGENT_PROTOCOL)
        return;

    LIST_FOREACH(rollout, reconcile->rollouts) {
        const Target *target = rollout_target(reconcile, rollout, node);

        if (target->use.wanted && (target->state.phase == PHASE_DONE || !spec_has_place(spec, rollout)))
            *LIST_ADD(&spec->use_queries) = target_query(reconcile, rollout, target);
    }
}

/* Only a node at work resolves a tag, so an image with no pin is left out. */
static void prefetch_fill(Prefetch *prefetch, const Cluster *cluster, const Rollout *rollout,
                          const Target *target) {
    const Resource *resource = rollout->resource;

    prefetch->revision = xstrdup(resource->revision_name);
    LIST_FOREACH(package, resource->revision.packages) {
        const ImagePin *pin = rollout_state_find_pin(&resource->status.rollout, package->name);
        bool has_digest = !isempty(package->container_sha);

        if ((!pin && !has_digest) || plan_next_stage(&target->seen.entries, package, false) == STAGE_NONE)
            continue;

        const StringList *keys = signature_rules_find(&cluster->settings->signature_rules, package->image);
        PrefetchImage *image = LIST_ADD(&prefetch->images);
        *image = (PrefetchImage){ package_reference(package), xstrdup(package->version),
                                  has_digest ? NULL : xstrdup(pin->digest) };
        if (keys)
            codec_copy(&codec_string_list, &image->keys, keys);
    }
}

void prefetch_update(const Reconcile *reconcile, const NodeInfo *node, AssignmentSpec *spec) {
    prefetch_done(&spec->prefetch);
    if (node->cached->assignment.status.protocol < AGENT_PROTOCOL || spec->content.revision)
        return;

    LIST_FOREACH(rollout, reconcile->rollouts) {
        const Target *target = rollout_target(reconcile, rollout, node);

        if (target->is_next && !spec_has_place(spec, rollout)) {
            prefetch_fill(&spec->prefetch, reconcile->cluster, rollout, target);
            return;
        }
    }
}
