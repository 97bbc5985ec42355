/* Keeps the packages' folders on the host in step with the record: their reboot markers, and their pruning.
 */
#pragma once

#include "agent/core/record.h"
#include "agent/daemon/context.h"
#include "agent/host/child.h"

/* The folder that the task last used. The caller releases it. */
JobIdentity folder_identity(const Settings *settings, const char *resource, const Task *task);

/* Markers are only for another operator that may take the node over, so a failure is logged and no more. */
void folder_mark_reboot_pending(const Settings *settings, const char *resource, const Task *task,
                                const char *boot_id);
void folder_mark_reboot_complete(const Settings *settings, const char *resource, const Task *task);

/* Arms the entries of an adopt request with what the previous operator's markers say of their reboot. */
void folder_read_inherited_markers(const Settings *settings, Request *request);

/* Starts a child that removes the images, copies and logs that the record no longer needs. */
int prune_start(const Context *context, const Record *record, ChildCallback *callback, void *userdata,
                Child **ret, Error *err);

/* The internal verb `prune`. */
int prune_main(void);
