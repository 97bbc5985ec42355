/* Decides what a check has found, and what follows from that. Only a check that ran to its end and said no is
 * drift. */
#include "agent/core/decider.h"
#include "common/plan/inputs.h"

/* The agent may have been killed just before it asked systemd, so a unit that never ran is started again. */
#define FALSE_STARTS_MAX 2U

/* A check that is cut short this often in a row may be what takes the host down, outside any budget. */
#define CUT_SHORT_MAX 2U

/* A repair has held if the package stays clean for this long, and for two intervals. */
#define REPAIR_HOLDS_FOR (12 * USEC_PER_HOUR)

static bool repair_has_held(const CheckState *state, const Package *package, usec_t wall) {
    usec_t interval = package->verify ? package->verify->interval : 0;

    return wall > usec_add(state->repaired_at, MAX(REPAIR_HOLDS_FOR, usec_add(interval, interval)));
}

static void drift_follow_verdict(Decider *decider, Progress *progress, CheckState *state,
                                 CheckVerdict verdict) {
    const Check *check = decider->record->check;
    Entry *entry = entry_list_find(&progress->entries, check->package, check->version);
    bool drifted = verdict == CHECK_FAILED;

    if (TAKE_AND_SET(state->repairing, false)) {
        state->uncured = drifted;
        state->repaired_at = decider->facts->wall;
    } else if (verdict == CHECK_PASSED)
        state->uncured = false;
    else if (drifted && !entry->drifted && repair_has_held(state, check_package(check), decider->facts->wall))
        state->repairs = 0;

    entry->drifted = drifted;
}

static CheckResult check_make_result(const Check *check, CheckVerdict verdict, const char *message,
                                     const JobResult *result, usec_t wall) {
    const StringList *output = result ? &result->output : &(StringList){};
    bool passed = verdict == CHECK_PASSED;

    return (CheckResult){
        .package = xstrdup(check->package),
        .version = xstrdup(check->version),
        .verdict = verdict,
        .before_work = check->before_work ? package_inputs(check_package(check)) : NULL,
        .step = result && result->step && !passed ? string_shorten(result->step, CHECK_MESSAGE_MAX) : NULL,
        .message = passed ? NULL : string_shorten(strempty(message), CHECK_MESSAGE_MAX),
        .output =
            output->n > 0 && !passed ? string_shorten(output->items[output->n - 1], CHECK_MESSAGE_MAX) : NULL,
        .time = wall,
    };
}

/* The last line may have a time in it, so it does not count. */
static bool check_results_agree(const CheckResult *a, const CheckResult *b) {
    return a->verdict == b->verdict && streq(a->version, b->version) && streq(a->message, b->message) &&
           streq(a->before_work, b->before_work);
}

static void check_announce(Decider *decider, const Progress *progress, const CheckResult *result) {
    const char *package = result->package, *version = result->version;

    if (result->verdict == CHECK_PASSED)
        decider_event(decider, EVENT_CHECKED, progress, package, STAGE_NONE,
                      "The checks of %s %s have passed.", package, version);
    else if (result->verdict == CHECK_ERROR)
        decider_event(decider, EVENT_CHECK_ERROR, progress, package, STAGE_NONE,
                      "The checks of %s %s have no verdict: %s.", package, version, result->message);
    else if (result->before_work)
        decider_event(decider, EVENT_CHECKED, progress, package, STAGE_NONE, "%s %s needs its interrupt: %s.",
                      package, version, result->message);
    else if (result->verdict == CHECK_MISSING)
        decider_event(decider, EVENT_CHECKED, progress, package, STAGE_NONE, "%s %s is not checkable: %s.",
                      package, version, result->message);
    else
        decider_event(decider, EVENT_DRIFTED, progress, package, STAGE_NONE, "%s %s has drifted: %s.",
                      package, version, result->message);
}

static void check_store_result(Decider *decider, const Progress *progress, CheckState *state,
                               CheckResult *result) {
    const Check *check = decider->record->check;

    /* Nothing that is reported may change, or every check would cost a write. */
    if (state->result && check_results_agree(state->result, result) && !check->asked && !check->in_visit)
        return;

    check_announce(decider, progress, result);
    check_state_forget_result(state);
    state->result = NEW(CheckResult);
    *state->result = TAKE_STRUCT(*result);
}

