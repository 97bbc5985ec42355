/* A host: its power, the stage units that systemd runs on it, and logind. */
#include <stdio.h>

#include "tests/sim/world.h"

/* How long the node controller takes to miss a kubelet. */
#define NODE_GRACE SECONDS(40)

usec_t machine_clock(const Machine *machine) {
    return now() - machine->booted_at + USEC_PER_SEC + machine->decisions;
}

bool defect_applies(const Machine *machine, unsigned resource, unsigned package) {
    const Defect *defect = &world.defect;

    return defect->type != DEFECT_NONE && (defect->machines >> index_of(machine->name) & 1) &&
           defect->resource == resource && defect->package == package;
}

bool machine_has_defect(const Machine *machine, int type) {
    return (int) world.defect.type == type && (world.defect.machines >> index_of(machine->name) & 1);
}

static Account *unit_account(const Unit *unit) {
    return &unit->machine->ledgers[unit->resource].accounts[index_of(unit->package->name)];
}

static void unit_end(Unit *unit, Outcome outcome, const char *how) {
    trace(unit->machine->name, "%s %s", unit->shown.name, how);
    alarm_cancel(&unit->alarm);
    unit->shown.running = unit->shown.stopping = false;
    unit->result.outcome = outcome;
    agent_wake(unit->machine);
}

static void unit_cut_short(void *userdata) {
    Unit *unit = userdata;

    reached("a shutdown cuts a step short");
    unit_account(unit)->cut_short++;
    unit_end(unit, unit->machine->power == POWER_OFF ? OUTCOME_RUNNING : OUTCOME_CUT_SHORT, "is cut short");
}

static void unit_succeed(void *userdata) {
    unit_end(userdata, OUTCOME_SUCCEEDED, "succeeds");
    ledger_on_unit_success(userdata);
}

static void unit_fail(void *userdata) {
    Unit *unit = userdata;

    unit->failed = true;
    unit_account(unit)->failures++;
    unit->result.exit_code = 143;
    unit->result.message = (char *) "its step exited with 143";
    unit_end(unit, unit->shown.timed_out || unit->shown.ending ? OUTCOME_RUNNING : OUTCOME_FAILED, "fails");
}

static void unit_refute_waiver(void *userdata) {
    Unit *unit = userdata;
    Account *account = unit_account(unit);

    unit->result.refuted = true;
    account->owed.own = account->allowed.own = !unit->disowned;
    account->evidence.spared = NULL;
    unit_end(unit, OUTCOME_FAILED, "finds that the interrupt is needed");
}

/* The agent may have dropped the waiver since, which is always safe. */
static bool unit_runs_under_waiver(const Unit *unit) {
    const Progress *progress = record_find(&unit->machine->record, resource_names[unit->resource]);
    const Entry *entry = entry_list_find(&progress->entries, unit->package->name, unit->package->version);

    return unit->stage == STAGE_POST_INTERRUPT && entry && entry->waiver;
}

static void unit_kill(void *userdata) {
    ((Unit *) userdata)->shown.ending = (char *) "killed by SIGKILL";
    unit_fail(userdata);
}

static void unit_run_out_of_memory(void *userdata) {
    ((Unit *) userdata)->shown.out_of_memory = true;
    unit_kill(userdata);
}

static void unit_time_out(void *userdata) {
    Unit *unit = userdata;

    unit->shown.timed_out = true;
    unit_fail(unit);
}

static void unit_stop(void *userdata) {
    reached("a step is stopped");
    unit_end(userdata, OUTCOME_STOPPED, "is stopped");
}

static void unit_reboot(void *userdata) {
    Unit *unit = userdata;

    machine_shut_down(unit->machine);
}

static void machine_on_schedule(void *userdata) {
    machine_shut_down(userdata);
}

static void machine_change_id(Machine *machine, const char *how) {
    (void) snprintf(machine->machine_id, sizeof(machine->machine_id), "%s-%s%u", machine->name, how,
                    machine->boots);
}

