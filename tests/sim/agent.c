/* Runs the agent's real loop on a simulated machine. */
#include "tests/sim/world.h"

static void agent_observe(void *userdata, Facts *facts) {
    Machine *machine = userdata;
    const AssignmentClient *client = &machine->agent.assignment_client;

    facts->now = machine_clock(machine);
    facts->wall = EPOCH + now() + machine->wall_offset;
    facts->limits = &world.limits;
    facts->machine_id = machine->machine_id;
    facts->boot_id = machine->boot_id;
    facts->assignment = client->assignment ? &client->assignment->assignment : NULL;
    facts->public_key = machine_public_key(machine);
    facts->api_wait = client_is_connected(&machine->agent.client)
                          ? client->wait
                          : wait_borrow(REASON_API_UNREACHABLE, "the watch has failed");

    machine->decisions++;
    machine->agent.has_saved = false;
}

/* The record goes through its stored form, which loses whatever that leaves out. */
static int agent_load(void *userdata, Record *ret, Error *err) {
    const Machine *machine = userdata;

    if (now() < machine->record_unreadable_until)
        return error_set(err, -EIO, "the disk fails");
    if (!machine->record.machine_id) {
        codec_copy(&record_codec, ret, &machine->record);
        return 0;
    }

    _cleanup_json_ json_t *json = codec_encode(&record_codec, &machine->record);
    int r = record_decode(json, ret, err);
    if (r < 0)
        violation("a saved record can be read", "%s: %s", machine->name, err->message);
    return r;
}

static void machine_cut_power_now(void *userdata) {
    machine_cut_power(userdata);
}

/* Returns what ends the agent between this save and its next act, or NULL. */
static Handler *agent_draw_death(const Machine *machine) {
    if (fault_occurs(FAULT_CRASH_AFTER_SAVE, machine->name))
        return agent_crash;
    if (fault_occurs(FAULT_POWER_CUT_AFTER_SAVE, machine->name))
        return machine_cut_power_now;
    return NULL;
}

static int agent_save(void *userdata, const Record *record, const Decision *decision, Error *err) {
    Machine *machine = userdata;

    if (now() < machine->disk_full_until) {
        reached("the record cannot be saved");
        return error_set(err, -ENOSPC, "the disk is full");
    }

    _cleanup_(record_done) Record former = TAKE_STRUCT(machine->record);
    codec_copy(&record_codec, &machine->record, record);
    machine->agent.has_saved = true;

    LIST_FOREACH(event, decision->events)
        trace(machine->name, "saves: %s", event->message);
    ledger_on_save(machine, &former, decision);
    places_on_save(machine, &former, decision);
    health_on_save(machine, &former);
    calendar_on_save(machine, &former, decision);
    calendar_on_action(machine, decision);
    trust_on_save(machine, &former, decision);
    workloads_on_save(machine, &former, decision);
    if (!record_only_keeps_checking(&former, record))
        world_on_activity(machine->name);

    machine->agent.death = agent_draw_death(machine);
    if (!machine->agent.death)
        return 0;

    /* Not promised: the next agent cannot know that the act never came, and counts it as a try. */
    machine->reboot_was_hindered |= decision->action.type == ACTION_REBOOT;
    machine->start_was_hindered |= decision->action.type == ACTION_START_ATTEMPT;

    /* The error makes the loop return without acting. agent_run_step() then ends the agent. */
    return error_set(err, -EINTR, "the agent is dead");
}

static void agent_check_action(const Machine *machine) {
    if (!machine->agent.has_saved)
        violation("the record announces each act", "%s acts on a record that it has not changed",
                  machine->name);
}

static void agent_start_attempt(void *userdata, const Progress *progress, const Task *task,
                                const Action *action) {
    Machine *machine = userdata;

    /* The daemon takes the stage's environment from that job. */
    assert(stage_is_interrupt(task->attempt->stage) || jobs_have_env(machine, task->package));

    agent_check_action(machine);
    machine_start_unit(machine, task, action);
    agent_wake(machine);
}

