/* The promises about the fleet: the budget holds, and a stop admits nobody.
 *
 * A node is down for a resource while it has that resource's cordon, runs one of its stages, or is not Ready
 * after its reboot. Budgets change, and news of that takes time, so each grant is held to the budget that its
 * coordinator could see. Of the nodes that are down together, the one that was let in last must have fitted.
 */
#include "coordinator/core/batch.h"
#include "tests/sim/world.h"

unsigned compartment_index(const char *name) {
    return streq(name, COMPARTMENT_NEW) ? COMPARTMENT_INDEX_NEW : streq(name, ZONE);
}

static bool revision_interrupts(const Revision *revision) {
    LIST_FOREACH(package, revision->packages)
        if (package->interrupt.type != INTERRUPT_NONE || package->config_interrupts.n > 0)
            return true;
    return false;
}

static bool node_is_ignored(const Node *node) {
    return string_map_get(&node->metadata.labels, API_GROUP "/ignore");
}

Allowance allowance_from(const Cluster *cluster, const Resource *resource, unsigned compartment) {
    if (compartment == COMPARTMENT_INDEX_NEW)
        return (Allowance){ .compartment = compartment, .ceiling = MACHINES_MAX };

    const Policy *policy = SORTED_FIND(cluster->policies[resource->kind], strempty(resource->spec.policy));
    bool zoned = policy && policy->compartments.n > 0;
    const Budget *budget = !policy                ? &resource->spec.budget
                           : zoned && compartment ? &policy->compartments.items->budget
                                                  : &policy->fallback.budget;
    int nodes = 0;
    unsigned known = 0;

    LIST_FOREACH(node, cluster->nodes) {
        known |= 1U << index_of(node->metadata.name);
        nodes += string_map_get(&node->metadata.labels, resource->metadata.name) &&
                 compartment == (zoned && string_map_get(&node->metadata.labels, ZONE));
    }

    bool by_default = !resource->spec.policy && budget->count < 0 && budget->percent < 0 &&
                      revision_interrupts(&resource->revision);
    int percent = budget->percent >= 0 ? budget->percent : by_default ? 10 : 100;
    int ceiling = budget->count >= 0 ? budget->count : nodes * percent / 100;
    return (Allowance){
        .number = world.allowances,
        .compartment = compartment,
        .ceiling = (unsigned) MAX(ceiling, 1),
        .percent = budget->count >= 0 ? BUDGET_UNSET : percent,
        .known = known,
    };
}

static Allowance allowance_issue(const Allowance *allowances, const char *compartment) {
    Allowance allowance = allowances[compartment_index(compartment)];

    allowance.number = ++world.allowances;
    return allowance;
}

static bool compartment_is_stopped(const Object *object, unsigned compartment) {
    if (object && !object->gone)
        LIST_FOREACH(compartment_status, object->resource.status.compartments)
            if (compartment_index(compartment_status->name) == compartment &&
                compartment_status->state.should_stop)
                return true;
    return false;
}

/* A NodeWright's first status takes over those of the Skyhook that it replaces. */
static const Admission *admission_find(const Resource *resource, const char *node) {
    const Object *skyhook = store_get(COLLECTION_SKYHOOKS, resource->metadata.name);

    if (skyhook && !resource->status.rollout.first_seen)
        resource = &skyhook->resource;
    return SORTED_FIND(resource->status.rollout.admissions, node);
}

static void newness_check(const Machine *machine) {
    reached("a tainted node is let in past the default budget");
    if (!machine->was_tainted)
        violation("the budget holds", "%s is let in as new, and has never had the taint", machine->name);
}

