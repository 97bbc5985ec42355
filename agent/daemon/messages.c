#include <systemd/sd-daemon.h>

#include "agent/daemon/messages.h"
#include "common/util/log.h"

#define MESSAGE_WAITING "b82398e15bd44c3eb370abd45cee755e"

static const struct {
    const char *id;
    int priority;
} event_messages[_EVENT_MAX] = {
    [EVENT_GRANT_ACCEPTED] = { "1694dad3e0254447848922d4793b764e", LOG_INFO },
    [EVENT_REQUEST_DONE] = { "59cc2ef2eb304825a833c18e3263b131", LOG_INFO },
    [EVENT_STAGE_STARTED] = { "0750d2b38c7c4c80b3d4540eb527a9d5", LOG_INFO },
    [EVENT_STAGE_SUCCEEDED] = { "6cabc9f0fbaa4789a4d0a19982139af5", LOG_INFO },
    [EVENT_STAGE_CUT_SHORT] = { "a001c8d6d3f74b6fba43c86e6f79f57b", LOG_NOTICE },
    [EVENT_STAGE_STOPPED] = { "30c8657cc30b479e8e6ab114f2a158cd", LOG_NOTICE },
    [EVENT_STAGE_NOT_STARTED] = { "a24c1f97c7f34064baa05ffc8368657d", LOG_WARNING },
    [EVENT_ATTEMPT_FAILED] = { "7933aad84004418ba81f7d59b9e43780", LOG_WARNING },
    [EVENT_GAVE_UP] = { "d8f9a73439d44dd6a892208281ef0356", LOG_ERR },
    [EVENT_REBOOT_REQUESTED] = { "298896e43c404b6abd296727ecf6e09d", LOG_NOTICE },
    [EVENT_REBOOT_PROVED] = { "1eb8a211719e4f26ac24c44ffd76f42a", LOG_NOTICE },
    [EVENT_COMPLETE] = { "9f2edd8117404f288a3a3cf282407d4c", LOG_INFO },
    [EVENT_NEW_IDENTITY] = { "952eb5f6a7d5498789c77c6a3e4d9613", LOG_NOTICE },
};

void event_log(const Event *event) {
    const LogField fields[] = {
        { "MESSAGE_ID", event_messages[event->type].id },
        { "NODEWRIGHT_NAME", event->resource },
        { "NODEWRIGHT_PACKAGE", event->package },
        { "NODEWRIGHT_STAGE", stage_to_string(event->stage) },
        {},
    };

    log_struct(event_messages[event->type].priority, fields, "%s", event->message);
}

void status_line_done(StatusLine *line) {
    free(line->reason);
    free(line->text);
    *line = (StatusLine){};
}

static char *status_text(const Record *record, const Wait *wait, const Wait *api_wait) {
    if (wait->reason && record && record->grant)
        return xasprintf("%s: %s", record->grant->resource, wait->message);
    if (wait->reason || !record)
        return xstrdup(strempty(wait->message));

    LIST_FOREACH(progress, record->resources)
        if (progress_first_failure(progress))
            return xasprintf("%s: %s; waiting for a retry or an edit", progress->name,
                             progress_first_failure(progress)->message);
    if (api_wait->reason)
        return xasprintf("Idle, and out of touch with the cluster: %s", api_wait->message);

    LIST_FOREACH(progress, record->resources)
        if (progress->holds_place)
            return xasprintf("%s: unfinished, and waiting for leave to go on", progress->name);
    return xstrdup("Idle");
}

void status_line_update(StatusLine *line, const Record *record, const Wait *wait, const Wait *api_wait) {
    _cleanup_free_ char *raw = status_text(record, wait, api_wait);
    _cleanup_free_ char *text = string_printable(raw, strlen(raw));

    if (!streq(line->reason, wait->reason) && !wait_reason_is_routine(wait->reason)) {
        const LogField fields[] = {
            { "MESSAGE_ID", MESSAGE_WAITING },
            { "NODEWRIGHT_NAME", record && record->grant ? record->grant->resource : NULL },
            { "NODEWRIGHT_REASON", wait->reason },
            {},
        };
        log_struct(LOG_NOTICE, fields, "Waiting: %s.", wait->message);
    }
    string_set(&line->reason, wait->reason);

    if (!streq(line->text, text))
        (void) sd_notifyf(false, "STATUS=%s", text);
    string_take(&line->text, TAKE_PTR(text));
}
