/* Runs the checks of one package outside their stages: reads the revision, gets the image and the
 * environment, and starts a unit. Whatever goes wrong on the way is the check's error, and fails no package.
 */
#include <inttypes.h>

#include "agent/core/decider.h"
#include "common/plan/waiver.h"
#include "common/util/sorted.h"

/* For the preparation, and again for the unit. A shorter `stageTimeout` applies to the unit too. */
#define CHECK_TIMEOUT (10 * USEC_PER_MINUTE)

Check *check_begin(Decider *decider, const char *resource, const char *package, const char *version) {
    Record *record = decider->record;

    assert(!record->check && !record_has_attempt(record, NULL));

    record->check = NEW(Check);
    *record->check = (Check){
        .number = ++record->units_started,
        .resource = xstrdup(resource),
        .package = xstrdup(package),
        .version = xstrdup(version),
        .start = decider->facts->wall,
    };
    return record->check;
}

static bool check_is_wanted(const Decider *decider, const Check *check) {
    const Grant *grant = decider->record->grant;
    const Facts *facts = decider->facts;

    if (check->in_visit)
        return grant && streq(grant->resource, check->resource) &&
               streq(grant->revision, check->revision_name);
    if (grant || decider->decision->accepting || facts->unknown_field)
        return false;

    /* The agent has just started. A unit that runs may go on. */
    if (!facts->assignment)
        return check->unit;

    const CheckRequest *request = SORTED_FIND(facts->assignment->spec.checks, check->resource);
    return request && streq(request->revision, check->revision_name);
}

void check_drop_obsolete(Decider *decider) {
    if (decider->record->check && !check_is_wanted(decider, decider->record->check))
        record_abandon_check(decider->record);
}

/* An idle node reports no wait, since that would be a write. */
static void check_wait(Decider *decider, const Check *check, const char *activity) {
    if (decider->record->grant)
        decider_wait(decider, REASON_RUNNING_STAGE, "%s the checks of %s %s", activity, check->package,
                     check->version);
}

/* Returns false, for the caller to pass on. */
static bool check_await(Decider *decider, Check *check, const Wait *wait, bool failing) {
    if (check->in_visit)
        decider_wait_for(decider, wait);
    check_wait(decider, check, "preparing");

    /* An outage would otherwise leave an error on every node of the fleet. */
    if (wait_is(wait, REASON_API_UNREACHABLE) || decider->facts->api_wait.reason) {
        check->start = 0;
        return false;
    }

    check->start = check->start ?: decider->facts->wall;
    if ((failing && !wait_is_routine(wait)) || decider_has_lasted(decider, check->start, CHECK_TIMEOUT))
        check_conclude(decider, CHECK_ERROR,
                       wait->message ?: "its image or its environment did not arrive in time", NULL);
    return false;
}

/* The image that the package was installed from has the checks that belong to it. */
static void check_choose_image(Check *check, const Progress *progress, const Package *package) {
    const CheckState *state = check_states_find(&progress->checks, package->name);
    const Task *task = progress_find_task(progress, package->name);
    _cleanup_free_ char *reference = package_reference(package);

    if (!isempty(package->container_sha))
        string_set(&check->digest, package->container_sha);
    else if (task && task->digest && streq(task->reference, reference))
        string_set(&check->digest, task->digest);
    else if (!check->digest && state && streq(state->reference, reference))
        string_set(&check->digest, state->digest);
}

static void check_aim_at_installed(Check *check, const Progress *progress, const Package *package) {
    const Entry *entry = must(entry_list_find(&progress->entries, package->name, package->version));
    const Task *task = progress_find_task(progress, package->name);

    *LIST_ADD(&check->stages) = STAGE_APPLY;
    *LIST_ADD(&check->stages) = STAGE_CONFIG;
    if (plan_is_installed(&progress->entries, package) &&
        (entry->interrupted || entry->stage == STAGE_POST_INTERRUPT))
        *LIST_ADD(&check->stages) = STAGE_POST_INTERRUPT;

    /* A check may read what the steps have left in their folder. Another image gets a folder of its own. */
    if (!task || !task->package_uid || !streq(task->version, package->version))
        return;
    check->order = task->order;
    if (!streq(entry->image, package->image) ||
        !streq(strempty(entry->container_sha), strempty(package->container_sha)))
        return;

    string_set(&check->package_uid, task->package_uid);
    check->generation = task->generation;
    check->keep_copy = true;
}

