#include <limits.h>

#include "coordinator/core/admit.h"
#include "coordinator/core/outage.h"
#include "coordinator/status/conditions.h"
#include "coordinator/status/drift.h"
#include "coordinator/status/failures.h"
#include "coordinator/status/outbox.h"
#include "coordinator/status/status.h"
#include "coordinator/status/summary.h"
#include "coordinator/status/waiting.h"

/* Above either, the maps with an item for each node are left out. */
#define STATUS_NODES_MAX 250
#define STATUS_ENTRIES_MAX 1000

static void status_set_batches(ResourceStatus *status, const Rollout *rollout) {
    codec_copy(&rollout_state_codec, &status->rollout, &rollout->batches.state);
    admission_list_done(&status->rollout.admissions);
    status->rollout.admissions = rollout_list_admissions(rollout);

    LIST_FOREACH(compartment, rollout->batches.compartments) {
        CompartmentStatus *next = LIST_ADD(&status->compartments);

        codec_copy(&compartment_status_codec, next, &compartment->status);
        next->matched = (int) compartment->pace.nodes;
        next->ceiling = (int) compartment->pace.ceiling;
        next->completed = (int) compartment->counts.completed;
        next->progress_percent =
            (int) (compartment->counts.completed * 100 / MAX(compartment->pace.nodes, 1U));
        next->in_progress = 0;
        if (compartment->failed_batch)
            string_take(&next->batch.cause, failed_batch_describe(rollout, compartment));
    }
    rollout_list_outages(rollout, status->compartments.items);
}

static void status_set_counts(ResourceStatus *status, const Reconcile *reconcile, const Rollout *rollout) {
    status->complete_nodes = xasprintf("%u/%u", rollout->counts.completed, rollout->counts.selected);
    status->nodes_failed = (int) rollout->counts.lost;

    LIST_FOREACH(target, rollout->targets) {
        status->nodes_failed += target_has_failed(target);
        if (!target->seen.selected)
            continue;

        Status word = target_status(reconcile, rollout, target);
        ptrdiff_t index = target->compartment - rollout->batches.compartments.items;
        status->compartments.items[index].in_progress += word == STATUS_IN_PROGRESS;
        status->nodes_in_progress += word == STATUS_IN_PROGRESS || word == STATUS_ERRORING;
    }
}

/* Returns whether the package is new to the list, which has it as "name|version". */
static bool installed_add(StringList *installed, const char *name, const char *version) {
    LIST_FOREACH(key, *installed) {
        const char *rest = startswith(*key, name);

        if (rest && streq(startswith(rest, "|"), version))
            return false;
    }
    string_list_addf(installed, "%s|%s", name, version);
    return true;
}

static void status_set_packages(ResourceStatus *status, const Rollout *rollout) {
    const Revision *revision = &rollout->resource->revision;
    _cleanup_(string_list_done) StringList wanted = {};
    StringList *installed = status->installed_packages = NEW(StringList);

    LIST_FOREACH(package, revision->packages)
        string_list_addf(&wanted, "%s:%s", package->name, package->version);
    string_list_sort(&wanted);
    status->package_list = string_list_join(&wanted, ",");

    const Entry *last = NULL;
    LIST_FOREACH(target, rollout->targets) {
        /* Nodes that have the same entries mostly share one list of them. */
        if (!target->seen.selected ||
            TAKE_AND_SET(last, target->seen.entries.items) == target->seen.entries.items)
            continue;

        LIST_FOREACH(entry, target->seen.entries) {
            if (!installed_add(installed, entry->name, entry->version))
                continue;

            /* The admission policies look for the spec's version, and an older one on some node must keep the
             * package from being removed too. */
            const Package *package = revision_find(revision, entry->name);
            if (package)
                (void) installed_add(installed, package->name, package->version);
        }
    }
    string_list_sort(installed);
}

static StringList config_update_keys(const Entry *old, const Entry *new, const ConfigUpdate *last) {
    StringList keys = entry_config_changes(old, new);

    string_list_sort(&keys);
    if (keys.n == 0 && last)
        codec_copy(&codec_string_list, &keys, &last->keys);
    return keys;
}

/* `configUpdates` is only shown, and serves a return to the previous operator. Each node works out its own.
 */
