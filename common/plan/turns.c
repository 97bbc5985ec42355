#include "common/plan/turns.h"

static bool interrupt_is_ahead(const EntryList *entries, const Package *package, bool removing) {
    _cleanup_(interrupt_done) Interrupt ahead = plan_interrupt(entries, package, removing);

    return ahead.type != INTERRUPT_NONE;
}

bool plan_has_turn(Turns *turns, const EntryList *entries, const Revision *revision, const Package *package,
                   Stage stage, bool removing) {
    if (stage == STAGE_NONE || plan_unmet_dependency(entries, revision, package, removing))
        return false;

    if (stage_is_interrupt(stage)) {
        turns->merging = true;
        return false;
    }

    if (!revision->serial)
        return true;

    /* With `serial`, one package runs at a time. While it waits for its interrupt, only a package that will
     * share that interrupt may start. */
    if (turns->held)
        return false;
    return !turns->merging || interrupt_is_ahead(entries, package, removing);
}

void plan_advance_to_interrupt(EntryList *entries, const Package *package) {
    plan_tidy(entries, package);

    Stage stage = plan_next_stage(entries, package, false);
    if (stage_is_interrupt(stage))
        plan_begin(entries, package, stage);
}

bool plan_waive_unasked(EntryList *entries, const Revision *revision, const Package *package, bool removing) {
    Entry *due = plan_find_due_interrupt(entries, revision, package->name);

    if (!due || !stage_is_interrupt(plan_next_stage(entries, package, removing)))
        return false;
    if (interrupt_is_ahead(entries, package, removing))
        return false;

    plan_waive_interrupt(entries, due);
    return true;
}

Entry *plan_find_due_interrupt(const EntryList *entries, const Revision *revision, const char *package) {
    const Package *spec = revision_find(revision, package);

    LIST_FOREACH(entry, *entries) {
        if (!entry_awaits_interrupt(entry) || !streq(entry->name, package))
            continue;

        /* An uninstall is finished whatever its version. An install counts only for the spec's version. */
        if (entry->stage == STAGE_UNINSTALL_INTERRUPT || !spec || streq(entry->version, spec->version))
            return entry;
    }
    return NULL;
}

MergedInterrupt plan_merge(const EntryList *entries, const Revision *revision, bool removing) {
    MergedInterrupt merge = {};

    LIST_FOREACH(package, revision->packages) {
        if (!stage_is_interrupt(plan_next_stage(entries, package, removing)))
            continue;
        if (plan_unmet_dependency(entries, revision, package, removing))
            continue;
        if (!plan_find_due_interrupt(entries, revision, package->name))
            continue;

        _cleanup_(interrupt_done) Interrupt own = plan_interrupt(entries, package, removing);
        if (own.type == INTERRUPT_NONE)
            continue;
        if (own.type > merge.interrupt.type)
            merge.owner = package;

        interrupt_merge(&merge.interrupt, &own);
        string_list_add(&merge.packages, package->name);
    }
    return merge;
}

void merged_interrupt_done(MergedInterrupt *merge) {
    interrupt_done(&merge->interrupt);
    string_list_done(&merge->packages);
}
