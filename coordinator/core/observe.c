#include <inttypes.h>

#include "common/api/runtime-taint.h"
#include "common/plan/inputs.h"
#include "common/plan/steps.h"
#include "common/plan/waiver.h"
#include "coordinator/core/default-budget.h"
#include "coordinator/core/reconcile.h"

static bool revision_can_uninstall(const Revision *revision) {
    LIST_FOREACH(package, revision->packages)
        if (package->uninstall_enabled)
            return true;
    return false;
}

static PlanStatus target_plan(const Rollout *rollout, const Observation *seen) {
    const Revision *revision = &rollout->resource->revision;

    /* What cannot be read is not taken for done. */
    if (rollout->resource->fault >= SPEC_BAD_PACKAGES)
        return rollout->removing && seen->entries.n == 0 ? PLAN_COMPLETE : PLAN_WORK;

    bool entries_matter = !rollout->removing || revision_can_uninstall(revision);
    if (seen->annotation.edit == EDIT_MALFORMED && entries_matter)
        return PLAN_WORK;
    return plan_status(&seen->entries, revision, rollout->removing);
}

static bool target_needs_drain(const Rollout *rollout, const NodeInfo *node, const Observation *seen) {
    if (seen->plan != PLAN_WORK || rollout->resource->fault >= SPEC_BAD_PACKAGES)
        return false;
    if (node->report && node->report->drained && node->object->unschedulable)
        return plan_needs_drain(&seen->entries, &rollout->resource->revision, rollout->removing);

    /* A node whose checks may spare it the drain first gets a place without one, in which it asks them. */
    return waiver_leaves_drain(&seen->entries, &rollout->resource->revision,
                               seen->report ? &seen->report->checks : &(CheckResultList){},
                               rollout->removing);
}

static Changes target_find_outdated(const Rollout *rollout, const Observation *seen) {
    Changes changes = 0;

    if (seen->plan != PLAN_COMPLETE || rollout->removing || rollout->resource->fault >= SPEC_BAD_PACKAGES)
        return 0;

    LIST_FOREACH(package, rollout->resource->revision.packages)
        changes |= entries_changes(&seen->entries, package);
    return changes;
}

static bool taint_is_tolerated(const Cluster *cluster, const Rollout *rollout, const Target *target,
                               const Taint *taint) {
    if (!taint_repels_pods(taint) || streq(taint->key, "node.kubernetes.io/unschedulable"))
        return true;
    if (streq(taint->key, cluster->settings->runtime_taint.key))
        return true;
    if (taint_is_runtime_required(taint, &cluster->settings->runtime_taint))
        return true;

    /* Our own reboot, or the very step that is to be retried, may be what took the kubelet down. */
    if (streq(taint->key, "node.kubernetes.io/not-ready") ||
        streq(taint->key, "node.kubernetes.io/unreachable"))
        if (target_holds_place(target))
            return true;

    LIST_FOREACH(toleration, rollout->resource->spec.tolerations)
        if (toleration_matches(toleration, taint))
            return true;
    return false;
}

static char *compartments_match(const Policy *policy, const Node *node) {
    size_t n = policy ? policy->compartments.n : 0;
    char *matches = NULL;

    for (size_t i = 0; i < n; i++) {
        if (!selector_matches(&policy->compartments.items[i].selector, &node->metadata.labels))
            continue;
        if (!matches)
            matches = memset(xcalloc(n + 1, 1), 'n', n);
        matches[i] = 'y';
    }
    return matches;
}

