#include "agent/host/folders.h"
#include "agent/message-ids.h"
#include "agent/stage/marker.h"

JobIdentity folder_identity(const Settings *settings, const char *resource, const Task *task) {
    return (JobIdentity){
        .copy_root = xstrdup(settings->copy_root),
        .log_root = xstrdup(settings->log_root),
        .resource = xstrdup(resource),
        .uid = xstrdup(task->package_uid),
        .generation = task->generation,
        .package = xstrdup(task->package),
        .version = xstrdup(task->version),
    };
}

JobIdentity folder_identity_of_check(const Settings *settings, const Check *check) {
    const Task task = {
        .package = check->package,
        .version = check->version,
        .package_uid = check->package_uid,
        .generation = check->generation,
    };

    return folder_identity(settings, check->resource, &task);
}

bool task_has_folder(const Task *task) {
    return task && task->package_uid && task->version;
}

void folder_mark_reboot_pending(const Settings *settings, const char *resource, const Task *task,
                                const char *boot_id) {
    _cleanup_(job_identity_done) JobIdentity identity = folder_identity(settings, resource, task);
    Error err;

    if (reboot_marker_set_pending(&identity, boot_id, &err) < 0)
        log_message(LOG_WARNING, MESSAGE_FILE_TROUBLE, "Continuing without a reboot marker: %s", err.message);
}

void folder_mark_reboot_complete(const Settings *settings, const char *resource, const Task *task) {
    Error err;

    if (!task_has_folder(task))
        return;

    _cleanup_(job_identity_done) JobIdentity identity = folder_identity(settings, resource, task);
    _cleanup_free_ char *boot_id = NULL;
    if (reboot_marker_read(&identity, &boot_id, NULL) == REBOOT_MARKER_PENDING &&
        reboot_marker_complete(&identity, &err) < 0)
        log_message(LOG_WARNING, MESSAGE_FILE_TROUBLE, "Cannot update the reboot marker: %s", err.message);
}

/* Returns the boot in which the previous operator asked for the reboot, or NULL. */
static char *inherited_boot_id(const Settings *settings, const Request *request, const Entry *entry) {
    const Task task = {
        .package = entry->name,
        .version = entry->version,
        .package_uid = request->package_uid,
        .generation = request->generation,
    };
    _cleanup_(job_identity_done) JobIdentity identity = folder_identity(settings, request->resource, &task);
    char *boot_id = NULL;

    if (reboot_marker_read(&identity, &boot_id, NULL) == REBOOT_MARKER_COMPLETE)
        return xstrdup("(an earlier one, by the marker of the previous operator)");
    return boot_id;
}

void folder_read_inherited_markers(const Settings *settings, Request *request) {
    _cleanup_free_ char *boot_id = NULL;

    if (request->type != REQUEST_ADOPT || !request->package_uid)
        return;

    /* Only the package that owned the merged interrupt has a marker, and it also counts for the skipped ones.
     */
    LIST_FOREACH(entry, request->entries)
        if (entry_awaits_interrupt(entry) && entry->state != STATE_SKIPPED && !boot_id)
            boot_id = inherited_boot_id(settings, request, entry);

    LIST_FOREACH(entry, request->entries)
        if (entry_awaits_interrupt(entry) && boot_id)
            string_set(&entry->armed_boot_id, boot_id);
}
