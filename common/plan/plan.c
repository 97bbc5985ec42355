#include "common/plan/plan.h"
#include "common/api/version.h"
#include "common/plan/inputs.h"
#include "common/util/digest.h"

#define CONFIG_DIGEST_LENGTH 16

static bool entry_is_at(const Entry *entry, Stage stage, State state) {
    return entry->stage == stage && entry->state == state;
}

static bool entry_never_installed(const Entry *entry) {
    return stage_precedes_config(entry->stage) && entry->state != STATE_COMPLETE;
}

void entry_set_config(Entry *entry, const StringMap *config_map) {
    string_map_done(&entry->config);
    string_set(&entry->config_digest, NULL);
    LIST_FOREACH(file, *config_map)
        *LIST_ADD(&entry->config) = (StringPair){
            xstrdup(file->key),
            xstrndup(digest_of_string(file->value).text, CONFIG_DIGEST_LENGTH),
        };
}

void entry_copy_config(Entry *entry, const Entry *from) {
    codec_copy(&codec_string_map, &entry->config, &from->config);
    string_set(&entry->config_digest, from->config_digest);
}

void entry_condense_config(Entry *entry) {
    if (entry->config.n == 0)
        return;

    entry->config_digest =
        xstrndup(digest_of_value(&codec_string_map, &entry->config).text, CONFIG_DIGEST_LENGTH);
    string_map_done(&entry->config);
}

StringList entry_config_changes(const Entry *from, const Entry *to) {
    StringList keys = {};

    assert(!from->config_digest && !to->config_digest);

    LIST_FOREACH(file, to->config)
        if (!streq(string_map_get(&from->config, file->key), file->value))
            string_list_add(&keys, file->key);
    LIST_FOREACH(file, from->config)
        if (!string_map_get(&to->config, file->key))
            string_list_add(&keys, file->key);
    return keys;
}

/* The keys in which the package's configuration differs from the entry's. */
static StringList config_changes(const Entry *entry, const Package *package) {
    _cleanup_(entry_done) Entry wanted = {};
    StringList keys = {};

    entry_set_config(&wanted, &package->config_map);
    if (!entry->config_digest)
        return entry_config_changes(entry, &wanted);

    entry_condense_config(&wanted);
    if (streq(wanted.config_digest, entry->config_digest))
        return keys;

    /* One digest cannot say which keys differ, so every key counts. "" stands for those that were removed. */
    string_list_add(&keys, "");
    LIST_FOREACH(file, package->config_map)
        string_list_add(&keys, file->key);
    return keys;
}

static bool config_changed(const Entry *entry, const Package *package) {
    _cleanup_(string_list_done) StringList keys = config_changes(entry, package);

    return keys.n > 0;
}

/* What the checks found does not cover an edit that came after them. */
static bool entry_has_waiver(const Entry *entry, const Package *package) {
    if (!entry->waiver || !package->verify || !package->verify->before_work)
        return false;

    _cleanup_free_ char *inputs = package_inputs(package);
    return streq(entry->waiver, inputs);
}

void entry_withdraw_waiver(Entry *entry) {
    if (!entry->waiver)
        return;

    string_set(&entry->waiver, NULL);
    entry->interrupted = false;
}

bool entry_owes_own_interrupt(const Entry *entry, const Package *package) {
    if (package->interrupt.type == INTERRUPT_NONE || stage_is_uninstall(entry->stage))
        return false;
    if (entry_has_waiver(entry, package))
        return false;
    return !entry->interrupted || (entry->reapplying && package->interrupt.type != INTERRUPT_REBOOT);
}

static Interrupt entry_debt(const Entry *entry, const Package *package) {
    Interrupt sum = {};

    if (stage_is_uninstall(entry->stage) || entry_owes_own_interrupt(entry, package))
        interrupt_merge(&sum, &package->interrupt);

    LIST_FOREACH(rule, package->config_interrupts)
        LIST_FOREACH(key, entry->changed_keys)
            if (config_pattern_matches(rule->pattern, *key)) {
                interrupt_merge(&sum, &rule->interrupt);
                break;
            }

    /* A rule in `configInterrupts` cannot name a removed key, so a reboot that such a key needed stays
     * owed. */
    LIST_FOREACH(key, entry->reboot_keys)
        if (!string_map_get(&package->config_map, *key))
            interrupt_merge(&sum, &(Interrupt){ .type = INTERRUPT_REBOOT });
    return sum;
}