/* Progress and places go by the resource's name, so a successor of that name takes them over. */
static void observe_assignment(const Rollout *rollout, const NodeInfo *node, Observation *seen) {
    const Assignment *assignment = &node->cached->assignment;
    const Grant *grant = assignment->spec.grant;

    seen->place = assignment_find_place(&assignment->spec, rollout->name);
    if (grant && !assignment_grant_has_ended(assignment) && streq(grant->resource, rollout->name))
        seen->grant = grant;

    LIST_FOREACH(query, assignment->spec.use_queries)
        if (streq(query->resource, rollout->name))
            seen->use_query = query;
    if (seen->use_query && node->report)
        seen->use = node_uses_find(&node->report->uses, rollout->name);
    seen->prefetches = assignment->spec.prefetch.revision &&
                       streq(assignment->spec.prefetch.revision, rollout->resource->revision_name);

    seen->report = node->report ? report_find(node->report, rollout->name) : NULL;
    if (seen->report) {
        seen->entries = seen->report->entries;
        seen->agent_holds_place = seen->report->holds_place;
        seen->has_blockers = seen->report->blockers.n > 0;
        seen->has_checks = seen->report->checks.n > 0;
        LIST_FOREACH(entry, seen->report->entries)
            seen->has_erroring_entry |= entry->state == STATE_ERRORING;
    }
}

static void observe_selected(const Cluster *cluster, const Rollout *rollout, Target *target) {
    const NodeInfo *node = target->node;
    Observation *seen = &target->seen;
    StateAnnotation *annotation = &seen->annotation;

    *annotation = state_annotation_read(node->object, rollout->resource->kind, rollout->name);
    if (node->cached)
        state_annotation_find_requests(annotation, node_spec(node), node->report);

    seen->estimated = !node->report || state_annotation_is_edited(annotation);
    if (seen->estimated)
        seen->entries = state_annotation_entries(annotation);
    else
        node_state_done(&annotation->state); /* It only repeats the report, and a fleet has many. */

    if (node->report && annotation->edit == EDIT_NONE)
        seen->report_is_current = !assignment_awaits_request(&node->cached->assignment, rollout->name);
    if (node->report && cluster->settings->reapply_on_reboot && !rollout->removing)
        seen->awaits_boot = !streq(node->report->boot_id, node->object->boot_id);
    seen->plan = target_plan(rollout, seen);
    seen->drains = target_needs_drain(rollout, node, seen);
    seen->outdated = target_find_outdated(rollout, seen);
    seen->is_new = default_budget_exempts(cluster, rollout, node);
}

static void observation_done(Observation *seen) {
    state_annotation_done(&seen->annotation);
    if (seen->estimated)
        entry_list_done(&seen->entries);
    free(seen->matches);
    *seen = (Observation){};
}

static void observe_target(const Cluster *cluster, const Rollout *rollout, Target *target) {
    const Resource *resource = rollout->resource;
    const NodeInfo *node = target->node;
    const Metadata *metadata = &node->object->metadata;
    Observation *seen = &target->seen;

    observation_done(seen);
    if (resource->fault != SPEC_UNREADABLE)
        seen->selected = selector_matches(&resource->spec.nodes, &metadata->labels);
    seen->matches = compartments_match(rollout->policy, node->object);
    for (Kind kind = 0; kind < _KIND_MAX; kind++)
        if (key_lookup(&metadata->annotations, kind, "cordon", rollout->name))
            seen->has_hold = true;
    if (node->cached)
        observe_assignment(rollout, node, seen);

    LIST_FOREACH(taint, node->object->taints)
        if (!seen->taint && !taint_is_tolerated(cluster, rollout, target, taint))
            seen->taint = taint;

    if (seen->selected)
        observe_selected(cluster, rollout, target);
    else if (seen->report && !assignment_awaits_request(&node->cached->assignment, rollout->name))
        seen->report_is_current = state_annotation_is_ours(node->object, resource->kind, rollout->name);
}

/* A hold beside entries that we never stamped is no orphan: it is for a resource that is yet to come. */
static const char *node_find_orphaned_hold(const Reconcile *reconcile, const Node *node) {
    LIST_FOREACH(annotation, node->metadata.annotations) {
        const char *name = cordon_hold_resource(annotation->key);
        if (!name || reconcile_find_rollout(reconcile, name))
            continue;

        Kind kind = key_in_group(annotation->key, KIND_SKYHOOK) ? KIND_SKYHOOK : KIND_NODEWRIGHT;
        if (!state_annotation_is_unstamped(node, kind, name))
            return name;
    }
    return NULL;
}

