/* For the metrics: how the requests to each gate, or to each receiver, have ended. */
#pragma once

#include "common/util/sorted.h"

typedef enum CallOutcome {
    OUTCOME_YES,   /* The gate is open, or the receiver has taken the notice. */
    OUTCOME_NO,    /* The gate is closed, or the receiver has refused the notice for good. */
    OUTCOME_ERROR, /* The request will be repeated. */
    _OUTCOME_MAX,
} CallOutcome;

typedef struct Tally {
    char *name;
    uint64_t counts[_OUTCOME_MAX];
} Tally;

typedef LIST(Tally) Tallies; /* By name. */

static inline void tallies_count(Tallies *tallies, const char *name, CallOutcome outcome) {
    Tally *tally = SORTED_FIND(*tallies, name) ?: SORTED_INSERT(tallies, name);

    string_set(&tally->name, name);
    tally->counts[outcome]++;
}

static inline void tallies_done(Tallies *tallies) {
    LIST_FOREACH(tally, *tallies)
        free(tally->name);
    free(TAKE_STRUCT(*tallies).items);
}
