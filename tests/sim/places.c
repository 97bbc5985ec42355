/* The promises about nodes that are paused, deselected or lost in the middle of their work. */
#include "common/api/node-state.h"
#include "tests/sim/strikes.h"

#define PLACE_GIVEN_UP "a deselected node that has begun nothing gives up its place"

static void pause_check(const Machine *machine, const Progress *former, const Progress *progress) {
    LIST_FOREACH(task, progress->tasks) {
        const Task *old = progress_find_task(former, task->package);
        const Package *package = revision_find(&progress->revision, task->package);
        const Attempt *attempt = task->attempt;

        /* With a grant it is an edit that stops the attempt, and a request discards it. */
        if (!attempt || !old || !old->attempt || old->attempt->stopping || machine->record.grant ||
            attempt->discarded)
            continue;
        if (attempt->stopping && !attempt->after_step && package &&
            package->graceful_shutdown == USEC_INFINITY)
            violation("a pause lets the running step finish", "%s stops %s", machine->name, attempt->unit);
    }
}

void places_on_save(Machine *machine, const Record *former, const Decision *decision) {
    const Grant *grant = machine->record.grant;

    LIST_FOREACH(progress, machine->record.resources) {
        const Progress *old = record_find(former, progress->name);
        bool had_place = old && old->holds_place && streq(former->node_uid, machine->record.node_uid);

        if (progress->holds_place && !had_place)
            machine->ledgers[index_of(progress->name)].begun = progress_has_attempt(progress);
        if (old)
            pause_check(machine, old, progress);
    }

    if (!grant || decision->action.type == ACTION_NONE || decision->action.type == ACTION_START_CHECK)
        return;
    if (!TAKE_AND_SET(machine->ledgers[index_of(grant->resource)].begun, true) && grant->deselected)
        violation(PLACE_GIVEN_UP, "%s begins work on %s", machine->name, grant->resource);
}

static void deselected_node_check(const Machine *machine, const Node *node, const Resource *resource) {
    const char *name = resource->metadata.name;
    const Progress *progress = record_find(&machine->record, name);
    const char *shown = key_lookup(&node->metadata.annotations, resource->kind, "nodeState", name);

    if (!progress)
        return;
    if (progress->holds_place && !machine->ledgers[index_of(name)].begun)
        violation(PLACE_GIVEN_UP, "%s still has its place in %s", machine->name, name);
    if (!shown || progress->entries.n == 0)
        return;

    _cleanup_(node_state_done) NodeState state =
        node_state_from_entries(&progress->entries, &resource->revision);
    _cleanup_free_ char *text = node_state_format(&state);

    reached("a deselected node comes to rest with entries");
    if (!streq(shown, text))
        violation("a node shows its true state", "%s shows %s for %s", machine->name, shown, name);
}

void places_check(void) {
    FOR_MACHINES(machine)
    FOR_RESOURCES(r) {
        const Object *node = machine_node(machine), *object = resource_in_force(r);

        if (node && object && !machine->selected[r] && !machine->lost &&
            store_get(COLLECTION_ASSIGNMENTS, machine->name))
            deselected_node_check(machine, &node->node, &object->resource);
    }
}

/* One that a reset has already written off may be deleted at no cost. */
static bool machine_is_failed_and_down(const Machine *machine, unsigned resource) {
    const Object *object = resource_in_force(resource),
                 *assignment = store_get(COLLECTION_ASSIGNMENTS, machine->name);

    if (!machine->lost || !object || !assignment || object->resource.metadata.deleted ||
        machine->budget_uses[resource].rebooted_from == 0 || !assignment->assignment.status.node_uid)
        return false;

    LIST_FOREACH(place, assignment->assignment.spec.places) {
        const CompartmentStatus *compartment_status =
            SORTED_FIND(object->resource.status.compartments, place->compartment);

        if (streq(place->resource, object->name) && compartment_status &&
            place->batch >= compartment_status->batch.reset_id)
            return place->silent_at;
    }
    return false;
}

bool places_delete_dead_nodes(void) {
    bool any = false;

    FOR_MACHINES(machine) {
        bool lost[RESOURCES_MAX] = {}, dead = false;

        FOR_RESOURCES(r)
        dead |= lost[r] = machine_is_failed_and_down(machine, r);
        if (!dead)
            continue;

        any = true;
        user_retire_machine(machine);
        FOR_RESOURCES(r)
        machine->budget_uses[r].lost = lost[r];
    }
    return any;
}

void places_check_losses(void) {
    FOR_MACHINES(machine)
    FOR_RESOURCES(r) {
        /* Not promised: a restore can take back the last report of a host that never returns. */
        if (!machine->budget_uses[r].lost || world.was_restored)
            continue;

        const ResourceStatus *status = &resource_in_force(r)->resource.status;
        const Condition *failed = condition_find(&status->conditions, "NodesFailed");

        reached("a Node is deleted while it is down");
        if (streq(status->status, "complete") || !failed || !strstr(failed->message, machine->name))
            violation("a Node that is deleted while it is down has failed", "%s reads %s without %s",
                      resource_names[r], status->status, machine->name);
    }
}
