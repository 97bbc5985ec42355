/* Checks as evidence: what they find on each host, and the promises about waivers, reapplies and repairs. */
#include "common/plan/inputs.h"
#include "tests/sim/strikes.h"

#define NEVER_WAIVED "an interrupt that is owed is never waived"
#define NEVER_LOOPS "a repair never loops"
#define DRIFT_SHOWS "drift is shown, and nothing else is"

#define REPAIRS_MAX 3

/* Regular checks never stop, and one that breaks now and then would keep the fleet from its rest. */
#define BREAKING_ENDS (2 * USEC_PER_HOUR)

void checks_draw(PackageIntent *package) {
    if (!world.has_checks)
        return;

    package->verifies = !one_in(4);
    package->verify = (Verify){ one_in(2), one_in(5) ? 0 : 10 * USEC_PER_MINUTE };
    package->verify.on_drift = one_in(4) ? ON_DRIFT_REPORT : ON_DRIFT_REPAIR;
    package->reapply_on = one_in(2) ? draw(CHANGE_BIT(_CHANGE_MAX)) : 0;
}

void checks_spell(const PackageIntent *package, json_t *json) {
    json_t *changes = json_array();

    for (Change change = 0; change < _CHANGE_MAX; change++)
        if (package->reapply_on & CHANGE_BIT(change))
            json_array_append_new(changes, json_string(change_to_string(change)));
    json_put(json, "reapplyOn", changes);

    if (package->verifies)
        json_put(json, "verify",
                 json_pack("{sb ss ss}", "beforeWork", package->verify.before_work, "interval",
                           duration_format(package->verify.interval).text, "onDrift",
                           package->verify.on_drift == ON_DRIFT_REPAIR ? "Repair" : "Report"));
}

static Evidence *evidence_of(Machine *machine, unsigned resource, const char *package) {
    return &machine->ledgers[resource].accounts[index_of(package)].evidence;
}

static bool evidence_shows_drift(const Evidence *evidence) {
    return evidence->drift != DRIFT_NONE && now() >= evidence->hidden_until;
}

static void check_unit_end(Machine *machine, Outcome outcome, const char *how) {
    CheckUnit *unit = &machine->check;

    trace(machine->name, "%s %s", unit->shown.name, how);
    alarm_cancel(&unit->alarm);
    unit->shown.running = unit->shown.stopping = false;
    unit->result.outcome = outcome;
    unit->result.message = (char *) how;
    agent_wake(machine);
}

static void check_unit_answer(void *userdata) {
    Machine *machine = userdata;
    CheckUnit *unit = &machine->check;
    Evidence *evidence = evidence_of(machine, unit->resource, unit->package->name);
    bool passes = !evidence_shows_drift(evidence) && (machine->prebuilt || !unit->before_work);

    evidence->passed = passes && unit->before_work ? unit->package : NULL;
    evidence->failed = !passes && !unit->before_work;
    evidence->has_recurred |= evidence->failed && evidence->repairs > 0;
    unit->result.refuted = !passes;
    check_unit_end(machine, passes ? OUTCOME_SUCCEEDED : OUTCOME_FAILED, passes ? "passes" : "says no");
}

static void check_unit_break(void *userdata) {
    check_unit_end(userdata, OUTCOME_FAILED, "cannot run");
}

static void check_unit_time_out(void *userdata) {
    ((Machine *) userdata)->check.shown.timed_out = true;
    check_unit_end(userdata, OUTCOME_RUNNING, "times out");
}

static void check_unit_reboot(void *userdata) {
    machine_shut_down(userdata);
}

static void check_unit_on_stop(void *userdata) {
    reached("a check is stopped");
    check_unit_end(userdata, OUTCOME_STOPPED, "is stopped");
}

