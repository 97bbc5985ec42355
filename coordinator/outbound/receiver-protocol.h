/* What a receiver of notifications is sent, and what its reply means. No I/O. */
#pragma once

#include "common/api/resource.h"
#include "coordinator/outbound/call.h"
#include "coordinator/outbound/tally.h"

#define RECEIVER_TIMEOUT (10 * USEC_PER_SEC)

OutboundRequest receiver_request(ReceiverFormat format, const char *url, const Resource *resource,
                                 const Notice *notice);

/* Unless the result is OUTCOME_YES, *ret_failure says why. The caller frees it. */
CallOutcome receiver_judge(ReceiverFormat format, const OutboundReply *reply, const Access *access,
                           char **ret_failure);

/* The receiver is to be sent nothing more. */
static inline bool receiver_is_gone(const OutboundReply *reply) {
    return !reply->error && reply->status == 410;
}