void budget_on_admissions(const Resource *resource, const ResourceStatus *next, const Allowance *allowances,
                          const OrderView *view) {
    LIST_FOREACH(admission, next->rollout.admissions) {
        const Admission *known = admission_find(resource, admission->node);
        const CompartmentStatus *compartment_status = SORTED_FIND(next->compartments, admission->compartment);
        BudgetUse *budget_use =
            &world.machines[index_of(admission->node)].budget_uses[index_of(resource->metadata.name)];
        const Object *assignment = store_get(COLLECTION_ASSIGNMENTS, admission->node);

        /* Only one that is new and can yield a grant lets a node in. */
        if ((known && codec_equal(&admission_codec, known, admission)) || !assignment ||
            !streq(assignment->assignment.uid, admission->assignment_uid) ||
            assignment->assignment.spec.serial != admission->serial)
            continue;
        if (compartment_status->state.should_stop)
            violation("a stop admits nobody", "%s is admitted to %s", admission->node,
                      resource->metadata.name);
        order_on_admission(resource, next, admission, view);

        /* Not promised: a leader that has yet to see a Skyhook's successor knows nothing of its stops. */
        if (resource->kind == KIND_SKYHOOK && store_get(COLLECTION_NODEWRIGHTS, resource->metadata.name))
            ARRAY_FOREACH(let_in, world.let_in[index_of(resource->metadata.name)])
                *let_in |= 1U << index_of(admission->node);
        if (compartment_index(admission->compartment) == COMPARTMENT_INDEX_NEW)
            newness_check(&world.machines[index_of(admission->node)]);
        budget_use->admitted = allowance_issue(allowances, admission->compartment);
        budget_use->admitted_serial = admission->serial;
    }
}

static bool spec_has_place(const AssignmentSpec *spec, const char *resource) {
    LIST_FOREACH(place, spec->places)
        if (streq(place->resource, resource) && !place->settled)
            return true;
    return false;
}

static bool machine_is_let_in(Machine *machine, const char *resource) {
    const Object *node = machine_node(machine),
                 *assignment = store_get(COLLECTION_ASSIGNMENTS, machine->name);
    const Progress *progress = record_find(&machine->record, resource);

    return (assignment && spec_has_place(&assignment->assignment.spec, resource)) ||
           machine->budget_uses[index_of(resource)].admitted.number > 0 ||
           (progress && progress->holds_place) || (node && node_has_hold(&node->node, resource));
}

static unsigned cordon_bit(const Node *node, const char *resource) {
    return (unsigned) (node->unschedulable && node_has_hold(node, resource)) << index_of(node->metadata.name);
}

static unsigned grant_bit(const Assignment *assignment) {
    bool idle = assignment->status.finished && assignment->status.serial >= assignment->spec.serial;

    return (unsigned) !idle << (MACHINES_MAX + index_of(assignment->name));
}

/* Which nodes have the resource's cordon, and which an unfinished grant. */
unsigned activity_from(const Cluster *cluster, const char *resource) {
    unsigned bits = 0;

    LIST_FOREACH(node, cluster->nodes)
        bits |= cordon_bit(node, resource);
    LIST_FOREACH(cached, cluster->assignments)
        bits |= grant_bit(&cached->assignment);
    return bits;
}

static unsigned activity_now(const char *resource) {
    unsigned bits = 0;

    LIST_FOREACH(object, *store_list(COLLECTION_NODES))
        bits |= cordon_bit(&(*object)->node, resource);
    LIST_FOREACH(object, *store_list(COLLECTION_ASSIGNMENTS))
        bits |= grant_bit(&(*object)->assignment);
    return bits;
}

static unsigned holders_count(const char *resource, unsigned compartment) {
    unsigned n = 0;

    FOR_MACHINES(machine) {
        const Progress *progress = record_find(&machine->record, resource);

        n += machine_is_let_in(machine, resource) &&
             (!progress || !progress->compartment || compartment_index(progress->compartment) == compartment);
    }
    return n;
}

/* The same percentage comes to less for a leader that has yet to see a Node, though nothing was lowered. */
static bool ceiling_misses_a_node(const Allowance *seen, const Allowance *admitted) {
    if (seen->percent == BUDGET_UNSET || seen->percent != admitted->percent)
        return false;

    FOR_MACHINES(machine)
    if (((admitted->known & ~seen->known) >> index_of(machine->name) & 1) && machine_node(machine))
        return true;
    return false;
}

/* An agent reports a reboot that a step has scheduled only while it has a grant, and so not after a pause. */
static bool some_reboot_is_unreported(const char *resource) {
    FOR_MACHINES(machine)
    if (machine->shutdown_at && !machine->record.grant &&
        machine->budget_uses[index_of(resource)].rebooted_from > 0)
        return true;
    return false;
}