void check_unit_start(Machine *machine, const Check *check, const Action *action) {
    static Handler *const ends[] = { check_unit_break, check_unit_time_out, check_unit_reboot };
    CheckUnit *unit = &machine->check;

    LIST_FOREACH(other, machine->units)
        if ((*other)->shown.running)
            violation("a check never runs beside a stage", "%s starts %s beside %s", machine->name,
                      check->unit, (*other)->shown.name);
    if (unit->shown.running)
        violation("a check never runs beside a stage", "%s runs two checks", machine->name);

    check_unit_forget(machine);
    *unit = (CheckUnit){
        .shown.name = xstrdup(check->unit),
        .resource = index_of(check->resource),
        .package = revision_find(&manifest_of(check->revision_name)->revision, check->package),
        .before_work = check->before_work,
    };
    if (!unit->package->verify)
        violation("checks run only where the resource asks for them", "%s starts %s", machine->name,
                  check->unit);
    if (machine_has_defect(machine, DEFECT_UNFIT) || fault_occurs(FAULT_UNIT_NOT_STARTED, machine->name)) {
        unit->shown.ending = (char *) "no room for a unit";
        return;
    }

    bool broken = now() < BREAKING_ENDS && fault_occurs(FAULT_CHECK_HAS_NO_VERDICT, machine->name);
    Handler *end = broken ? ends[draw(ELEMENTSOF(ends))] : check_unit_answer;
    trace(machine->name, "%s starts for %s", check->unit, check->resource);
    unit->shown.running = true;
    unit->shown.result = &unit->result;
    alarm_set(&unit->alarm, end == check_unit_time_out ? action->timeout : draw_time(20, 4000), end, machine);
}

void check_unit_stop(Machine *machine) {
    CheckUnit *unit = &machine->check;
    usec_t delay = draw_time(10, 2000);

    if (unit->shown.running && !TAKE_AND_SET(unit->shown.stopping, true) &&
        delay < time_until(unit->alarm.at))
        alarm_set(&unit->alarm, delay, check_unit_on_stop, machine);
}

void check_unit_forget(Machine *machine) {
    alarm_cancel(&machine->check.alarm);
    free(machine->check.shown.name);
    machine->check = (CheckUnit){};
}

void check_unit_on_shutdown(Machine *machine) {
    machine->check.shown.timed_out = false;
    if (!machine->check.shown.running)
        return;

    reached("a shutdown cuts a check short");
    check_unit_end(machine, machine->power == POWER_OFF ? OUTCOME_RUNNING : OUTCOME_CUT_SHORT,
                   "is cut short");
}

static Changes packages_differ(const Package *a, const Package *b) {
    Changes changes = streq(a->version, b->version) ? 0 : CHANGE_BIT(CHANGE_VERSION);
    _cleanup_json_ json_t *first = codec_encode(&package_codec, a), *second = codec_encode(&package_codec, b);
    const json_t *env = json_object_get(first, "env"), *other = json_object_get(second, "env");

    if (env != other && !json_equal(env, other))
        changes |= CHANGE_BIT(CHANGE_ENV);
    if (!codec_equal(&codec_string_map, &a->config_map, &b->config_map))
        changes |= CHANGE_BIT(CHANGE_CONFIG_MAP);
    return changes;
}

static bool package_is_edited(const Package *applied, const Package *package) {
    return package->reapply_on.n > 0 && applied &&
           packages_differ(applied, package) & package_reapplies_on(package);
}

/* An `apply` that was abandoned may or may not count. */
bool package_lacks_reapply(const Account *account, const Package *package) {
    return package_is_edited(account->evidence.applied, package) &&
           package_is_edited(account->evidence.finished, package);
}

