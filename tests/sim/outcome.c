/* The promises about where a rollout comes to rest. Before the user has done anything about it, each node is
 * complete, or failed for a real reason that status gives, or waits for such a node. After the recovery, each
 * is complete. */
#include "coordinator/core/batch.h"
#include "tests/sim/world.h"

#define CONVERGES "every node completes, or status gives a real reason"

static bool status_mentions(const Resource *resource, const char *condition, const char *text) {
    const Condition *found = condition_find(&resource->status.conditions, condition);

    return found && streq(found->status, "True") && strstr(found->message, text);
}

static bool machine_reads_lost(const Machine *machine, const Resource *resource) {
    LIST_FOREACH(compartment_status, resource->status.compartments) {
        const Outage *outage = SORTED_FIND(compartment_status->outages, machine->name);

        if (outage && outage->lost)
            return machine->was_deleted;
    }
    return false;
}

static bool machine_has_failed_soak(const Machine *machine, const Resource *resource) {
    const CompartmentStatus *zone = SORTED_FIND(resource->status.compartments, ZONE);
    const SoakingNode *member = zone ? SORTED_FIND(zone->soak.nodes, machine->name) : NULL;

    return member && member->failure && machine->was_sick[index_of(resource->metadata.name)];
}

static bool machine_has_failed(const Machine *machine, const Resource *resource) {
    const Progress *progress = record_find(&machine->record, resource->metadata.name);

    return machine->lost || machine_reads_lost(machine, resource) ||
           machine_has_failed_soak(machine, resource) ||
           (progress && (progress_first_failure(progress) || progress->health.failure));
}

/* By its label, since the status has a word only for the nodes that are still selected. */
static bool machine_reads_blocked(const Machine *machine, const Resource *resource) {
    const Object *node = machine_node(machine);

    return node &&
           streq(key_lookup(&node->node.metadata.labels, resource->kind, "status", resource->metadata.name),
                 "blocked");
}

void outcome_on_reconcile(const Cluster *cluster) {
    LIST_FOREACH(cached, cluster->assignments) {
        world.machines[index_of(cached->assignment.name)].was_quiet |=
            cached->assignment.spec.places.n > 0 && now() - cached->heard >= world.settings.offer_timeout;
        LIST_FOREACH(place, cached->assignment.spec.places)
            if (place->repair)
                reached("a node that is not back is offered new work");
    }
}

static void stop_check(const Resource *resource, const CompartmentStatus *compartment_status) {
    FOR_MACHINES(machine)
    if (strstr(strempty(compartment_status->batch.cause), machine->name) &&
        (machine->has_failed[index_of(resource->metadata.name)] || machine->was_quiet ||
         machine->was_deleted ||
         (machine->was_sick[index_of(resource->metadata.name)] &&
          strstr(compartment_status->batch.cause, "soak"))))
        return;

    violation("a stop has a real cause", "%s stops in %s: %s", resource->metadata.name,
              compartment_status->name, strempty(compartment_status->batch.cause));
}

void outcome_on_stored(const Object *object) {
    if (object->collection < COLLECTION_POLICIES && !object->gone)
        LIST_FOREACH(compartment_status, object->resource.status.compartments)
            if (compartment_status->state.should_stop)
                stop_check(&object->resource, compartment_status);
}

/* Whether the condition is about a compartment that the node is in, or has its place from. */
static bool condition_concerns(const Resource *resource, const char *condition, const Machine *machine) {
    const Progress *progress = record_find(&machine->record, resource->metadata.name);
    bool zoned = machine->zoned && world.policy.zoned && resource->spec.policy;

    if (machine_node(machine) && node_awaits_runtime(&machine_node(machine)->node) &&
        status_mentions(resource, condition, COMPARTMENT_NEW))
        return true;
    return status_mentions(resource, condition, zoned ? ZONE : COMPARTMENT_DEFAULT) ||
           (progress && progress->compartment && status_mentions(resource, condition, progress->compartment));
}

static bool machine_is_behind_failures(const Machine *waiting, const Resource *resource) {
    /* A host that is gone keeps its place, even if the report that it failed on has been deleted. */
    FOR_MACHINES(machine)
    if (machine->lost && machine_reads_blocked(machine, resource) &&
        status_mentions(resource, "Waiting", machine->name))
        return true;

    FOR_MACHINES(machine)
    if (machine_has_failed(machine, resource) &&
        status_mentions(resource, "BudgetExhausted", machine->name) &&
        condition_concerns(resource, "BudgetExhausted", waiting))
        return true;

    /* Its cause was checked when it began, and may have passed since. */
    return condition_concerns(resource, "RolloutStopped", waiting);
}

