#include "coordinator/status/node-metadata.h"
#include "coordinator/migrate/skyhook.h"
#include "coordinator/status/drift.h"
#include "coordinator/status/events.h"
#include "coordinator/status/lifecycle-conditions.h"
#include "coordinator/status/passing.h"
#include "coordinator/status/runtime-taint.h"
#include "coordinator/status/summary.h"

#define STATE_EMPTY "{}"

static char *condition_type(Kind kind, const char *resource, const char *suffix) {
    return xasprintf("%s/%s/%s", kind_group(kind), resource, suffix);
}

static void target_set_conditions(NodePatchBuilder *builder, const Rollout *rollout, const Target *target) {
    Kind kind = rollout->resource->kind;
    _cleanup_free_ char *not_ready = condition_type(kind, rollout->name, "NotReady");
    _cleanup_free_ char *erroring = condition_type(kind, rollout->name, "Erroring");
    _cleanup_free_ char *ready_text = xasprintf("%s %s Ready", kind_to_string(kind), rollout->name);
    _cleanup_free_ char *erroring_text = xasprintf("Package Erroring or Unknown for %s", rollout->name);
    bool complete = target->state.complete, failing = false;

    LIST_FOREACH(entry, target->seen.entries)
        failing |= entry->state == STATE_ERRORING || entry->state == STATE_UNKNOWN;

    (void) node_patch_set_condition(builder, not_ready, !complete, complete ? "Complete" : "Incomplete",
                                    ready_text);
    (void) node_patch_set_condition(builder, erroring, failing,
                                    failing ? "Package(s) Erroring or Unknown" : "Not Erroring",
                                    erroring_text);
}

/* It is there only while it is True. */
static void target_set_drifted(NodePatchBuilder *builder, const Rollout *rollout, const Target *target) {
    _cleanup_free_ char *type = condition_type(rollout->resource->kind, rollout->name, "Drifted");
    _cleanup_free_ char *drift = target_describe_checks(rollout, target, CHECK_FAILED);

    if (!drift)
        node_patch_remove_condition(builder, type);
    else if (node_patch_set_condition(builder, type, true, "CheckFailed", drift))
        write_add_event(&builder->write, NULL, "State", "Drifted", true, "[nodewright:%s]: %s", rollout->name,
                        drift);
}

static void target_set_drain(NodePatchBuilder *builder, const Rollout *rollout,
                             const ResourceReport *report) {
    Kind kind = rollout->resource->kind;
    usec_t start = report ? report->drain_start : 0;
    _cleanup_free_ char *blockers = NULL;

    if (report && report->blockers.n > 0) {
        _cleanup_json_ json_t *json = codec_encode(&blocker_list_codec, &report->blockers);

        blockers = must(json_dumps(json, JSON_COMPACT));
    }

    TimeText start_text = timestamp_format(start);
    node_patch_annotate(builder, kind, "drainBlocked", rollout->name, blockers);
    node_patch_annotate(builder, kind, "drainStart", rollout->name, start ? start_text.text : NULL);
}

/* Whether the reported entries may be written over the `nodeState_` annotation. */
static bool target_may_show_state(const Target *target) {
    if (!target->seen.selected)
        return target->seen.report_is_current;
    return target->node->report && target->seen.annotation.edit == EDIT_NONE;
}

static const char *target_stored_state(const Rollout *rollout, const Target *target) {
    return key_lookup(&target->node->object->metadata.annotations, rollout->resource->kind, "nodeState",
                      rollout->name);
}

/* With no entries there is no annotation, except that the last uninstall leaves an empty one, which tools
 * wait for. A deletion removes that too. */
static char *state_format(const Rollout *rollout, const Target *target, const NodeState *state) {
    const char *stored = target_stored_state(rollout, target);

    if (state->n > 0)
        return node_state_format(state);
    if (!stored || rollout->removing)
        return NULL;
    return target->seen.plan == PLAN_COMPLETE || streq(stored, STATE_EMPTY) ? xstrdup(STATE_EMPTY) : NULL;
}

static bool target_state_is_shown(const Rollout *rollout, const Target *target) {
    if (!target_may_show_state(target))
        return true;

    _cleanup_(node_state_done) NodeState state =
        node_state_from_entries(&target->seen.entries, &rollout->resource->revision);
    _cleanup_free_ char *text = state_format(rollout, target, &state);
    return streq(text, target_stored_state(rollout, target));
}

static void target_set_state(NodePatchBuilder *builder, const Rollout *rollout, const Target *target) {
    _cleanup_(node_state_done) NodeState state =
        node_state_from_entries(&target->seen.entries, &rollout->resource->revision);
    _cleanup_free_ char *text = state_format(rollout, target, &state), *stamp = node_state_stamp(&state);
    Kind kind = rollout->resource->kind;

    if (!streq(text, target_stored_state(rollout, target)))
        events_add_unseen_visit(builder, rollout, target);
    node_patch_annotate(builder, kind, "nodeState", rollout->name, text);
    node_patch_annotate(builder, kind, "stamp", rollout->name, stamp);
    node_patch_annotate(builder, kind, "version", rollout->name, OPERATOR_VERSION);
}

