/* Delays reports of routine progress. A state is written only once it has lasted a moment, so a run of quick
 * stages costs no writes, however slow the API server is. */
#pragma once

#include "common/api/report.h"

#define DEBOUNCE_SETTLE_USEC USEC_PER_SEC
#define DEBOUNCE_AGE_MAX_USEC (10 * USEC_PER_SEC)

/* Preparing a stage takes several requests. On a slow server a state must last this many round trips, or the
 * reports of that slowness would add to it. */
#define DEBOUNCE_SETTLE_ROUND_TRIPS 10

/* A report is delayed by at most the silence that the coordinator allows, divided by this. */
#define DEBOUNCE_AGES_PER_SILENCE 4

/* It is zeroed while the stored status is up to date. */
typedef struct Debounce {
    Report report;
    usec_t since;
    usec_t changed_at;
} Debounce;

/* Leaves the struct zeroed. */
void debounce_done(Debounce *debounce);

/* Notes a report that differs from the stored one, and returns when to write it. `round_trip` is how long the
 * last write took, or 0. */
usec_t debounce_due(Debounce *debounce, const Report *report, usec_t round_trip, usec_t now);