static bool entry_has_debt(const Entry *entry, const Package *package) {
    _cleanup_(interrupt_done) Interrupt debt = entry_debt(entry, package);

    return debt.type != INTERRUPT_NONE;
}

static bool entry_is_uninstalled(const Entry *entry, const Package *package) {
    return entry_is_at(entry, STAGE_UNINSTALL_INTERRUPT, STATE_COMPLETE) ||
           (entry_is_at(entry, STAGE_UNINSTALL, STATE_COMPLETE) && !entry_has_debt(entry, package));
}

static bool uninstall_awaits_interrupt(const Entry *entry, const Package *package) {
    if (entry_is_uninstalled(entry, package))
        return false;
    return entry->stage == STAGE_UNINSTALL_INTERRUPT || entry->state == STATE_COMPLETE;
}

/* An entry of the package that has begun or finished an uninstall. Its version may differ from the spec's. */
static const Entry *uninstall_find(const EntryList *entries, const Package *package) {
    LIST_FOREACH(entry, *entries)
        if (streq(entry->name, package->name) && stage_is_uninstall(entry->stage))
            return entry;
    return NULL;
}

/* Entries are in the order in which they began. A complete `upgrade` therefore covers only the versions
 * before it in the list: a version after it was applied later. */
static bool upgrade_is_due(const EntryList *entries, const Package *package) {
    bool due = false;

    LIST_FOREACH(entry, *entries) {
        if (!streq(entry->name, package->name) || entry_never_installed(entry))
            continue;

        if (streq(entry->version, package->version))
            due = due && entry->stage != STAGE_UPGRADE;
        else
            due = due || version_compare(entry->version, package->version) < 0;
    }
    return due;
}

static bool entry_is_edited(const Entry *entry, const Package *package) {
    Changes watched = package_reapplies_on(package);

    if (entry->reapply_asked)
        return true;
    if (watched & CHANGE_BIT(CHANGE_VERSION) && entry->stage == STAGE_UPGRADE)
        return true;
    return watched && entry_changes(entry, package) & watched;
}

static bool entry_needs_repair(const Entry *entry, const Package *package) {
    return entry->drifted && package_is_repaired(package);
}

static bool entry_is_due_again(const Entry *entry, const Package *package) {
    return entry_needs_repair(entry, package) || entry_is_edited(entry, package);
}

static Stage install_next_stage(const EntryList *entries, const Package *package) {
    const Entry *entry = entry_list_find(entries, package->name, package->version);

    if (upgrade_is_due(entries, package))
        return STAGE_UPGRADE;
    if (!entry)
        return STAGE_APPLY;
    if (entry_never_installed(entry))
        return entry->stage;
    if (entry_is_edited(entry, package))
        return STAGE_APPLY;
    if (stage_precedes_config(entry->stage))
        return STAGE_CONFIG;

    bool unfinished = entry->state != STATE_COMPLETE;
    if (entry->stage == STAGE_CONFIG && unfinished)
        return STAGE_CONFIG;
    if (config_changed(entry, package))
        return STAGE_CONFIG;

    /* Only now, as the edit may have put the host or the check right. */
    if (entry_needs_repair(entry, package))
        return STAGE_APPLY;

    /* An interrupt that was waived and is asked for again comes first, however far the entry has got. */
    if (entry_awaits_interrupt(entry) || entry_has_debt(entry, package))
        return STAGE_INTERRUPT;
    if (entry->stage == STAGE_INTERRUPT || entry->post_interrupt_owed)
        return STAGE_POST_INTERRUPT;
    return unfinished ? STAGE_POST_INTERRUPT : STAGE_NONE;
}

/* The part of the list that has all of the package's entries. A resource may have many packages, and this way
 * each question walks the whole list only once. */
static EntryList entries_around(const EntryList *entries, const Package *package) {
    EntryList part = {};

    LIST_FOREACH(entry, *entries)
        if (streq(entry->name, package->name)) {
            part.items = part.items ?: entry;
            part.n = (size_t) (entry - part.items) + 1;
        }
    return part;
}

