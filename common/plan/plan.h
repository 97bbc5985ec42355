/* The planner: which stage a package needs next on a node, and what each stage does to its entry. It reads
 * only the present spec and entries, never a history of events, so both daemons reach the same answer at any
 * time.
 *
 * `removing` says that the resource is being deleted: packages that can be uninstalled are, and the rest stay
 * as they are. */
#pragma once

#include "common/api/entry.h"
#include "common/api/revision.h"

/* The stage to start or continue, or STAGE_NONE if the package is complete. */
Stage plan_next_stage(const EntryList *all, const Package *package, bool removing);

/* Whether the next stage is `apply`, and only because the package has drifted. */
bool plan_is_repair(const EntryList *entries, const Package *package);

/* Whether an `apply` that begins now must also run the steps that have run before. */
bool plan_ignores_flags(const EntryList *entries, const Package *package);

/* Whether the package is on the host with no stage left, apart from a repair. */
bool plan_is_installed(const EntryList *entries, const Package *package);

/* The interrupt that the package will need, counting what its next stage adds. If there is one, that stage
 * needs a drained node. The caller releases the result. */
Interrupt plan_interrupt(const EntryList *entries, const Package *package, bool removing);

/* The first dependency that keeps the package from its next stage, or NULL. */
const Package *plan_unmet_dependency(const EntryList *entries, const Revision *revision,
                                     const Package *package, bool removing);

/* The dependency that keeps the package from its next stage because the spec uninstalls it. NULL if the
 * package has no stage left, or if it only waits for a dependency to be installed. */
const Package *plan_uninstalled_dependency(const EntryList *entries, const Revision *revision,
                                           const Package *package, bool removing);

typedef enum PlanStatus {
    PLAN_COMPLETE,
    PLAN_WORK,
    PLAN_BLOCKED, /* All that is left depends on an uninstalled package. */
} PlanStatus;

PlanStatus plan_status(const EntryList *entries, const Revision *revision, bool removing);

/* Moves the package's entry to the start of `stage`, creating the entry if there is none, and records the
 * debt that the stage adds. Calling it again changes nothing. */
Entry *plan_begin(EntryList *entries, const Package *package, Stage stage);

/* Records that an entry's stage succeeded in the given boot. This may remove or move the entry, so the
 * pointer is invalid afterwards. */
void plan_finish(EntryList *entries, Entry *entry, const char *boot_id);

/* Skips an interrupt that the spec no longer asks for. If the spec asks again, the interrupt is owed
 * again. */
void plan_waive_interrupt(EntryList *entries, Entry *entry);

/* Sends an installed entry back to `apply`, for a host that loses its changes when it boots. Call it for
 * the entries in order. */
void plan_reapply(const EntryList *entries, Entry *entry);

/* Removes obsolete entries: a finished uninstall, and versions that were abandoned at their first stage.
 * plan_next_stage() gives the same answer before and after. */
void plan_tidy(EntryList *entries, const Package *package);

/* Sets entry->config to the digests of these files. */
void entry_set_config(Entry *entry, const StringMap *config_map);
void entry_copy_config(Entry *entry, const Entry *from);

/* The config keys that were added, modified or removed between two entries, in no particular order.
 * Neither entry may be condensed. The caller releases the list. */
StringList entry_config_changes(const Entry *from, const Entry *to);

/* Replaces entry->config by one digest, which is still enough to tell whether a package has that
 * configuration. */
void entry_condense_config(Entry *entry);

/* For when what the checks found no longer holds. The interrupt is then owed after all. */
void entry_withdraw_waiver(Entry *entry);

/* Whether the package's own `interrupt` is owed: `interruptPending` in a Node's annotation. */
bool entry_owes_own_interrupt(const Entry *entry, const Package *package);
