#include <systemd/sd-daemon.h>

#include "agent/daemon/messages.h"
#include "agent/message-ids.h"

/* systemd drops a notification of more than 4 KiB, and would keep showing the previous one. */
#define STATUS_LINE_MAX 2048

static const struct {
    const char *id;
    int priority;
    const char *verdict;
} event_messages[_EVENT_MAX] = {
    [EVENT_GRANT_ACCEPTED] = { MESSAGE_GRANT_ACCEPTED, LOG_INFO },
    [EVENT_REQUEST_DONE] = { MESSAGE_REQUEST_DONE, LOG_INFO },
    [EVENT_IMAGE_READY] = { MESSAGE_IMAGE_READY, LOG_INFO },
    [EVENT_RAN_UNPINNED] = { MESSAGE_RAN_UNPINNED, LOG_WARNING },
    [EVENT_TAG_UNRESOLVED] = { MESSAGE_PULL_FAILED, LOG_WARNING },
    [EVENT_CORDONED] = { MESSAGE_CORDONED, LOG_INFO },
    [EVENT_CORDON_RESTORED] = { MESSAGE_CORDON_RESTORED, LOG_WARNING },
    [EVENT_CORDON_CEDED] = { MESSAGE_CORDON_CEDED, LOG_NOTICE },
    [EVENT_LEFT_CORDONED] = { MESSAGE_LEFT_CORDONED, LOG_WARNING },
    [EVENT_CORDON_KEPT] = { MESSAGE_CORDON_KEPT, LOG_INFO },
    [EVENT_VOLUMES_ATTACHED] = { MESSAGE_VOLUMES_ATTACHED, LOG_WARNING },
    [EVENT_DRAIN_STARTED] = { MESSAGE_DRAIN_STARTED, LOG_INFO },
    [EVENT_POD_REMOVED] = { MESSAGE_POD_REMOVED, LOG_INFO },
    [EVENT_DRAINED] = { MESSAGE_DRAINED, LOG_INFO },
    [EVENT_STAGE_STARTED] = { MESSAGE_STAGE_STARTED, LOG_INFO },
    [EVENT_STAGE_SUCCEEDED] = { MESSAGE_STAGE_SUCCEEDED, LOG_INFO },
    [EVENT_STAGE_CUT_SHORT] = { MESSAGE_REBOOT_CUT_SHORT, LOG_NOTICE, "cut-short" },
    [EVENT_STAGE_STOPPED] = { MESSAGE_STAGE_STOPPED, LOG_NOTICE },
    [EVENT_STAGE_NOT_STARTED] = { MESSAGE_STAGE_NOT_STARTED, LOG_WARNING },
    [EVENT_ATTEMPT_FAILED] = { MESSAGE_ATTEMPT_FAILED, LOG_WARNING },
    [EVENT_GAVE_UP] = { MESSAGE_GAVE_UP, LOG_ERR },
    [EVENT_REBOOT_REQUESTED] = { MESSAGE_REBOOT_REQUESTED, LOG_NOTICE },
    [EVENT_REBOOT_PROVED] = { MESSAGE_REBOOT_PAID, LOG_NOTICE, "paid" },
    [EVENT_REBOOT_REFUSED] = { MESSAGE_REBOOT_REFUSED, LOG_WARNING, "refused" },
    [EVENT_REBOOT_LOOP] = { MESSAGE_REBOOT_LOOP, LOG_ERR, "loop" },
    [EVENT_CHECKED] = { MESSAGE_CHECKED, LOG_INFO },
    [EVENT_DRIFTED] = { MESSAGE_DRIFTED, LOG_WARNING },
    [EVENT_CHECK_ERROR] = { MESSAGE_CHECK_ERROR, LOG_WARNING },
    [EVENT_WAIVED] = { MESSAGE_WAIVED, LOG_NOTICE },
    [EVENT_COMPLETE] = { MESSAGE_COMPLETE, LOG_INFO },
    [EVENT_PLACE_RETURNED] = { MESSAGE_PLACE_RETURNED, LOG_NOTICE },
    [EVENT_NEW_IDENTITY] = { MESSAGE_NEW_IDENTITY, LOG_NOTICE },
};

