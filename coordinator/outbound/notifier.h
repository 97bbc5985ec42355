/* Sends the notices of the stored outboxes, to each receiver one at a time and in order. Nothing waits for
 * it.
 */
#pragma once

#include "common/http/pool.h"
#include "coordinator/outbound/tally.h"
#include "coordinator/reconciler.h"

typedef struct Notifier Notifier;

/* Borrows the pool and the reconciler. After each attempt it tells the reconciler, and then calls back. */
Notifier *notifier_new(HttpPool *pool, sd_event *event, Reconciler *reconciler,
                       void (*callback)(void *userdata), void *userdata);

/* Cancels the requests in flight. Returns NULL. */
Notifier *notifier_free(Notifier *notifier);

/* For after each run of the control loop. The cluster must outlast the notifier. Returns when to run again
 * (monotonic). */
usec_t notifier_run(Notifier *notifier, Cluster *cluster, usec_t now);

const Tallies *notifier_tallies(const Notifier *notifier);