static bool node_has_orphans(const Reconcile *reconcile, const NodeInfo *node) {
    const AssignmentSpec *spec = node_spec(node);

    LIST_FOREACH(place, spec->places)
        if (!reconcile_find_rollout(reconcile, place->resource))
            return true;
    LIST_FOREACH(report, node->report->resources)
        if (report->holds_place && !reconcile_find_rollout(reconcile, report->name))
            return true;
    if (spec->grant && !node->idle && !reconcile_find_rollout(reconcile, spec->grant->resource))
        return true;
    return node->orphaned_hold;
}

static bool report_is_usable(const Report *report, const Node *node) {
    /* An agent that cannot read its record reports no entries, which does not make its host a fresh one. */
    return streq(report->node_uid, node->metadata.uid) && !wait_is(&report->wait, REASON_RECORD_UNUSABLE);
}

/* autoTaintNewNodes also taints the nodes of a running cluster, when it first meets them or they boot. */
static bool node_is_new(const Reconcile *reconcile, const Node *node) {
    const Taint *taint = &reconcile->cluster->settings->runtime_taint;

    if (!node_has_runtime_taint(node, taint))
        return false;
    if (!node_was_auto_tainted(node, taint))
        return true;
    if (key_is_true(&node->metadata.labels, KIND_NODEWRIGHT, "bootstrapped"))
        return false;

    LIST_FOREACH(rollout, reconcile->rollouts) {
        const Resource *resource = rollout->resource;

        if (resource->spec.auto_taint && resource->metadata.created < node->metadata.created &&
            selector_matches(&resource->spec.nodes, &node->metadata.labels))
            return true;
    }
    return false;
}

/* It takes no workloads until its packages have been applied again, which cannot wait for a window. */
static bool node_is_tainted_after_boot(const Reconcile *reconcile, const Node *node) {
    return node_has_runtime_taint(node, &reconcile->cluster->settings->runtime_taint) &&
           key_is_true(&node->metadata.labels, KIND_NODEWRIGHT, "bootstrapped");
}

static void observe_node(const Reconcile *reconcile, NodeInfo *node, const Node *object,
                         const CachedAssignment *cached) {
    *node = (NodeInfo){ node->name, object, object->metadata.name, .hold = node->hold };
    node->control_plane = node_is_control_plane(object);
    node->clique = string_map_get(&object->metadata.labels, "nvidia.com/gpu.clique");
    node->in_driver_upgrade = node_driver_upgrade_state(object);
    node->is_new = node_is_new(reconcile, object);
    node->limits = limits_selecting(&reconcile->cluster->maintenance.spec, node);
    if (!node->is_new && !node_is_tainted_after_boot(reconcile, object))
        node->calendar = calendar_of_node(&reconcile->cluster->maintenance.spec, &object->metadata.labels);
    node->orphaned_hold = node_find_orphaned_hold(reconcile, object);
    for (Kind kind = 0; kind < _KIND_MAX; kind++)
        node->ignored |= key_is_true(&object->metadata.labels, kind, "ignore");

    if (cached && streq(cached->assignment.spec.node_uid, object->metadata.uid))
        node->cached = cached;
    if (node->cached && report_is_usable(&cached->assignment.status, object)) {
        node->report = &cached->assignment.status;
        node->idle = assignment_grant_has_ended(&cached->assignment);
        node->back = object->ready && streq(object->boot_id, node->report->boot_id);
        node->has_orphans = node_has_orphans(reconcile, node);
        LIST_FOREACH(report, node->report->resources)
            node->draining |= !node->idle && report->drain_start > 0;
    }

    LIST_FOREACH(rollout, reconcile->rollouts) {
        Target *target = rollout_target(reconcile, rollout, node);

        target->node = node;
        observe_target(reconcile->cluster, rollout, target);
    }
}

