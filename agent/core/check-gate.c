/* The checks of a visit. Before the cordon they show whether an interrupt or a repair is needed at all.
 * Before the uncordon they show what the work has left, which also tells whether a repair has cured. */
#include "agent/core/decider.h"
#include "common/plan/waiver.h"

/* That many may follow one another without holding. */
#define REPAIRS_MAX 3U

static bool package_is_due_a_repair(const Progress *progress, const Package *package, bool removing) {
    return !removing && plan_is_repair(&progress->entries, package);
}

/* A repair that comes before the interrupt shares it. One that is found to be due after it costs another. */
static bool interrupt_may_hide_drift(const Progress *progress, const CheckState *state,
                                     const Package *package, bool removing) {
    if (!state || !state->ends_visit || state->applied || !package_is_repaired(package))
        return false;
    return plan_next_stage(&progress->entries, package, removing) == STAGE_INTERRUPT;
}

bool check_is_due_first(const Progress *progress, const Package *package, bool removing) {
    const CheckState *state = check_states_find(&progress->checks, package->name);

    if (state && state->fresh)
        return false;

    /* The drift may have passed while the node waited for its turn, as when someone has rebooted it. */
    return waiver_is_possible(&progress->entries, package, removing) ||
           package_is_due_a_repair(progress, package, removing) ||
           interrupt_may_hide_drift(progress, state, package, removing);
}

void check_begin_in_visit(Decider *decider, Progress *progress, const Package *package) {
    const Grant *grant = decider->record->grant;
    const ImageContent *image = content_find_image(&progress->content, package->name);
    Check *check = check_begin(decider, progress->name, package->name, package->version);

    check->in_visit = true;
    check->before_work = waiver_is_possible(&progress->entries, package, false);
    check->uid = xstrdup(grant->uid);
    check->package_uid = xstrdup(grant_package_uid(grant));
    check->generation = grant->generation;
    check->order = grant->order;
    check->revision_name = xstrdup(progress->revision_name);
    check->revision = NEW(Revision);
    check->digest = xstrdup(image->digest);
    codec_copy(&revision_codec, check->revision, &progress->revision);
    codec_copy(&codec_string_list, &check->keys, &image->keys);
}

static void repair_refuse(Decider *decider, Progress *progress, Task *task, const CheckState *state) {
    const CheckResult *result = state->result;
    _cleanup_free_ char *message =
        state->uncured ? xasprintf("the repair has not cured its drift: %s", result->message)
                       : xasprintf("it has drifted again after %u repairs in a row that did not hold: %s",
                                   state->repairs, result->message);

    Failure *failure = task_fail(decider, progress, task, REASON_REPAIR_FAILED, message);
    failure->step = xstrdup(result->step);
    if (result->output)
        string_list_add(&failure->output, result->output);
}

void check_follow_verdict(Decider *decider, Progress *progress, Task *task, const Package *package,
                          bool removing) {
    const CheckState *state = check_states_find(&progress->checks, package->name);

    if (!state || !state->fresh || !state->result || task->retry.failure)
        return;

    if (package_is_due_a_repair(progress, package, removing) &&
        (state->uncured || state->repairs >= REPAIRS_MAX))
        repair_refuse(decider, progress, task, state);

    if (waiver_verdict(&(CheckResultList){ state->result, 1 }, package) != CHECK_PASSED)
        return;
    if (!streq(state->digest, task->digest) || !waiver_is_possible(&progress->entries, package, removing))
        return;

    if (plan_ignores_flags(&progress->entries, package))
        task_begin_pass(decider, task);
    string_set(&waiver_grant(&progress->entries, package)->digest, task->digest);
    decider_event(decider, EVENT_WAIVED, progress, package->name, STAGE_NONE,
                  "The host is right for %s %s already, so its stages run with no drain and no interrupt.",
                  package->name, package->version);
}

void check_note_stage(Progress *progress, const Package *package, Stage stage) {
    if (!package->verify || stage_is_uninstall(stage)) {
        check_states_remove(&progress->checks, package->name);
        return;
    }

    CheckState *state = check_states_ensure(&progress->checks, package->name);
    if (stage == STAGE_APPLY && plan_is_repair(&progress->entries, package)) {
        state->repairs++;
        state->repairing = true;
    }

    /* The drift goes on showing until it is known to be cured. */
    if (!state->repairing)
        check_state_forget_result(state);
    state->fresh = false;
    state->applied |= stage == STAGE_APPLY || stage == STAGE_INTERRUPT;
    state->ends_visit = state->repairing || package->verify->interval > 0;
}

bool gate_last_checks(Decider *decider, Progress *progress, const Revision *revision) {
    LIST_FOREACH(state, progress->checks) {
        const Package *package = revision_find(revision, state->package);

        if (!state->ends_visit || !package || !package->verify ||
            !plan_is_installed(&progress->entries, package))
            continue;

        /* The host is not yet as the steps mean to leave it. */
        if (gate_scheduled_shutdown(decider, progress))
            check_begin_in_visit(decider, progress, package);
        return false;
    }
    return true;
}