static bool check_has_revision(Decider *decider, Check *check) {
    const Facts *facts = decider->facts;

    if (check->revision)
        return true;

    if (facts->revision) {
        check->revision = NEW(Revision);
        codec_copy(&revision_codec, check->revision, facts->revision);
        return false;
    }

    decider->decision->needs.revision = true;
    return check_await(decider, check, &facts->revision_wait, facts->revision_wait.reason);
}

/* In a visit, the package may still have its interrupt ahead. */
static bool check_has_subject(const Check *check, const EntryList *entries, const Package *package) {
    if (check->before_work || plan_is_installed(entries, package))
        return true;
    return check->in_visit &&
           (plan_is_repair(entries, package) || plan_next_stage(entries, package, false) == STAGE_INTERRUPT);
}

/* Returns false if it has changed the record, or if there is nothing to check. */
static bool check_has_aim(Decider *decider, Check *check, const Progress *progress) {
    const Package *package = check_package(check);

    if (!package || !check_has_subject(check, &progress->entries, package)) {
        /* Whoever asks must not take an earlier result for the answer. */
        check_conclude(decider, package && check->asked ? CHECK_ERROR : CHECK_NONE,
                       "it has stages to run first", NULL);
        return false;
    }
    if (check->stages.n > 0)
        return true;

    check_choose_image(check, progress, package);
    if (check->before_work)
        check->stages = waiver_stages(&progress->entries, package);
    else
        check_aim_at_installed(check, progress, package);
    return false;
}

static bool check_has_inputs(Decider *decider, Check *check) {
    const PackageInputs *inputs = inputs_find(decider->facts, check->package);
    const Input *both[] = { &inputs->image, &inputs->values };

    string_list_add_unique(&decider->decision->needs.images, check->package);
    string_list_add_unique(&decider->decision->needs.values, check->package);

    ARRAY_FOREACH(input, both)
        if ((*input)->state != INPUT_READY)
            return check_await(decider, check, &(*input)->wait, (*input)->state != INPUT_PENDING);
    return true;
}

static void check_start(Decider *decider, Check *check, Progress *progress) {
    const Package *package = check_package(check);
    const char *digest = inputs_find(decider->facts, check->package)->image.digest;
    CheckState *state = check_states_ensure(&progress->checks, check->package);

    assert(decider->decision->action.type == ACTION_NONE);

    string_take(&state->reference, package_reference(package));
    string_set(&state->digest, digest);
    string_set(&check->digest, digest);
    string_set(&check->boot_id, decider->facts->boot_id);
    check->prior_shutdown_at = decider->facts->host->shutdown_at;
    check->artifact = inputs_find(decider->facts, check->package)->image.artifact;
    check->unit = xasprintf(STAGE_UNIT_PREFIX "%s-check-%" PRId64 ".service", check->package, check->number);

    decider->decision->action = (Action){
        .type = ACTION_START_CHECK,
        .package = xstrdup(check->package),
        .timeout = check_timeout(decider, package),
    };
}

usec_t check_timeout(const Decider *decider, const Package *package) {
    return usec_min(decider_stage_timeout(decider, package) ?: CHECK_TIMEOUT, CHECK_TIMEOUT);
}

static void check_follow_unit(Decider *decider, const Check *check) {
    if (check->abandoned && !host_find_unit(decider->facts->host, check->unit)->stopping)
        string_list_add(&decider->decision->needs.stopped_units, check->unit);

    check_wait(decider, check, check->abandoned ? "stopping" : "running");
    decider_wake_at(decider, decider->facts->now + UNIT_POLL_INTERVAL);
}

void check_advance(Decider *decider) {
    Check *check = decider->record->check;

    if (!check)
        return;
    if (check->unit) {
        check_follow_unit(decider, check);
        return;
    }

    Progress *progress = record_ensure(decider->record, check->resource);
    if (!check_has_revision(decider, check) || !check_has_aim(decider, check, progress))
        return;
    if (check->in_visit ? !gate_boot(decider) : host_is_booting(decider))
        return;
    if (check_has_inputs(decider, check))
        check_start(decider, check, progress);
}
