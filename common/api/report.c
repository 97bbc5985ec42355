#include "common/api/report.h"

static const Field wait_fields[] = {
    FIELD(Wait, reason, "reason", codec_string, 0),
    FIELD(Wait, message, "message", codec_string, 0),
    {},
};
const Codec wait_codec = CODEC_STRUCT(Wait, wait_fields);

static const Field failure_fields[] = {
    FIELD(Failure, reason, "reason", codec_string, FIELD_REQUIRED),
    FIELD(Failure, message, "message", codec_string, FIELD_REQUIRED),
    FIELD(Failure, package, "package", codec_string, 0),
    FIELD(Failure, version, "version", codec_string, 0),
    FIELD(Failure, stage, "stage", stage_codec, 0),
    FIELD(Failure, step, "step", codec_string, 0),
    FIELD(Failure, exit_code, "exitCode", codec_int, 0),
    FIELD(Failure, output, "output", codec_string_list, 0),
    {},
};
const Codec failure_codec = CODEC_STRUCT_WITH_DEFAULTS(Failure, failure_fields, .exit_code = -1);
static const Codec failures_codec = CODEC_LIST(failure_codec);

static const Field running_stage_fields[] = {
    FIELD(RunningStage, package, "package", codec_string, FIELD_REQUIRED),
    FIELD(RunningStage, version, "version", codec_string, 0),
    FIELD(RunningStage, stage, "stage", stage_codec, FIELD_REQUIRED),
    FIELD(RunningStage, attempt, "attempt", codec_unsigned, 0),
    FIELD(RunningStage, start, "start", codec_timestamp, 0),
    {},
};
static const Codec running_stage_codec = CODEC_STRUCT(RunningStage, running_stage_fields);
static const Codec running_stages_codec = CODEC_LIST(running_stage_codec);

static const char *const timing_type_names[] = {
    [TIMING_STAGE] = "Stage",
    [TIMING_DRAIN] = "Drain",
    [TIMING_REBOOT] = "Reboot",
};
const Codec timing_type_codec = CODEC_ENUM(timing_type_names);

static const Field timing_fields[] = {
    FIELD(Timing, number, "number", codec_int64, FIELD_REQUIRED),
    FIELD(Timing, type, "type", timing_type_codec, FIELD_REQUIRED),
    FIELD(Timing, resource, "resource", codec_string, FIELD_REQUIRED),
    FIELD(Timing, package, "package", codec_string, 0),
    FIELD(Timing, stage, "stage", stage_codec, 0),
    FIELD(Timing, failed, "failed", codec_bool, 0),
    FIELD(Timing, duration, "duration", codec_duration, FIELD_ALWAYS),
    {},
};
const Codec timing_codec = CODEC_STRUCT(Timing, timing_fields);
const Codec timing_list_codec = CODEC_LIST(timing_codec);

static const Field node_event_fields[] = {
    FIELD(NodeEvent, time, "time", codec_timestamp, FIELD_REQUIRED),
    FIELD(NodeEvent, reason, "reason", codec_string, FIELD_REQUIRED),
    FIELD(NodeEvent, message, "message", codec_string, FIELD_REQUIRED),
    {},
};
const Codec node_event_codec = CODEC_STRUCT(NodeEvent, node_event_fields);
const Codec node_event_list_codec = CODEC_LIST(node_event_codec);

