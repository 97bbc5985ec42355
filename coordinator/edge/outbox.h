/* Makes the writes of each agenda, once.
 *
 * Only the watches feed the cache, so the core goes on asking for a write until its effect has come back
 * through them. The outbox knows it by the version that it is conditional on, and does not send it again
 * meanwhile. */
#pragma once

#include "common/kube/client.h"
#include "coordinator/core/decide.h"

typedef struct Outbox Outbox;

/* Borrows the strings. Calls back whenever a write has ended, so that the next decision is made. */
Outbox *outbox_new(KubeClient *client, const char *namespace, const char *identity,
                   void (*callback)(void *userdata), void *userdata);

/* Cancels what has not been sent. Returns NULL. */
Outbox *outbox_free(Outbox *outbox);

/* Starts the writes that may start. Returns when one that was held back may, or USEC_INFINITY. */
usec_t outbox_send(Outbox *outbox, const Agenda *agenda, Moment now);

/* Why a write that is still due was refused, or NULL. */
const char *outbox_error(const Outbox *outbox);