void check_conclude(Decider *decider, CheckVerdict verdict, const char *message, const JobResult *result) {
    const Check *check = decider->record->check;
    Progress *progress = record_ensure(decider->record, check->resource);
    CheckState *state = check_states_ensure(&progress->checks, check->package);
    usec_t wall = decider->facts->wall;

    /* A result that the package's work waits on must not be replaced by one about something else. */
    bool has_subject =
        check->before_work || entry_list_find(&progress->entries, check->package, check->version);
    if (verdict != CHECK_NONE && has_subject) {
        _cleanup_(check_result_done) CheckResult found =
            check_make_result(check, verdict, message, result, wall);

        if (!check->before_work)
            drift_follow_verdict(decider, progress, state, verdict);
        check_store_result(decider, progress, state, &found);
        state->last_run = wall;
    }

    state->fresh = check->in_visit;
    check_schedule_excuse_delay(decider, check);
    state->ends_visit = state->applied = state->postponed = false;
    state->next_run = state->false_starts = 0;
    if (check->asked)
        string_set(&state->answered, check->asked);
    record_forget_check(decider->record);
}

static char *check_name(const JobResult *result) {
    return result->step ? xasprintf("step %s of %s", result->step, strempty(result->mode))
                        : xstrdup("the check");
}

static char *check_describe_error(Decider *decider, const Check *check, const StageUnit *unit) {
    const JobResult *result = unit->result;
    _cleanup_free_ char *what = check_name(result);

    if (unit->out_of_memory || result->out_of_memory)
        return xasprintf("%s was killed at the package's memory limit", what);
    if (unit->timed_out)
        return xasprintf("%s did not end within %s", what,
                         duration_format(check_timeout(decider, check_package(check))).text);
    if (result->outcome == OUTCOME_FAILED && result->message)
        return xstrdup(result->message);
    return xasprintf("%s was ended from outside (%s)", what, unit->ending ?: "its unit was stopped");
}

/* One that ends in time may still have asked for the shutdown. */
static bool check_met_shutdown(const Check *check, const JobResult *result, const Facts *facts) {
    if (result->outcome == OUTCOME_CUT_SHORT || !streq(check->boot_id, facts->boot_id))
        return true;
    return facts->host->shutdown_at > 0 && facts->host->shutdown_at != check->prior_shutdown_at;
}

static void check_cut_short(Decider *decider, const Check *check, CheckState *state,
                            const JobResult *result) {
    _cleanup_free_ char *message = check_name(result);
    bool ended = result->outcome != OUTCOME_CUT_SHORT && result->outcome != OUTCOME_RUNNING;

    string_append(&message, " was %s by a shutdown", ended ? "followed" : "cut short");
    if (++state->cut_short >= CUT_SHORT_MAX) {
        string_set(&state->halted_in, check->revision_name);
        string_append(&message,
                      " again, and may be its cause; no regular check runs until the packages are edited, "
                      "or one that is asked for ends");
    }
    check_conclude(decider, CHECK_ERROR, message, result);
}

static void check_not_started(Decider *decider, CheckState *state, const StageUnit *unit) {
    if (++state->false_starts <= FALSE_STARTS_MAX) {
        record_forget_check(decider->record);
        return;
    }

    _cleanup_free_ char *message =
        xasprintf("its unit could not be started: %s", unit->ending ?: "systemd gave no reason");
    check_conclude(decider, CHECK_ERROR, message, NULL);
}

static void check_ended(Decider *decider, const Check *check, const StageUnit *unit) {
    const JobResult *result = unit->result;

    if (result->outcome == OUTCOME_NO_CHECK)
        check_conclude(decider, CHECK_MISSING, result->message, result);
    else if (result->outcome == OUTCOME_SUCCEEDED && !unit->timed_out)
        check_conclude(decider, CHECK_PASSED, NULL, result);
    else if (result->outcome == OUTCOME_FAILED && result->refuted && !unit->timed_out)
        check_conclude(decider, CHECK_FAILED, result->message, result);
    else {
        _cleanup_free_ char *message = check_describe_error(decider, check, unit);

        check_conclude(decider, CHECK_ERROR, message, result);
    }
}

void check_judge(Decider *decider) {
    const Check *check = decider->record->check;

    if (!check || !check->unit)
        return;

    const StageUnit *unit = host_find_unit(decider->facts->host, check->unit);
    if (unit->running)
        return;
    if (check->abandoned) {
        record_forget_check(decider->record);
        return;
    }

    CheckState *state =
        check_states_ensure(&record_ensure(decider->record, check->resource)->checks, check->package);
    if (!unit->result)
        check_not_started(decider, state, unit);
    else if (check_met_shutdown(check, unit->result, decider->facts))
        check_cut_short(decider, check, state, unit->result);
    else {
        state->cut_short = 0;
        string_set(&state->halted_in, NULL);
        check_ended(decider, check, unit);
    }
}