void checks_on_apply(Machine *machine, Account *account, const Package *package) {
    Evidence *evidence = &account->evidence;
    bool installed = account->applied && streq(account->applied->version, package->version);
    bool edited = package_is_edited(evidence->applied, package) ||
                  (account->done && package_is_edited(evidence->finished, package)) ||
                  (evidence->upgraded && package_reapplies_on(package) & CHANGE_BIT(CHANGE_VERSION));
    bool repairs = evidence->failed && package->verify && package->verify->on_drift == ON_DRIFT_REPAIR;

    if (installed && edited)
        reached("an edit has a package applied again");
    else if (installed && repairs && account->done) {
        reached("a drift is repaired");
        evidence->repairing = true;
        if (evidence->uncured || (++evidence->repairs > REPAIRS_MAX && evidence->drift == DRIFT_RECURRING))
            violation(NEVER_LOOPS, "%s repairs %s %u times", machine->name, package->name, evidence->repairs);
    }
    if (installed && (edited || repairs))
        account_start_again(account);

    evidence->applied = package;
    evidence->upgraded = evidence->failed = false;
}

static void host_show_drift_again(void *userdata) {
    world_on_activity(NULL);
}

void checks_on_unit_success(const Unit *unit, Account *account) {
    Evidence *evidence = &account->evidence;

    evidence->upgraded |= unit->stage == STAGE_UPGRADE;
    if (unit->stage == STAGE_APPLY)
        evidence->finished = unit->package;
    if (unit->stage == STAGE_APPLY && evidence->drift == DRIFT_CURABLE)
        evidence->drift = DRIFT_NONE;
    if (unit->stage == STAGE_APPLY && evidence->drift == DRIFT_RECURRING) {
        evidence->hidden_until = now() + draw_time(60000, 900000);
        after(time_until(evidence->hidden_until), host_show_drift_again, NULL);
    }
    if (!evidence->spared)
        return;

    if (unit->stage == STAGE_CONFIG && !packages_differ(evidence->spared, unit->package))
        account->owed.own = false;
    if (unit->stage == STAGE_POST_INTERRUPT) {
        account->allowed.own = false;
        evidence->spared = NULL;
    }
}

static void waiver_check(Machine *machine, const Event *event) {
    Ledger *ledger = &machine->ledgers[index_of(event->resource)];
    Evidence *evidence = evidence_of(machine, index_of(event->resource), event->package);
    const Package *package = revision_find(ledger->told, event->package);

    reached("an interrupt is waived");
    if (evidence->in_debt)
        violation(NEVER_WAIVED, "%s waives that of %s", machine->name, event->package);
    if (!evidence->passed || packages_differ(evidence->passed, package))
        violation(NEVER_WAIVED, "%s has no evidence for %s", machine->name, event->package);
    evidence->spared = package;
    ledger->accounts[index_of(event->package)].allowed.post_interrupt = true;
}

static void repair_follow(Evidence *evidence, const Event *event) {
    if (TAKE_AND_SET(evidence->repairing, false))
        evidence->uncured = event->type == EVENT_DRIFTED;
    else if (event->type == EVENT_CHECKED)
        evidence->uncured = false;

    /* What an earlier check found is no ground for a repair. */
    evidence->failed &= event->type != EVENT_CHECK_ERROR;
}

void checks_on_save(Machine *machine, const Record *former, const Decision *decision) {
    LIST_FOREACH(event, decision->events) {
        if (event->type == EVENT_WAIVED)
            waiver_check(machine, event);
        if (event->type >= EVENT_CHECKED && event->type <= EVENT_CHECK_ERROR)
            repair_follow(evidence_of(machine, index_of(event->resource), event->package), event);
        if (event->type == EVENT_DRIFTED &&
            !evidence_of(machine, index_of(event->resource), event->package)->failed)
            violation(DRIFT_SHOWS, "%s says that %s", machine->name, event->message);
    }

    /* A retry or an edit lets a failed repair have its tries again. */
    LIST_FOREACH(old, former->resources)
        LIST_FOREACH(task, old->tasks) {
            const Progress *progress = record_find(&machine->record, old->name);
            const Task *next = progress ? progress_find_task(progress, task->package) : NULL;
            Evidence *evidence = evidence_of(machine, index_of(old->name), task->package);

            if (task->retry.failure && !(next && next->retry.failure))
                evidence->repairs = evidence->uncured = 0;
        }
}

