#include "common/api/assignment.h"

static const Field place_fields[] = {
    FIELD(Place, resource, "resource", codec_string, FIELD_REQUIRED),
    FIELD(Place, uid, "uid", codec_string, FIELD_REQUIRED),
    FIELD(Place, compartment, "compartment", codec_string, FIELD_REQUIRED),
    FIELD(Place, batch, "batch", codec_int64, 0),
    FIELD(Place, order, "order", codec_unsigned, 0),
    FIELD(Place, silent_at, "silentAt", codec_string, 0),
    FIELD(Place, settled, "settled", codec_bool, 0),
    FIELD(Place, repair, "repair", codec_bool, 0),
    FIELD(Place, no_drain, "noDrain", codec_bool, 0),
    FIELD(Place, if_idle, "ifIdle", codec_bool, 0),
    FIELD(Place, failure, "failure", codec_string, 0),
    {},
};
const Codec place_codec = CODEC_STRUCT(Place, place_fields);
static const Codec places_codec = CODEC_LIST(place_codec);

static const char *const grant_mode_names[] = {
    [GRANT_RUN] = "Run",
    [GRANT_FINISH] = "Finish",
    [GRANT_PAUSE] = "Pause",
    [GRANT_REMOVE] = "Remove",
};
const Codec grant_mode_codec = CODEC_ENUM(grant_mode_names);

static const Field grant_fields[] = {
    FIELD(Grant, kind, "kind", kind_codec, FIELD_REQUIRED),
    FIELD(Grant, resource, "resource", codec_string, FIELD_REQUIRED),
    FIELD(Grant, uid, "uid", codec_string, FIELD_REQUIRED),
    FIELD(Grant, package_uid, "packageUID", codec_string, 0),
    FIELD(Grant, generation, "generation", codec_int64, 0),
    FIELD(Grant, revision, "revision", codec_string, 0),
    FIELD(Grant, mode, "mode", grant_mode_codec, FIELD_REQUIRED),
    FIELD(Grant, compartment, "compartment", codec_string, 0),
    FIELD(Grant, order, "order", codec_unsigned, 0),
    FIELD(Grant, deselected, "deselected", codec_bool, 0),
    FIELD(Grant, no_drain, "noDrain", codec_bool, 0),
    FIELD(Grant, if_idle, "ifIdle", codec_bool, 0),
    {},
};
const Codec grant_codec = CODEC_STRUCT(Grant, grant_fields);
static const Codec optional_grant_codec = CODEC_OPTIONAL(grant_codec);

static const char *const request_type_names[] = {
    [REQUEST_RETRY] = "Retry", [REQUEST_RESET] = "Reset",     [REQUEST_SET_STATE] = "SetState",
    [REQUEST_ADOPT] = "Adopt", [REQUEST_REAPPLY] = "Reapply",
};
const Codec request_type_codec = CODEC_ENUM(request_type_names);

static const Field request_fields[] = {
    FIELD(Request, number, "number", codec_int64, FIELD_REQUIRED),
    FIELD(Request, type, "type", request_type_codec, FIELD_REQUIRED),
    FIELD(Request, resource, "resource", codec_string, FIELD_REQUIRED),
    FIELD(Request, package, "package", codec_string, 0),
    FIELD(Request, version, "version", codec_string, 0),
    FIELD(Request, entries, "entries", entry_list_codec, 0),
    FIELD(Request, keep_debts, "keepDebts", codec_string_list, 0),
    FIELD(Request, package_uid, "packageUID", codec_string, 0),
    FIELD(Request, generation, "generation", codec_int64, 0),
    FIELD(Request, source, "source", codec_string, 0),
    {},
};
const Codec request_codec = CODEC_STRUCT(Request, request_fields);
static const Codec requests_codec = CODEC_LIST(request_codec);
static const Codec optional_rules_codec = CODEC_OPTIONAL(node_health_rules_codec);

static const Field assignment_spec_fields[] = {
    FIELD(AssignmentSpec, node_uid, "nodeUID", codec_string, FIELD_REQUIRED),
    FIELD(AssignmentSpec, places, "places", places_codec, 0),
    FIELD(AssignmentSpec, serial, "serial", codec_int64, 0),
    FIELD(AssignmentSpec, grant, "grant", optional_grant_codec, 0),
    FIELD(AssignmentSpec, content, "content", content_codec, 0),
    FIELD(AssignmentSpec, use_queries, "useQueries", use_query_list_codec, 0),
    FIELD(AssignmentSpec, prefetch, "prefetch", prefetch_codec, 0),
    FIELD(AssignmentSpec, checks, "checks", check_request_list_codec, 0),
    FIELD(AssignmentSpec, checks_asked, "checksAsked", codec_string_map, 0),
    FIELD(AssignmentSpec, soak, "soak", optional_rules_codec, 0),
    FIELD(AssignmentSpec, requests, "requests", requests_codec, 0),
    FIELD(AssignmentSpec, log_queries, "logQueries", log_query_list_codec, 0),
    {},
};
const Codec assignment_spec_codec = CODEC_STRUCT(AssignmentSpec, assignment_spec_fields);

static const Field assignment_fields[] = {
    FIELD(Assignment, name, "metadata.name", codec_string, FIELD_REQUIRED),
    FIELD(Assignment, uid, "metadata.uid", codec_string, 0),
    FIELD(Assignment, resource_version, "metadata.resourceVersion", codec_string, 0),
    FIELD(Assignment, spec, "spec", assignment_spec_codec, FIELD_REQUIRED),
    FIELD(Assignment, status, "status", report_codec, 0),
    {},
};
const Codec assignment_codec = CODEC_STRUCT(Assignment, assignment_fields);

Place *assignment_find_place(const AssignmentSpec *spec, const char *resource) {
    LIST_FOREACH(place, spec->places)
        if (streq(place->resource, resource))
            return place;
    return NULL;
}

void assignment_drop_place(AssignmentSpec *spec, const char *resource) {
    Place *place = assignment_find_place(spec, resource);

    if (place) {
        place_done(place);
        LIST_REMOVE(&spec->places, place);
    }
}

void assignment_add_request(AssignmentSpec *spec, const Report *report, Request *request) {
    int64_t last = report->last_request;

    LIST_FOREACH(other, spec->requests)
        last = MAX(last, other->number);
    request->number = last + 1;
    *LIST_ADD(&spec->requests) = TAKE_STRUCT(*request);
}

bool assignment_grant_has_ended(const Assignment *assignment) {
    return assignment->status.finished && assignment->status.serial >= assignment->spec.serial;
}

const char *assignment_awaits_checks(const Assignment *assignment, const char *resource) {
    const char *asked = string_map_get(&assignment->spec.checks_asked, resource);
    const ResourceReport *report = asked ? report_find(&assignment->status, resource) : NULL;

    return report && streq(report->checks_answered, asked) ? NULL : asked;
}

bool assignment_awaits_request(const Assignment *assignment, const char *resource) {
    LIST_FOREACH(request, assignment->spec.requests) {
        if (request->number <= assignment->status.last_request)
            continue;
        if (!resource || streq(request->resource, resource))
            return true;
    }
    return false;
}
