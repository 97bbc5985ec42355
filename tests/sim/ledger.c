/* The promises about each host. The ledger is kept from what ran there and when it booted, with no help from
 * the planner. From the agent's record it takes only what the agent was told, and what it claims. */
#include "tests/sim/world.h"

#define PAID_ONCE "an owed interrupt is paid exactly once"
#define NO_REPEAT "no finished stage repeats without cause"
#define REAL_FAILURE "a node fails only for a real reason"

/* The agent acts on reads up to 20 s old, so for that long it cannot know that someone has lifted its cordon.
 */
#define CORDON_NEWS_DELAY SECONDS(21)

#define STAGE_BIT(stage) (1U << (stage_precedes_config(stage) ? STAGE_APPLY : (stage)))

typedef struct Debt Debt;

static const Package *ledger_package(const Ledger *ledger, unsigned p) {
    return ledger->told ? revision_find(ledger->told, package_names[p]) : NULL;
}

static bool same_version(const Package *a, const Package *b) {
    return a && b && streq(a->version, b->version);
}

static bool same_config(const Package *a, const Package *b) {
    return same_version(a, b) && codec_equal(&codec_string_map, &a->config_map, &b->config_map);
}

static bool ruled_key_differs(const Package *a, const Package *b) {
    return a && !streq(string_map_get(&a->config_map, RULED_KEY), string_map_get(&b->config_map, RULED_KEY));
}

static InterruptType key_interrupt(const Package *package) {
    return package->config_interrupts.n > 0 ? package->config_interrupts.items->interrupt.type
                                            : INTERRUPT_NONE;
}

static bool debt_has_own(const Debt *debt, const Package *package) {
    return debt->own || (debt->reapplied && package->interrupt.type != INTERRUPT_REBOOT);
}

static InterruptType debt_type(const Debt *debt, const Package *package) {
    if (!package)
        return INTERRUPT_NONE;
    return MAX(debt_has_own(debt, package) ? package->interrupt.type : INTERRUPT_NONE,
               debt->key ? key_interrupt(package) : INTERRUPT_NONE);
}

static bool account_is_current(const Account *account, const Package *package) {
    return account->ripe && (account->uninstalled || same_config(account->configured, package));
}

/* A version owes its own interrupt only until it has had one, for whatever cause. */
static void account_pay(Account *account, const Package *package) {
    bool current = account_is_current(account, package);

    if (!package || !account->ripe)
        return;

    if (account->waived)
        account->owed.own = false;
    if (debt_type(&account->owed, package) != INTERRUPT_NONE) {
        account->owed.post_interrupt |= current && account->armed && !account->uninstalled;
        account->owed.own = account->owed.key = false;
    }
    if (debt_type(&account->allowed, package) != INTERRUPT_NONE) {
        account->allowed.post_interrupt = true;
        if (current && TAKE_AND_SET(account->armed, false)) {
            account->allowed = (Debt){ .post_interrupt = true };
            account->owed.own = false;
        }
    }
}

void ledger_on_boot(Machine *machine) {
    ARRAY_FOREACH(ledger, machine->ledgers)
        FOR_PACKAGES(p) {
            Account *account = &ledger->accounts[p];
            const Package *package = ledger_package(ledger, p) ?: account->configured;

            account_pay(account, package);

            /* One that is out of the spec may come back with an interrupt, for which this boot may count. */
            account->owed.own &= ledger_package(ledger, p) || !account->ripe;
            if (!world.limits.reapply_on_reboot || !account->applied)
                continue;

            /* The stages run again, and no boot pays for them until they have. */
            account->done = 0;
            account->armed = false;
            account->allowed.post_interrupt = true;
            account->allowed.reapplied = true;
        }
}

static void interrupt_check_host(const Machine *machine) {
    const Object *node = machine_node(machine);
    bool blameless = machine->cordon_lost_at > 0 && now() - machine->cordon_lost_at < CORDON_NEWS_DELAY;

    if (!blameless &&
        (!node || !node->node.unschedulable || machine->has_pods || machine->workload.kind != JOB_KIND_NONE))
        violation("no interrupt runs on an undrained node", "%s has pods, or no cordon", machine->name);

    LIST_FOREACH(unit, machine->units)
        if ((*unit)->shown.running)
            violation("no interrupt runs beside a step", "%s is running %s", machine->name,
                      (*unit)->shown.name);
    if (machine->check.shown.running)
        violation("no interrupt runs beside a step", "%s is running a check", machine->name);
}

