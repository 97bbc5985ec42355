#include "common/api/entry-edit.h"
#include "common/plan/inputs.h"
#include "common/plan/plan.h"

bool package_state_is_past_interrupt(const PackageState *package) {
    return package->stage == STAGE_POST_INTERRUPT ||
           (package->stage == STAGE_INTERRUPT && package->state == STATE_COMPLETE);
}

void entry_take_state(Entry *entry, const PackageState *package) {
    string_set(&entry->name, package->name);
    string_set(&entry->version, package->version);
    if (!isempty(package->image))
        string_set(&entry->image, package->image);
    string_set(&entry->container_sha, package->container_sha);
    string_set(&entry->armed_boot_id, NULL);
    entry->stage = package->stage;
    entry->state = package->state == STATE_UNKNOWN ? STATE_IN_PROGRESS : package->state;
    entry->restarts = package->restarts;
    entry->reapplying = entry->in_service = entry->drifted = entry->reapply_asked = false;
    string_set(&entry->waiver, NULL);
    if (!package_state_is_past_interrupt(package))
        return;

    entry->interrupted = true;
    entry->post_interrupt_owed = package->stage == STAGE_INTERRUPT || package->state != STATE_COMPLETE;
    string_list_done(&entry->changed_keys);
    string_list_done(&entry->reboot_keys);
}

Entry entry_edited(const Entry *old, const Package *wanted, const PackageState *package) {
    Entry entry = {};

    if (old)
        codec_copy(&entry_codec, &entry, old);

    /* Going back to a stage before the interrupt makes it owed again. Going back to `config` does not. */
    if (package->interrupt_pending || stage_precedes_config(package->stage) ||
        package->stage == STAGE_INTERRUPT)
        entry.interrupted = false;
    entry_take_state(&entry, package);
    entry_assume_inputs(&entry, wanted);

    /* A stage that is to run again must still see which keys have changed since it last did. */
    bool reruns_config = package->stage == STAGE_CONFIG && package->state != STATE_COMPLETE;
    bool was_configured = old && !stage_precedes_config(old->stage);
    if (reruns_config && was_configured)
        return entry;

    if (wanted)
        entry_set_config(&entry, &wanted->config_map);
    return entry;
}

/* Whether the edit neither asks for an interrupt that `old` does not owe, nor skips one. */
static bool edit_keeps_debt(const Entry *old, const PackageState *package) {
    if (!old || package_state_is_past_interrupt(package))
        return false;
    if (package->stage == STAGE_CONFIG)
        return !package->interrupt_pending || !old->interrupted;
    return old->stage == package->stage && entry_awaits_interrupt(old);
}

void request_add_edit(Request *request, const Entry *old, const Package *wanted,
                      const PackageState *package) {
    assert(request->type == REQUEST_SET_STATE);

    *LIST_ADD(&request->entries) = entry_edited(old, wanted, package);
    if (edit_keeps_debt(old, package))
        string_list_add_unique(&request->keep_debts, package->name);
}

static void entry_copy_debt(Entry *entry, const Entry *from) {
    entry->interrupted = from->interrupted;
    entry->post_interrupt_owed = from->post_interrupt_owed;
    codec_copy(&codec_string_list, &entry->changed_keys, &from->changed_keys);
    codec_copy(&codec_string_list, &entry->reboot_keys, &from->reboot_keys);
}

static void entry_list_take_edit(EntryList *entries, const Entry *edit, bool keep_debt) {
    const Entry *own = entry_list_find(entries, edit->name, edit->version);
    Entry entry = {};

    /* Finishing an uninstall's interrupt removes the entry. So if it is gone, the debt has been paid. */
    if (keep_debt && !own && edit->stage == STAGE_UNINSTALL_INTERRUPT)
        return;

    codec_copy(&entry_codec, &entry, edit);
    if (own && keep_debt)
        entry_copy_debt(&entry, own);

    /* The sender saw only a condensed configuration, and the record has the full one. */
    if (own && entry.config_digest)
        entry_copy_config(&entry, own);

    entry_list_remove(entries, edit->name, edit->version);
    *LIST_ADD(entries) = entry;
}

void entry_list_apply_request(EntryList *entries, const Request *request) {
    switch (request->type) {
    case REQUEST_RETRY:
        break;
    case REQUEST_RESET:
        entry_list_remove(entries, request->package, request->version);
        break;
    case REQUEST_SET_STATE:
        LIST_FOREACH(edit, request->entries)
            entry_list_take_edit(entries, edit, string_list_contains(&request->keep_debts, edit->name));
        break;
    case REQUEST_ADOPT:
        /* The agent's own entries are newer than any that the previous operator left. */
        if (entries->n == 0)
            codec_copy(&entry_list_codec, entries, &request->entries);
        break;
    case REQUEST_REAPPLY:
        LIST_FOREACH(entry, *entries)
            if (streq(entry->name, request->package) && streq(entry->version, request->version))
                entry->reapply_asked = true;
        break;
    }
}
