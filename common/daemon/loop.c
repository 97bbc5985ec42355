#include <signal.h>

#include "common/daemon/loop.h"
#include "common/util/alloc.h"

int loop_open_with_stop(sd_event_signal_handler_t on_stop, void *userdata, sd_event **ret, Error *err) {
    _cleanup_(sd_event_unrefp) sd_event *event = NULL;
    sigset_t signals;

    (void) sigemptyset(&signals);
    (void) sigaddset(&signals, SIGTERM);
    (void) sigaddset(&signals, SIGINT);
    (void) sigaddset(&signals, SIGCHLD);
    if (sigprocmask(SIG_BLOCK, &signals, NULL) < 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        return error_errno(err, "setting up signals");

    int r = sd_event_default(&event);
    if (r >= 0)
        r = sd_event_add_signal(event, NULL, SIGTERM, on_stop, userdata);
    if (r >= 0)
        r = sd_event_add_signal(event, NULL, SIGINT, on_stop, userdata);
    if (r >= 0)
        r = sd_event_set_watchdog(event, true);
    if (r < 0)
        return error_from(err, r, "setting up the event loop");

    *ret = TAKE_PTR(event);
    return 0;
}

int loop_open(sd_event **ret, Error *err) {
    return loop_open_with_stop(NULL, NULL, ret, err);
}

static int timer_on_time(sd_event_source *source, uint64_t now, void *userdata) {
    const Timer *timer = userdata;

    timer->callback(timer->userdata);
    return 0;
}

void timer_init(Timer *timer, sd_event *event, void (*callback)(void *userdata), void *userdata) {
    *timer = (Timer){ .callback = callback, .userdata = userdata };

    /* sd-event would otherwise fire up to 250 ms late. */
    (void) sd_event_add_time(event, &timer->source, CLOCK_MONOTONIC, USEC_INFINITY, 1, timer_on_time, timer);
    (void) sd_event_source_set_enabled(must(timer->source), SD_EVENT_OFF);
}

void timer_done(Timer *timer) {
    timer->source = sd_event_source_disable_unref(timer->source);
}

void timer_at(Timer *timer, usec_t monotonic) {
    (void) sd_event_source_set_time(timer->source, monotonic);
    (void) sd_event_source_set_enabled(timer->source,
                                       monotonic == USEC_INFINITY ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

void timer_after(Timer *timer, usec_t delay) {
    timer_at(timer, usec_add(clock_now(CLOCK_MONOTONIC), delay));
}

bool timer_is_armed(const Timer *timer) {
    return sd_event_source_get_enabled(timer->source, NULL) > 0;
}
