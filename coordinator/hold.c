#include "coordinator/hold.h"

static const struct {
    usec_t least;
    usec_t most;
} holds[] = {
    [PASSING_WORK] = { 0, 10 * USEC_PER_SEC },
    [PASSING_REBOOT] = { USEC_PER_SEC, 10 * USEC_PER_SEC },
    [PASSING_WAIT] = { 250 * USEC_PER_MSEC, 10 * USEC_PER_SEC },
    [PASSING_TURN] = { 250 * USEC_PER_MSEC, USEC_INFINITY },
};

void hold_update(Hold *hold, Passing passing, usec_t now) {
    bool was_waiting = hold->passing >= PASSING_WAIT, waits = passing >= PASSING_WAIT;

    if (hold->passing == PASSING_NOT || (was_waiting && !waits))
        hold->since = now;
    hold->passing = passing;
}

usec_t hold_end(const Hold *hold, usec_t backlog_end) {
    usec_t latest = usec_add(hold->since, holds[hold->passing].most);

    return MAX(hold->since + holds[hold->passing].least, MIN(backlog_end, latest));
}
