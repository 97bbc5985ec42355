#include "common/daemon/retry.h"

void retry_init(Retry *retry, sd_event *event, usec_t first_usec, usec_t most_usec,
                void (*callback)(void *userdata), void *userdata) {
    *retry = (Retry){ .first_usec = first_usec, .most_usec = most_usec };
    timer_init(&retry->timer, event, callback, userdata);
}

void retry_done(Retry *retry) {
    timer_done(&retry->timer);
}

void retry_later(Retry *retry, usec_t least_usec) {
    usec_t delay = backoff_jitter(backoff_delay(retry->first_usec, retry->most_usec, ++retry->failures));

    timer_after(&retry->timer, MAX(delay, least_usec));
}

void retry_reset(Retry *retry) {
    retry->failures = 0;
    timer_at(&retry->timer, USEC_INFINITY);
}
