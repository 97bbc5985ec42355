/* The promises about the runtime-required taint. What a host has completed is judged from its ledger. A
 * report may be old when it is acted on, so each state that the host has rested in counts. */
#include "tests/sim/world.h"

#define PROVEN "the taint is lifted only where the required packages have completed"
#define EXPLAINED "a node that stays tainted says why"

bool node_awaits_runtime(const Node *node) {
    LIST_FOREACH(taint, node->taints)
        if (streq(taint->key, world.settings.runtime_taint.key))
            return true;
    return false;
}

void taint_on_save(Machine *machine) {
    if (!world.has_runtime_taint)
        return;

    LIST_FOREACH(progress, machine->record.resources) {
        unsigned r = index_of(progress->name);

        if (!progress->holds_place)
            *LIST_ADD(&machine->requirements[r].rested) = machine->ledgers[r];
    }
}

static bool machine_has_completed(const Machine *machine, const Resource *resource) {
    LIST_FOREACH(ledger, machine->requirements[index_of(resource->metadata.name)].rested)
        if (!ledger_shortfall(ledger, &resource->revision, false))
            return true;
    return false;
}

static bool machine_has_completed_any_version(const Machine *machine, unsigned r) {
    LIST_FOREACH(manifest, world.manifests)
        if (index_of((*manifest)->metadata.name) == r && machine_has_completed(machine, *manifest))
            return true;
    return false;
}

static bool resource_requires(const Resource *resource, const Node *node) {
    if (!resource->spec.runtime_required || !string_map_get(&node->metadata.labels, resource->metadata.name))
        return false;

    LIST_FOREACH(package, resource->revision.packages)
        if (!package->uninstall_apply)
            return true;
    return false;
}

static const char *node_status_label(const Node *node, const Resource *resource) {
    return key_lookup(&node->metadata.labels, resource->kind, "status", resource->metadata.name);
}

/* A coordinator answers for the resources that it has seen. */
void taint_on_write(const Write *write, const Cluster *cluster) {
    if (!write->patch.set_taints || !node_awaits_runtime(write->node))
        return;

    const Machine *machine = &world.machines[index_of(write->name)];
    unsigned met = 0;

    FOR_RESOURCES(r) {
        const Resource *resource = SORTED_FIND(cluster->resources[KIND_NODEWRIGHT], resource_names[r])
                                       ?: SORTED_FIND(cluster->resources[KIND_SKYHOOK], resource_names[r]);

        if (!resource || resource->metadata.deleted || !resource_requires(resource, write->node))
            continue;
        if (!machine_has_completed(machine, resource))
            violation(PROVEN, "%s has not completed %s", machine->name, resource_names[r]);
        met++;
    }
    if (met == 0)
        violation(PROVEN, "no resource requires anything of %s", machine->name);
}

static void requirements_follow(Machine *machine, const Node *node) {
    machine->was_tainted |= node_awaits_runtime(node);
    FOR_RESOURCES(r) {
        Requirement *requirement = &machine->requirements[r];
        const Object *object = resource_in_force(r);

        /* A coordinator whose watch lags sees that change before the resource's end. */
        requirement->withdrawn |= !object && !machine->selected[r];
        if (!object)
            continue;
        if (!resource_requires(&object->resource, node))
            requirement->withdrawn = true;
        else if (node_awaits_runtime(node) && !object->resource.metadata.deleted &&
                 node_status_label(node, &object->resource))
            requirement->shown = true;
    }
}

/* A requirement that a Node has shown outlasts its resource. */
static void lift_check(const Machine *machine) {
    reached("the runtime-required taint is lifted");
    FOR_RESOURCES(r) {
        const Requirement *requirement = &machine->requirements[r];

        if (requirement->shown && !requirement->withdrawn && !machine_has_completed_any_version(machine, r))
            violation(PROVEN, "%s was still to complete %s", machine->name, resource_names[r]);
    }
}

/* A backup from before a resource was listed on the Node has no trace of that requirement. */
static void requirements_restore(Machine *machine, const Node *node) {
    const char *listed = key_lookup(&node->metadata.annotations, KIND_NODEWRIGHT, "runtimeRequiredBy", NULL);

    FOR_RESOURCES(r) {
        if (!strstr(strempty(listed), resource_names[r]))
            machine->requirements[r].shown = false;
    }
}

void taint_on_stored(const Object *former, const Object *object) {
    if (!world.has_runtime_taint)
        return;

    if (world.restoring && object->collection == COLLECTION_NODES && !object->gone)
        requirements_restore(&world.machines[index_of(object->name)], &object->node);

    bool was_tainted = object->collection == COLLECTION_NODES && former && !former->gone &&
                       node_awaits_runtime(&former->node);
    if (was_tainted && (object->gone || !node_awaits_runtime(&object->node))) {
        Machine *machine = &world.machines[index_of(object->name)];

        if (!object->gone && !world.restoring)
            lift_check(machine);
        ARRAY_FOREACH(requirement, machine->requirements)
            requirement->shown = false;
    }

    FOR_MACHINES(machine)
    if (machine_node(machine))
        requirements_follow(machine, &machine_node(machine)->node);
}

void taint_check_at_rest(const Machine *machine, const Node *node) {
    const Condition *held = condition_find(&node->conditions, CONDITION_TAINT_HELD);
    bool some_required = false, some_unfinished = false, some_deleted = false;

    if (!node_awaits_runtime(node)) {
        if (held)
            violation(EXPLAINED, "%s has no taint, and says %s", machine->name, held->reason);
        return;
    }

    for (unsigned r = 0; r < world.n_resources; r++) {
        const Object *object = resource_in_force(r);

        if (!object || object->resource.metadata.deleted) {
            some_deleted = true;
            continue;
        }

        const char *status = node_status_label(node, &object->resource);
        some_required |= resource_requires(&object->resource, node);
        some_unfinished |= object->resource.spec.runtime_required && status && !streq(status, "complete");
    }

    if (!held) {
        if (!some_unfinished)
            violation(EXPLAINED, "%s is tainted for no stated reason", machine->name);
        return;
    }

    bool unclaimed = streq(held->reason, TAINT_HELD_UNCLAIMED);
    if (unclaimed ? some_required : !some_deleted)
        violation(EXPLAINED, "%s says %s, which is not so", machine->name, held->reason);
    if (!unclaimed)
        reached("a node stays tainted for a deleted resource");
}
