#include "common/plan/steps.h"
#include "common/plan/turns.h"

static const Field step_fields[] = {
    FIELD(PlanStep, drain, "drainFirst", codec_bool, 0),
    FIELD(PlanStep, package, "package", codec_string, 0),
    FIELD(PlanStep, version, "version", codec_string, 0),
    FIELD(PlanStep, stage, "stage", stage_codec, 0),
    FIELD(PlanStep, interrupt, "interrupt", interrupt_codec, 0),
    FIELD(PlanStep, covers, "packages", codec_string_list, 0),
    {},
};
static const Codec step_codec = CODEC_STRUCT(PlanStep, step_fields);
const Codec plan_codec = CODEC_LIST(step_codec);

typedef struct Walk {
    EntryList *entries;
    const Revision *revision;
    bool removing;
    bool reapply_on_reboot;
    Plan steps;
} Walk;

static PlanStep *walk_add(Walk *walk, bool needs_drain) {
    bool drain = needs_drain && !plan_drains(&walk->steps);
    PlanStep *step = LIST_ADD(&walk->steps);

    step->drain = drain;
    return step;
}

static bool walk_stage(Walk *walk, bool uninstalls, Turns *turns) {
    LIST_FOREACH(package, walk->revision->packages) {
        Stage stage = plan_next_stage(walk->entries, package, walk->removing);

        if (stage_is_uninstall(stage) != uninstalls ||
            !plan_has_turn(turns, walk->entries, walk->revision, package, stage, walk->removing))
            continue;

        _cleanup_(interrupt_done) Interrupt ahead = plan_interrupt(walk->entries, package, walk->removing);
        PlanStep *step = walk_add(walk, ahead.type != INTERRUPT_NONE);

        step->package = xstrdup(package->name);
        step->version = xstrdup(package->version);
        step->stage = stage;
        plan_finish(walk->entries, plan_begin(walk->entries, package, stage), NULL);
        return true;
    }
    return false;
}

/* A reboot pays every interrupt that is due, including that of a package which waits for a dependency. */
static void walk_boot(Walk *walk) {
    LIST_FOREACH(package, walk->revision->packages) {
        Entry *due = plan_find_due_interrupt(walk->entries, walk->revision, package->name);

        if (due)
            plan_finish(walk->entries, due, NULL);
    }

    LIST_FOREACH(entry, *walk->entries)
        if (walk->reapply_on_reboot && revision_find(walk->revision, entry->name))
            plan_reapply(walk->entries, entry);
}

static bool walk_interrupt(Walk *walk) {
    _cleanup_(merged_interrupt_done) MergedInterrupt merge =
        plan_merge(walk->entries, walk->revision, walk->removing);

    if (!merge.owner)
        return false;

    LIST_FOREACH(name, merge.packages)
        plan_finish(walk->entries, plan_find_due_interrupt(walk->entries, walk->revision, *name), NULL);
    if (merge.interrupt.type == INTERRUPT_REBOOT)
        walk_boot(walk);

    PlanStep *step = walk_add(walk, true);
    step->interrupt = TAKE_STRUCT(merge.interrupt);
    step->covers = TAKE_STRUCT(merge.packages);
    return true;
}

static bool walk_on(Walk *walk) {
    Turns turns = {};
    bool waived = false;

    LIST_FOREACH(package, walk->revision->packages) {
        plan_advance_to_interrupt(walk->entries, package);
        waived |= plan_waive_unasked(walk->entries, walk->revision, package, walk->removing);
    }
    if (walk_stage(walk, true, &turns) || walk_stage(walk, false, &turns))
        return true;

    /* A waiver is progress too, since the package may have another entry behind the waived one. */
    return walk_interrupt(walk) || waived;
}

Plan plan_build(EntryList *entries, const Revision *revision, bool removing, bool reapply_on_reboot) {
    Walk walk = { entries, revision, removing, reapply_on_reboot };

    while (walk_on(&walk))
        continue;
    return walk.steps;
}

bool plan_drains(const Plan *plan) {
    LIST_FOREACH(step, *plan)
        if (step->drain)
            return true;
    return false;
}

unsigned plan_reboots(const Plan *plan) {
    unsigned reboots = 0;

    LIST_FOREACH(step, *plan)
        reboots += step->interrupt.type == INTERRUPT_REBOOT;
    return reboots;
}

bool plan_needs_drain(const EntryList *entries, const Revision *revision, bool removing) {
    _cleanup_(entry_list_done) EntryList copy = {};
    bool may_add_debts = revision_can_interrupt(revision);

    LIST_FOREACH(package, revision->packages) {
        _cleanup_(interrupt_done) Interrupt ahead = plan_interrupt(entries, package, removing);

        if (ahead.type != INTERRUPT_NONE && plan_next_stage(entries, package, removing) != STAGE_NONE)
            return true;
    }
    if (!may_add_debts)
        return false;

    codec_copy(&entry_list_codec, &copy, entries);
    _cleanup_(plan_done) Plan plan = plan_build(&copy, revision, removing, false);
    return plan_drains(&plan);
}
