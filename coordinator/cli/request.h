/* Asks a node's agent for something, through its NodeAssignment. The request waits there for as long as the
 * node is down. */
#pragma once

#include "common/api/assignment.h"
#include "coordinator/cli/session.h"

/* Appends a request, with the next number and a `source` of its own, exactly once: also if others write at
 * the same time, or a write is applied and its answer is lost. The agent has carried it out once its
 * `last_request` has reached *ret_number, which may be NULL. Fails with -ENOENT if the node has no
 * assignment. */
int request_send(Session *session, const char *node, const Request *request, int64_t *ret_number, Error *err);