/* What a step does to its host besides its work. */
static void unit_cause_side_effects(const Unit *unit) {
    Machine *machine = unit->machine;
    bool always = world.defect.type == DEFECT_SCHEDULES_REBOOT && world.defect.stage == unit->stage &&
                  defect_applies(machine, unit->resource, index_of(unit->package->name));

    if (now() >= machine->logind_down_until &&
        (always || fault_occurs(FAULT_STEP_SCHEDULES_REBOOT, machine->name))) {
        alarm_set(&machine->shutdown_alarm, draw_time(2000, 90000), machine_on_schedule, machine);
        machine->shutdown_at = EPOCH + machine->shutdown_alarm.at;

        /* Deleting a Node may free its place, while a step that was started for it still runs. */
        if (streq(unit->node_uid, machine->record.node_uid))
            machine->budget_uses[unit->resource].rebooted_from = machine->boots;
    }

    if (!fault_occurs(FAULT_STEP_CHANGES_MACHINE_ID, machine->name))
        return;
    if (one_in(2))
        machine_change_id(machine, "step");
    else
        machine->machine_id[0] = '\0';
}

static void unit_run(Unit *unit, const char *digest, usec_t timeout) {
    const Machine *machine = unit->machine;
    bool defective = defect_applies(machine, unit->resource, index_of(unit->package->name)) &&
                     world.defect.stage == unit->stage;
    usec_t duration = draw_time(20, 4000);
    Handler *end = unit_succeed;

    if (defective && world.defect.fixed_in > 0 && digest_push(digest) >= world.defect.fixed_in) {
        reached("a retry runs the fix that was pushed under the same tag");
        defective = false;
    }

    if ((defective && world.defect.type == DEFECT_FAILS) || fault_occurs(FAULT_STEP_FAILS, machine->name))
        end = unit_fail;
    else if ((defective && world.defect.type == DEFECT_REBOOTS) ||
             fault_occurs(FAULT_STEP_REBOOTS, machine->name))
        end = unit_reboot;
    else if (unit_runs_under_waiver(unit) && fault_occurs(FAULT_STAGES_NEED_INTERRUPT, machine->name))
        end = unit_refute_waiver;
    else if (fault_occurs(FAULT_STEP_KILLED, machine->name))
        end = unit_kill;
    else if (fault_occurs(FAULT_STEP_OUT_OF_MEMORY, machine->name))
        end = unit_run_out_of_memory;
    else if (fault_occurs(FAULT_STEP_HANGS, machine->name)) {
        end = unit_time_out;
        duration = timeout;
    }

    unit->shown.running = true;
    unit->shown.result = &unit->result;
    alarm_set(&unit->alarm, duration, end, unit);
}

static void unit_done(void *userdata) {
    free(((Unit *) userdata)->shown.name);
}

void machine_start_unit(Machine *machine, const Task *task, const Action *action) {
    Unit *unit = keep(sizeof(Unit), unit_done);
    unsigned resource = index_of(machine->record.grant->resource);

    *unit = (Unit){
        .machine = machine,
        .shown.name = xstrdup(task->attempt->unit),
        .result.exit_code = -1,
        .resource = resource,
        .package = revision_find(machine->ledgers[resource].told, task->package),
        .stage = task->attempt->stage,
    };
    (void) snprintf(unit->node_uid, sizeof(unit->node_uid), "%s", machine->record.node_uid);
    LIST_FOREACH(package, task->attempt->covers)
        unit->covers |= 1U << index_of(*package);

    if (machine_has_defect(machine, DEFECT_UNFIT) || fault_occurs(FAULT_UNIT_NOT_STARTED, machine->name)) {
        unit->shown.ending = (char *) "no room for a unit";
        machine->start_was_hindered = true;
    } else {
        trace(machine->name, "%s starts for %s", unit->shown.name, resource_names[resource]);
        ledger_on_unit_start(unit, &action->interrupt);
        unit_run(unit, task->digest, action->timeout);
        unit_cause_side_effects(unit);
    }
    *LIST_ADD(&machine->units) = unit;
}