Stage plan_next_stage(const EntryList *all, const Package *package, bool removing) {
    const EntryList around = entries_around(all, package), *entries = &around;
    bool unwanted = package->uninstall_enabled && (package->uninstall_apply || removing);
    const Entry *leaving = uninstall_find(entries, package);

    /* Once the uninstall steps have passed, their interrupt follows whatever the spec now says. */
    if (leaving && uninstall_awaits_interrupt(leaving, package))
        return STAGE_UNINSTALL_INTERRUPT;

    if (unwanted) {
        bool present = leaving ? !entry_is_uninstalled(leaving, package)
                               : !!entry_list_find(entries, package->name, NULL);
        return present ? STAGE_UNINSTALL : STAGE_NONE;
    }
    if (removing)
        return STAGE_NONE;
    return leaving ? STAGE_APPLY : install_next_stage(entries, package);
}

bool plan_is_repair(const EntryList *entries, const Package *package) {
    const Entry *entry = entry_list_find(entries, package->name, package->version);

    if (!entry || !entry_needs_repair(entry, package) || entry_is_edited(entry, package))
        return false;
    return plan_next_stage(entries, package, false) == STAGE_APPLY;
}

bool plan_ignores_flags(const EntryList *entries, const Package *package) {
    const Entry *entry = entry_list_find(entries, package->name, package->version);

    return entry ? entry_is_due_again(entry, package) : package->reapply_on.n > 0;
}

bool plan_is_installed(const EntryList *entries, const Package *package) {
    if (package->uninstall_apply)
        return false;
    if (!plan_is_repair(entries, package))
        return plan_next_stage(entries, package, false) == STAGE_NONE;

    Package unchecked = *package;
    unchecked.verify = NULL;
    return plan_next_stage(entries, &unchecked, false) == STAGE_NONE;
}

Interrupt plan_interrupt(const EntryList *entries, const Package *package, bool removing) {
    _cleanup_(entry_list_done) EntryList ahead = {};
    const EntryList around = entries_around(entries, package);

    Stage stage = plan_next_stage(&around, package, removing);
    if (stage == STAGE_NONE || stage == STAGE_POST_INTERRUPT)
        return (Interrupt){};

    /* Beginning a stage can add to the debt, so this begins it on a copy of the entries. */
    LIST_FOREACH(entry, around)
        if (streq(entry->name, package->name))
            codec_copy(&entry_codec, LIST_ADD(&ahead), entry);
    return entry_debt(plan_begin(&ahead, package, stage), package);
}

const Package *plan_unmet_dependency(const EntryList *entries, const Revision *revision,
                                     const Package *package, bool removing) {
    if (package->depends_on.n == 0)
        return NULL;

    /* An uninstall waits for no dependency. */
    if (stage_is_uninstall(plan_next_stage(entries, package, removing)))
        return NULL;

    LIST_FOREACH(name, package->depends_on) {
        const Package *dependency = revision_find(revision, name->key);

        if (!dependency)
            continue;
        if (dependency->uninstall_apply || plan_next_stage(entries, dependency, removing) != STAGE_NONE)
            return dependency;
    }
    return NULL;
}

const Package *plan_uninstalled_dependency(const EntryList *entries, const Revision *revision,
                                           const Package *package, bool removing) {
    if (plan_next_stage(entries, package, removing) == STAGE_NONE)
        return NULL;

    const Package *dependency = plan_unmet_dependency(entries, revision, package, removing);
    return dependency && dependency->uninstall_apply ? dependency : NULL;
}

PlanStatus plan_status(const EntryList *entries, const Revision *revision, bool removing) {
    PlanStatus status = PLAN_COMPLETE;

    LIST_FOREACH(package, revision->packages) {
        if (plan_next_stage(entries, package, removing) == STAGE_NONE)
            continue;
        if (!plan_unmet_dependency(entries, revision, package, removing))
            return PLAN_WORK;
        status = PLAN_BLOCKED;
    }
    return status;
}

static void entry_note_changes(Entry *entry, const Package *package) {
    _cleanup_(string_list_done) StringList keys = config_changes(entry, package);

    LIST_FOREACH(key, keys) {
        string_list_add_unique(&entry->changed_keys, *key);
        LIST_FOREACH(rule, package->config_interrupts)
            if (rule->interrupt.type == INTERRUPT_REBOOT && config_pattern_matches(rule->pattern, *key))
                string_list_add_unique(&entry->reboot_keys, *key);
    }
}

/* Replaces the version's entry with a new one. Of the debt, it inherits only that from changes of
 * configuration. */
