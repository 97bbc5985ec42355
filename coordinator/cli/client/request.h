/* Sends a request to a node's agent through its NodeAssignment. If the node is down, the request waits there.
 */
#pragma once

#include "common/api/assignment.h"
#include "coordinator/cli/client/session.h"

/* Makes an ID that no other user's command has. The caller frees *ret. */
int request_id_new(char **ret, Error *err);

/* A check gets the exact version of the assignment that the request would be added to. It can cancel the
 * request by failing. */
typedef int RequestCheck(const json_t *assignment, const void *userdata, Error *err);

/* Appends a request with the next number and a unique `source`. It is appended exactly once, even if others
 * write at the same time or the reply to a write is lost. The agent has carried it out when its
 * `last_request` reaches *ret_number. `check` and `ret_number` may be NULL. Fails with -ENOENT if the node
 * has no assignment. */
int request_send(Session *session, const char *node, const Request *request, RequestCheck *check,
                 const void *userdata, int64_t *ret_number, Error *err);
