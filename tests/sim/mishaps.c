/* What happens to machines, daemons and the network through nobody's wish. */
#include "tests/sim/strikes.h"

static usec_t a_while_from_now(void) {
    return now() + draw_time(500, 200000);
}

static bool power_cut(Machine *machine, unsigned resource) {
    if (machine->power == POWER_OFF)
        return false;

    machine_cut_power(machine);
    return true;
}

static bool foreign_reboot(Machine *machine, unsigned resource) {
    if (machine->power != POWER_ON)
        return false;

    machine_shut_down(machine);
    return true;
}

static bool agent_killed(Machine *machine, unsigned resource) {
    if (!machine->agent.running)
        return false;

    agent_crash(machine);
    return true;
}

static bool disk_full(Machine *machine, unsigned resource) {
    machine->disk_full_until = a_while_from_now();
    return true;
}

/* An agent reads its record only when it starts. */
static bool record_unreadable(Machine *machine, unsigned resource) {
    if (!agent_killed(machine, resource))
        return false;

    machine->record_unreadable_until = a_while_from_now();
    return true;
}

static bool host_forgets(Machine *machine, unsigned resource) {
    return !TAKE_AND_SET(machine->forgetful, true);
}

static bool systemd_down(Machine *machine, unsigned resource) {
    machine->systemd_down_until = a_while_from_now();
    agent_wake(machine);
    return true;
}

/* Not promised: only logind knows of a scheduled shutdown. */
static bool logind_down(Machine *machine, unsigned resource) {
    if (machine->shutdown_at > 0)
        return false;

    machine->logind_down_until = a_while_from_now();
    machine->reboot_was_hindered = true;
    return true;
}

static bool reboot_inhibited(Machine *machine, unsigned resource) {
    machine->inhibited_until = a_while_from_now();
    machine->reboot_was_hindered = true;
    return true;
}

static void clock_is_set(void *offset) {
    *(usec_t *) offset = 0;
    ARRAY_FOREACH(coordinator, world.coordinators)
        if (coordinator->leading)
            coordinator_wake(coordinator);
}

static bool clock_jumps(Machine *machine, unsigned resource) {
    usec_t *offset = one_in(2) ? &machine->wall_offset : &world.coordinators[0].wall_offset;
    usec_t jump = draw_time(1000, 10000000);

    *offset += one_in(2) ? jump : -jump;
    world.clock_has_jumped = true;

    /* A host whose clock stays ahead would be offered work in every window, for ever. */
    if (faults_include("window") || faults_include("freeze") || maintenance_has_had_windows() ||
        world.maintenance.calendar.frozen_until)
        after(draw_time(1000, 1000000), clock_is_set, offset);
    return true;
}

static void agents_wake(void *userdata) {
    FOR_MACHINES(machine)
    agent_wake(machine);
}

static void connection_fails_for(usec_t *until, usec_t duration) {
    *until = now() + duration;
    after(duration, agents_wake, NULL);
    agents_wake(NULL);
}

static bool connection_fails(usec_t *until) {
    connection_fails_for(until, time_until(a_while_from_now()));
    return true;
}

static bool node_cut_off(Machine *machine, unsigned resource) {
    return connection_fails(&machine->agent.client.cut_off_until);
}

void mishaps_on_stored(const Object *former, const Object *object) {
    if (object->collection != COLLECTION_ASSIGNMENTS || !former || object->gone)
        return;

    const AssignmentSpec *spec = &object->assignment.spec;
    if (!spec->grant || spec->serial <= former->assignment.spec.serial)
        return;

    Machine *machine = &world.machines[index_of(object->name)];
    if (!fault_occurs(FAULT_CUT_OFF_AT_GRANT, machine->name))
        return;

    /* Mostly for longer than the offer stands. */
    connection_fails_for(&machine->agent.client.cut_off_until, draw_time(25000, 200000));
}

static bool coordinator_cut_off(Machine *machine, unsigned resource) {
    return connection_fails(&world.coordinators[0].client.cut_off_until);
}

static bool api_server_down(Machine *machine, unsigned resource) {
    return connection_fails(&world.api_down_until);
}

static bool registry_down(Machine *machine, unsigned resource) {
    world.registry_down_until = a_while_from_now();
    return true;
}

static bool secret_missing(Machine *machine, unsigned resource) {
    world.secret_missing_until = a_while_from_now();
    coordinators_on_secret(NULL);
    after(time_until(world.secret_missing_until), coordinators_on_secret, NULL);
    return true;
}

static bool tag_moves(Machine *machine, unsigned resource) {
    world.repositories[one_in(2) ? 0 : draw(PACKAGES_MAX)].pushes++;
    return true;
}

static bool tag_moves_and_drops(Machine *machine, unsigned resource) {
    Repository *repository = &world.repositories[one_in(2) ? 0 : draw(PACKAGES_MAX)];

    repository->oldest_kept = ++repository->pushes;
    return true;
}