static Entry *entry_start_over(EntryList *entries, const Package *package) {
    Entry fresh = { .name = xstrdup(package->name), .version = xstrdup(package->version) };

    LIST_FOREACH(old, *entries) {
        if (!streq(old->name, package->name))
            continue;
        LIST_FOREACH(key, old->changed_keys)
            string_list_add_unique(&fresh.changed_keys, *key);
        LIST_FOREACH(key, old->reboot_keys)
            string_list_add_unique(&fresh.reboot_keys, *key);

        fresh.reboots = MAX(fresh.reboots, old->reboots);
        if (!entry_never_installed(old) || !fresh.inputs) {
            string_set(&fresh.inputs, old->inputs);
            fresh.inputs_assumed = old->inputs_assumed;
        }
    }

    bool leaving = uninstall_find(entries, package);
    entry_list_remove(entries, package->name, leaving ? NULL : package->version);

    Entry *entry = LIST_ADD(entries);
    *entry = fresh;
    return entry;
}

static bool entry_must_start_over(const Entry *entry, const Entry *leaving, Stage stage) {
    if (!entry)
        return true;

    /* An unfinished uninstall under another version would ask for this stage again and again. */
    if (leaving && leaving != entry)
        return true;
    return stage_precedes_config(stage) && entry->stage != stage;
}

/* The entry keeps its configuration, so that `config` still sees which keys have changed. */
static void entry_apply_again(Entry *entry) {
    entry->in_service |= !entry->reapplying;
    entry->reapplying |= !stage_precedes_config(entry->stage);
    entry->post_interrupt_owed |= entry->interrupted || entry->stage == STAGE_POST_INTERRUPT;
    entry->interrupted = false;
}

Entry *plan_begin(EntryList *entries, const Package *package, Stage stage) {
    assert(stage != STAGE_NONE);

    Entry *leaving = (Entry *) uninstall_find(entries, package);
    Entry *entry = stage == STAGE_UNINSTALL_INTERRUPT
                       ? leaving
                       : entry_list_find(entries, package->name, package->version);

    if (stage == STAGE_APPLY && entry && !leaving && entry_is_due_again(entry, package))
        entry_apply_again(entry);
    else if (entry_must_start_over(entry, leaving, stage))
        entry = entry_start_over(entries, package);

    entry->drifted = false;

    /* After `config` an edit leaves the waiver, and the last word, to `post-interrupt-check`. */
    if (!entry->interrupted &&
        (!entry_has_waiver(entry, package) || (stage == STAGE_APPLY && entry->reapplying)))
        entry_withdraw_waiver(entry);

    /* No check has seen the host as this version leaves it. */
    LIST_FOREACH(other, *entries)
        if (other != entry && streq(other->name, entry->name))
            entry_withdraw_waiver(other);

    if (stage == STAGE_APPLY) {
        string_take(&entry->inputs, package_inputs(package));
        entry->inputs_assumed = entry->reapply_asked = false;
    }

    if (stage == STAGE_CONFIG) {
        /* The first configuration of a version is part of its install, not a change. */
        if (!stage_precedes_config(entry->stage) || entry->reapplying)
            entry_note_changes(entry, package);
        entry_set_config(entry, &package->config_map);
    }

    if (entry->stage != stage || entry->state == STATE_COMPLETE) {
        entry->restarts = 0;
        entry->state = STATE_IN_PROGRESS;
    }
    entry->stage = stage;

    /* A reboot pays the debt only if it comes after the last stage, so an earlier boot ID no longer
     * counts. */
    if (!stage_is_interrupt(stage)) {
        string_set(&entry->armed_boot_id, NULL);
        string_set(&entry->image, package->image);
        string_set(&entry->container_sha, package->container_sha);
    }
    return entry;
}

/* Which entries of other versions to remove. Each level includes those before it. */
typedef enum Sweep {
    SWEEP_ABANDONED, /* Abandoned at their first stage. */
    SWEEP_FORGOTTEN, /* Lost in a boot, and not yet applied again. */
    SWEEP_INSTALLED,
} Sweep;

static Sweep entry_sweep(const Entry *entry) {
    if (!entry_never_installed(entry))
        return SWEEP_INSTALLED;
    return entry->reapplying ? SWEEP_FORGOTTEN : SWEEP_ABANDONED;
}

static void entries_remove_other_versions(EntryList *entries, const char *name, const char *version,
                                          Sweep sweep) {
    for (size_t i = entries->n; i > 0; i--) {
        Entry *other = &entries->items[i - 1];

        if (streq(other->name, name) && !streq(other->version, version) && entry_sweep(other) <= sweep) {
            entry_done(other);
            LIST_REMOVE(entries, other);
        }
    }
}

