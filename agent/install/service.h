/* The installer's calls to the host's systemd. Each connects anew, and blocks. */
#pragma once

#include "common/util/error.h"

typedef struct ServiceState {
    bool running;     /* Or on its way up or down. */
    bool active;      /* With no restart queued. */
    bool others_busy; /* A stage or an `apply` is running, from whichever bundle. */
} ServiceState;

int service_read_state(ServiceState *ret, Error *err);

/* Fails with -ENOTCONN, and the agent's own words, unless it is in touch with the cluster. */
int service_check_contact(Error *err);

int service_reload_units(Error *err);

/* Queues a job for the agent: "StartUnit", "RestartUnit" or "StopUnit". It never displaces a shutdown's. */
int service_queue(const char *method, Error *err);