static void node_link(NodeInfo *node, const Node *object, const CachedAssignment *cached) {
    assert(object && !node->changed);
    assert(cached || !node->cached);

    node->object = object;
    node->cached = node->cached ? cached : NULL;
    node->report = node->report ? &cached->assignment.status : NULL;
}

void node_relink(NodeInfo *node, const Cluster *cluster) {
    node_link(node, SORTED_FIND(cluster->nodes, node->name), SORTED_FIND(cluster->assignments, node->name));
}

static void node_insert(Reconcile *reconcile, size_t i, const char *name) {
    *LIST_INSERT(&reconcile->nodes, i) = (NodeInfo){ xstrdup(name), .changed = true };
    LIST_FOREACH(rollout, reconcile->rollouts)
        (void) LIST_INSERT(&rollout->targets, i);
}

static void node_remove(Reconcile *reconcile, size_t i) {
    LIST_FOREACH(rollout, reconcile->rollouts) {
        observation_done(&rollout->targets.items[i].seen);
        LIST_REMOVE(&rollout->targets, &rollout->targets.items[i]);
    }
    free(reconcile->nodes.items[i].name);
    LIST_REMOVE(&reconcile->nodes, &reconcile->nodes.items[i]);
}

static int node_compare_name(const NodeInfo *node, const char *name) {
    return !node->changed && node->object_name == name ? 0 : strcmp(node->name, name);
}

/* Makes the list of nodes that of the cluster. Both are sorted by name. */
static void nodes_match_cluster(Reconcile *reconcile) {
    const Cluster *cluster = reconcile->cluster;

    for (size_t i = 0; i < cluster->nodes.n;) {
        const char *name = cluster->nodes.items[i].metadata.name;
        int order = i < reconcile->nodes.n ? node_compare_name(&reconcile->nodes.items[i], name) : 1;

        if (order < 0)
            node_remove(reconcile, i);
        if (order > 0)
            node_insert(reconcile, i, name);
        if (order >= 0)
            i++;
    }
    while (reconcile->nodes.n > cluster->nodes.n)
        node_remove(reconcile, reconcile->nodes.n - 1);
}

static void observe_nodes(Reconcile *reconcile) {
    const Cluster *cluster = reconcile->cluster;
    size_t cursor = 0;

    nodes_match_cluster(reconcile);
    reconcile->draining = 0;
    LIST_FOREACH(node, reconcile->nodes) {
        const Node *object = &cluster->nodes.items[node - reconcile->nodes.items];
        const CachedAssignment *cached = SORTED_SEEK(cluster->assignments, &cursor, object->metadata.name);

        if (node->changed)
            observe_node(reconcile, node, object, cached);
        else
            node_link(node, object, cached);
        reconcile->draining += node->draining;
    }
}

static void observe_admissions(Reconcile *reconcile, Rollout *rollout) {
    LIST_FOREACH(target, rollout->targets) {
        target->node = &reconcile->nodes.items[target - rollout->targets.items];
        target->seen.listing = target->seen.admission = NULL;
        target->seen.assignment_lost = false;
    }

    LIST_FOREACH(listing, rollout->origin->status.rollout.admissions) {
        const NodeInfo *node = SORTED_FIND(reconcile->nodes, listing->node);
        if (!node)
            continue;

        Observation *seen = &rollout_target(reconcile, rollout, node)->seen;
        seen->listing = listing;
        seen->assignment_lost =
            !node->cached || !streq(listing->assignment_uid, node->cached->assignment.uid);
        if (!seen->assignment_lost && node_spec(node)->serial <= listing->serial)
            seen->admission = listing;
    }
}

