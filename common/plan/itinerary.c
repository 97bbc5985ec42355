#include "common/plan/itinerary.h"
#include "common/plan/turns.h"

static const Field leg_fields[] = {
    FIELD(Leg, drain, "drainFirst", codec_bool, 0),
    FIELD(Leg, package, "package", codec_string, 0),
    FIELD(Leg, version, "version", codec_string, 0),
    FIELD(Leg, stage, "stage", stage_codec, 0),
    FIELD(Leg, interrupt, "interrupt", interrupt_codec, 0),
    FIELD(Leg, covers, "packages", codec_string_list, 0),
    {},
};
static const Codec leg_codec = CODEC_STRUCT(Leg, leg_fields);
const Codec itinerary_codec = CODEC_LIST(leg_codec);

typedef struct Walk {
    EntryList *entries;
    const Revision *revision;
    bool removing;
    bool reapply_on_reboot;
    Itinerary legs;
} Walk;

static Leg *walk_add(Walk *walk, bool needs_drain) {
    bool drain = needs_drain && !itinerary_drains(&walk->legs);
    Leg *leg = LIST_ADD(&walk->legs);

    leg->drain = drain;
    return leg;
}

static bool walk_stage(Walk *walk, bool uninstalls, Turns *turns) {
    LIST_FOREACH(package, walk->revision->packages) {
        Stage stage = plan_next_stage(walk->entries, package, walk->removing);

        if (stage_is_uninstall(stage) != uninstalls ||
            !plan_has_turn(turns, walk->entries, walk->revision, package, stage, walk->removing))
            continue;

        _cleanup_(interrupt_done) Interrupt ahead = plan_interrupt(walk->entries, package, walk->removing);
        Leg *leg = walk_add(walk, ahead.type != INTERRUPT_NONE);

        leg->package = xstrdup(package->name);
        leg->version = xstrdup(package->version);
        leg->stage = stage;
        plan_finish(walk->entries, plan_begin(walk->entries, package, stage), NULL);
        return true;
    }
    return false;
}

/* A boot pays every debt that is armed, also that of a package which waits for a dependency. */
static void walk_boot(Walk *walk) {
    LIST_FOREACH(package, walk->revision->packages) {
        Entry *due = plan_find_due_interrupt(walk->entries, walk->revision, package->name);

        if (due)
            plan_finish(walk->entries, due, NULL);
    }

    LIST_FOREACH(entry, *walk->entries)
        if (walk->reapply_on_reboot && revision_find(walk->revision, entry->name))
            plan_reapply(entry);
}

static bool walk_interrupt(Walk *walk) {
    _cleanup_(merge_done) Merge merge = plan_merge(walk->entries, walk->revision, walk->removing);

    if (!merge.owner)
        return false;

    LIST_FOREACH(name, merge.packages)
        plan_finish(walk->entries, plan_find_due_interrupt(walk->entries, walk->revision, *name), NULL);
    if (merge.interrupt.type == INTERRUPT_REBOOT)
        walk_boot(walk);

    Leg *leg = walk_add(walk, true);
    leg->interrupt = TAKE_STRUCT(merge.interrupt);
    leg->covers = TAKE_STRUCT(merge.packages);
    return true;
}

static bool walk_on(Walk *walk) {
    Turns turns = {};

    LIST_FOREACH(package, walk->revision->packages) {
        plan_arm(walk->entries, package);
        plan_waive_unasked(walk->entries, walk->revision, package, walk->removing);
    }
    return walk_stage(walk, true, &turns) || walk_stage(walk, false, &turns) || walk_interrupt(walk);
}

Itinerary plan_itinerary(EntryList *entries, const Revision *revision, bool removing,
                         bool reapply_on_reboot) {
    Walk walk = { entries, revision, removing, reapply_on_reboot };

    while (walk_on(&walk))
        continue;
    return walk.legs;
}

bool itinerary_drains(const Itinerary *itinerary) {
    LIST_FOREACH(leg, *itinerary)
        if (leg->drain)
            return true;
    return false;
}

unsigned itinerary_reboots(const Itinerary *itinerary) {
    unsigned reboots = 0;

    LIST_FOREACH(leg, *itinerary)
        reboots += leg->interrupt.type == INTERRUPT_REBOOT;
    return reboots;
}
