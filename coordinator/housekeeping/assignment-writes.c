#include "coordinator/housekeeping/assignment-writes.h"
#include "coordinator/housekeeping/ahead.h"
#include "coordinator/housekeeping/checks.h"
#include "coordinator/housekeeping/content.h"
#include "coordinator/housekeeping/health-rules.h"
#include "coordinator/housekeeping/places.h"
#include "coordinator/housekeeping/requests.h"

static bool node_needs_assignment(const Reconcile *reconcile, const NodeInfo *node) {
    LIST_FOREACH(rollout, reconcile->rollouts)
        if (target_is_involved(rollout_target(reconcile, rollout, node)))
            return true;
    return node->orphaned_hold && !cluster_has_other_owner(reconcile->cluster);
}

static void assignment_write_update(WriteList *list, const Reconcile *reconcile, const NodeInfo *node) {
    const Assignment *stored = &node->cached->assignment;
    _cleanup_(assignment_spec_done) AssignmentSpec spec = {};

    codec_copy(&assignment_spec_codec, &spec, node->plan ?: &stored->spec);
    places_retire(reconcile, node, &spec);
    if (node->report)
        requests_update(reconcile, node, &spec);
    content_update(reconcile, node, &spec);
    use_queries_update(reconcile, node, &spec);
    prefetch_update(reconcile, node, &spec);
    check_requests_update(reconcile, node, &spec);
    content_add_idle_values(reconcile->cluster, &stored->status, &spec);
    soak_rules_update(reconcile, node, &spec);
    if (codec_equal(&assignment_spec_codec, &spec, &stored->spec))
        return;

    Write *write = write_list_add(list, WRITE_ASSIGNMENT_UPDATE, stored->name, stored->resource_version);
    write->assignment = stored;
    write->spec = NEW(AssignmentSpec);
    *write->spec = TAKE_STRUCT(spec);

    const Content *content = &write->spec->content;
    if (content->values_source && !streq(content->values_source, stored->spec.content.values_source)) {
        write->values = NEW(GrantValues);
        *write->values = content_values(reconcile->cluster, write->spec);
    }
}

void assignment_write(WriteList *list, const Reconcile *reconcile, const NodeInfo *node) {
    if (node->cached) {
        assignment_write_update(list, reconcile, node);
        return;
    }

    /* The assignment of an earlier Node of this name must be deleted first. */
    if (node_needs_assignment(reconcile, node) && !SORTED_FIND(reconcile->cluster->assignments, node->name))
        write_list_add(list, WRITE_ASSIGNMENT_CREATE, node->object->metadata.name, NULL)->node = node->object;
}

void assignment_write_deletion(WriteList *list, const Cluster *cluster, const char *name) {
    const CachedAssignment *cached = SORTED_FIND(cluster->assignments, name);
    const Node *node = SORTED_FIND(cluster->nodes, name);

    if (!cached)
        return;
    if (node && streq(node->metadata.uid, cached->assignment.spec.node_uid))
        return;
    write_list_add(list, WRITE_ASSIGNMENT_DELETE, cached->assignment.name,
                   cached->assignment.resource_version);
}
