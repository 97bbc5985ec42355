/* Records an attempt before it starts, and detects when an edit of the spec has made one out of date. */
#include <inttypes.h>

#include "agent/core/decider.h"
#include "common/plan/inputs.h"
#include "common/plan/plan.h"
#include "common/util/digest.h"

/* The configMap counts only for `config`. Earlier stages may finish, since `config` runs after them with the
 * new files. */
static Digest attempt_inputs(const Package *package, Stage stage) {
    Package inputs;

    codec_init(&package_codec, &inputs);
    inputs.version = package->version;
    inputs.image = package->image;
    inputs.container_sha = package->container_sha;
    inputs.env = package->env;
    if (stage == STAGE_CONFIG)
        inputs.config_map = package->config_map;
    return digest_of_value(&package_codec, &inputs);
}

bool attempt_is_outdated(const Attempt *attempt, const Package *package, Stage next) {
    /* An interrupt always runs to its end. */
    if (stage_is_interrupt(attempt->stage))
        return false;
    if (!package)
        return true;
    if (next != attempt->stage)
        return true;
    return !streq(attempt->inputs, attempt_inputs(package, next).text);
}

void task_set_folder(Task *task, const Package *package, const Grant *grant) {
    string_set(&task->version, package->version);
    string_set(&task->package_uid, grant_package_uid(grant));
    task->generation = grant->generation;
    task->order = grant->order;
}

void task_begin_pass(Decider *decider, Task *task) {
    string_take(&task->pass,
                xasprintf("%s %" PRId64, decider->facts->boot_id, ++decider->record->units_started));
}

/* Returns what Attempt.former_inputs is to be. */
static char *attempt_begin_entry(Decider *decider, Progress *progress, Task *task, const Package *package) {
    Stage stage = task->retry.stage;
    char *former_inputs = NULL;

    check_note_stage(progress, package, stage);
    if (stage == STAGE_APPLY && plan_ignores_flags(&progress->entries, package))
        task_begin_pass(decider, task);
    else if (stage == STAGE_APPLY)
        LIST_FOREACH(old, progress->entries)
            if (streq(old->name, package->name))
                string_set(&former_inputs, old->inputs);

    Entry *entry = plan_begin(&progress->entries, package, stage);
    entry->state = STATE_IN_PROGRESS;
    if (stage_is_interrupt(stage))
        return former_inputs;

    entry->stepless = inputs_find(decider->facts, package->name)->image.stepless;
    entry_level(entry, package);
    string_set(&entry->digest, task->digest);
    if (stage != STAGE_POST_INTERRUPT)
        string_set(&entry->revision, progress->revision_name);
    return former_inputs;
}

Event *attempt_start(Decider *decider, Progress *progress, Task *task, const Package *package) {
    Record *record = decider->record;
    Stage stage = task->retry.stage;

    assert(record->grant);
    assert(stage != STAGE_NONE);
    assert(!task->attempt && !record->check);
    assert(decider->decision->action.type == ACTION_NONE);

    /* A service that was restarted before this stage must be restarted again after it, so the markers of a
     * partly failed interrupt no longer count. */
    if (!stage_is_interrupt(stage))
        LIST_FOREACH(other, progress->tasks)
            other->own_markers = false;

    task->image_in_use |= !stage_is_interrupt(stage);
    progress->untouched = false;
    if (!streq(progress->stage_boot_id, decider->facts->boot_id)) {
        string_set(&progress->stage_boot_id, decider->facts->boot_id);
        progress->prior_shutdown_at = decider->facts->host->shutdown_at;
    }

    char *former_inputs = attempt_begin_entry(decider, progress, task, package);
    task_set_folder(task, package, record->grant);
    task->retry.attempts++;
    task->attempt = NEW(Attempt);
    *task->attempt = (Attempt){
        .unit = xasprintf(STAGE_UNIT_PREFIX "%s-%s-%" PRId64 ".service", package->name,
                          stage_to_string(stage), ++record->units_started),
        .boot_id = xstrdup(decider->facts->boot_id),
        .version = xstrdup(package->version),
        .stage = stage,
        .start = decider->facts->wall,
        .inputs = xstrdup(attempt_inputs(package, stage).text),
        .former_inputs = former_inputs,
    };

    decider->decision->action = (Action){
        .type = ACTION_START_ATTEMPT,
        .package = xstrdup(package->name),
        .timeout = decider_stage_timeout(decider, package),
    };
    return decider_event(decider, EVENT_STAGE_STARTED, progress, package->name, stage,
                         "Starting %s of %s %s, attempt %u.", stage_to_string(stage), package->name,
                         package->version, task->retry.attempts);
}
