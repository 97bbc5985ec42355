#include <stdio.h>

#include "agent/host/bus.h"
#include "agent/host/identity.h"
#include "agent/host/record-file.h"
#include "agent/settings.h"
#include "agent/status.h"

static const Field host_status_fields[] = {
    FIELD(HostStatus, service_state, "service.state", codec_string, 0),
    FIELD(HostStatus, service_text, "service.status", codec_string, 0),
    FIELD(HostStatus, boot_id, "bootID", codec_string, 0),
    FIELD(HostStatus, record, "record", record_codec, FIELD_ALWAYS),
    {},
};
const Codec host_status_codec = CODEC_STRUCT(HostStatus, host_status_fields);

static void add_line(char **text, const char *format, ...) _printf_(2, 3);
static void add_line(char **text, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *raw = xvasprintf(format, arguments);
    va_end(arguments);

    _cleanup_free_ char *line = string_printable(raw, strlen(raw));
    string_append(text, "%s\n", line);
}

static TimeText second_format(usec_t time) {
    return timestamp_format(time - time % USEC_PER_SEC);
}

static void add_failure(char **text, const Failure *failure) {
    add_line(text, "  Failed: %s", failure->message);
    LIST_FOREACH(line, failure->output)
        add_line(text, "    | %s", *line);
}

static void add_task(char **text, const Task *task) {
    const Attempt *attempt = task->attempt;

    if (attempt)
        add_line(text, "  Started: attempt %u at %s of %s, at %s, as %s", task->retry.attempts,
                 stage_to_string(attempt->stage), task->package, second_format(attempt->start).text,
                 attempt->unit);
    if (task->retry.failure)
        add_failure(text, task->retry.failure);
    else if (task->retry.last_error.reason)
        add_line(text, "  Last error: %s", task->retry.last_error.message);
}

static void add_check(char **text, const CheckState *state) {
    const CheckResult *result = state->result;

    if (!result)
        return;

    add_line(text, "  Checked: %s at %s: %s%s%s", state->package, second_format(state->last_run).text,
             result->before_work ? "before its work" : check_verdict_describe(result->verdict),
             result->message ? "; " : "", strempty(result->message));
    if (result->output)
        add_line(text, "    | %s", result->output);
}

static void add_entries(char **text, const Progress *progress) {
    int name_width = 0, version_width = 0;

    LIST_FOREACH(entry, progress->entries) {
        name_width = MAX(name_width, (int) strlen(entry->name));
        version_width = MAX(version_width, (int) strlen(entry->version));
    }

    LIST_FOREACH(entry, progress->entries) {
        _cleanup_free_ char *more = NULL;

        if (entry->restarts > 0)
            string_append(&more, ", failed attempts: %u", entry->restarts);
        if (entry_awaits_interrupt(entry) && entry->armed_boot_id)
            string_append(&more, ", due since boot %s", entry->armed_boot_id);
        add_line(text, "  %-*s  %-*s  %s %s%s", name_width, entry->name, version_width, entry->version,
                 stage_to_string(entry->stage), state_to_string(entry->state), strempty(more));
    }
}

static const char *progress_summary(const Record *record, const Progress *progress) {
    if (record_has_grant_for(record, progress->name))
        return record->grant->mode == GRANT_REMOVE ? "being removed" : "in progress";
    if (progress_first_failure(progress) || progress->health.failure)
        return "failed";
    return progress->holds_place ? "unfinished" : "idle";
}

static void add_progress(char **text, const Record *record, const Progress *progress) {
    string_append(text, "\n");
    add_line(text, "%s: %s%s", progress->name, progress_summary(record, progress),
             progress->cordoned ? ", with the node cordoned" : "");
    add_entries(text, progress);

    if (progress->health.failure)
        add_failure(text, progress->health.failure);
    if (progress->drain_failure)
        add_failure(text, progress->drain_failure);
    else if (progress->drain_start > 0)
        add_line(text, "  Draining since %s", second_format(progress->drain_start).text);
    LIST_FOREACH(task, progress->tasks)
        add_task(text, task);
    LIST_FOREACH(state, progress->checks)
        add_check(text, state);
}

char *host_status_to_text(const HostStatus *status) {
    const Record *record = &status->record;
    char *text = NULL;

    add_line(&text, "Service: %s", status->service_state ?: "unknown, as systemd does not answer");
    if (!isempty(status->service_text))
        add_line(&text, "Status:  %s", status->service_text);
    add_line(&text, "Boot:    %s", status->boot_id);
    if (record->boot_id && !streq(record->boot_id, status->boot_id))
        add_line(&text,
                 "The agent has not updated its record since the host booted. The record is from boot %s.",
                 record->boot_id);

    if (record->resources.n == 0)
        string_append(&text, "\nNo package has run on this host.\n");
    LIST_FOREACH(progress, record->resources)
        add_progress(&text, record, progress);
    return text;
}

char *host_status_to_json(const HostStatus *status) {
    _cleanup_json_ json_t *json = codec_encode(&host_status_codec, status);

    return json_printable(json);
}

void host_status_ask_systemd(HostStatus *status) {
    _cleanup_(sd_bus_close_unrefp) sd_bus *bus = NULL;

    if (bus_ensure(&bus, &bus_systemd, NULL, NULL) < 0)
        return;
    if (sd_bus_get_property_string(bus, bus_systemd.service, AGENT_UNIT_PATH, "org.freedesktop.systemd1.Unit",
                                   "ActiveState", NULL, &status->service_state) < 0)
        return;

    /* The status line of a service that has ended is stale. */
    if (!streq(status->service_state, "active"))
        return;

    (void) sd_bus_get_property_string(bus, bus_systemd.service, AGENT_UNIT_PATH,
                                      "org.freedesktop.systemd1.Service", "StatusText", NULL,
                                      &status->service_text);
}

int status_show(bool json, Error *err) {
    _cleanup_(host_status_done) HostStatus status = {};

    int r = record_load(RECORD_FILE, &status.record, err);
    if (r == -EACCES)
        return error_set(err, r, "only root may read " RECORD_FILE);
    if (r >= 0)
        r = identity_read_boot_id(&status.boot_id, err);
    if (r < 0)
        return r;

    host_status_ask_systemd(&status);

    _cleanup_free_ char *text = json ? host_status_to_json(&status) : host_status_to_text(&status);
    if (fputs(text, stdout) < 0 || fflush(stdout) != 0)
        return error_errno(err, "writing the status");
    return 0;
}
