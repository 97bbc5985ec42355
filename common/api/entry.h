/* An entry is the progress of one version of one package on one node, and the interrupt that it still
 * owes. */
#pragma once

#include "common/util/clock.h"
#include "common/util/codec.h"

typedef enum Stage {
    STAGE_NONE,
    STAGE_APPLY,
    STAGE_UPGRADE,
    STAGE_CONFIG,
    STAGE_INTERRUPT,
    STAGE_POST_INTERRUPT,
    STAGE_UNINSTALL,
    STAGE_UNINSTALL_INTERRUPT,
    _STAGE_MAX,
} Stage;

DECLARE_ENUM(stage, Stage)

typedef LIST(Stage) StageList;

DECLARE_CODEC(stage_list, StageList)

static inline bool stage_precedes_config(Stage stage) {
    return stage == STAGE_APPLY || stage == STAGE_UPGRADE;
}

static inline bool stage_is_interrupt(Stage stage) {
    return stage == STAGE_INTERRUPT || stage == STAGE_UNINSTALL_INTERRUPT;
}

static inline bool stage_is_uninstall(Stage stage) {
    return stage == STAGE_UNINSTALL || stage == STAGE_UNINSTALL_INTERRUPT;
}

typedef enum State {
    STATE_IN_PROGRESS,
    STATE_COMPLETE,
    STATE_ERRORING, /* The last attempt failed. There may be more. */
    STATE_SKIPPED,  /* The interrupt was merged into another package's. */
    STATE_UNKNOWN,
    _STATE_MAX,
} State;

DECLARE_ENUM(state, State)

/* The stages for which an image has no steps. */
typedef struct Stepless {
    bool apply;
    bool upgrade;
    bool config;
    bool post_interrupt;
} Stepless;

typedef struct Entry {
    char *name;
    char *version;
    char *image;
    char *container_sha;
    Stage stage;
    State state;
    unsigned restarts; /* Attempts at this stage that ran and failed. */

    StringMap config;    /* A digest of each `configMap` value that `config` was last started with. */
    char *config_digest; /* Replaces `config` in a report that would be too large. */

    /* The debt, which is the interrupt that is still owed. Only its causes are stored, so that a corrected
     * spec also corrects the interrupt. */
    bool interrupted;        /* This version has had an interrupt, so the package's own is not owed. */
    StringList changed_keys; /* The `configMap` keys that changed since the last interrupt. */
    StringList reboot_keys;  /* Those that needed a reboot, which stays owed if the key is removed. */
    char *armed_boot_id;     /* The boot in which the last stage before the interrupt ended. */
    bool post_interrupt_owed;
    bool reapplying; /* The stages are being repeated. If a boot is why, that must not cause another. */
    bool in_service; /* It is not a boot, but a repair or an edit. */

    /* Why an installed package may be applied again. */
    bool drifted; /* Its checks failed when they last ran at rest. */
    bool reapply_asked;

    bool inputs_assumed; /* No stage was seen to run with `inputs`. They only show later edits. */
    Stepless stepless;
    char *inputs; /* What the host has been brought level with, as in inputs.h. NULL if that is unknown. */
    char *waiver; /* The inputs with which the checks found the host right, so that no interrupt is owed. */

    /* No decision depends on the rest, but for whether `applied_at` is set. */
    char *digest;      /* Of the image that its last stage ran from. */
    char *revision;    /* Under which that stage ran. */
    usec_t applied_at; /* When `apply`, `upgrade` or `config` last succeeded. If 0, `reboots` is unknown. */
    unsigned reboots;  /* Those that were asked for on behalf of any version of the package. */
} Entry;

DECLARE_CODEC(entry, Entry)

static inline bool entry_awaits_interrupt(const Entry *entry) {
    return stage_is_interrupt(entry->stage) && entry->state != STATE_COMPLETE;
}

static inline bool entry_is_lost_in_boot(const Entry *entry) {
    return entry->reapplying && !entry->in_service;
}

typedef LIST(Entry) EntryList;

DECLARE_CODEC(entry_list, EntryList)

/* Returns the first match, or NULL. A NULL name or version matches any. */
Entry *entry_list_find(const EntryList *entries, const char *name, const char *version);

/* Removes every match. A NULL version matches all of the package's, and a NULL name all packages. */
void entry_list_remove(EntryList *entries, const char *name, const char *version);