/* Until its state is adopted, the keys on a Node are all that is known of it. Without the packages, the keys
 * cannot be worked out. */
static bool target_keys_are_frozen(const Rollout *rollout, const Target *target) {
    if (target->state.released)
        return false;
    return target->seen.annotation.edit == EDIT_ADOPTION || rollout->resource->fault >= SPEC_BAD_PACKAGES;
}

static bool target_has_status(const Rollout *rollout, const Target *target) {
    if (!target->seen.selected && phase_is_at_rest(target->state.phase))
        return false;
    return !target->state.released || !target_state_is_shown(rollout, target);
}

static void target_set_keys(NodePatchBuilder *builder, const Reconcile *reconcile, const Rollout *rollout,
                            const Target *target) {
    Status status = target_status(reconcile, rollout, target);
    Kind kind = rollout->resource->kind;

    if (!target_has_status(rollout, target)) {
        /* A node that is no longer selected keeps its entries, and they follow the work that it was to
         * finish. */
        bool had_entries = !isempty(node_patch_stored(builder, kind, "stamp", rollout->name));

        if (!target->seen.selected && had_entries && target_may_show_state(target))
            target_set_state(builder, rollout, target);
        return;
    }

    events_add_status(builder, rollout, target, status);
    node_patch_annotate(builder, kind, "status", rollout->name, status_to_string(status));
    node_patch_label(builder, kind, "status", rollout->name, status_to_string(status));
    target_set_conditions(builder, rollout, target);
    target_set_drifted(builder, rollout, target);
    target_set_drain(builder, rollout, target->seen.report);
    if (target->seen.report)
        events_add_reported(builder, rollout, target->seen.report);
    if (target_may_show_state(target))
        target_set_state(builder, rollout, target);
}

/* How much of a resource's keys under one prefix nobody needs any more. */
typedef enum Cleanup {
    CLEANUP_NONE,
    CLEANUP_STATUS, /* All but the entries. */
    CLEANUP_ALL,
} Cleanup;

static Cleanup cleanup_keeping_entries(const NodePatchBuilder *builder, Kind kind, const char *name) {
    const char *state = node_patch_stored(builder, kind, "nodeState", name);

    if (state && !streq(state, STATE_EMPTY))
        return CLEANUP_STATUS;

    /* A stamp with no entries beside it is a reset that the next resource of this name must pass on. */
    return isempty(node_patch_stored(builder, kind, "stamp", name)) ? CLEANUP_ALL : CLEANUP_STATUS;
}

static Cleanup cleanup_after_deletion(const NodePatchBuilder *builder, const NodeInfo *node, Kind kind,
                                      const char *name) {
    if (state_annotation_is_unstamped(node->object, kind, name))
        return CLEANUP_NONE;
    if (!node->report)
        return cleanup_keeping_entries(builder, kind, name);

    /* The agent forgets the oldest of the deleted resources, and then the Node need not keep them. */
    const ResourceReport *report = report_find(node->report, name);
    return report && report->entries.n > 0 ? cleanup_keeping_entries(builder, kind, name) : CLEANUP_ALL;
}

static Cleanup cleanup_choose(const NodePatchBuilder *builder, const Reconcile *reconcile,
                              const NodeInfo *node, Kind kind, const char *name) {
    const Rollout *rollout = reconcile_find_rollout(reconcile, name);
    if (!rollout)
        return cleanup_after_deletion(builder, node, kind, name);

    const Target *target = rollout_target(reconcile, rollout, node);
    if (target_keys_are_frozen(rollout, target))
        return CLEANUP_NONE;

    bool replaced = kind == KIND_SKYHOOK && rollout->resource->kind == KIND_NODEWRIGHT;
    if (replaced && node_patch_stored(builder, KIND_NODEWRIGHT, "stamp", name)) {
        bool expired = skyhook_keys_expiry(reconcile, rollout) <= reconcile->now.wall;

        return rollout->removing || expired ? CLEANUP_ALL : CLEANUP_NONE;
    }

    bool in_use = replaced || kind == rollout->resource->kind;
    if (in_use && target_has_status(rollout, target))
        return CLEANUP_NONE;
    return cleanup_keeping_entries(builder, kind, name);
}