Allowance budget_on_grant(const Assignment *assignment, const Grant *grant, const Allowance *allowances,
                          unsigned activity_seen) {
    BudgetUse *budget_use =
        &world.machines[index_of(assignment->name)].budget_uses[index_of(grant->resource)];
    Allowance admitted = TAKE_STRUCT(budget_use->admitted);

    if (admitted.number > 0 && budget_use->admitted_serial == assignment->spec.serial) {
        const Allowance *seen = &allowances[compartment_index(grant->compartment)];

        /* An admission must still fit when it is used. But a grant that arrives late may be older than the
         * admission, if the status was wiped meanwhile, and then its ceiling is out of date. */
        if (seen->number >= admitted.number && !ceiling_misses_a_node(seen, &admitted))
            admitted.ceiling = seen->ceiling;
        return admitted;
    }

    /* Not promised: where those let in outnumber the ceiling, as after it was lowered, work under way goes
     * on, and the others take turns only by the cordons and grants that the coordinator has seen. */
    Allowance allowance = allowance_issue(allowances, grant->compartment);
    if (holders_count(grant->resource, allowance.compartment) > allowance.ceiling) {
        allowance.excused = budget_use->down.number > 0 || activity_seen != activity_now(grant->resource) ||
                            some_reboot_is_unreported(grant->resource);
        if (!allowance.excused && grant->mode == GRANT_RUN)
            reached("a holder takes its turn under a lower ceiling");
    }
    return allowance;
}

/* A change of labels counts from when a coordinator sees it, and so until it sees the next. */
static bool node_seems_ignored(const Node *node) {
    ARRAY_FOREACH(coordinator, world.coordinators) {
        const Node *seen = SORTED_FIND(coordinator->cache.cluster.nodes, node->metadata.name);

        if (seen && node_is_ignored(seen))
            return true;
    }
    return node_is_ignored(node);
}

static bool machine_is_down(Machine *machine, const Node *node, unsigned resource) {
    BudgetUse *budget_use = &machine->budget_uses[resource];

    if (budget_use->rebooted_from > 0 && node->ready &&
        strtoul(node->boot_id + strlen("boot"), NULL, 10) > budget_use->rebooted_from)
        budget_use->rebooted_from = 0;

    LIST_FOREACH(unit, machine->units)
        if ((*unit)->shown.running && (*unit)->resource == resource &&
            streq((*unit)->node_uid, node->metadata.uid))
            return true;
    return budget_use->rebooted_from > 0 ||
           (node->unschedulable && node_has_hold(node, resource_names[resource]));
}

static bool place_is_known(const Machine *machine, const char *resource) {
    const Object *object = store_get(COLLECTION_ASSIGNMENTS, machine->name);

    ARRAY_FOREACH(coordinator, world.coordinators) {
        const CachedAssignment *seen = SORTED_FIND(coordinator->cache.cluster.assignments, machine->name);

        if (coordinator->watches[COLLECTION_ASSIGNMENTS].synced &&
            !(seen && spec_has_place(&seen->assignment.spec, resource)))
            return false;
    }
    return object && spec_has_place(&object->assignment.spec, resource);
}

/* Not promised: a status that is wiped, or deleted with its resource, is the only word of the nodes whose
 * grants have yet to be written, or to come back through the watch, or whose assignments are deleted too. */
static void budget_forget(const char *resource) {
    FOR_MACHINES(machine) {
        BudgetUse *budget_use = &machine->budget_uses[index_of(resource)];

        if (budget_use->admitted.number > 0 || !place_is_known(machine, resource))
            budget_use->forgotten = world.allowances;
    }
}

/* Ignoring a node frees its place once its agent has been told to stop, though one that does not answer may
 * be about to act on its grant. */
static void ignored_grant_forget(Machine *machine) {
    const Object *node = machine_node(machine), *object = store_get(COLLECTION_ASSIGNMENTS, machine->name);

    if (!node || !object || !node_seems_ignored(&node->node))
        return;

    const Grant *grant = object->assignment.spec.grant;
    LIST_FOREACH(place, object->assignment.spec.places) {
        BudgetUse *budget_use = &machine->budget_uses[index_of(place->resource)];

        if (place->silent_at || (grant && grant->mode != GRANT_RUN))
            budget_use->forgotten =
                MAX(budget_use->forgotten, MAX(object->allowance.number, budget_use->granted.number));
    }
}

