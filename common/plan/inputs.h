/* A package's inputs are what it is installed from: its version, `env`, `configMap` and image. An entry keeps
 * a digest of each, as of the last stage that could act on it. So an edit that no stage has acted on shows as
 * a difference, for `reapplyOn` and for the user. */
#pragma once

#include "common/api/entry.h"
#include "common/api/package.h"

/* A bit for each Change. */
typedef unsigned Changes;

#define CHANGE_BIT(change) (1U << (change))

/* Such as "env and configMap". The caller frees it. */
char *changes_describe(Changes changes);

Changes package_reapplies_on(const Package *package);

/* The caller frees the result. */
char *package_inputs(const Package *package);

/* In what the package differs from the entry's inputs. In nothing, if those are unknown. */
Changes entry_changes(const Entry *entry, const Package *package);

/* The same for the entry of the package's version, if there is one. */
Changes entries_changes(const EntryList *entries, const Package *package);

/* For the start of the entry's stage, once `stepless` is set: notes the inputs that the stage acts on. Those
 * in `reapplyOn` are left to `apply`. */
void entry_level(Entry *entry, const Package *package);

/* Gives an entry with no inputs those of `package`, which may be NULL, if that has its version. */
void entry_assume_inputs(Entry *entry, const Package *package);

/* Whether this key of a configMap is the script that a package of scripts runs in `apply`. */
bool config_key_is_apply_script(const char *key);
