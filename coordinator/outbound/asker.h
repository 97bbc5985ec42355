/* Puts the reconciler's questions to the gates, and their answers into the cluster. */
#pragma once

#include "common/http/pool.h"
#include "coordinator/outbound/tally.h"
#include "coordinator/reconciler.h"

typedef struct Asker Asker;

/* Borrows the pool and the reconciler. At each answer it tells the reconciler, and then calls back. */
Asker *asker_new(HttpPool *pool, sd_event *event, Reconciler *reconciler, void (*callback)(void *userdata),
                 void *userdata);

/* Cancels the requests in flight. Returns NULL. */
Asker *asker_free(Asker *asker);

/* For after each run of the control loop. The cluster must outlast the asker. */
void asker_run(Asker *asker, Cluster *cluster, usec_t now);

const Tallies *asker_tallies(const Asker *asker);