void ledger_on_reboot_request(Machine *machine, unsigned resource) {
    Ledger *ledger = &machine->ledgers[resource];
    unsigned debtors = 0, creditors = 0;

    interrupt_check_host(machine);
    FOR_PACKAGES(p) {
        Account *account = &ledger->accounts[p];
        const Package *package = ledger_package(ledger, p);
        InterruptType type = debt_type(&account->allowed, package);

        if (type == INTERRUPT_NONE || !account_is_current(account, package))
            continue;
        account->armed |= account->done != 0; /* Not while it waits to be reapplied. */
        debtors++;
        creditors += type == INTERRUPT_REBOOT;
    }

    if (creditors == 0)
        violation(PAID_ONCE, "%s reboots for %s, which owes no reboot", machine->name,
                  resource_names[resource]);
    if (debtors > 1)
        reached("one reboot pays for several packages");
}

static void services_check(const Unit *unit, const Interrupt *interrupt, unsigned p, const char *cause,
                           bool owed, bool allowed) {
    _cleanup_free_ char *service = xasprintf("%s-%s", package_names[p], cause);
    bool listed = string_list_contains(&interrupt->services, service);

    if (listed ? !allowed : owed)
        violation(PAID_ONCE, "%s %s %s", unit->machine->name, listed ? "needlessly restarts" : "leaves out",
                  service);
}

static void interrupt_check(const Unit *unit, const Interrupt *interrupt) {
    Ledger *ledger = &unit->machine->ledgers[unit->resource];
    InterruptType most = INTERRUPT_NONE;

    reached("an interrupt other than a reboot runs");
    interrupt_check_host(unit->machine);
    FOR_PACKAGES(p) {
        Account *account = &ledger->accounts[p];
        const Package *package = ledger_package(ledger, p);
        bool covered = unit->covers >> p & 1;

        if (interrupt->type == INTERRUPT_SERVICE) {
            services_check(unit, interrupt, p, "own",
                           covered && account->owed.own && package->interrupt.type == INTERRUPT_SERVICE,
                           covered && debt_has_own(&account->allowed, package));
            services_check(unit, interrupt, p, "key",
                           covered && account->owed.key && key_interrupt(package) == INTERRUPT_SERVICE,
                           covered && account->allowed.key);
        }
        if (!covered)
            continue;

        if (!account_is_current(account, package) || debt_type(&account->owed, package) > interrupt->type)
            violation(PAID_ONCE, "%s takes %s for the interrupt of %s", unit->machine->name, unit->shown.name,
                      package->name);
        account->armed = true;
        most = MAX(most, debt_type(&account->allowed, package));
    }

    if (interrupt->type > most)
        violation(PAID_ONCE, "%s runs %s, which is not owed", unit->machine->name, unit->shown.name);
}

void account_start_again(Account *account) {
    account->done = 0;
    account->ripe = account->armed = account->waived = account->owed.post_interrupt = false;
    account->owed.own = account->allowed.own = account->allowed.post_interrupt = true;
}

/* An agent that dies between announcing a stage and starting it must assume that the stage has begun. */
static void stage_announce(Machine *machine, Account *account, const Package *package, Stage stage) {
    if (stage == STAGE_APPLY)
        checks_on_apply(machine, account, package);

    bool finished = account->done & STAGE_BIT(stage), repeated = false;

    if (stage_precedes_config(stage)) {
        repeated = finished && same_version(account->applied, package);
        account->done &= ~STAGE_BIT(STAGE_UNINSTALL);
        if (account->uninstalled && debt_type(&account->owed, package) != INTERRUPT_NONE)
            violation(PAID_ONCE, "%s installs %s again before the interrupt of its uninstall", machine->name,
                      package->name);
        if (TAKE_AND_SET(account->uninstalled, false))
            account->ripe = false;
    } else if (stage == STAGE_CONFIG) {
        repeated = finished && same_config(account->configured, package);
        if (account->ripe && debt_type(&account->owed, package) == INTERRUPT_REBOOT)
            reached("config runs again while a reboot is owed");
        account->done &= ~STAGE_BIT(stage);
        account->allowed.key |= ruled_key_differs(account->announced, package);
        account->announced = package;

        /* A reapply compares a version that the host returns to with its own last configuration. */
        const Package **last =
            &account->announced_as[(size_t) package->version[0] % ELEMENTSOF(account->announced_as)];
        account->allowed.key |= world.limits.reapply_on_reboot && ruled_key_differs(*last, package);
        *last = package;
        account->ripe = account->armed = false;
    } else if (stage == STAGE_POST_INTERRUPT) {
        /* An interrupt that is withdrawn once it is due still has its `post-interrupt`. */
        repeated = !account->allowed.post_interrupt && !account->was_due;
        if (debt_type(&account->owed, package) != INTERRUPT_NONE && !account->waived)
            violation(PAID_ONCE, "%s skips the interrupt of %s", machine->name, package->name);
    } else if (stage == STAGE_UNINSTALL) {
        repeated = finished;
        *account = (Account){ .present = account->present,
                              .allowed.key = account->allowed.key,
                              .failures = account->failures,
                              .cut_short = account->cut_short,
                              .evidence.drift = account->evidence.drift };
    }

    if (repeated)
        violation(NO_REPEAT, "%s runs %s of %s again", machine->name, stage_to_string(stage), package->name);
}