void budget_on_stored(const Object *former, const Object *object) {
    if (collection_is_by_node(object->collection))
        ignored_grant_forget(&world.machines[index_of(object->name)]);

    /* Deleting a Node may free its place. places.c has the case in which it must not. */
    if (object->collection == COLLECTION_NODES && object->gone) {
        Machine *machine = &world.machines[index_of(object->name)];

        machine->was_deleted = true;
        memset(machine->budget_uses, 0, sizeof(machine->budget_uses));
    }
    if (object->collection == COLLECTION_ASSIGNMENTS && object->gone)
        FOR_RESOURCES(r)
    if (!resource_in_force(r) || !resource_in_force(r)->resource.status.rollout.first_seen)
        world.machines[index_of(object->name)].budget_uses[r].forgotten = world.allowances;
    if (object->collection >= COLLECTION_POLICIES)
        return;

    if (former && former->resource.status.rollout.first_seen && !object->resource.status.rollout.first_seen)
        budget_forget(object->name);

    for (unsigned i = 0; i < ALL_COMPARTMENTS_MAX; i++) {
        unsigned *let_in = &world.let_in[index_of(object->name)][i];

        if (!compartment_is_stopped(object, i) || compartment_is_stopped(former, i))
            continue;

        reached("a compartment stops");
        *let_in = 0;
        FOR_MACHINES(machine)
        *let_in |= (unsigned) machine_is_let_in(machine, object->name) << index_of(machine->name);
    }
}

static bool budget_use_counts(const BudgetUse *budget_use) {
    return budget_use->down.number > budget_use->forgotten && !budget_use->down.excused &&
           !budget_use->written_off;
}

static void newcomer_check(Machine *newcomer, unsigned resource) {
    Allowance last = newcomer->budget_uses[resource].down;
    _cleanup_free_ char *names = NULL;
    unsigned down = 0;

    /* Not promised: a restore takes back the admissions, and any stop. */
    if (!budget_use_counts(&newcomer->budget_uses[resource]) || world.was_restored)
        return;

    /* Not promised: under a lowered ceiling, the cordon of a grant that has been stopped may arrive late. */
    if (!newcomer->record.grant && holders_count(resource_names[resource], last.compartment) > last.ceiling) {
        newcomer->budget_uses[resource].down.excused = true;
        return;
    }

    if (compartment_is_stopped(resource_in_force(resource), last.compartment) &&
        !(world.let_in[resource][last.compartment] >> index_of(newcomer->name) & 1))
        violation("a stop admits nobody", "%s goes down for %s", newcomer->name, resource_names[resource]);

    FOR_MACHINES(machine) {
        const BudgetUse *budget_use = &machine->budget_uses[resource];

        if (!budget_use_counts(budget_use) || budget_use->down.compartment != last.compartment)
            continue;
        down++;
        string_append(&names, " %s", machine->name);
        if (budget_use->down.number > last.number)
            last = budget_use->down;
    }

    if (down > last.ceiling)
        violation("the budget holds", "%s may have %u down, and has%s", resource_names[resource],
                  last.ceiling, names);
    else if (down == last.ceiling && down > 1)
        reached("several nodes are down, and fill the budget");
}

void budget_check(void) {
    FOR_MACHINES(machine) {
        const Object *node = machine_node(machine);

        for (unsigned r = 0; node && r < world.n_resources; r++) {
            BudgetUse *budget_use = &machine->budget_uses[r];
            bool down = machine_is_down(machine, &node->node, r);

            /* Ignoring a node may free its place, and then it is no longer the budget's until it is back. It
             * is not back while it has a cordon or its hold, unless it has had a new grant. */
            if (budget_use->written_off && budget_use->down.number == budget_use->granted.number)
                down = down || node->node.unschedulable || node_has_hold(&node->node, resource_names[r]);
            budget_use->written_off = down && (budget_use->written_off || node_seems_ignored(&node->node));
            if (!down)
                budget_use->down = (Allowance){};
            else if (budget_use->down.number == 0 && budget_use->granted.number > 0) {
                budget_use->down = budget_use->granted;
                newcomer_check(machine, r);
            }
        }
    }
}
