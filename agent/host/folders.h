/* The packages' folders on the host, and the reboot markers in them. */
#pragma once

#include "agent/core/record.h"
#include "agent/settings.h"

/* Whether a stage of the task has run. `task` may be NULL. */
bool task_has_folder(const Task *task);

/* The folder that the task last used. The caller releases it. */
JobIdentity folder_identity(const Settings *settings, const char *resource, const Task *task);
JobIdentity folder_identity_of_check(const Settings *settings, const Check *check);

/* Markers are only for another operator that may take the node over, so a failure is only logged. */
void folder_mark_reboot_pending(const Settings *settings, const char *resource, const Task *task,
                                const char *boot_id);
void folder_mark_reboot_complete(const Settings *settings, const char *resource, const Task *task);

/* Copies the boot ID from the previous operator's reboot marker into the entries of an adopt request. */
void folder_read_inherited_markers(const Settings *settings, Request *request);
