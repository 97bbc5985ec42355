/* What must hold before a stage or an interrupt starts. A closed gate adds what it lacks to the Needs. */
#include "agent/core/decider.h"

/* The agent gets no signal when a scheduled shutdown is cancelled, so it polls. */
#define SCHEDULE_POLL_INTERVAL (5 * USEC_PER_SEC)

/* This is above CUT_SHORT_MAX, so that a loop which both limits would catch gets that more exact message. */
#define REAPPLIES_MAX 8U

const PackageInputs *inputs_find(const Facts *facts, const char *package) {
    static const PackageInputs none = {};

    LIST_FOREACH(inputs, facts->inputs)
        if (streq(inputs->package, package))
            return inputs;
    return &none;
}

bool input_is_ready(Decider *decider, Progress *progress, Task *task, const Input *input, Reason failure) {
    if (input->state == INPUT_READY)
        task_unblock(task, failure);
    else if (input->state == INPUT_FAILING)
        task_block(decider, progress, task, failure, &input->wait);
    else if (input->state == INPUT_INVALID)
        task_fail(decider, progress, task, wait_reason(&input->wait), input->wait.message);

    return input->state == INPUT_READY;
}

bool gate_values(Decider *decider, Progress *progress, Task *task) {
    const Input *values = &inputs_find(decider->facts, task->package)->values;

    string_list_add_unique(&decider->decision->needs.values, task->package);
    if (values->state == INPUT_PENDING && values->wait.reason)
        decider_wait_for(decider, &values->wait);
    else if (values->state == INPUT_PENDING)
        decider_wait(decider, REASON_RUNNING_STAGE, "preparing %s of %s", stage_to_string(task->retry.stage),
                     task->package);
    return input_is_ready(decider, progress, task, values, REASON_VALUE_MISSING);
}

bool gate_fitness(Decider *decider, Progress *progress, Task *task, bool reboots) {
    const Fitness *fitness = &decider->facts->fitness;
    const Input *verdict = reboots ? &fitness->for_reboot : &fitness->for_stages;

    /* The check only saves workloads from a useless drain. Here there is no drain, or it has already
     * begun. */
    if (decider->record->local || progress->cordoned) {
        task_unblock(task, REASON_HOST_UNFIT);
        return true;
    }

    decider->decision->needs.fitness = true;
    if (verdict->state == INPUT_PENDING)
        decider_wait(decider, REASON_RUNNING_STAGE, "checking the host before the cordon");
    return input_is_ready(decider, progress, task, verdict, REASON_HOST_UNFIT);
}

void gate_logind(Decider *decider, Progress *progress, Task *task) {
    if (decider->facts->host->logind_absent && !task->retry.failure)
        task_fail(decider, progress, task, REASON_REBOOT_FAILED,
                  "it needs a reboot, and this host has no logind to ask for one; install systemd-logind");
}

bool host_is_booting(Decider *decider) {
    const Facts *facts = decider->facts;

    if (!facts->host->starting_unit)
        return false;

    /* A soft-reboot starts every service again, and keeps the boot ID. */
    usec_t since = MAX(decider->record->boot_seen_at, facts->host->started_at);
    if (facts->now >= usec_add(since, facts->limits->boot_wait))
        return false;

    decider_wake_at(decider, facts->now + HOST_POLL_INTERVAL);
    return true;
}

bool gate_boot(Decider *decider) {
    const Facts *facts = decider->facts;

    if (!host_is_booting(decider))
        return true;

    decider_wait(decider, REASON_BOOTING, "waiting up to %s after the boot for %s",
                 duration_format(facts->limits->boot_wait).text, facts->host->starting_unit);
    return false;
}

bool step_has_scheduled_shutdown(const Progress *progress, const Facts *facts) {
    if (facts->host->shutdown_at == 0)
        return false;

    /* No step can have scheduled it if none has run in this boot, or if it was there before the first. */
    if (!streq(progress->stage_boot_id, facts->boot_id))
        return false;
    return facts->host->shutdown_at != progress->prior_shutdown_at;
}

bool gate_scheduled_shutdown(Decider *decider, const Progress *progress) {
    const Facts *facts = decider->facts;
    usec_t at = facts->host->shutdown_at;

    if (!step_has_scheduled_shutdown(progress, facts))
        return true;

    decider_wait(decider, REASON_REBOOT_SCHEDULED,
                 "a step has scheduled a shutdown for %s, and the node keeps its place until that is over",
                 timestamp_format(at - at % USEC_PER_SEC).text);
    decider_wake_at(decider, facts->now + SCHEDULE_POLL_INTERVAL);
    return false;
}

void gate_reapplies(Decider *decider, Progress *progress) {
    if (progress->reapplies < REAPPLIES_MAX)
        return;

    _cleanup_free_ char *message = xasprintf(
        "the host has booted %u times during this work, and REAPPLY_ON_REBOOT starts it again after each "
        "boot; declare `interrupt: {type: reboot}` rather than reboot in a step",
        TAKE_AND_SET(progress->reapplies, 0));

    progress_fail_as_reboot_loop(decider, progress, message);
}
