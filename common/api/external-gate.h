/* The MaintenancePolicy's `gates`: servers that are asked before a batch, and before each node's cordon. */
#pragma once

#include "common/api/endpoint.h"
#include "common/util/clock.h"

#define GATE_QUERY_MAX 4096
#define GATE_TIMEOUT_MAX (20 * USEC_PER_SEC)
#define GATE_INTERVAL_MAX USEC_PER_HOUR

typedef struct GateServer {
    Endpoint endpoint;
    char *query; /* Only for Prometheus. */
} GateServer;

typedef struct ExternalGate {
    char *name;
    GateServer *http; /* Exactly one of these two is set. */
    GateServer *prometheus;
    usec_t timeout;
    usec_t interval; /* After which it is asked again, while it is closed. */
    bool skips_new_nodes;
} ExternalGate;

typedef LIST(ExternalGate) ExternalGateList;

DECLARE_CODEC(external_gate_list, ExternalGateList)

static inline const Endpoint *external_gate_endpoint(const ExternalGate *gate) {
    return &(gate->http ?: gate->prometheus)->endpoint;
}

int external_gate_validate(const ExternalGate *gate, Error *err);

/* In a resource's status: why the gates last held back a compartment's next batch, or one node. */
typedef struct ClosedGates {
    StringMap batches; /* By compartment. */
    StringMap nodes;
} ClosedGates;

DECLARE_CODEC(closed_gates, ClosedGates)

/* How long after asking an agent may still cordon its node. */
#define CLEARANCE_LIFETIME USEC_PER_MINUTE

/* In a grant's content. The agent asks by reporting a time, which the answer repeats. So it can tell the
 * answer's age by its own clock. */
typedef struct Clearance {
    bool required;  /* The node may be cordoned only with an answer. */
    usec_t granted; /* The ResourceReport.clearance_asked that the gates have said yes to, or 0. */
    bool refused;   /* The node gives its place back, unless it has been disrupted. */
} Clearance;

extern const Codec clearance_codec;