static void agent_start_check(void *userdata, const Check *check, const Action *action) {
    assert(jobs_have_env(userdata, check->package));

    agent_check_action(userdata);
    check_unit_start(userdata, check, action);
    agent_wake(userdata);
}

static void agent_reboot(void *userdata, const Progress *progress, const Task *task) {
    agent_check_action(userdata);
    health_on_reboot_request(userdata, progress, jobs_watched_node(userdata));
    machine_ask_reboot(userdata, index_of(progress->name));
    agent_wake(userdata);
}

static void agent_stop_unit(void *userdata, const char *name) {
    machine_stop_unit(userdata, name);
}

static void agent_pause_unit(void *userdata, const char *name) {
    machine_pause_unit(userdata, name);
}

static void agent_forget_unit(void *userdata, const char *name) {
    Machine *machine = userdata;

    if (!machine->agent.death)
        machine_forget_unit(machine, name);
}

static void agent_offer_report(void *userdata, const Report *report, bool urgent, bool alive) {
    Machine *machine = userdata;
    Report sent = *report;

    if (now() < machine->old_agent_until)
        sent.protocol = 0;
    if (!machine->agent.death)
        assignment_client_offer_report(machine, &sent, urgent, alive);
}

static void agent_wait(void *userdata, const Record *record, const Facts *facts, const Decision *decision) {
    Machine *machine = userdata;
    bool has_reason = decision->wait.reason || facts->api_wait.reason;

    if (wait_is(&decision->wait, REASON_RECORD_UNSETTLED))
        violation("the fleet comes to rest", "%s changes its record without end", machine->name);
    if (machine->record.grant && !has_reason)
        violation("an agent says what it waits for", "%s has a grant, does nothing and gives no reason",
                  machine->name);

    outbound_on_decision(machine, decision);
    limits_on_decision(machine, decision);
    calendar_on_decision(machine, facts, decision);

    usec_t delay = decision->wake_at - MIN(decision->wake_at, facts->now);
    alarm_set(&machine->agent.wake, decision->wake_at == USEC_INFINITY ? USEC_INFINITY : delay, agent_wake,
              machine);
}

static const StepOps agent_ops = {
    .observe = agent_observe,
    .load = agent_load,
    .save = agent_save,
    .start_attempt = agent_start_attempt,
    .start_check = agent_start_check,
    .reboot = agent_reboot,
    .stop_unit = agent_stop_unit,
    .pause_unit = agent_pause_unit,
    .forget_unit = agent_forget_unit,
    .report = agent_offer_report,
    .wait = agent_wait,
};

static void agent_run_step(void *userdata) {
    Machine *machine = userdata;
    Host host = machine_show(machine);

    agent_step(&machine->agent.loop, &host);
    free(host.units.items);
    if (machine->agent.death)
        TAKE_PTR(machine->agent.death)(machine);
}

void agent_wake(void *userdata) {
    Machine *machine = userdata;

    if (machine->agent.running && !alarm_is_set(&machine->agent.step))
        alarm_set(&machine->agent.step, draw_time(1, 20), agent_run_step, machine);
}

void agent_start(void *userdata) {
    Machine *machine = userdata;
    Agent *agent = &machine->agent;

    if (agent->running || machine->power != POWER_ON)
        return;

    agent->running = true;
    agent->loop = (AgentLoop){ &agent_ops, machine, { &sim_job_table, machine } };
    agent->client = (Client){ machine->name, agent->client.cut_off_until, agent_crash, machine };
    assignment_client_open(machine);
    agent_wake(machine);
}

void agent_stop(Machine *machine) {
    Agent *agent = &machine->agent;

    agent->running = false;
    alarm_cancel(&agent->step);
    alarm_cancel(&agent->wake);
    assignment_client_close(&agent->assignment_client);
    agent_loop_done(&agent->loop);
}

void agent_crash(void *userdata) {
    agent_stop(userdata);
    after(one_in(8) ? draw_time(10000, 300000) : draw_time(100, 3000), agent_start, userdata);
}