static bool resource_waits_for_earlier(const Resource *resource) {
    const Object *earlier = resource_in_force(0);

    return index_of(resource->metadata.name) > 0 && earlier && !earlier->resource.metadata.deleted &&
           !streq(earlier->resource.status.status, "complete");
}

static void node_check(const Machine *machine, const Node *node, const Resource *resource, bool recovered) {
    const char *name = resource->metadata.name;
    const char *said = strempty(string_map_get(&resource->status.node_status, machine->name));
    const char *label = key_lookup(&node->metadata.labels, resource->kind, "status", name);
    const char *shortfall =
        ledger_shortfall(&machine->ledgers[index_of(name)], &resource->revision, resource->metadata.deleted);

    if (!resource->metadata.deleted && !streq(said, label))
        violation(CONVERGES, "%s is %s in the status of %s, and %s on its Node", machine->name, said, name,
                  strempty(label));

    checks_check_at_rest(machine, resource, streq(said, "complete"));
    if (streq(said, "complete")) {
        /* A host that is gone cannot tell what it has lost. */
        if (shortfall && !machine->lost)
            violation(CONVERGES, "%s reads complete for %s, but %s", machine->name, name, shortfall);
        if (node_has_hold(node, name))
            violation("no cordon of ours remains on a complete node", "%s has that of %s", machine->name,
                      name);
    } else if (recovered)
        violation("one batch reset recovers a rollout", "%s is still %s for %s", machine->name, said, name);
    else if (streq(said, "erroring")) {
        reached("a node comes to rest failed");
        if (!machine_has_failed(machine, resource) ||
            !status_mentions(resource, "NodesFailed", machine->name))
            violation(CONVERGES, "%s reads erroring for %s, with no real or no stated cause", machine->name,
                      name);
    } else if (machine_is_behind_failures(machine, resource) || machine_is_behind_order(machine, resource))
        reached("a node comes to rest behind failed ones");
    else if (!machine->lost && !machine_reads_lost(machine, resource) &&
             !resource_waits_for_earlier(resource) && !resource_waits_for_limit(resource))
        violation(CONVERGES, "%s is left %s for %s", machine->name, said, name);
}

static void cordon_check(const Machine *machine, const Node *node, bool recovered) {
    /* Until it has an assignment, a copy of a disk or a new Node has a record that is about another Node. */
    bool copied = !streq(machine->record.node_uid, node->metadata.uid);

    LIST_FOREACH(progress, machine->record.resources) {
        if (machine->lost || copied || !progress->cordoned || !progress->holds_place)
            continue;
        if (!node->unschedulable)
            violation("a cordon of ours that is removed comes back", "%s is open under %s", machine->name,
                      progress->name);
        if (!string_map_get(&node->metadata.annotations, CORDONED_BY) && !machine->cordon_forgotten &&
            !machine->health.left_cordoned && !node_has_hold(node, progress->name))
            violation("a cordon of ours that is removed comes back", "%s lacks the hold of %s", machine->name,
                      progress->name);
    }

    bool excused = machine->foreign_cordon || machine->cordon_forgotten || machine->lost ||
                   machine->health.left_cordoned;
    if (node->unschedulable && !excused && !node_has_hold(node, NULL))
        violation("no cordon of ours remains on a complete node", "%s has one with no hold", machine->name);

    FOR_RESOURCES(r)
    if (node_has_hold(node, resource_names[r]) && !machine->lost && (recovered || !resource_in_force(r)))
        violation("no cordon of ours remains on a complete node", "%s is stranded with that of %s",
                  machine->name, resource_names[r]);
}

void outcome_check(bool recovered) {
    places_check();
    FOR_MACHINES(machine) {
        const Object *node = machine_node(machine);

        if (!node)
            continue;

        cordon_check(machine, &node->node, recovered);
        taint_check_at_rest(machine, &node->node);
        health_check_at_rest(machine, &node->node, recovered);
        trust_check_at_rest(machine);
        if (recovered && !machine->lost)
            workloads_check_at_rest(machine);
        FOR_RESOURCES(r)
        if (resource_in_force(r) && machine->selected[r])
            node_check(machine, &node->node, &resource_in_force(r)->resource, recovered);
    }

    for (Collection collection = 0; recovered && collection < COLLECTION_POLICIES; collection++)
        LIST_FOREACH(object, *store_list(collection))
            if ((*object)->resource.metadata.deleted)
                violation("a deletion ends", "%s is still there", (*object)->name);
}
