/* The promise about limits: no node is let in for a drain that would take one past its bound.
 *
 * It is checked when such a grant is stored, in two ways. By what its coordinator could see, there was room
 * beside the nodes that are down. And by the store, there is room beside the other visits, whoever let them
 * in and whatever this coordinator knew of them. */
#include "tests/sim/world.h"

#define HOLDS "no limit is passed by an admission"

static bool spec_has_draining_place(const AssignmentSpec *spec) {
    LIST_FOREACH(place, spec->places)
        if (!place->settled && !place->no_drain)
            return true;
    return false;
}

static unsigned bound_of(const Budget *most, unsigned nodes) {
    return (unsigned) MAX(most->count > 0 ? most->count : (int) nodes * most->percent / 100, 1);
}

static unsigned bits(unsigned set) {
    return (unsigned) __builtin_popcount(set);
}

LimitView limit_view_from(const Cluster *cluster, const char *name) {
    const LimitIntent *limit = &maintenance_as_seen(cluster)->limit;
    LimitView view = { .generation = cluster->maintenance.metadata.generation };
    unsigned zoned = 0, own = 1U << index_of(name);

    LIST_FOREACH(node, cluster->nodes) {
        unsigned bit = 1U << index_of(node->metadata.name);
        bool in_zone = string_map_get(&node->metadata.labels, ZONE);

        zoned |= in_zone ? bit : 0;
        view.unready |= node->ready ? 0 : bit;
        view.cordoned |= node->unschedulable ? bit : 0;
        view.control_plane |= string_map_get(&node->metadata.labels, CONTROL_PLANE) ? bit : 0;
        view.tainted |= node_awaits_runtime(node) ? bit : 0;
        view.selected |= limit->present && (in_zone || !limit->zone_only) ? bit : 0;
    }

    view.domain = view.selected;
    if (limit->by_zone)
        view.domain &= zoned & own ? zoned : ~zoned;
    view.one_domain = limit->one_domain;
    view.bound = bound_of(&limit->most, bits(view.domain));
    return view;
}

static void control_plane_check(const Machine *machine, const LimitView *view) {
    unsigned own = 1U << index_of(machine->name);

    if (!(view->control_plane & own) || (view->unready & own))
        return;
    if (view->control_plane & view->unready)
        violation("the control plane goes one at a time", "%s is let in while another is not Ready",
                  machine->name);

    FOR_MACHINES(other) {
        unsigned bit = 1U << index_of(other->name);

        if (other != machine && other->control_plane && other->visit.counts &&
            !(other->visit.view.unready & bit))
            violation("the control plane goes one at a time", "%s is let in beside %s", machine->name,
                      other->name);
    }
}

/* Whether a tainted node is new is for the coordinator to say, so neither check counts one. */
static bool view_costs_room(const LimitView *view, unsigned bit) {
    return (view->selected & bit) && !((view->tainted | view->unready | view->cordoned) & bit);
}

static void room_check(const Machine *machine, const LimitView *view, unsigned unavailable, unsigned bound) {
    unsigned in_domain = bits(unavailable & view->domain);

    if (in_domain >= bound)
        violation(HOLDS, "%s is let in beside %u of %u (set %x)", machine->name, in_domain, bound,
                  unavailable);
    if (view->one_domain && (unavailable & view->selected & ~view->domain))
        violation(HOLDS, "%s is let in while another domain has set %x", machine->name, unavailable);
    if (in_domain + 1 == bound && in_domain > 0)
        reached("several nodes fill a limit");
}

static void limit_check(const Machine *machine, const LimitView *view) {
    unsigned own = 1U << index_of(machine->name), visited = 0, bound = view->bound;

    if (!view_costs_room(view, own))
        return;

    FOR_MACHINES(other) {
        const LimitView *its = &other->visit.view;
        unsigned bit = 1U << index_of(other->name);

        if (other == machine || !other->visit.counts || !view_costs_room(its, bit))
            continue;

        /* An edit of the policy or of a node's labels counts from when a coordinator sees it. */
        bool same_sides = !(its->domain & own) == !(view->domain & bit) && (its->selected & own);
        if (its->generation != view->generation || !same_sides ||
            ((its->tainted & own) | (view->tainted & bit)))
            continue;
        visited |= bit;
        bound = MAX(bound, its->bound);
    }

    reached("a node is let in under a limit");
    room_check(machine, view, (view->unready | view->cordoned) & ~view->tainted, view->bound);
    room_check(machine, view, visited, bound);
}

void limits_on_update(const Assignment *stored, const AssignmentSpec *next, const LimitView *view) {
    Machine *machine = &world.machines[index_of(stored->name)];
    const Grant *grant = next->serial != stored->spec.serial ? next->grant : NULL;
    bool drains = grant && grant->revision && !grant->no_drain && !grant->deselected &&
                  (grant->mode == GRANT_RUN || grant->mode == GRANT_REMOVE);

    if (!spec_has_draining_place(next))
        machine->visit.counts = false;
    if (!drains || spec_has_draining_place(&stored->spec))
        return;

    if (!spec_has_draining_place(next))
        violation(HOLDS, "%s may be drained, and has no place that says so", machine->name);

    /* Not promised: a restore takes back the permits. */
    if (!world.was_restored) {
        control_plane_check(machine, view);
        limit_check(machine, view);
    }
    machine->visit = (Disruption){ .counts = true, *view };
}

void limits_on_stored(const Object *object) {
    if (!collection_is_by_node(object->collection) || !object->gone)
        return;

    /* budget.c has what must hold of a place whose record is gone. */
    world.machines[index_of(object->name)].visit.counts = false;
}

void limits_on_decision(const Machine *machine, const Decision *decision) {
    const Grant *grant = machine->record.grant;

    if (grant && grant->no_drain && decision->needs.drain == DRAIN_EVICT)
        violation(HOLDS, "%s drains under a grant that does not allow it", machine->name);
}

/* A limit that is really full may hold a node for good, and that node its batch. */
bool resource_waits_for_limit(const Resource *resource) {
    const Condition *condition = condition_find(&resource->status.conditions, "Waiting");

    if (!condition)
        return false;

    const char *fillers = strstr(condition->message, "is filled by");
    FOR_MACHINES(machine) {
        const Object *node = machine_node(machine),
                     *object = store_get(COLLECTION_ASSIGNMENTS, machine->name);

        if (!node || !fillers || !strstr(fillers, machine->name))
            continue;
        if (!node->node.ready || (node->node.unschedulable && !node_has_hold(&node->node, NULL)))
            return true;
        if (object)
            LIST_FOREACH(place, object->assignment.spec.places)
                if (place->failure || machine->lost)
                    return true;
    }
    return false;
}
