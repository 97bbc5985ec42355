#include <limits.h>

#include "common/util/digest.h"
#include "coordinator/core/batch.h"

#define MARKER_LENGTH 12

unsigned budget_ceiling(const Budget *budget, unsigned nodes) {
    if (budget->count >= 0)
        return (unsigned) MAX(1, budget->count);
    if (budget->percent < 0 || nodes == 0)
        return nodes;
    return (unsigned) MAX(1, (int64_t) nodes * MIN(budget->percent, 100) / 100);
}

static bool is_early(const Pace *pace, const BatchState *state) {
    int64_t done = (int64_t) state->completed_nodes + state->failed_nodes;

    /* A failure of the last node counts too, as more may join. */
    if (pace->strategy->safety_limit >= 100)
        return true;
    return done * 100 / MAX(pace->nodes, 1U) < pace->strategy->safety_limit;
}

static int64_t strategy_size(const Pace *pace, const BatchState *state) {
    const Strategy *strategy = pace->strategy;
    int64_t last = state->last_batch_size, factor = MAX(strategy->growth_factor, 1U);
    bool slow = state->last_batch_failed && is_early(pace, state);

    if (pace->type == STRATEGY_FIXED || last <= 0)
        return strategy->initial_batch;
    if (pace->type == STRATEGY_LINEAR)
        return slow ? last - strategy->delta : last + strategy->delta;
    return slow ? last / factor : last * factor;
}

unsigned batch_capacity(const Pace *pace, const BatchState *state) {
    int64_t size = pace->strategy ? strategy_size(pace, state) : pace->ceiling;

    return (unsigned) MIN(MAX(size, 1), pace->ceiling);
}

/* Users may have set a count to anything. */
static int count_next(int count) {
    return count < INT_MAX ? count + 1 : count;
}

bool batch_stops_at_any_failure(const Pace *pace, const BatchState *state) {
    const Strategy *strategy = pace->strategy;

    if (!strategy || strategy->failure_threshold == 0)
        return false;
    if (strategy->batch_threshold < 100 || strategy->safety_limit < 100)
        return false;
    return (unsigned) count_next(state->consecutive_failures) >= strategy->failure_threshold;
}

void batch_state_score(BatchState *state, const Pace *pace, const Score *score) {
    const Strategy *strategy = pace->strategy;
    unsigned size = score->succeeded + score->failed;

    assert(size > 0);
    state->current_batch = count_next(state->current_batch);
    state->completed_nodes = (int) score->all_completed;
    state->failed_nodes = (int) score->all_failed;

    /* Members that wait must not shrink the next batch, nor grow it beyond what has been proved. */
    state->last_batch_size = (int) MAX(size, MIN(size + score->carried, score->all_completed));
    state->last_batch_failed = strategy && score->succeeded * 100 / size < strategy->batch_threshold;
    if (!strategy)
        return;

    state->consecutive_failures = state->last_batch_failed ? count_next(state->consecutive_failures) : 0;
    if (strategy->failure_threshold > 0 &&
        (unsigned) state->consecutive_failures >= strategy->failure_threshold && is_early(pace, state))
        state->should_stop = true;
}

void batch_open(RolloutState *state, Batch *batch) {
    if (batch->open)
        return;
    batch->id = ++state->last_batch_id;
    batch->open = true;
    batch->size = 0;
}

void batch_state_reset(BatchState *state) {
    batch_state_done(state);
    state->current_batch = 1;
}

/* A digest rather than a constant, so that a merge patch of the fields is a reset too. */
static Digest marker_of(const BatchState *state) {
    BatchState fields = *state;

    fields.marker = NULL;
    Digest digest = digest_of_value(&batch_state_codec, &fields);

    digest.text[MARKER_LENGTH] = '\0';
    return digest;
}

void batch_state_mark(BatchState *state) {
    string_set(&state->marker, marker_of(state).text);
}

bool batch_state_is_marked(const BatchState *state) {
    return streq(state->marker, marker_of(state).text);
}
