/* Adds the timings in the agents' reports up to histograms, each timing once. */
#pragma once

#include "coordinator/core/facts.h"

#define DURATION_BUCKETS 12

/* The upper bounds, in seconds. */
extern const unsigned duration_bounds[DURATION_BUCKETS];

typedef struct Histogram {
    TimingType type;
    char *resource;
    char *package; /* Only with TIMING_STAGE, like the next. */
    Stage stage;
    bool failed;

    uint64_t at_most[DURATION_BUCKETS];
    uint64_t count;
    usec_t sum;
} Histogram;

/* How far an assignment's timings have been counted. */
typedef struct TimingMark {
    char *node;
    char *assignment_uid;
    int64_t number;
} TimingMark;

/* Starts zeroed, with each term as leader. */
typedef struct Durations {
    LIST(TimingMark) marks; /* By node. */
    LIST(Histogram) histograms;
} Durations;

/* Call it before each decision. Also forgets the resources and packages that are gone. */
void durations_observe(Durations *durations, const FleetFacts *facts);
void durations_done(Durations *durations);