static void keys_remove(NodePatchBuilder *builder, Kind kind, const char *name, Cleanup cleanup) {
    static const char *const status_keys[] = { "status", "drainStart", "drainBlocked", "lastEvent" };
    static const char *const state_keys[] = { "nodeState", "stamp", "version" };
    static const char *const conditions[] = { "NotReady", "Erroring", "Drifted" };

    if (cleanup == CLEANUP_NONE)
        return;

    node_patch_label(builder, kind, "status", name, NULL);
    ARRAY_FOREACH(key, status_keys)
        node_patch_annotate(builder, kind, *key, name, NULL);
    if (cleanup == CLEANUP_ALL)
        ARRAY_FOREACH(key, state_keys)
            node_patch_annotate(builder, kind, *key, name, NULL);

    ARRAY_FOREACH(suffix, conditions) {
        _cleanup_free_ char *type = condition_type(kind, name, *suffix);

        node_patch_remove_condition(builder, type);
    }
}

static void resource_names_collect(StringList *names, const StringMap *keys, Kind kind) {
    static const char *const prefixes[] = { "status_", "stamp_", "nodeState_" };

    LIST_FOREACH(pair, *keys) {
        const char *rest = key_in_group(pair->key, kind);

        ARRAY_FOREACH(prefix, prefixes)
            if (rest && startswith(rest, *prefix))
                string_list_add_unique(names, startswith(rest, *prefix));
    }
}

/* Returns whether the Node has any resource's keys under the prefix. */
static bool node_remove_unused_keys(NodePatchBuilder *builder, const Reconcile *reconcile,
                                    const NodeInfo *node, Kind kind) {
    _cleanup_(string_list_done) StringList names = {};

    resource_names_collect(&names, &node->object->metadata.annotations, kind);
    resource_names_collect(&names, &node->object->metadata.labels, kind);
    LIST_FOREACH(name, names) {
        Cleanup cleanup = cleanup_choose(builder, reconcile, node, kind, *name);
        const ResourceReport *report = node->report ? report_find(node->report, *name) : NULL;

        if (report && cleanup != CLEANUP_NONE)
            events_add_parting(builder, kind, report);
        keys_remove(builder, kind, *name, cleanup);
    }
    return names.n > 0;
}

static Status overall_status(const bool present[static _STATUS_MAX]) {
    static const Status precedence[] = { STATUS_ERRORING, STATUS_BLOCKED, STATUS_IN_PROGRESS,
                                         STATUS_PAUSED,   STATUS_WAITING, STATUS_UNKNOWN };

    ARRAY_FOREACH(status, precedence)
        if (present[*status])
            return *status;
    return STATUS_COMPLETE;
}

static void overall_set(NodePatchBuilder *builder, Kind kind, const char *status) {
    node_patch_label(builder, kind, "status", NULL, status);
    if (!streq(status, "complete"))
        return;

    node_patch_label(builder, kind, "bootstrapped", NULL, "true");
    if (!node_patch_stored(builder, kind, "bootstrappedAt", NULL))
        node_patch_annotate(builder, kind, "bootstrappedAt", NULL,
                            timestamp_format(usec_whole_seconds(builder->wall)).text);
}

static void node_set_overall(NodePatchBuilder *builder, const Reconcile *reconcile, const NodeInfo *node,
                             bool has_skyhook_keys) {
    bool present[_STATUS_MAX] = {}, any = false, any_skyhook = false;

    LIST_FOREACH(rollout, reconcile->rollouts) {
        const Target *target = rollout_target(reconcile, rollout, node);

        if (!target->seen.selected || target->state.released)
            continue;
        if (target->seen.annotation.edit == EDIT_ADOPTION)
            return;
        if (rollout->disabled)
            continue;
        any = present[target_status(reconcile, rollout, target)] = true;
        any_skyhook |= rollout->resource->kind == KIND_SKYHOOK;
    }

    const char *status = any ? status_to_string(overall_status(present)) : NULL;
    overall_set(builder, KIND_NODEWRIGHT, status);

    /* On a Node that no Skyhook has touched, a label of that name is the user's. */
    if (any_skyhook || has_skyhook_keys)
        overall_set(builder, KIND_SKYHOOK, any_skyhook ? status : NULL);
}

void node_metadata_write(WriteList *list, const Reconcile *reconcile, const NodeInfo *node, usec_t wall) {
    NodePatchBuilder builder = node_patch_start(node->object, wall);

    LIST_FOREACH(rollout, reconcile->rollouts) {
        const Target *target = rollout_target(reconcile, rollout, node);

        if (!target_keys_are_frozen(rollout, target))
            target_set_keys(&builder, reconcile, rollout, target);
    }

    (void) node_remove_unused_keys(&builder, reconcile, node, KIND_NODEWRIGHT);
    bool has_skyhook_keys = node_remove_unused_keys(&builder, reconcile, node, KIND_SKYHOOK);
    node_set_overall(&builder, reconcile, node, has_skyhook_keys);
    runtime_taint_set_condition(&builder, reconcile, node);
    lifecycle_conditions_set(&builder, reconcile, node);
    if (!node_patch_is_empty(&builder))
        builder.write.passing = node_patch_passing(&builder, reconcile, node);
    node_patch_finish(&builder, list);
}
