#include "coordinator/housekeeping/resource-writes.h"

/* For each resource, the current one included. Those that some node still works on are kept besides. */
#define REVISION_HISTORY 10

void values_role_write_deletion(WriteList *list, const Cluster *cluster) {
    if (cluster->values_role_version)
        write_list_add(list, WRITE_ROLE_DELETE, VALUES_ROLE_NAME, cluster->values_role_version);
}

static bool rollout_has_left_all_nodes(const Rollout *rollout) {
    LIST_FOREACH(target, rollout->targets) {
        if (!target_is_involved(target))
            continue;
        if (!target->state.released)
            return false;

        /* A Node's labels are written after its taint, so the absence of this one shows that both are done.
         */
        if (key_lookup(&target->node->object->metadata.labels, rollout->resource->kind, "status",
                       rollout->name))
            return false;
    }
    return true;
}

static bool finalizer_is_due(const Rollout *rollout) {
    const Resource *resource = rollout->resource;
    const char *version = key_lookup(&resource->metadata.annotations, resource->kind, "version", NULL);

    if (rollout->removing)
        return rollout_has_left_all_nodes(rollout);
    return !resource_has_finalizer(resource) || !streq(version, OPERATOR_VERSION);
}

bool finalizer_write(WriteList *list, const Cluster *cluster, const Rollout *rollout) {
    WriteType type = rollout->removing ? WRITE_RESOURCE_RELEASE : WRITE_RESOURCE_CLAIM;
    const Resource *resource = rollout->resource;

    if (cluster_has_other_owner(cluster) || !finalizer_is_due(rollout))
        return false;

    write_list_add(list, type, rollout->name, resource->metadata.resource_version)->resource = resource;
    return true;
}

static bool revision_is_in_use(const Rollout *rollout, const char *name) {
    if (streq(name, rollout->resource->status.rollout.revision))
        return true;

    LIST_FOREACH(target, rollout->targets)
        if (target->seen.grant && streq(target->seen.grant->revision, name))
            return true;
    return false;
}

void revisions_write(WriteList *list, const Cluster *cluster, const Rollout *rollout) {
    const Resource *resource = rollout->resource;
    const StoredRevision *current = SORTED_FIND(cluster->revisions, resource->revision_name);
    const StoredRevision *oldest = NULL;
    int64_t newest = 0; /* Of the others. */
    unsigned unused = 0;

    LIST_FOREACH(stored, cluster->revisions) {
        if (stored == current || !streq(stored->owner_uid, resource->metadata.uid))
            continue;

        newest = MAX(newest, stored->number);
        if (revision_is_in_use(rollout, stored->name))
            continue;
        unused++;
        if (!oldest || stored->number < oldest->number)
            oldest = stored;
    }

    if (oldest && unused >= REVISION_HISTORY)
        write_list_add(list, WRITE_REVISION_DELETE, oldest->name, NULL);

    if (current && current->number <= newest) {
        Write *renumber = write_list_add(list, WRITE_REVISION_RENUMBER, current->name, NULL);

        renumber->former_number = current->number;
        renumber->revision_number = newest + 1;
    }

    if (current || !resource->revision_name)
        return;
    if (rollout->removing && rollout->counts.completed == rollout->counts.selected)
        return;

    Write *write = write_list_add(list, WRITE_REVISION_CREATE, resource->revision_name, NULL);
    write->resource = resource;
    write->revision_number = newest + 1;
}