static void record_drop_checking(Record *record) {
    record_forget_check(record);
    record->units_started = 0;
    LIST_FOREACH(progress, record->resources)
        LIST_FOREACH(state, progress->checks)
            state->last_run = state->next_run = state->false_starts = 0;
}

bool record_only_keeps_checking(const Record *former, const Record *record) {
    _cleanup_(record_done) Record before = {}, after = {};

    if (!world.has_checks || record->grant)
        return false;

    codec_copy(&record_codec, &before, former);
    codec_copy(&record_codec, &after, record);
    record_drop_checking(&before);
    record_drop_checking(&after);
    return codec_identical(&record_codec, &before, &after);
}

void checks_check_at_rest(const Machine *machine, const Resource *resource, bool complete) {
    const Condition *condition = condition_find(&resource->status.conditions, "Drifted");
    bool shown = condition && streq(condition->status, "True") && strstr(condition->message, machine->name);
    bool drifted = false, sure = complete && !machine->lost && !resource->metadata.deleted;

    LIST_FOREACH(package, resource->revision.packages) {
        const Account *account =
            &machine->ledgers[index_of(resource->metadata.name)].accounts[index_of(package->name)];
        const Progress *progress = record_find(&machine->record, resource->metadata.name);
        const CheckState *state = progress ? check_states_find(&progress->checks, package->name) : NULL;

        if (!package->verify || package->uninstall_apply)
            continue;

        /* With no interval, or with an error, what is shown may be old. */
        sure &= package->verify->interval > 0 &&
                !(state && state->result && state->result->verdict == CHECK_ERROR);
        drifted |= evidence_shows_drift(&account->evidence);
        if (sure && evidence_shows_drift(&account->evidence) && package->verify->on_drift == ON_DRIFT_REPAIR)
            violation(DRIFT_SHOWS, "%s reads complete, and %s is not repaired", machine->name, package->name);
    }

    if (sure && shown)
        reached("a drift comes to rest, shown");
    if (sure && shown != drifted)
        violation(DRIFT_SHOWS, "%s has %s from %s", machine->name, drifted ? "drifted unseen" : "not drifted",
                  resource->metadata.name);
}

void checks_recover(Machine *machine) {
    ARRAY_FOREACH(ledger, machine->ledgers)
        ARRAY_FOREACH(account, ledger->accounts)
            account->evidence.drift = DRIFT_NONE;
}

static bool host_drift(Machine *machine, unsigned resource, Drift drift) {
    Account *account = &machine->ledgers[resource].accounts[one_in(2) ? 0 : draw(PACKAGES_MAX)];

    if (!account->applied || account->evidence.drift != DRIFT_NONE)
        return false;

    account->evidence.drift = drift;
    world_on_activity(machine->name);
    return true;
}

static bool drift_curably(Machine *machine, unsigned resource) {
    return host_drift(machine, resource, DRIFT_CURABLE);
}

static bool drift_again_and_again(Machine *machine, unsigned resource) {
    return host_drift(machine, resource, DRIFT_RECURRING);
}

static bool drift_for_good(Machine *machine, unsigned resource) {
    return host_drift(machine, resource, DRIFT_STUBBORN);
}

static bool drift_pass(Machine *machine, unsigned resource) {
    checks_recover(machine);
    world_on_activity(machine->name);
    return true;
}

static bool switch_verify(Machine *machine, unsigned resource) {
    PackageIntent *package = &world.intents[resource].packages[draw(PACKAGES_MAX)];

    package->verifies = !package->verifies;
    package->verify.before_work |= one_in(2);
    return intent_apply(resource);
}

const Strike drift_mishaps[] = {
    { "a host drifts", drift_curably },
    { "a drift keeps coming back", drift_again_and_again },
    { "a drift that no repair cures", drift_for_good },
    { "a drift passes by itself", drift_pass },
    { "verify is switched on or off", switch_verify },
    {},
};
