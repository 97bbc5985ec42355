#include "coordinator/cli/model/causes.h"

static CauseGroup cause_group_collect(const ResourceView *resource, Reason cause, const NodeView *only) {
    CauseGroup group = { cause };

    LIST_FOREACH(node, resource->nodes) {
        if (only && node != only)
            continue;
        if (node->cause == cause)
            *LIST_ADD(&group.nodes) = node;
    }
    return group;
}

CauseGroupList cause_groups_find(const ResourceView *resource, const NodeView *only) {
    CauseGroupList groups = {};

    /* A node with any other reason would be in no group, and would look finished. */
    LIST_FOREACH(node, resource->nodes)
        assert(node->cause == REASON_NONE || reason_is_cause(node->cause));

    for (Reason cause = 0; cause < _REASON_MAX; cause++) {
        if (!reason_is_cause(cause))
            continue;

        CauseGroup group = cause_group_collect(resource, cause, only);
        bool holds_resource = !only && cause == resource->cause;
        if (group.nodes.n > 0 || holds_resource)
            *LIST_ADD(&groups) = group;
    }
    return groups;
}

void cause_groups_done(CauseGroupList *groups) {
    LIST_FOREACH(group, *groups)
        free(group->nodes.items);
    free(TAKE_STRUCT(*groups).items);
}

bool cause_group_has_failed_node(const CauseGroup *group) {
    LIST_FOREACH(node, group->nodes)
        if ((*node)->failed)
            return true;
    return false;
}

bool node_has_drifted(const ResourceView *resource, const NodeView *node) {
    if (!node->selected || !node->progress || resource->resource->metadata.deleted)
        return false;

    LIST_FOREACH(package, resource->resource->revision.packages) {
        const CheckResult *result = check_results_find(&node->progress->checks, package);

        if (result && result->verdict == CHECK_FAILED)
            return true;
    }
    return false;
}

int resource_find_node(const ResourceView *resource, const char *name, const NodeView **ret, Error *err) {
    LIST_FOREACH(node, resource->nodes)
        if (streq(node->name, name)) {
            *ret = node;
            return 0;
        }
    return error_set(err, -ENOENT, "%s selects no node \"%s\"", resource->name, name);
}
