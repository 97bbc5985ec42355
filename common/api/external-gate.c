#include "common/api/external-gate.h"

static const Field http_fields[] = {
    ENDPOINT_FIELDS(GateServer),
    {},
};
static const Codec http_codec = CODEC_STRUCT(GateServer, http_fields);
static const Codec optional_http_codec = CODEC_OPTIONAL(http_codec);

static const Field prometheus_fields[] = {
    ENDPOINT_FIELDS(GateServer),
    FIELD(GateServer, query, "query", codec_string, FIELD_REQUIRED),
    {},
};
static const Codec prometheus_codec = CODEC_STRUCT(GateServer, prometheus_fields);
static const Codec optional_prometheus_codec = CODEC_OPTIONAL(prometheus_codec);

static const Field gate_fields[] = {
    FIELD(ExternalGate, name, "name", codec_string, FIELD_REQUIRED),
    FIELD(ExternalGate, http, "http", optional_http_codec, 0),
    FIELD(ExternalGate, prometheus, "prometheus", optional_prometheus_codec, 0),
    FIELD(ExternalGate, timeout, "timeout", codec_duration, 0),
    FIELD(ExternalGate, interval, "interval", codec_duration, 0),
    FIELD(ExternalGate, skips_new_nodes, "skipNewNodes", codec_bool, 0),
    {},
};
static const Codec gate_codec = CODEC_STRUCT_WITH_DEFAULTS(
    ExternalGate, gate_fields, .timeout = 10 * USEC_PER_SEC, .interval = 10 * USEC_PER_SEC);
const Codec external_gate_list_codec = CODEC_LIST(gate_codec);

static const Field closed_gates_fields[] = {
    FIELD(ClosedGates, batches, "batches", codec_string_map, 0),
    FIELD(ClosedGates, nodes, "nodes", codec_string_map, 0),
    {},
};
const Codec closed_gates_codec = CODEC_STRUCT(ClosedGates, closed_gates_fields);

static const Field clearance_fields[] = {
    FIELD(Clearance, required, "required", codec_bool, 0),
    FIELD(Clearance, granted, "granted", codec_timestamp, 0),
    FIELD(Clearance, refused, "refused", codec_bool, 0),
    {},
};
const Codec clearance_codec = CODEC_STRUCT(Clearance, clearance_fields);

static int duration_validate(const char *field, usec_t duration, usec_t most, Error *err) {
    if (duration < USEC_PER_SEC || duration > most)
        return error_set(err, -EBADMSG, "%s: must be from 1s to %s", field, duration_format(most).text);
    return 0;
}

int external_gate_validate(const ExternalGate *gate, Error *err) {
    const char *query = gate->prometheus ? gate->prometheus->query : NULL;
    Error fault;

    if (!gate->http == !gate->prometheus)
        return error_set(err, -EBADMSG, "http: set either this or prometheus");
    if (endpoint_validate(external_gate_endpoint(gate), &fault) < 0)
        return error_set(err, -EBADMSG, "%s.%s", gate->http ? "http" : "prometheus", fault.message);
    if (query && (isempty(query) || strlen(query) > GATE_QUERY_MAX))
        return error_set(err, -EBADMSG, "prometheus.query: must have from 1 to %d bytes", GATE_QUERY_MAX);
    if (duration_validate("timeout", gate->timeout, GATE_TIMEOUT_MAX, err) < 0)
        return -EBADMSG;
    return duration_validate("interval", gate->interval, GATE_INTERVAL_MAX, err);
}