static Rollout observe_resource(const Cluster *cluster, const Resource *resource, const Resource *origin) {
    Rollout rollout = {
        .name = resource->metadata.name,
        .resource = resource,
        .origin = origin,
        .paused = key_is_true(&resource->metadata.annotations, resource->kind, "pause"),
        .disabled = key_is_true(&resource->metadata.annotations, resource->kind, "disable"),
        .urgent = key_is_true(&resource->metadata.annotations, KIND_NODEWRIGHT, "urgent") ||
                  key_is_true(&resource->metadata.annotations, resource->kind, "urgent"),
        .removing = resource->metadata.deleted != 0,
        .can_interrupt = revision_can_interrupt(&resource->revision),
        .default_budget = default_budget_applies(resource),
        .grantable =
            resource_has_finalizer(resource) && SORTED_FIND(cluster->revisions, resource->revision_name),
    };

    if (!isempty(resource->spec.policy)) {
        const Policy *policy = SORTED_FIND(cluster->policies[resource->kind], resource->spec.policy);

        rollout.policy = policy && !policy->fault ? policy : NULL;
        rollout.policy_missing = !rollout.policy;
    }
    return rollout;
}

static int rollout_compare(const void *a, const void *b) {
    const Rollout *first = a, *second = b;

    return CMP(first->resource->spec.priority, second->resource->spec.priority)
               ?: strcmp(first->name, second->name);
}

/* Appends all of the rollout that observe_node() depends on. */
static void rollout_describe_spec(const Rollout *rollout, char **text) {
    const Metadata *metadata = &rollout->resource->metadata;

    string_append(text, "%s %s %" PRId64 " %d %s\n", rollout->name, strempty(metadata->uid),
                  metadata->generation, rollout->removing,
                  rollout->policy ? strempty(rollout->policy->metadata.resource_version) : "-");
}

static void observe_resources(Reconcile *reconcile) {
    const Cluster *cluster = reconcile->cluster;
    __typeof__(reconcile->rollouts) rollouts = {};
    const Metadata *maintenance = &cluster->maintenance.metadata;
    char *specs = xasprintf("%s %" PRId64 "\n", strempty(maintenance->uid), maintenance->generation);

    for (Kind kind = 0; kind < _KIND_MAX; kind++)
        LIST_FOREACH(resource, cluster->resources[kind]) {
            const Resource *origin = reconcile->rules->find_origin(cluster, resource);
            bool finalized = resource->metadata.deleted && !resource_has_finalizer(resource);

            if (origin && !finalized)
                *LIST_ADD(&rollouts) = observe_resource(cluster, resource, origin);
        }
    LIST_SORT(&rollouts, rollout_compare);

    bool all_paused = false;
    LIST_FOREACH(rollout, rollouts) {
        const Resource *resource = rollout->resource;

        all_paused |= key_is_true(&resource->metadata.annotations, resource->kind, ANNOTATION_PAUSE_ALL);
    }
    LIST_FOREACH(rollout, rollouts) {
        rollout->all_paused = all_paused;
        rollout->paused |= all_paused;
        rollout_describe_spec(rollout, &specs);
    }

    if (streq(specs, reconcile->observed_specs)) {
        assert(rollouts.n == reconcile->rollouts.n);
        LIST_FOREACH(rollout, rollouts)
            rollout->targets = reconcile->rollouts.items[rollout - rollouts.items].targets;
    } else {
        observations_done(reconcile);
    }

    free(reconcile->rollouts.items);
    reconcile->rollouts = rollouts;
    string_take(&reconcile->observed_specs, specs);
}

void observe_cluster(Reconcile *reconcile) {
    observe_resources(reconcile);
    observe_nodes(reconcile);
    LIST_FOREACH(rollout, reconcile->rollouts)
        observe_admissions(reconcile, rollout);
}

void observations_done(Reconcile *reconcile) {
    while (reconcile->nodes.n > 0)
        node_remove(reconcile, reconcile->nodes.n - 1);
    LIST_FOREACH(rollout, reconcile->rollouts)
        free(rollout->targets.items);
    free(TAKE_STRUCT(reconcile->nodes).items);
    free(TAKE_STRUCT(reconcile->rollouts).items);
    free(TAKE_PTR(reconcile->observed_specs));
}
