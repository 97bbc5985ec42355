#include "coordinator/housekeeping/requests.h"
#include "common/api/entry-edit.h"
#include "coordinator/migrate/adopt.h"
#include "coordinator/migrate/standby.h"

/* A node remembers the packages of a deleted resource, so that a new one of that name does not install them
 * again. But its report and its Node's annotations have only so much room, so above this many the oldest are
 * forgotten. */
#define DELETED_ENTRIES_MAX 128

bool edit_is_due(const Cluster *cluster, const Rollout *rollout, const Target *target) {
    const StateAnnotation *annotation = &target->seen.annotation;
    const Resource *resource = rollout->resource;

    if (!state_annotation_is_edited(annotation) || annotation->requested)
        return false;
    if (!target->node->report || standby_holds_node(cluster, target->node))
        return false;

    /* The requests are made from the stored rollout and from the packages. */
    return resource->status.rollout.first_seen && resource->fault < SPEC_BAD_PACKAGES;
}

static Request edit_request(const Rollout *rollout, const Target *target, RequestType type) {
    return (Request){ .type = type,
                      .resource = xstrdup(rollout->name),
                      .source = xstrdup(target->seen.annotation.source) };
}

/* Asks only for what differs from our last output, because the node may have moved on since in other
 * packages. */
static void requests_add_hand_edit(const Rollout *rollout, const Target *target, AssignmentSpec *spec) {
    const StateAnnotation *annotation = &target->seen.annotation;
    const NodeInfo *node = target->node;
    const char *stamp =
        key_lookup(&node->object->metadata.annotations, annotation->kind, "stamp", rollout->name);
    _cleanup_(string_map_done) StringMap digests = node_state_stamp_parse(stamp);
    _cleanup_(request_done) Request set = edit_request(rollout, target, REQUEST_SET_STATE);

    if (annotation->state.n == 0) {
        set.type = REQUEST_RESET;
        assignment_add_request(spec, node->report, &set);
        return;
    }

    LIST_FOREACH(stamped, digests) {
        if (SORTED_FIND(annotation->state, stamped->key))
            continue;

        const char *separator = strchrnul(stamped->key, '|');
        Request reset = edit_request(rollout, target, REQUEST_RESET);
        reset.package = xstrndup(stamped->key, (size_t) (separator - stamped->key));
        reset.version = *separator ? xstrdup(separator + 1) : NULL;
        assignment_add_request(spec, node->report, &reset);
    }

    LIST_FOREACH(package, annotation->state) {
        const ResourceReport *report = target->seen.report;
        const Entry *old = report ? entry_list_find(&report->entries, package->name, package->version) : NULL;

        if (!package_state_is_stamped(package, &digests))
            request_add_edit(&set, old, revision_find(&rollout->resource->revision, package->name), package);
    }
    if (set.entries.n > 0)
        assignment_add_request(spec, node->report, &set);
}

static void requests_add_edits(const Reconcile *reconcile, const NodeInfo *node, AssignmentSpec *spec) {
    LIST_FOREACH(rollout, reconcile->rollouts) {
        const Target *target = rollout_target(reconcile, rollout, node);

        if (!edit_is_due(reconcile->cluster, rollout, target))
            continue;
        if (target->seen.annotation.edit == EDIT_BY_HAND) {
            requests_add_hand_edit(rollout, target, spec);
            continue;
        }

        Request adoption = adoption_request(reconcile->cluster, rollout, target);
        assignment_add_request(spec, node->report, &adoption);
    }
}

static bool request_is_spent(const Reconcile *reconcile, const NodeInfo *node, const Request *request) {
    const Rollout *rollout = reconcile_find_rollout(reconcile, request->resource);

    if (request->number > node->report->last_request)
        return false;
    if (!request->source)
        return true;

    const Target *target = rollout ? rollout_target(reconcile, rollout, node) : NULL;
    if (target && target->seen.selected)
        return !streq(target->seen.annotation.source, request->source);

    /* Nobody overwrites the annotation now, so the edit would be found again when the resource returns. */
    for (Kind kind = 0; kind < _KIND_MAX; kind++)
        if (key_lookup(&node->object->metadata.annotations, kind, "stamp", request->resource))
            return false;
    return true;
}

static void requests_drop_spent(const Reconcile *reconcile, const NodeInfo *node, AssignmentSpec *spec) {
    for (size_t i = spec->requests.n; i > 0; i--) {
        Request *request = &spec->requests.items[i - 1];

        if (request_is_spent(reconcile, node, request)) {
            request_done(request);
            LIST_REMOVE(&spec->requests, request);
        }
    }
}

static void requests_forget_deleted_resource(const Reconcile *reconcile, const NodeInfo *node,
                                             AssignmentSpec *spec) {
    const ResourceReport *oldest = NULL;
    size_t entries = 0;

    if (assignment_awaits_request(&node->cached->assignment, NULL))
        return;

    LIST_FOREACH(report, node->report->resources) {
        size_t size = MAX(report->entries.n, report->checks.n);

        if (size == 0 || report->holds_place)
            continue;
        if (reconcile_find_rollout(reconcile, report->name))
            continue;

        entries += size;
        if (!oldest || report->work_end < oldest->work_end)
            oldest = report;
    }

    if (oldest && entries > DELETED_ENTRIES_MAX)
        assignment_add_request(spec, node->report,
                               &(Request){ .type = REQUEST_RESET, .resource = xstrdup(oldest->name) });
}

void requests_update(const Reconcile *reconcile, const NodeInfo *node, AssignmentSpec *spec) {
    assert(node->report);

    requests_add_edits(reconcile, node, spec);
    requests_drop_spent(reconcile, node, spec);
    requests_forget_deleted_resource(reconcile, node, spec);
}
