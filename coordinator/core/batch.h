/* The arithmetic of batches: ceilings, sizes and scores. All of it is in integers. */
#pragma once

#include "common/api/policy.h"
#include "common/api/status.h"

/* Under the default budget, the compartment of the nodes that have never had workloads. */
#define COMPARTMENT_NEW "__new__"

/* How many of `nodes` may hold a place at once. */
unsigned budget_ceiling(const Budget *budget, unsigned nodes);

/* What sets a compartment's pace. */
typedef struct Pace {
    StrategyType type;
    const Strategy *strategy; /* With none, a place that comes free is filled at once. */
    unsigned nodes;
    unsigned ceiling;
} Pace;

/* How many nodes the next batch may take, if that many places are free. */
unsigned batch_capacity(const Pace *pace, const BatchState *state);

/* Whether the open batch, with one failure in it, is sure to end in a stop. */
bool batch_stops_at_any_failure(const Pace *pace, const BatchState *state);

typedef struct Score {
    unsigned succeeded; /* Of the batch's members. */
    unsigned failed;
    unsigned carried;       /* They only wait for pods, and go on in the next batch. */
    unsigned all_completed; /* Of the compartment's nodes. */
    unsigned all_failed;
} Score;

/* Counts a batch that had at least one outcome. */
void batch_state_score(BatchState *state, const Pace *pace, const Score *score);

/* Begins the next batch, unless one is open. */
void batch_open(RolloutState *state, Batch *batch);

void batch_state_reset(BatchState *state);

/* Sets the marker to match the other fields. */
void batch_state_mark(BatchState *state);

/* False once someone else has replaced or edited the state. */
bool batch_state_is_marked(const BatchState *state);
