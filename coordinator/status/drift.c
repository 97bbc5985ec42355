#include "coordinator/status/drift.h"
#include "common/plan/inputs.h"
#include "coordinator/status/message.h"

static const CheckResult *target_find_result(const Target *target, const Package *package) {
    const ResourceReport *report = target->seen.report;

    return target->seen.selected && report ? check_results_find(&report->checks, package) : NULL;
}

char *target_describe_checks(const Rollout *rollout, const Target *target, CheckVerdict verdict) {
    _cleanup_free_ char *text = NULL;

    if (rollout->removing || !target->seen.has_checks)
        return NULL;

    LIST_FOREACH(package, rollout->resource->revision.packages) {
        const CheckResult *result = target_find_result(target, package);

        if (result && result->verdict == verdict)
            string_append(&text, "%s%s: %s", text ? "; " : "", package->name, strempty(result->message));
    }
    return text ? excerpt_of(text) : NULL;
}

static char *rollout_describe_checks(const Rollout *rollout, CheckVerdict verdict) {
    _cleanup_(message_groups_done) MessageGroups groups = {};

    LIST_FOREACH(target, rollout->targets) {
        _cleanup_free_ char *text = target_describe_checks(rollout, target, verdict);

        if (text)
            message_groups_add(&groups, target->node->name, text);
    }
    return message_groups_format(&groups);
}

/* A node is clean when every package that is checked regularly has passed, or any package if none is. */
static bool target_is_clean(const Rollout *rollout, const Target *target) {
    bool any = false;

    LIST_FOREACH(package, rollout->resource->revision.packages) {
        const CheckResult *result = target_find_result(target, package);

        if (!result && package->verify && package->verify->interval > 0 && !package->uninstall_apply)
            return false;
        any |= !!result;
    }
    return any;
}

static void conditions_set_drifted(StatusBuilder *builder, const Rollout *rollout) {
    _cleanup_free_ char *drift = rollout_describe_checks(rollout, CHECK_FAILED);
    _cleanup_free_ char *errors = rollout_describe_checks(rollout, CHECK_ERROR);
    _cleanup_free_ char *missing = rollout_describe_checks(rollout, CHECK_MISSING);
    unsigned clean = 0;

    LIST_FOREACH(target, rollout->targets)
        clean += target_is_clean(rollout, target);

    _cleanup_free_ char *count =
        xasprintf("%u/%u nodes have passed their last checks%s.", clean, rollout->counts.selected,
                  clean < rollout->counts.selected ? ", and the others have had none" : "");
    if (drift)
        status_set_condition(builder, "Drifted", true, "CheckFailed", drift);
    else if (errors)
        status_set_condition_unknown(builder, "Drifted", "CheckError", errors);
    else if (missing)
        status_set_condition_unknown(builder, "Drifted", "NotCheckable", missing);
    else if (clean > 0)
        status_set_condition(builder, "Drifted", false, "ChecksPassed", count);
    else if (revision_checks_regularly(&rollout->resource->revision))
        status_set_condition_unknown(builder, "Drifted", "NotChecked", "No node has run its checks yet.");
}

static char *target_describe_changes(const Rollout *rollout, const Target *target) {
    char *text = NULL;

    LIST_FOREACH(package, rollout->resource->revision.packages) {
        Changes changes = entries_changes(&target->seen.entries, package);
        _cleanup_free_ char *fields = changes_describe(changes);

        if (changes)
            string_append(&text, "%s%s was installed from another %s", text ? "; " : "", package->name,
                          fields);
    }
    return text;
}

static bool entries_have_same_inputs(const EntryList *a, const EntryList *b) {
    if (a->n != b->n)
        return false;

    for (size_t i = 0; i < a->n; i++)
        if (!streq(a->items[i].name, b->items[i].name) || !streq(a->items[i].version, b->items[i].version) ||
            !streq(a->items[i].inputs, b->items[i].inputs))
            return false;
    return true;
}

static void conditions_set_outdated(StatusBuilder *builder, const Rollout *rollout) {
    _cleanup_(message_groups_done) MessageGroups groups = {};
    _cleanup_free_ char *text = NULL;
    const Target *described = NULL;

    LIST_FOREACH(target, rollout->targets) {
        if (!target->seen.outdated)
            continue;

        /* The digests are slow to work out, and most nodes of a fleet have the same ones. */
        if (!described || !entries_have_same_inputs(&described->seen.entries, &target->seen.entries)) {
            string_take(&text, target_describe_changes(rollout, target));
            described = target;
        }
        message_groups_add(&groups, target->node->name, text);
    }

    _cleanup_free_ char *message = message_groups_format(&groups);
    if (!message)
        return;

    string_append(&message,
                  " To apply the present spec there, with its interrupts, run: kubectl nodewright reapply %s",
                  rollout->name);
    status_set_condition(builder, "Outdated", true, "InstalledFromOtherInputs", message);
}

void status_set_drift(StatusBuilder *builder, const Rollout *rollout) {
    if (!rollout->removing && revision_has_checks(&rollout->resource->revision))
        conditions_set_drifted(builder, rollout);
    conditions_set_outdated(builder, rollout);
}