static void entry_clear_debt(Entry *entry) {
    string_list_done(&entry->changed_keys);
    string_list_done(&entry->reboot_keys);
    string_set(&entry->armed_boot_id, NULL);
    entry->reapplying = entry->in_service = false;
}

/* After a downgrade, the entry of the higher version stays for display. Its debt has moved to `heir`. */
static void entries_hand_over_debts(EntryList *entries, const Entry *heir) {
    LIST_FOREACH(other, *entries)
        if (other != heir && streq(other->name, heir->name))
            entry_clear_debt(other);
}

void plan_finish(EntryList *entries, Entry *entry, const char *boot_id) {
    _cleanup_free_ char *name = xstrdup(entry->name), *version = xstrdup(entry->version);

    entry->state = STATE_COMPLETE;
    switch (entry->stage) {
    case STAGE_APPLY:
        entries_remove_other_versions(entries, name, version, SWEEP_FORGOTTEN);
        entries_hand_over_debts(entries, entry_list_find(entries, name, version));
        break;
    case STAGE_UPGRADE:
        entries_remove_other_versions(entries, name, version, SWEEP_INSTALLED);
        break;
    case STAGE_CONFIG:
        if (entry->waiver)
            entry->interrupted = entry->post_interrupt_owed = true;
        string_set(&entry->armed_boot_id, boot_id);
        break;
    case STAGE_UNINSTALL:
        string_set(&entry->armed_boot_id, boot_id);
        break;
    case STAGE_INTERRUPT:
        entry_clear_debt(entry);
        string_set(&entry->waiver, NULL);
        entry->interrupted = entry->post_interrupt_owed = true;
        break;
    case STAGE_POST_INTERRUPT:
        entry->post_interrupt_owed = false;
        string_set(&entry->waiver, NULL);
        break;
    case STAGE_UNINSTALL_INTERRUPT:
        entry_list_remove(entries, name, NULL);
        break;
    default:
        break;
    }
}

void plan_waive_interrupt(EntryList *entries, Entry *entry) {
    bool interrupted = entry->interrupted, stays = entry->stage == STAGE_INTERRUPT;

    plan_finish(entries, entry, NULL);
    if (stays)
        entry->interrupted = interrupted;
}

static bool entry_is_superseded(const EntryList *entries, const Entry *entry) {
    for (const Entry *later = entry + 1; later < entries->items + entries->n; later++)
        if (streq(later->name, entry->name) && !entry_never_installed(later))
            return true;
    return false;
}

void plan_reapply(const EntryList *entries, Entry *entry) {
    if (stage_is_uninstall(entry->stage))
        return;

    /* Once both are to be applied again, nothing else shows that the host has had another version since. */
    entry->interrupted &= !entry_is_superseded(entries, entry);
    entry->reapplying |= !stage_precedes_config(entry->stage);
    entry->stage = STAGE_APPLY;
    entry->state = STATE_IN_PROGRESS;
    entry->restarts = 0;
    entry->post_interrupt_owed = entry->interrupted;
    entry->drifted = entry->in_service = false;
    string_set(&entry->waiver, NULL);
    string_set(&entry->armed_boot_id, NULL);
}

void plan_tidy(EntryList *entries, const Package *package) {
    const EntryList around = entries_around(entries, package);
    const Entry *leaving = uninstall_find(&around, package);

    if (leaving && entry_is_uninstalled(leaving, package)) {
        entry_list_remove(entries, package->name, NULL);
        return;
    }

    /* Until the spec's version has an entry, the other entries show that there is something to uninstall. */
    Entry *entry = entry_list_find(&around, package->name, package->version);
    if (!entry)
        return;

    /* A rule that is added later must not cause an interrupt for changes that needed none when they were
     * made. */
    if (entry_is_at(entry, STAGE_CONFIG, STATE_COMPLETE) && !entry_has_debt(entry, package))
        entry_clear_debt(entry);

    /* An `upgrade` that a user has declared complete replaces the other versions, as one that ran does. A
     * version that has yet to pass its first stage replaces none that the spec could still go back to. */
    Sweep sweep = MIN(entry_sweep(entry), (Sweep) SWEEP_FORGOTTEN);
    if (entry_is_at(entry, STAGE_UPGRADE, STATE_COMPLETE) && !upgrade_is_due(entries, package))
        sweep = SWEEP_INSTALLED;
    if (around.n > 1)
        entries_remove_other_versions(entries, package->name, package->version, sweep);
}