static const Field resource_report_fields[] = {
    FIELD(ResourceReport, name, "name", codec_string, FIELD_REQUIRED),
    FIELD(ResourceReport, uid, "uid", codec_string, 0),
    FIELD(ResourceReport, revision, "revision", codec_string, 0),
    FIELD(ResourceReport, holds_place, "holdsPlace", codec_bool, 0),
    FIELD(ResourceReport, untouched, "untouched", codec_bool, 0),
    FIELD(ResourceReport, returned, "returned", codec_bool, 0),
    FIELD(ResourceReport, needs_drain, "needsDrain", codec_bool, 0),
    FIELD(ResourceReport, missed_deadline, "missedDeadline", codec_timestamp, 0),
    FIELD(ResourceReport, compartment, "compartment", codec_string, 0),
    FIELD(ResourceReport, entries, "entries", entry_list_codec, 0),
    FIELD(ResourceReport, failures, "failures", failures_codec, 0),
    FIELD(ResourceReport, clearance_asked, "clearanceAsked", codec_timestamp, 0),
    FIELD(ResourceReport, drain_start, "drainStart", codec_timestamp, 0),
    FIELD(ResourceReport, blockers, "blockers", blocker_list_codec, 0),
    FIELD(ResourceReport, only_waits, "onlyWaits", codec_bool, 0),
    FIELD(ResourceReport, stranded, "stranded", codec_string_list, 0),
    FIELD(ResourceReport, deadlocks, "deadlocks", codec_unsigned, 0),
    FIELD(ResourceReport, resting, "resting", codec_bool, 0),
    FIELD(ResourceReport, lingers, "lingers", codec_bool, 0),
    FIELD(ResourceReport, cost, "cost", visit_cost_codec, 0),
    FIELD(ResourceReport, events, "events", node_event_list_codec, 0),
    FIELD(ResourceReport, running, "running", running_stages_codec, 0),
    FIELD(ResourceReport, checks, "checks", check_result_list_codec, 0),
    FIELD(ResourceReport, checks_answered, "checksAnswered", codec_string, 0),
    FIELD(ResourceReport, resolved, "resolved.digests", codec_string_map, 0),
    FIELD(ResourceReport, resolved_round, "resolved.round", codec_int64, 0),
    FIELD(ResourceReport, work_start, "workStart", codec_timestamp, 0),
    FIELD(ResourceReport, work_end, "workEnd", codec_timestamp, 0),
    FIELD(ResourceReport, progress_time, "lastProgress", codec_timestamp, 0),
    {},
};
static const Codec resource_report_codec = CODEC_STRUCT(ResourceReport, resource_report_fields);
static const Codec resource_reports_codec = CODEC_LIST(resource_report_codec);

static const Field report_fields[] = {
    FIELD(Report, node_uid, "nodeUID", codec_string, 0),
    FIELD(Report, boot_id, "bootID", codec_string, 0),
    FIELD(Report, agent_version, "agentVersion", codec_string, 0),
    FIELD(Report, protocol, "protocol", codec_unsigned, 0),
    FIELD(Report, public_key, "publicKey", codec_string, 0),
    FIELD(Report, serial, "serial", codec_int64, 0),
    FIELD(Report, finished, "finished", codec_bool, FIELD_ALWAYS),
    FIELD(Report, drained, "drained", codec_bool, 0),
    FIELD(Report, last_request, "lastRequest", codec_int64, 0),
    FIELD(Report, soaking, "soaking", codec_bool, 0),
    FIELD(Report, soak_faults, "soakFaults", codec_string, 0),
    FIELD(Report, records_lost, "recordsLost", codec_unsigned, 0),
    FIELD(Report, beat, "beat", codec_int64, 0),
    FIELD(Report, due_after, "dueAfter", codec_duration, 0),
    FIELD(Report, wait, "waiting", wait_codec, 0),
    FIELD(Report, waiting_since, "waitingSince", codec_timestamp, 0),
    FIELD(Report, resources, "resources", resource_reports_codec, 0),
    FIELD(Report, uses, "uses", node_use_list_codec, 0),
    FIELD(Report, uses_time, "usesTime", codec_timestamp, 0),
    FIELD(Report, timings, "timings", timing_list_codec, 0),
    {},
};
const Codec report_codec = CODEC_STRUCT(Report, report_fields);

void wait_set(Wait *wait, Reason reason, const char *format, ...) {
    va_list arguments;

    assert(reason != REASON_NONE);
    va_start(arguments, format);
    string_take(&wait->message, xvasprintf(format, arguments));
    va_end(arguments);
    string_set(&wait->reason, reason_name(reason));
}

Reason wait_reason(const Wait *wait) {
    return reason_from_name(wait->reason, REASON_AGENT_FAULT);
}

bool wait_is_routine(const Wait *wait) {
    return !wait->reason || reason_is_routine(wait_reason(wait));
}

ResourceReport *report_find(const Report *report, const char *resource) {
    LIST_FOREACH(item, report->resources)
        if (streq(item->name, resource))
            return item;
    return NULL;
}

int64_t report_last_timing(const Report *report) {
    int64_t last = 0;

    LIST_FOREACH(timing, report->timings)
        last = MAX(last, timing->number);
    return last;
}