/* A journal entry may have a field several times, and then matches each of its values. */
static void log_for_packages(int priority, const LogField *common, const StringList *packages,
                             const char *message) {
    LIST(LogField) fields = {};

    for (const LogField *field = common; field->name; field++)
        *LIST_ADD(&fields) = *field;
    LIST_FOREACH(package, *packages)
        *LIST_ADD(&fields) = (LogField){ "NODEWRIGHT_PACKAGE", *package };
    *LIST_ADD(&fields) = (LogField){};

    log_struct(priority, fields.items, "%s", message);
    free(fields.items);
}

void event_log(const Event *event, const char *boot_id) {
    _cleanup_(string_list_done) StringList packages = {};
    const char *verdict = event_messages[event->type].verdict;
    const LogField fields[] = {
        { "MESSAGE_ID", event_messages[event->type].id },
        { "NODEWRIGHT_NAME", event->resource },
        { "NODEWRIGHT_STAGE", stage_to_string(event->stage) },
        { "NODEWRIGHT_VERDICT", verdict },
        { "NODEWRIGHT_BOOT_BEFORE", event->boot_before },
        { "NODEWRIGHT_BOOT_NOW", verdict ? boot_id : NULL },
        {},
    };

    codec_copy(&codec_string_list, &packages, &event->others);
    if (event->package)
        string_list_add_unique(&packages, event->package);
    log_for_packages(event_messages[event->type].priority, fields, &packages, event->message);
}

static void wait_log(const Record *record, const Wait *wait) {
    const Progress *progress = record && record->grant ? record_find(record, record->grant->resource) : NULL;
    _cleanup_(string_list_done) StringList packages =
        progress ? progress_pending_packages(progress) : (StringList){};
    _cleanup_free_ char *message = xasprintf("Waiting: %s.", wait->message);
    const LogField fields[] = {
        { "MESSAGE_ID", MESSAGE_WAITING },
        { "NODEWRIGHT_NAME", progress ? progress->name : NULL },
        { "NODEWRIGHT_REASON", wait->reason },
        {},
    };

    log_for_packages(LOG_NOTICE, fields, &packages, message);
}

void status_line_done(StatusLine *line) {
    free(line->reason);
    free(line->text);
    *line = (StatusLine){};
}

static char *status_text(const Record *record, const Wait *wait, const Wait *api_wait) {
    if (!record)
        return xstrdup(strempty(wait->message));
    if (wait->reason && record->grant)
        return xasprintf("%s: %s", record->grant->resource, wait->message);
    if (wait->reason)
        return xstrdup(strempty(wait->message));

    LIST_FOREACH(progress, record->resources) {
        const Failure *failure = progress_first_failure(progress);

        /* While the agent is disconnected, no retry or edit can reach it. */
        if (failure && api_wait->reason)
            return xasprintf("%s: %s; also disconnected from the cluster: %s", progress->name,
                             failure->message, api_wait->message);
        if (failure)
            return xasprintf("%s: %s; waiting for a retry or an edit", progress->name, failure->message);
        if (progress->health.failure && !api_wait->reason)
            return xasprintf("%s: %s; waiting for it to recover", progress->name,
                             progress->health.failure->message);
    }
    if (api_wait->reason)
        return xasprintf("Idle, and disconnected from the cluster: %s", api_wait->message);

    LIST_FOREACH(progress, record->resources)
        if (progress->holds_place)
            return xasprintf("%s: unfinished, and waiting for the coordinator to let it continue",
                             progress->name);

    if (record->check)
        return xasprintf("%s: running the checks of %s", record->check->resource, record->check->package);

    LIST_FOREACH(progress, record->resources)
        LIST_FOREACH(entry, progress->entries)
            if (entry->drifted)
                return xasprintf("Idle; %s of %s had drifted when it was last checked", entry->name,
                                 progress->name);
    return xstrdup("Idle");
}

char *status_line_text(const Record *record, const Wait *wait, const Wait *api_wait) {
    _cleanup_free_ char *raw = status_text(record, wait, api_wait);
    _cleanup_free_ char *text = string_printable(raw, strlen(raw));

    return string_shorten(text, STATUS_LINE_MAX);
}

void status_line_update(StatusLine *line, const Record *record, const Wait *wait, const Wait *api_wait) {
    char *text = status_line_text(record, wait, api_wait);

    if (!streq(line->reason, wait->reason) && !wait_is_routine(wait))
        wait_log(record, wait);
    string_set(&line->reason, wait->reason);

    if (!streq(line->text, text))
        (void) sd_notifyf(false, "STATUS=%s", text);
    string_take(&line->text, text);
}
