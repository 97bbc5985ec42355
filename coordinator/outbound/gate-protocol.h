/* What a gate is sent, and what its reply means. No I/O. */
#pragma once

#include "common/api/external-gate.h"
#include "coordinator/answers.h"
#include "coordinator/outbound/call.h"
#include "coordinator/outbound/tally.h"

bool gate_applies(const ExternalGate *gate, const Question *question);
OutboundRequest gate_request(const ExternalGate *gate, const char *url, const Question *question);

/* Unless the result is OUTCOME_YES, *ret_refusal is the detail of REASON_GATE. The caller frees it. */
CallOutcome gate_judge(const char *name, bool is_prometheus, const OutboundReply *reply, const Access *access,
                       char **ret_refusal);
