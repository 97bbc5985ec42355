/* The answer to a scrape, in Prometheus's text format. A pure function computes it for each scrape, so no
 * series outlives the object that it describes. */
#pragma once

#include "coordinator/metrics/durations.h"
#include "coordinator/outbound/tally.h"
#include "coordinator/writes.h"

typedef struct Scrape {
    bool leading;
    bool synced;            /* Every watch works, so the cache is current. */
    const Cluster *cluster; /* NULL on a standby, and until a new leader has listed everything. */
    const Durations *durations;
    Moment now;
    bool legacy; /* Adds the skyhook_* names. */
    const Tallies *gates;
    const Tallies *receivers;
} Scrape;

/* The caller frees it. */
char *metrics_render(const Scrape *scrape);