/* Only its report is that of an old agent, so it gets one only while it has no work. */
static bool agent_is_old(Machine *machine, unsigned resource) {
    if (machine->record.grant)
        return false;

    machine->had_old_agent = true;
    machine->old_agent_until = a_while_from_now();
    agent_wake(machine);
    after(time_until(machine->old_agent_until), agents_wake, NULL);
    return true;
}

static bool coordinator_killed(Machine *machine, unsigned resource) {
    if (!world.coordinators[0].leading)
        return false;

    coordinator_crash(&world.coordinators[0]);
    return true;
}

static bool two_leaders(Machine *machine, unsigned resource) {
    Coordinator *rival = &world.coordinators[1];

    if (rival->leading)
        return false;

    world.had_two_leaders = true;
    coordinator_lead(rival);
    alarm_set(&rival->term, draw_time(2000, 120000), coordinator_stop, rival);
    return true;
}

/* The rival still sees the resources, and so the admission of a node that it does not know. */
static bool node_joins_unseen(Machine *machine, unsigned resource) {
    Coordinator *rival = &world.coordinators[1];

    if (world.n_machines == MACHINES_MAX || !two_leaders(machine, resource))
        return false;

    usec_t duration = draw_time(60000, 240000);
    alarm_set(&rival->term, duration, coordinator_stop, rival);
    rival->watches[COLLECTION_NODES].stalled_until = now() + duration;
    if (one_in(4))
        rival->watches[COLLECTION_ASSIGNMENTS].stalled_until = now() + duration;
    machine_add();
    return true;
}

static bool defect_appears(Machine *machine, unsigned resource, int type) {
    static const Stage stages[] = { STAGE_APPLY,     STAGE_CONFIG,         STAGE_CONFIG,   STAGE_UPGRADE,
                                    STAGE_INTERRUPT, STAGE_POST_INTERRUPT, STAGE_UNINSTALL };
    Defect *defect = &world.defect;

    if (defect->type != DEFECT_NONE)
        return false;

    *defect = (Defect){ type, .resource = resource };
    defect->machines = draw(1U << MACHINES_MAX) | 1U << index_of(machine->name);
    defect->package = one_in(2) ? 0 : draw(PACKAGES_MAX);
    defect->stage = stages[draw(ELEMENTSOF(stages))];
    return true;
}

static bool step_always_fails(Machine *machine, unsigned resource) {
    return defect_appears(machine, resource, DEFECT_FAILS);
}

static bool step_always_reboots(Machine *machine, unsigned resource) {
    return defect_appears(machine, resource, DEFECT_REBOOTS);
}

static bool step_always_schedules_reboot(Machine *machine, unsigned resource) {
    return defect_appears(machine, resource, DEFECT_SCHEDULES_REBOOT);
}

static bool image_invalid(Machine *machine, unsigned resource) {
    return defect_appears(machine, resource, DEFECT_BAD_IMAGE);
}

static bool image_missing(Machine *machine, unsigned resource) {
    return defect_appears(machine, resource, DEFECT_NO_IMAGE);
}

static bool package_invalid(Machine *machine, unsigned resource) {
    return defect_appears(machine, resource, DEFECT_BAD_PACKAGE);
}

static bool value_invalid(Machine *machine, unsigned resource) {
    return defect_appears(machine, resource, DEFECT_BAD_VALUE);
}

static bool logind_missing(Machine *machine, unsigned resource) {
    return defect_appears(machine, resource, DEFECT_NO_LOGIND);
}

static bool host_unfit(Machine *machine, unsigned resource) {
    return defect_appears(machine, resource, DEFECT_UNFIT);
}

const Strike mishaps[] = {
    { "a power cut", power_cut },
    { "someone else reboots a host", foreign_reboot },
    { "an agent is killed", agent_killed },
    { "a disk is full", disk_full },
    { "a record cannot be read", record_unreadable },
    { "a host forgets everything at each boot", host_forgets },
    { "systemd does not answer", systemd_down },
    { "logind does not answer", logind_down },
    { "a reboot is inhibited", reboot_inhibited },
    { "a wall clock jumps", clock_jumps },
    { "a node is cut off", node_cut_off },
    { "the coordinator is cut off", coordinator_cut_off },
    { "the API server is down", api_server_down },
    { "etcd is restored", etcd_restored },
    { "the registry is down", registry_down },
    { "a tag moves", tag_moves },
    { "the registry drops the image that a tag has left", tag_moves_and_drops },
    { "an agent is too old for a while", agent_is_old },
    { "a Secret is missing", secret_missing },
    { "the coordinator is killed", coordinator_killed },
    { "two coordinators lead", two_leaders },
    { "a node joins while the watches of one of two leaders stall", node_joins_unseen },
    { "a step fails every time", step_always_fails },
    { "a step reboots every time", step_always_reboots },
    { "each run of a step schedules a reboot", step_always_schedules_reboot },
    { "an image is invalid", image_invalid },
    { "an image is not found", image_missing },
    { "a package is invalid", package_invalid },
    { "a value is invalid", value_invalid },
    { "a host has no logind", logind_missing },
    { "a host can start no stage", host_unfit },
    { "a node is quarantined", health_quarantine },
    {},
};
