#include "common/api/entry.h"

static const char *const stage_names[_STAGE_MAX] = {
    [STAGE_APPLY] = "apply",
    [STAGE_UPGRADE] = "upgrade",
    [STAGE_CONFIG] = "config",
    [STAGE_INTERRUPT] = "interrupt",
    [STAGE_POST_INTERRUPT] = "post-interrupt",
    [STAGE_UNINSTALL] = "uninstall",
    [STAGE_UNINSTALL_INTERRUPT] = "uninstall-interrupt",
};
const Codec stage_codec = CODEC_ENUM(stage_names);
const Codec stage_list_codec = CODEC_LIST(stage_codec);

static const char *const state_names[_STATE_MAX] = {
    [STATE_IN_PROGRESS] = "in_progress", [STATE_COMPLETE] = "complete", [STATE_ERRORING] = "erroring",
    [STATE_SKIPPED] = "skipped",         [STATE_UNKNOWN] = "unknown",
};
const Codec state_codec = CODEC_ENUM(state_names);

static const Field entry_fields[] = {
    FIELD(Entry, name, "name", codec_string, FIELD_REQUIRED),
    FIELD(Entry, version, "version", codec_string, FIELD_REQUIRED),
    FIELD(Entry, image, "image", codec_string, 0),
    FIELD(Entry, container_sha, "containerSHA", codec_string, 0),
    FIELD(Entry, stage, "stage", stage_codec, FIELD_REQUIRED),
    FIELD(Entry, state, "state", state_codec, FIELD_REQUIRED),
    FIELD(Entry, restarts, "restarts", codec_unsigned, 0),
    FIELD(Entry, config, "config", codec_string_map, 0),
    FIELD(Entry, config_digest, "configDigest", codec_string, 0),
    FIELD(Entry, interrupted, "interrupted", codec_bool, 0),
    FIELD(Entry, changed_keys, "changedKeys", codec_string_list, 0),
    FIELD(Entry, reboot_keys, "rebootKeys", codec_string_list, 0),
    FIELD(Entry, armed_boot_id, "armedBootID", codec_string, 0),
    FIELD(Entry, post_interrupt_owed, "postInterruptOwed", codec_bool, 0),
    FIELD(Entry, reapplying, "reapplying", codec_bool, 0),
    FIELD(Entry, in_service, "inService", codec_bool, 0),
    FIELD(Entry, drifted, "drifted", codec_bool, 0),
    FIELD(Entry, reapply_asked, "reapplyAsked", codec_bool, 0),
    FIELD(Entry, inputs, "inputs", codec_string, 0),
    FIELD(Entry, inputs_assumed, "inputsAssumed", codec_bool, 0),
    FIELD(Entry, stepless.apply, "noSteps.apply", codec_bool, 0),
    FIELD(Entry, stepless.upgrade, "noSteps.upgrade", codec_bool, 0),
    FIELD(Entry, stepless.config, "noSteps.config", codec_bool, 0),
    FIELD(Entry, stepless.post_interrupt, "noSteps.postInterrupt", codec_bool, 0),
    FIELD(Entry, waiver, "waiver", codec_string, 0),
    FIELD(Entry, digest, "digest", codec_string, 0),
    FIELD(Entry, revision, "revision", codec_string, 0),
    FIELD(Entry, applied_at, "appliedAt", codec_timestamp, 0),
    FIELD(Entry, reboots, "reboots", codec_unsigned, 0),
    {},
};
const Codec entry_codec = CODEC_STRUCT(Entry, entry_fields);
const Codec entry_list_codec = CODEC_LIST(entry_codec);

Entry *entry_list_find(const EntryList *entries, const char *name, const char *version) {
    LIST_FOREACH(entry, *entries)
        if ((!name || streq(entry->name, name)) && (!version || streq(entry->version, version)))
            return entry;
    return NULL;
}

void entry_list_remove(EntryList *entries, const char *name, const char *version) {
    for (Entry *entry; (entry = entry_list_find(entries, name, version));) {
        entry_done(entry);
        LIST_REMOVE(entries, entry);
    }
}