void ledger_on_unit_start(Unit *unit, const Interrupt *interrupt) {
    Account *account = &unit->machine->ledgers[unit->resource].accounts[index_of(unit->package->name)];

    LIST_FOREACH(other, unit->machine->units)
        if ((*other)->shown.running && stage_is_interrupt((*other)->stage))
            violation("no interrupt runs beside a step", "%s starts %s", unit->machine->name,
                      unit->shown.name);

    if (unit->machine->check.shown.running)
        violation("a check never runs beside a stage", "%s starts %s", unit->machine->name, unit->shown.name);

    if (stage_is_interrupt(unit->stage))
        interrupt_check(unit, interrupt);
    else if (unit->stage == STAGE_CONFIG) {
        account->owed.key |= ruled_key_differs(account->configured, unit->package);
        account->configured = unit->package;
    }
}

static void account_ripen(Account *account, const Package *told) {
    account->ripe = true;
    account->armed = debt_type(&account->allowed, told) != INTERRUPT_NONE;
    account->was_due |= account->armed;
}

void ledger_on_unit_success(const Unit *unit) {
    Ledger *ledger = &unit->machine->ledgers[unit->resource];
    Account *account = &ledger->accounts[index_of(unit->package->name)];
    const Package *told = ledger_package(ledger, index_of(unit->package->name));

    if (unit->disowned)
        return;

    if (stage_precedes_config(unit->stage) && !same_version(account->applied, unit->package)) {
        if (account->applied)
            reached("a package changes its version");
        account->applied = unit->package;
        account->announced = account->configured = NULL;
        account->ripe = account->armed = account->owed.post_interrupt = false;
        account->present = account->owed.own = account->allowed.own = true;
        account->done = 0;
    } else if (unit->stage == STAGE_CONFIG)
        account_ripen(account, told);
    else if (unit->stage == STAGE_POST_INTERRUPT) {
        account->owed.post_interrupt = account->allowed.post_interrupt = false;
        account->was_due = account->waived = false;
    } else if (unit->stage == STAGE_UNINSTALL) {
        reached("a package is uninstalled");
        account->uninstalled = true;
        account->present = false;
        account->owed.own = account->allowed.own = told && told->interrupt.type != INTERRUPT_NONE;
        account_ripen(account, told);
    }

    account->done |= STAGE_BIT(unit->stage);
    checks_on_unit_success(unit, account);
    FOR_PACKAGES(p)
    if (unit->covers >> p & 1)
        account_pay(&ledger->accounts[p], ledger_package(ledger, p) ?: ledger->accounts[p].configured);
}

const char *ledger_shortfall(const Ledger *ledger, const Revision *revision, bool removing) {
    LIST_FOREACH(package, revision->packages) {
        const Account *account = &ledger->accounts[index_of(package->name)];
        bool unwanted = package->uninstall_enabled && (package->uninstall_apply || removing);

        if (unwanted && account->present)
            return "a package is still installed";
        if (removing && !unwanted)
            continue;
        if (!unwanted && (account->uninstalled || !account_is_current(account, package)))
            return "a package lacks its version or its configuration";
        if (!unwanted && package_lacks_reapply(account, package))
            return "a package has not been applied again after an edit";
        if (debt_type(&account->owed, package) != INTERRUPT_NONE)
            return "an interrupt is owed";
        if (account->owed.post_interrupt)
            return "post-interrupt is owed";
    }
    return NULL;
}

