#include "common/plan/waiver.h"
#include "common/plan/inputs.h"
#include "common/plan/steps.h"

static bool entry_is_settled(const Entry *entry) {
    if (entry->state != STATE_COMPLETE || entry->post_interrupt_owed || entry->changed_keys.n > 0)
        return false;
    if (entry->stage == STAGE_POST_INTERRUPT)
        return true;
    if (entry->stage != STAGE_CONFIG || entry->armed_boot_id)
        return false;

    /* An entry that was taken over may be about to begin its interrupt. */
    return entry->interrupted || entry->applied_at > 0;
}

bool waiver_is_possible(const EntryList *entries, const Package *package, bool removing) {
    if (!package->verify || !package->verify->before_work || package->interrupt.type == INTERRUPT_NONE)
        return false;

    Stage stage = plan_next_stage(entries, package, removing);
    if (!stage_precedes_config(stage))
        return false;

    /* It is a repair, or an edit has the same version applied again. */
    if (stage == STAGE_APPLY && entry_list_find(entries, package->name, package->version))
        return false;

    LIST_FOREACH(entry, *entries)
        if (streq(entry->name, package->name) && !entry_is_settled(entry))
            return false;
    return true;
}

StageList waiver_stages(const EntryList *entries, const Package *package) {
    _cleanup_(entry_list_done) EntryList ahead = {};
    StageList stages = {};

    codec_copy(&entry_list_codec, &ahead, entries);
    for (Stage stage; stage_precedes_config(stage = plan_next_stage(&ahead, package, false));) {
        *LIST_ADD(&stages) = stage;
        plan_finish(&ahead, plan_begin(&ahead, package, stage), NULL);
    }

    *LIST_ADD(&stages) = STAGE_CONFIG;
    *LIST_ADD(&stages) = STAGE_POST_INTERRUPT;
    return stages;
}

CheckVerdict waiver_verdict(const CheckResultList *results, const Package *package) {
    LIST_FOREACH(result, *results) {
        if (!result->before_work || !streq(result->package, package->name))
            continue;

        _cleanup_free_ char *inputs = package_inputs(package);
        return streq(result->before_work, inputs) ? result->verdict : CHECK_NONE;
    }
    return CHECK_NONE;
}

Entry *waiver_grant(EntryList *entries, const Package *package) {
    assert(waiver_is_possible(entries, package, false));

    Entry *entry = plan_begin(entries, package, plan_next_stage(entries, package, false));
    string_take(&entry->waiver, package_inputs(package));
    return entry;
}

bool waiver_leaves_drain(const EntryList *entries, const Revision *revision, const CheckResultList *results,
                         bool removing) {
    _cleanup_(entry_list_done) EntryList hoped = {};

    LIST_FOREACH(package, revision->packages) {
        if (!waiver_is_possible(entries, package, removing))
            continue;

        CheckVerdict verdict = waiver_verdict(results, package);
        if (verdict != CHECK_NONE && verdict != CHECK_PASSED)
            continue;

        if (hoped.n == 0)
            codec_copy(&entry_list_codec, &hoped, entries);
        (void) waiver_grant(&hoped, package);
    }
    return plan_needs_drain(hoped.n > 0 ? &hoped : entries, revision, removing);
}
