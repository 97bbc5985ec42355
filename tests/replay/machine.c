/* A host for the agent's real loop. Its stages take no time, and its reboot is the whole visit. */
#include "tests/replay/cores.h"

/* No agent is ever silent here, so none need send heartbeats. */
static const Limits limits = { .retry_delay = USEC_PER_MINUTE, .silence = 10000 * 24 * USEC_PER_HOUR };

static void machine_observe(void *userdata, Facts *facts) {
    const Machine *machine = userdata;

    facts->now = fleet.now;
    facts->wall = EPOCH + fleet.now;
    facts->limits = &limits;
    facts->machine_id = machine->node->name;
    facts->boot_id = machine->boot_id;
    facts->assignment = machine->assignment_object ? &machine->assignment : NULL;
}

static int machine_load(void *userdata, Record *ret, Error *err) {
    *ret = (Record){ .format = RECORD_FORMAT };
    return 0;
}

static int machine_save(void *userdata, const Record *record, const Decision *decision, Error *err) {
    return 0;
}

static void machine_start_attempt(void *userdata, const Progress *progress, const Task *task,
                                  const Action *action) {
    Machine *machine = userdata;
    StageUnit *unit = host_ensure_unit(&machine->host, task->attempt->unit);

    unit->result = NEW(JobResult);
    unit->result->outcome = OUTCOME_SUCCEEDED;
    machine->wake_at = fleet.now;
}

static void machine_reboot(void *userdata, const Progress *progress, const Task *task) {
    Machine *machine = userdata;

    fleet_begin_visit(machine->node);
    machine->boots_at = fleet.now + VISIT;
}

static void machine_ignore_stop(void *userdata, const char *name) {
}

static void machine_forget_unit(void *userdata, const char *name) {
    Machine *machine = userdata;
    StageUnit *unit = host_ensure_unit(&machine->host, name);

    stage_unit_done(unit);
    LIST_REMOVE(&machine->host.units, unit);
}

static void machine_report(void *userdata, const Report *report, bool urgent, bool alive) {
    server_store_report(userdata, report);
}

static void machine_wait(void *userdata, const Record *record, const Facts *facts, const Decision *decision) {
    Machine *machine = userdata;

    machine->wake_at = MIN(machine->wake_at, decision->wake_at);
}

static const StepOps ops = {
    .observe = machine_observe,
    .load = machine_load,
    .save = machine_save,
    .start_attempt = machine_start_attempt,
    .reboot = machine_reboot,
    .stop_unit = machine_ignore_stop,
    .pause_unit = machine_ignore_stop,
    .forget_unit = machine_forget_unit,
    .report = machine_report,
    .wait = machine_wait,
};

void machine_init(Machine *machine, FleetNode *node) {
    *machine = (Machine){
        .node = node,
        .object = must(json_object()),
        .loop = { &ops, machine, { &replay_job_table, machine } },
        .boot_id = "old",
    };
}

static void machine_boot(Machine *machine) {
    machine->boots_at = 0;
    (void) snprintf(machine->boot_id, sizeof(machine->boot_id), "new");
    jobs_done(&machine->loop.jobs);
    server_patch_node(machine,
                      must(json_pack("{s{s{ss}}}", "status", "nodeInfo", "bootID", machine->boot_id)));
}

void machine_run(Machine *machine) {
    if (machine->boots_at > fleet.now)
        return;
    if (machine->boots_at > 0)
        machine_boot(machine);

    /* An agent hears of its pods only while it watches them. */
    bool hears = TAKE_AND_SET(machine->node->pods_changed, false) && machine->loop.jobs.running.n > 0;
    if (!hears && machine->wake_at > fleet.now)
        return;

    machine->wake_at = USEC_INFINITY;
    agent_step(&machine->loop, &machine->host);
}