static void status_set_config_updates(ResourceStatus *status, const Cluster *cluster,
                                      const Rollout *rollout) {
    const ConfigUpdateList *stored = &rollout->origin->status.config_updates;
    const StoredRevision *former =
        SORTED_FIND(cluster->revisions, rollout->resource->status.rollout.revision);

    if (!former || !resource_is_revised(rollout->resource)) {
        codec_copy(&config_update_list_codec, &status->config_updates, stored);
        return;
    }

    _cleanup_(entry_list_done) EntryList configs = revision_configs(&rollout->resource->revision);
    LIST_FOREACH(new, configs) {
        const Entry *old = entry_list_find(&former->configs, new->name, new->version);
        const ConfigUpdate *last = SORTED_FIND(*stored, new->name);
        if (!old)
            continue;

        StringList keys = config_update_keys(old, new, last);
        if (keys.n > 0 || last)
            *LIST_ADD(&status->config_updates) = (ConfigUpdate){ xstrdup(new->name), keys };
    }
}

/* The targets are in order of name, as the maps must be. */
static void map_append(StringMap *map, const char *key, const char *value) {
    *LIST_ADD(map) = (StringPair){ xstrdup(key), xstrdup(value) };
}

/* The offset and the number of members add up to the next node's order, whether or not the members are
 * listed. */
static void status_set_node_order(ResourceStatus *status, const Rollout *rollout, usec_t wall) {
    TimeText now = timestamp_format(usec_whole_seconds(wall));
    StringMap *members = &status->node_priority;
    unsigned next_order = rollout->batches.next_order;

    LIST_FOREACH(target, rollout->targets) {
        if (!target->state.counts_against_budget || !target->seen.selected)
            continue;
        if (members->n == STATUS_NODES_MAX) {
            string_map_done(members);
            break;
        }

        const StringPair *stored = SORTED_FIND(rollout->resource->status.node_priority, target->node->name);
        map_append(members, target->node->name, stored ? stored->value : now.text);
    }
    status->node_order_offset = (int) MIN(next_order - MIN(members->n, next_order), INT_MAX);
}

static bool node_maps_fit(const Rollout *rollout) {
    size_t entries = 0;

    if (rollout->counts.selected > STATUS_NODES_MAX)
        return false;

    LIST_FOREACH(target, rollout->targets)
        entries += target->seen.selected ? target->seen.entries.n : 0;
    return entries <= STATUS_ENTRIES_MAX;
}

static void status_set_node_maps(StatusBuilder *builder, const Reconcile *reconcile, const Rollout *rollout) {
    ResourceStatus *status = &builder->status;

    if (!node_maps_fit(rollout)) {
        _cleanup_free_ char *message = xasprintf(
            "nodeStatus, nodeState and nodeBootIds are left out above %d nodes or %d entries; each Node has "
            "its own in its labels and annotations.",
            STATUS_NODES_MAX, STATUS_ENTRIES_MAX);

        status_set_condition(builder, "NodeMapsOmitted", true, "NodeMapsOmitted", message);
        return;
    }

    LIST_FOREACH(target, rollout->targets) {
        const Observation *seen = &target->seen;
        const NodeInfo *node = target->node;

        if (!seen->selected)
            continue;

        map_append(&status->node_status, node->name,
                   status_to_string(target_status(reconcile, rollout, target)));
        if (!isempty(node->object->boot_id))
            map_append(&status->node_boot_ids, node->name, node->object->boot_id);
        if (seen->entries.n == 0)
            continue;

        NamedNodeState *named = LIST_ADD(&status->node_state);
        named->node = xstrdup(node->name);
        if (seen->estimated)
            codec_copy(&node_state_codec, &named->state, &seen->annotation.state);
        else
            named->state = node_state_from_entries(&seen->entries, &rollout->resource->revision);
    }
}

void status_write(WriteList *list, const Reconcile *reconcile, const Rollout *rollout) {
    const Resource *resource = rollout->resource;
    _cleanup_(status_builder_done) StatusBuilder builder = { resource, reconcile->now.wall };
    ResourceStatus *status = &builder.status;
    Status word = rollout_status(reconcile, rollout);

    status->status = xstrdup(status_to_string(word));
    status->observed_generation = resource->metadata.generation;
    status_set_batches(status, rollout);
    status_set_counts(status, reconcile, rollout);
    status_set_packages(status, rollout);
    status_set_config_updates(status, reconcile->cluster, rollout);
    status_set_node_order(status, rollout, builder.wall);
    status_set_conditions(&builder, reconcile, rollout, word);
    status_set_drift(&builder, rollout);
    status_set_waiting(&builder, reconcile, rollout, word);
    status_set_node_maps(&builder, reconcile, rollout);
    status_set_outbox(&builder, reconcile, rollout);
    codec_copy(&closed_gates_codec, &status->closed_gates, &rollout->inquiry.closed);

    /* An admission that has been used can stay listed a moment longer, but a new listing is stored at once.
     */
    bool same_listings =
        admissions_include(&resource->status.rollout.admissions, &status->rollout.admissions);
    status_add_write(list, &builder, same_listings && batches_are_stored(rollout));
}
