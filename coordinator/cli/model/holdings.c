#include "coordinator/cli/model/holdings.h"
#include "common/plan/inputs.h"

static void row_add_text(json_t *row, const char *key, const char *text) {
    if (text)
        json_object_set_new(row, key, json_text(text));
}

static json_t *text_or_unknown(const char *text) {
    return text ? json_text(text) : json_null();
}

static json_t *time_or_unknown(usec_t time) {
    return text_or_unknown(time > 0 ? timestamp_format(usec_whole_seconds(time)).text : NULL);
}

json_t *holding_new(const char *resource, const char *node, const Package *package) {
    json_t *row = must(json_object());

    row_add_text(row, "resource", resource);
    row_add_text(row, "nodeName", node);
    row_add_text(row, "package", package->name);
    row_add_text(row, "specVersion", package->version);
    return row;
}

void holding_add_check(json_t *row, const CheckResult *result) {
    row_add_text(row, "check", check_verdict_describe(result ? result->verdict : CHECK_NONE));
    if (!result)
        return;

    json_put(row, "checkedAt", time_or_unknown(result->time));
    row_add_text(row, "checkStep", result->step);
    row_add_text(row, "checkMessage", result->message);
    row_add_text(row, "checkOutput", result->output);
}

/* Entries are in the order in which they began, so the last is what the host has had most recently. */
static const Entry *entries_find_latest(const EntryList *entries, const char *name) {
    const Entry *latest = NULL;

    LIST_FOREACH(entry, *entries)
        if (streq(entry->name, name))
            latest = entry;
    return latest;
}

static const char *holding_state(const Target *target, const Package *package, const Entry *entry) {
    if (!target->node->report)
        return "no report";
    if (!entry)
        return "absent";
    if (!package)
        return "not in spec";

    if (target->seen.report)
        LIST_FOREACH(failure, target->seen.report->failures)
            if (streq(failure->package, package->name))
                return "failed";
    return plan_is_installed(&target->seen.entries, package) ? "installed" : "pending";
}

static void holding_add_inputs(json_t *row, const Entry *entry, const Package *package) {
    Changes changes = entry_changes(entry, package);

    if (!streq(entry->version, package->version))
        changes |= CHANGE_BIT(CHANGE_VERSION);

    /* Assumed inputs can show a later edit, but not that the host was installed from them. */
    if (!changes) {
        json_put(row, "inputs", text_or_unknown(entry->inputs && !entry->inputs_assumed ? "current" : NULL));
        return;
    }

    _cleanup_free_ char *fields = changes_describe(changes);
    row_add_text(row, "inputs", "outdated");
    row_add_text(row, "changed", fields);
}

static void holding_add_entry(json_t *row, const Entry *entry, const History *history) {
    json_put(row, "version", text_or_unknown(entry->version));
    json_put(row, "digest", text_or_unknown(entry->digest));
    json_put(row, "appliedAt", time_or_unknown(entry->applied_at));
    json_put(row, "reboots", entry->applied_at > 0 ? json_integer(entry->reboots) : json_null());
    json_put(row, "revisionName", text_or_unknown(entry->revision));
    json_put(row, "revision", json_null());
    LIST_FOREACH(past, *history)
        if (!past->former && streq(past->name, entry->revision))
            json_put(row, "revision", json_integer(past->number));
}

static json_t *holding_find(const Rollout *rollout, const Target *target, const char *name,
                            const History *history) {
    const Package *package = revision_find(&rollout->resource->revision, name);
    const Observation *seen = &target->seen;
    const Entry *entry = package ? entry_list_find(&seen->entries, name, package->version) : NULL;
    json_t *row = holding_new(rollout->name, target->node->name, package ?: &(Package){ (char *) name });

    entry = entry ?: entries_find_latest(&seen->entries, name);
    row_add_text(row, "state", holding_state(target, package, entry));

    /* A node that has not reported may have anything. */
    if (entry || !target->node->report)
        holding_add_entry(row, entry ?: &(Entry){}, history);
    if (entry && package)
        holding_add_inputs(row, entry, package);
    else if (!target->node->report)
        json_put(row, "inputs", json_null());

    holding_add_check(row,
                      package && seen->report ? check_results_find(&seen->report->checks, package) : NULL);
    return row;
}

void holdings_add(json_t *rows, const Rollout *rollout, const History *history) {
    const Revision *revision = &rollout->resource->revision;

    LIST_FOREACH(target, rollout->targets) {
        const EntryList *entries = &target->seen.entries;

        if (!target->seen.selected)
            continue;

        LIST_FOREACH(package, revision->packages)
            json_array_append_new(rows, holding_find(rollout, target, package->name, history));
        LIST_FOREACH(entry, *entries)
            if (!revision_find(revision, entry->name) && entry == entries_find_latest(entries, entry->name))
                json_array_append_new(rows, holding_find(rollout, target, entry->name, history));
    }
}
