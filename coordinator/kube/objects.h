/* Encodes the reconciler's writes and events for the API server. */
#pragma once

#include "common/kube/call.h"
#include "coordinator/writes.h"

/* The call borrows from the write. The caller releases *ret_body, which may be NULL, once the call has
 * started. */
KubeCall write_to_call(const Write *write, const char *namespace, json_t **ret_body);

/* Whether its call is a POST. */
bool write_creates_object(const Write *write);

/* Whether this admission, of the status that is to be written, is missing from the stored status. */
bool write_adds_admission(const Write *write, const Admission *admission);

json_t *kube_event_to_json(const KubeEvent *event, const Write *write, const char *identity, usec_t wall);