/* Not promised: only the request says that an edit of the annotation has been passed on. */
void ledger_on_assignment_gone(const Assignment *assignment) {
    Machine *machine = &world.machines[index_of(assignment->name)];

    LIST_FOREACH(request, assignment->spec.requests)
        machine->ledgers[index_of(request->resource)].resets += !!request->source;
}

static void account_reset(Machine *machine, unsigned resource, unsigned p) {
    machine->ledgers[resource].accounts[p] = (Account){};
    machine->ledgers[resource].images[p] = (ImageUse){};
    LIST_FOREACH(item, machine->units) {
        Unit *unit = *item;

        if (unit->resource != resource)
            continue;
        unit->disowned |= index_of(unit->package->name) == p;
        unit->covers &= ~(1U << p);
    }
}

static void ledger_reset(Machine *machine, const Request *request) {
    unsigned resource = index_of(request->resource);
    Ledger *ledger = &machine->ledgers[resource];

    /* Not promised: a second leader may still see an edit of the annotation that the first has passed on, and
     * a backup may hold one. */
    bool echo = request->source && (world.had_two_leaders || world.was_restored);

    reached("an agent forgets its entries on request");
    if (ledger->resets == 0 && ledger->told && !echo)
        violation(NO_REPEAT, "%s resets %s, which nobody asked for", machine->name, resource_names[resource]);
    ledger->resets -= ledger->resets > 0;
    FOR_PACKAGES(p)
    if (!request->package || index_of(request->package) == p)
        account_reset(machine, resource, p);
}

/* `config` may run again. That adds no debt. */
static void ledger_rerun_config(Machine *machine, const Request *request) {
    unsigned resource = index_of(request->resource), p = index_of(request->entries.items->name);
    Ledger *ledger = &machine->ledgers[resource];
    Account *account = &ledger->accounts[p];

    reached("a rerun that was sent during a reboot is carried out");
    ledger->reruns--;
    account->done &= ~STAGE_BIT(STAGE_CONFIG);
    account->failures = 0;
    ledger->images[p] = (ImageUse){};
    LIST_FOREACH(unit, machine->units)
        if ((*unit)->resource == resource && index_of((*unit)->package->name) == p)
            (*unit)->disowned |= streq((*unit)->package->version, request->entries.items->version);
}

/* Not promised: a host that has a new machine ID and a new Node at once cannot be told from a copy. */
static void ledgers_follow_identity(Machine *machine, const Record *former) {
    const Object *assignment = machine->agent.assignment_client.assignment;

    if (!former->node_uid || streq(former->machine_id, machine->record.machine_id) ||
        streq(former->boot_id, machine->boot_id))
        return;

    if (!assignment || streq(former->node_uid, assignment->assignment.spec.node_uid)) {
        reached("a host keeps its record under a new machine ID");
        return;
    }
    FOR_RESOURCES(r)
    FOR_PACKAGES(p)
    account_reset(machine, r, p);
}

static bool request_replaces_one(const Record *record, const Record *former, const Request *request) {
    _cleanup_free_ char *number = xasprintf("%lld", (long long) request->number);
    const char *before = string_map_get(&former->requests_done, number);
    const char *after = string_map_get(&record->requests_done, number);

    return before && after && !streq(before, after);
}

static void requests_follow(Machine *machine, const Record *former) {
    const Object *object = machine->agent.assignment_client.assignment;

    if (!object)
        return;

    const Assignment *assignment = &object->assignment;
    int64_t last = streq(former->assignment_uid, assignment->uid) ? former->last_request
                                                                  : assignment->status.last_request;

    LIST_FOREACH(request, assignment->spec.requests) {
        bool is_new = request->number > last ? request->number <= machine->record.last_request
                                             : request_replaces_one(&machine->record, former, request);

        if (!is_new)
            continue;

        if (request->type == REQUEST_RESET)
            ledger_reset(machine, request);
        else if (request->type == REQUEST_SET_STATE &&
                 machine->ledgers[index_of(request->resource)].reruns > 0)
            ledger_rerun_config(machine, request);
        else if (request->type == REQUEST_RETRY)
            reached("a failed node is retried");
        else
            violation(NO_REPEAT, "%s carries out %s, which nobody asked for", machine->name,
                      request_type_to_string(request->type));
    }
}

