#include "agent/core/check-state.h"

static const Codec optional_result_codec = CODEC_OPTIONAL(check_result_codec);

static const Field check_state_fields[] = {
    FIELD(CheckState, package, "package", codec_string, FIELD_REQUIRED),
    FIELD(CheckState, result, "result", optional_result_codec, 0),
    FIELD(CheckState, last_run, "lastRun", codec_timestamp, 0),
    FIELD(CheckState, false_starts, "falseStarts", codec_unsigned, 0),
    FIELD(CheckState, cut_short, "cutShort", codec_unsigned, 0),
    FIELD(CheckState, halted_in, "haltedIn", codec_string, 0),
    FIELD(CheckState, fresh, "fresh", codec_bool, 0),
    FIELD(CheckState, ends_visit, "endsVisit", codec_bool, 0),
    FIELD(CheckState, applied, "applied", codec_bool, 0),
    FIELD(CheckState, next_run, "nextRun", codec_timestamp, 0),
    FIELD(CheckState, postponed, "postponed", codec_bool, 0),
    FIELD(CheckState, answered, "answered", codec_string, 0),
    FIELD(CheckState, reference, "reference", codec_string, 0),
    FIELD(CheckState, digest, "digest", codec_string, 0),
    FIELD(CheckState, repairs, "repairs", codec_unsigned, 0),
    FIELD(CheckState, repairing, "repairing", codec_bool, 0),
    FIELD(CheckState, uncured, "uncured", codec_bool, 0),
    FIELD(CheckState, repaired_at, "repairedAt", codec_timestamp, 0),
    {},
};
const Codec check_state_codec = CODEC_STRUCT(CheckState, check_state_fields);
const Codec check_state_list_codec = CODEC_LIST(check_state_codec);

static const Codec optional_revision_codec = CODEC_OPTIONAL(revision_codec);

static const Field check_fields[] = {
    FIELD(Check, number, "number", codec_int64, FIELD_REQUIRED),
    FIELD(Check, resource, "resource", codec_string, FIELD_REQUIRED),
    FIELD(Check, uid, "uid", codec_string, 0),
    FIELD(Check, package, "package", codec_string, FIELD_REQUIRED),
    FIELD(Check, version, "version", codec_string, FIELD_REQUIRED),
    FIELD(Check, revision_name, "revisionName", codec_string, 0),
    FIELD(Check, revision, "revision", optional_revision_codec, 0),
    FIELD(Check, in_visit, "inVisit", codec_bool, 0),
    FIELD(Check, before_work, "beforeWork", codec_bool, 0),
    FIELD(Check, asked, "asked", codec_string, 0),
    FIELD(Check, start, "start", codec_timestamp, 0),
    FIELD(Check, digest, "digest", codec_string, 0),
    FIELD(Check, keys, "signedBy", codec_string_list, 0),
    FIELD(Check, artifact, "artifact", codec_bool, 0),
    FIELD(Check, stages, "stages", stage_list_codec, 0),
    FIELD(Check, package_uid, "packageUID", codec_string, 0),
    FIELD(Check, generation, "generation", codec_int64, 0),
    FIELD(Check, order, "order", codec_unsigned, 0),
    FIELD(Check, keep_copy, "keepCopy", codec_bool, 0),
    FIELD(Check, unit, "unit", codec_string, 0),
    FIELD(Check, boot_id, "bootID", codec_string, 0),
    FIELD(Check, prior_shutdown_at, "priorShutdownAt", codec_timestamp, 0),
    FIELD(Check, abandoned, "abandoned", codec_bool, 0),
    {},
};
const Codec check_codec = CODEC_STRUCT(Check, check_fields);

CheckState *check_states_find(const CheckStateList *states, const char *package) {
    LIST_FOREACH(state, *states)
        if (streq(state->package, package))
            return state;
    return NULL;
}

CheckState *check_states_ensure(CheckStateList *states, const char *package) {
    CheckState *state = check_states_find(states, package);

    if (!state) {
        state = LIST_ADD(states);
        state->package = xstrdup(package);
    }
    return state;
}

void check_states_remove(CheckStateList *states, const char *package) {
    CheckState *state = check_states_find(states, package);

    if (state) {
        check_state_done(state);
        LIST_REMOVE(states, state);
    }
}

void check_state_forget_result(CheckState *state) {
    codec_done(&optional_result_codec, &state->result);
    state->fresh = false;
}