Unit *machine_find_unit(const Machine *machine, const char *name) {
    LIST_FOREACH(unit, machine->units)
        if (streq((*unit)->shown.name, name))
            return *unit;
    return NULL;
}

/* The step may still end by itself before the stop takes effect. */
void machine_stop_unit(Machine *machine, const char *name) {
    Unit *unit = machine_find_unit(machine, name);
    usec_t delay = draw_time(10, 2000);

    if (streq(name, machine->check.shown.name))
        check_unit_stop(machine);
    if (!unit || !unit->shown.running)
        return;
    if (TAKE_AND_SET(unit->shown.stopping, true))
        return;
    if (delay < time_until(unit->alarm.at) || unit->alarm.handler == unit_time_out)
        alarm_set(&unit->alarm, delay, unit_stop, unit);
}

/* The running step ends as it would have. If it passes, it may not have been the last. */
void machine_pause_unit(Machine *machine, const char *name) {
    Unit *unit = machine_find_unit(machine, name);

    if (!unit || !unit->shown.running)
        return;
    if (TAKE_AND_SET(unit->paused, true))
        return;

    reached("a pause waits for a step");
    if (unit->alarm.handler == unit_succeed && one_in(2))
        alarm_set(&unit->alarm, time_until(unit->alarm.at), unit_stop, unit);
}

void machine_forget_unit(Machine *machine, const char *name) {
    if (streq(name, machine->check.shown.name))
        check_unit_forget(machine);
    LIST_FOREACH(unit, machine->units)
        if (streq((*unit)->shown.name, name)) {
            LIST_REMOVE(&machine->units, unit);
            return;
        }
}

Host machine_show(const Machine *machine) {
    bool no_logind = machine_has_defect(machine, DEFECT_NO_LOGIND);

    if (now() < machine->systemd_down_until)
        return (Host){ .systemd_error = (char *) "Connection timed out" };

    Host host = {
        .logind_error = no_logind || now() < machine->logind_down_until ? (char *) "Unit is masked" : NULL,
        .logind_absent = no_logind,
        .shutdown_at = machine->shutdown_at,
        .shutting_down = machine->power == POWER_SHUTTING_DOWN,
        .starting_unit = now() < machine->network_up_at ? (char *) "network-online.target" : NULL,
        .inhibitor = now() < machine->inhibited_until ? (char *) "a backup" : NULL,
        .reboot_refusal = (char *) machine->reboot_refusal,
    };

    LIST_FOREACH(unit, machine->units)
        *LIST_ADD(&host.units) = (*unit)->shown;
    if (machine->check.shown.name)
        *LIST_ADD(&host.units) = machine->check.shown;
    return host;
}

void machine_boot(void *userdata) {
    Machine *machine = userdata;

    (void) snprintf(machine->boot_id, sizeof(machine->boot_id), "boot%u-%s", ++machine->boots, machine->name);
    trace(machine->name, "is up in %s", machine->boot_id);
    world.last_activity = now();
    if (machine->forgetful)
        machine_reimage(machine);
    if (isempty(machine->machine_id))
        machine_change_id(machine, "boot");
    machine->power = POWER_ON;
    machine->booted_at = now();
    machine->reboot_refusal = NULL;
    machine->network_up_at = now() + draw_time(10, 1000);
    ledger_on_boot(machine);

    alarm_set(&machine->power_alarm, draw_time(10, 2000), agent_start, machine);

    usec_t delay =
        fault_occurs(FAULT_KUBELET_SLOW, machine->name) ? draw_time(10000, 300000) : draw_time(10, 3000);
    health_on_boot(machine);
    kubelet_report_after(machine, MAX(delay, time_until(machine->kubelet_down_until)));
}