static void restarts_check(const Machine *machine, const Progress *former, const Progress *progress,
                           bool reapplied) {
    LIST_FOREACH(entry, progress->entries) {
        const Entry *old = former ? entry_list_find(&former->entries, entry->name, entry->version) : NULL;
        const Task *task = former ? progress_find_task(former, entry->name) : NULL;
        const Attempt *attempt = task ? task->attempt : NULL;
        const Unit *unit = attempt ? machine_find_unit(machine, attempt->unit) : NULL;
        bool failed = unit && unit->failed && !unit->disowned && unit->stage == entry->stage &&
                      streq(unit->package->version, entry->version) &&
                      !record_has_attempt(&machine->record, attempt->unit);

        /* Not promised: systemd gives one result for a unit that ran too long and one that was slow to stop.
         */
        failed = failed && !(attempt->stopping && unit->result.outcome == OUTCOME_RUNNING);

        unsigned real = (old && old->stage == entry->stage ? old->restarts : 0) + failed;

        /* The count is of one go at a stage. */
        const Account *account = &machine->ledgers[index_of(progress->name)].accounts[index_of(entry->name)];
        bool count_was_reset = reapplied || account->failures == 0 ||
                               (old && old->state == STATE_COMPLETE && entry->state != STATE_COMPLETE);

        if (failed)
            reached("a failed attempt is counted");
        if (entry->restarts > real || (entry->restarts < real && !count_was_reset))
            violation("restarts equals the real failures", "%s counts %u for %s of %s, not %u", machine->name,
                      entry->restarts, stage_to_string(entry->stage), entry->name, real);
    }
}

static bool failure_is_real(const Machine *machine, const Account *account, const Failure *failure) {
    if (failure_is(failure, REASON_STEP_FAILED) || failure_is(failure, REASON_STAGE_TIMEOUT) ||
        failure_is(failure, REASON_MEMORY_LIMIT)) {
        reached("a stage uses up its attempts");
        return account->failures > world.limits.retries;
    }
    if (failure_is(failure, REASON_REBOOT_LOOP)) {
        reached("a reboot loop is broken");
        if (world.limits.reapply_on_reboot && machine->boots > 8)
            return true;
        return account->cut_short > 5 || machine->records_lost > 1;
    }
    if (failure_is(failure, REASON_REBOOT_FAILED)) {
        reached("a reboot is given up");
        return machine->reboot_was_hindered || world.defect.type == DEFECT_NO_LOGIND;
    }
    if (failure_is(failure, REASON_REPAIR_FAILED)) {
        reached("a repair is given up");
        return account->evidence.failed && account->evidence.has_recurred;
    }
    if (failure_is(failure, REASON_HOST_UNFIT)) {
        reached("an unfit host is given up");
        return machine->was_unfit;
    }
    if (failure_is(failure, REASON_PULL_FAILED)) {
        reached("an image is given up");
        return world.defect.type == DEFECT_BAD_IMAGE || world.defect.type == DEFECT_NO_IMAGE ||
               world.registry_down_until > 0;
    }
    if (failure_is(failure, REASON_PIN_UNUSABLE)) {
        reached("a pinned image is gone");
        return world.repositories[index_of(failure->package)].oldest_kept > 0;
    }
    if (failure_is(failure, REASON_VALUE_MISSING)) {
        reached("a value is given up");
        return world.defect.type == DEFECT_BAD_VALUE || world.secret_missing_until > 0;
    }
    if (failure_is(failure, REASON_INVALID_PACKAGE))
        return world.defect.type == DEFECT_BAD_PACKAGE;
    return failure_is(failure, REASON_STAGE_NOT_STARTED) && machine->start_was_hindered;
}

static void failures_check(const Machine *machine, const Progress *former, const Progress *progress) {
    const Ledger *ledger = &machine->ledgers[index_of(progress->name)];

    LIST_FOREACH(task, progress->tasks) {
        const Task *old = former ? progress_find_task(former, task->package) : NULL;
        const Failure *failure = task->retry.failure;

        if (failure && !(old && old->retry.failure) &&
            !failure_is_real(machine, &ledger->accounts[index_of(task->package)], failure))
            violation(REAL_FAILURE, "%s says that %s", machine->name, failure->message);
    }

    if (progress->drain_failure && !(former && former->drain_failure)) {
        reached("a drain times out");
        if (!jobs_have_found_pods(machine))
            violation(REAL_FAILURE, "%s has seen no pods, and says that %s", machine->name,
                      progress->drain_failure->message);
    }
}

