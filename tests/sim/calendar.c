/* The promises about windows and freezes: no visit is admitted while they are closed, and none begins to
 * disrupt a node after the close, even with no coordinator. */
#include "common/plan/plan.h"
#include "tests/sim/world.h"

#define HOLDS "no disruptive visit begins outside a window or in a freeze"

static bool calendar_is_open(const CalendarIntent *calendar, bool zoned, bool drains, usec_t wall) {
    usec_t since_opening = (wall - calendar->window_minute * USEC_PER_MINUTE) % USEC_PER_HOUR;

    if (wall >= calendar->frozen_from && wall < calendar->frozen_until)
        return false;
    if (!drains || calendar->window_length == 0 || (calendar->windows_zone_only && !zoned))
        return true;
    return since_opening < calendar->window_length;
}

void calendar_on_write(const Write *write, const Cluster *cluster, usec_t wall) {
    const MaintenanceIntent *intent = maintenance_as_seen(cluster);
    const Grant *grant = write->spec ? write->spec->grant : NULL;

    if (!grant || !grant->revision || write->spec->serial == write->assignment->spec.serial)
        return;

    /* Only an admission gives a place to a node that has none. */
    const ResourceReport *report = report_find(&write->assignment->status, grant->resource);
    const Place *place = assignment_find_place(&write->assignment->spec, grant->resource);
    const Node *node = SORTED_FIND(cluster->nodes, write->name);
    if (place || (report && report->holds_place) || node_has_hold(node, NULL))
        return;

    if (intent->broken)
        violation("a bad policy opens no gate", "%s is granted work", write->name);

    /* A write is worked out a moment after the reconcile that decided it. */
    bool zoned = string_map_get(&node->metadata.labels, ZONE);
    if (node_awaits_runtime(node) || resource_is_urgent(grant->resource) ||
        calendar_is_open(&intent->calendar, zoned, !grant->no_drain, wall - SECONDS(1)))
        return;
    if (!calendar_is_open(&intent->calendar, zoned, !grant->no_drain, wall))
        violation(HOLDS, "%s is granted work at %s", write->name, timestamp_format(wall).text);
}

/* An edit takes time to arrive, and does not while no coordinator runs. */
static bool some_calendar_is_open(const Machine *machine, usec_t wall) {
    LIST_FOREACH(intent, world.maintenance_history)
        if (calendar_is_open(&intent->calendar, machine->zoned && !machine->was_relabelled, true, wall))
            return true;

    /* The first coordinator has seen a policy that is as old as the world. */
    const ObjectList *history = store_history(COLLECTION_MAINTENANCE);
    return history->n == 0 || history->items[0]->maintenance.metadata.created > EPOCH;
}

static bool machine_is_in_repair(const Machine *machine, const char *resource) {
    const Object *object = machine->agent.assignment_client.last_seen;
    const Place *place = object ? assignment_find_place(&object->assignment.spec, resource) : NULL;

    return place && place->repair;
}

void calendar_on_save(Machine *machine, const Record *former, const Decision *decision) {
    LIST_FOREACH(progress, machine->record.resources) {
        const Progress *old = record_find(former, progress->name);
        Ledger *ledger = &machine->ledgers[index_of(progress->name)];

        if (progress->holds_place && !(old && old->holds_place))
            ledger->disrupted = progress_has_attempt(progress);
    }

    LIST_FOREACH(event, decision->events)
        if (event->type == EVENT_PLACE_RETURNED) {
            const Progress *progress = record_find(&machine->record, event->resource);

            if (machine->ledgers[index_of(event->resource)].disrupted)
                violation("a disrupted node finishes", "%s gives its place in %s back", machine->name,
                          event->resource);
            if (!progress->missed_deadline)
                reached("a node gives its place back for a drain");
            else if (machine->was_draining)
                reached("a draining node gives its place back at the close");
            machine->was_draining = false;
        }
}

void calendar_on_decision(Machine *machine, const Facts *facts, const Decision *decision) {
    const Grant *grant = machine->record.grant;

    if (!grant || decision->needs.drain != DRAIN_EVICT)
        return;

    machine->was_draining = true;
    if (machine->ledgers[index_of(grant->resource)].disrupted ||
        machine_is_in_repair(machine, grant->resource))
        return;
    if (machine->was_tainted || resource_is_urgent(grant->resource) || world.clock_has_jumped ||
        some_calendar_is_open(machine, facts->wall))
        return;
    violation(HOLDS, "%s drains for %s at %s", machine->name, grant->resource,
              timestamp_format(facts->wall).text);
}

void calendar_on_action(Machine *machine, const Decision *decision) {
    const Grant *grant = machine->record.grant;

    if (!grant || decision->action.type == ACTION_NONE || decision->action.type == ACTION_START_CHECK)
        return;

    const Progress *progress = record_find(&machine->record, grant->resource);
    const Package *package = revision_find(&progress->revision, decision->action.package);
    _cleanup_(interrupt_done) Interrupt ahead =
        plan_interrupt(&progress->entries, package, grant->mode == GRANT_REMOVE);
    if (ahead.type != INTERRUPT_NONE || decision->action.interrupt.type != INTERRUPT_NONE)
        machine->ledgers[index_of(grant->resource)].disrupted = true;
}
