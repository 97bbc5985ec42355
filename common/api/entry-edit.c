#include "common/api/entry-edit.h"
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
    entry->reapplying = false;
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

    /* A step back to before the interrupt asks for it again. `config` alone does not. */
    if (package->interrupt_pending || stage_precedes_config(package->stage) ||
        package->stage == STAGE_INTERRUPT)
        entry.interrupted = false;
    entry_take_state(&entry, package);

    /* A stage that is to run again must still see which keys have changed since it last did. */
    bool reruns_config = package->stage == STAGE_CONFIG && package->state != STATE_COMPLETE;
    if (wanted && !(reruns_config && old && !stage_precedes_config(old->stage)))
        entry_set_config(&entry, &wanted->config_map);
    return entry;
}