static bool assignment_shows_grant(const Machine *machine, const Record *record) {
    const Object *object = machine->agent.assignment_client.assignment;
    const AssignmentSpec *spec = object ? &object->assignment.spec : NULL;

    return !spec || (spec->serial == record->serial && spec->grant &&
                     codec_equal(&grant_codec, spec->grant, record->grant));
}

/* The agent has ended its grant of its own accord. */
static void grant_check_end(const Machine *machine, const Record *former) {
    const Grant *grant = former->grant;
    const Progress *progress = record_find(&machine->record, grant->resource);
    const Ledger *ledger = &machine->ledgers[index_of(grant->resource)];

    if (world.was_restored && !assignment_shows_grant(machine, former)) {
        reached("an agent ends a grant that a restore has taken back");
        return;
    }
    if (progress->needs_drain && grant->no_drain) {
        reached("a disrupted node waits for leave to drain");
        return;
    }

    bool has_failed = progress_first_failure(progress) || progress->health.failure;
    if (progress->holds_place && !has_failed && progress->linger_start == 0)
        violation("an admitted node runs to its end", "%s abandons its work on %s", machine->name,
                  grant->resource);
    if ((progress->holds_place && progress->linger_start == 0) || !grant->revision)
        return;
    if (progress->returned || (grant->deselected && !ledger->begun))
        return;

    const char *shortfall = ledger_shortfall(ledger, ledger->told, grant->mode == GRANT_REMOVE);
    if (shortfall)
        violation("a node gives up its place only when it is complete", "%s is done with %s, but %s",
                  machine->name, grant->resource, shortfall);
}

void ledger_on_save(Machine *machine, const Record *former, const Decision *decision) {
    const Record *record = &machine->record;
    const Grant *grant = record->grant;
    bool same_serial =
        streq(former->assignment_uid, record->assignment_uid) && former->serial == record->serial;

    ledgers_follow_identity(machine, former);
    requests_follow(machine, former);
    LIST_FOREACH(progress, record->resources) {
        const Progress *old = record_find(former, progress->name);

        if (progress->revision_name)
            machine->ledgers[index_of(progress->name)].told = &manifest_of(progress->revision_name)->revision;
        restarts_check(machine, old, progress,
                       world.limits.reapply_on_reboot && !streq(former->boot_id, record->boot_id));
        failures_check(machine, old, progress);
        machine->has_failed[index_of(progress->name)] |= !!progress_first_failure(progress);
    }

    ARRAY_FOREACH(ledger, machine->ledgers)
        FOR_PACKAGES(p) {
            Account *account = &ledger->accounts[p];
            bool due = account->ripe && debt_type(&account->allowed, ledger_package(ledger, p));

            account->waived |= account->was_due && account->allowed.own && account->ripe && !due;
            account->was_due |= due;
            if (same_version(account->applied, ledger_package(ledger, p)) || !account->owed.own)
                account->evidence.in_debt =
                    account->ripe && debt_type(&account->owed, ledger_package(ledger, p));
            account->armed &= due;

            /* The entry goes with an uninstall's interrupt that is withdrawn, so none is left to owe it
             * again. */
            account->owed.own &= due || !account->uninstalled;
        }

    checks_on_save(machine, former, decision);
    taint_on_save(machine);
    if (former->grant && !grant && same_serial)
        grant_check_end(machine, former);
    if (grant && grant->revision && !(former->grant && same_serial))
        machine->budget_uses[index_of(grant->resource)].granted =
            machine->agent.assignment_client.assignment->allowance;

    if (grant && decision->action.type == ACTION_START_ATTEMPT) {
        Ledger *ledger = &machine->ledgers[index_of(grant->resource)];
        const char *name = decision->action.package;

        stage_announce(machine, &ledger->accounts[index_of(name)], ledger_package(ledger, index_of(name)),
                       progress_find_task(record_find(record, grant->resource), name)->attempt->stage);
    }
}
