/* Asks the API server whose a bearer token is, and whether they may get /metrics. */
#pragma once

#include "common/kube/client.h"

#define METRICS_PATH "/metrics"

/* Anyone can cause a review, and they share the client's queue with the rollouts' writes. */
#define GATE_REVIEWS_MAX 4

typedef struct Gate Gate;

/* `status` is HTTP's: 200, or else `refusal` says why not. */
typedef void GateCallback(void *visitor, unsigned status, const char *refusal, void *userdata);

Gate *gate_new(KubeClient *client, GateCallback *callback, void *userdata);

/* Refuses those who still wait. */
void gate_free(Gate *gate);

/* Calls back exactly once, perhaps before it returns. The token may be NULL. */
void gate_ask(Gate *gate, const char *token, void *visitor);