void machine_cut_power(Machine *machine) {
    if (machine->power == POWER_OFF)
        return;

    trace(machine->name, "is off");
    machine->power = POWER_OFF;
    machine->shutdown_at = 0;
    alarm_cancel(&machine->shutdown_alarm);
    agent_stop(machine);
    kubelet_report_after(machine, NODE_GRACE);
    check_unit_on_shutdown(machine);

    /* The result is on the disk. What only systemd knew is gone. */
    LIST_FOREACH(item, machine->units) {
        Unit *unit = *item;

        if (unit->shown.running)
            unit_cut_short(unit);
        unit->shown.timed_out = unit->shown.out_of_memory = false;
        if (unit->failed && unit->result.outcome == OUTCOME_RUNNING) {
            unit->failed = false;
            unit_account(unit)->cut_short++;
        }
        unit->shown.ending = NULL;
    }

    machine->lost = machine->lost || fault_occurs(FAULT_BOOT_NEVER, machine->name);
    alarm_set(&machine->power_alarm,
              machine->lost                                  ? USEC_INFINITY
              : fault_occurs(FAULT_BOOT_SLOW, machine->name) ? draw_time(30000, 400000)
                                                             : draw_time(200, 5000),
              machine_boot, machine);
}

static void machine_halt(void *userdata) {
    machine_cut_power(userdata);
}

void machine_shut_down(Machine *machine) {
    if (machine->power != POWER_ON)
        return;

    trace(machine->name, "shuts down");
    machine->power = POWER_SHUTTING_DOWN;
    check_unit_on_shutdown(machine);
    LIST_FOREACH(unit, machine->units)
        if ((*unit)->shown.running)
            alarm_set(&(*unit)->alarm, draw_time(5, 500), unit_cut_short, *unit);

    alarm_set(&machine->power_alarm,
              fault_occurs(FAULT_SHUTDOWN_SLOW, machine->name) ? draw_time(5000, 200000)
                                                               : draw_time(10, 1000),
              machine_halt, machine);
    agent_wake(machine);
}

void machine_ask_reboot(Machine *machine, unsigned resource) {
    trace(machine->name, "logind is asked to reboot for %s", resource_names[resource]);
    ledger_on_reboot_request(machine, resource);

    machine->reboot_refusal = fault_occurs(FAULT_REBOOT_REFUSED, machine->name) ? "Access denied" : NULL;
    if (machine->reboot_refusal || fault_occurs(FAULT_REBOOT_IGNORED, machine->name)) {
        machine->reboot_was_hindered = true;
        return;
    }

    machine->budget_uses[resource].rebooted_from = machine->boots;
    machine_shut_down(machine);
}

void machine_wipe(Machine *machine) {
    health_forget_visit(machine);
    assert(machine->power == POWER_OFF);
    machine_change_id(machine, "disk");
    machine->disks++;
    machine->records_lost += !!machine->record.machine_id;
    record_done(&machine->record);
    codec_init(&record_codec, &machine->record);
    machine->units.n = 0;
    check_unit_forget(machine);
    FOR_RESOURCES(r)
    machine->ledgers[r] =
        (Ledger){ .resets = machine->ledgers[r].resets, .reruns = machine->ledgers[r].reruns };
}

void machine_reimage(Machine *machine) {
    const Object *node = machine_node(machine);

    /* Not promised: without the record, only the holds on the Node say whose cordon it is. */
    if (node && node->node.unschedulable && machine->foreign_cordon == node_has_hold(&node->node, NULL)) {
        machine->foreign_cordon = false;
        machine->cordon_forgotten = true;
    }
    machine_wipe(machine);
}

Machine *machine_add(void) {
    Machine *machine = &world.machines[world.n_machines];

    *machine = (Machine){ .name = { 'n', (char) ('0' + world.n_machines++) }, .zoned = one_in(3) };
    machine->control_plane = one_in(2);
    machine->prebuilt = one_in(2) || faults_include("host that was right");
    FOR_RESOURCES(r)
    machine->selected[r] = !one_in(8);
    machine_wipe(machine);
    alarm_set(&machine->power_alarm, 0, machine_boot, machine);
    return machine;
}
