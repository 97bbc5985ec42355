/* What both daemons need of sd-event: a loop that ends on a signal, and timers that cannot fail. */
#pragma once

#include <systemd/sd-event.h>

#include "common/util/clock.h"
#include "common/util/error.h"

/* Returns the thread's loop, set to exit with 0 on SIGTERM or SIGINT and to feed systemd's watchdog. Blocks
 * those signals and SIGCHLD, and ignores SIGPIPE. A child must undo both before exec(). */
int loop_open(sd_event **ret, Error *err);

/* The same, but those two signals call `on_stop`, and the exit is left to that. */
int loop_open_with_stop(sd_event_signal_handler_t on_stop, void *userdata, sd_event **ret, Error *err);

/* A one-shot timer on CLOCK_MONOTONIC, held by value in the struct that it serves. It must not move. */
typedef struct Timer {
    sd_event_source *source;
    void (*callback)(void *userdata);
    void *userdata;
} Timer;

/* The timer starts disabled. Its callback may set it again, or release it. */
void timer_init(Timer *timer, sd_event *event, void (*callback)(void *userdata), void *userdata);
void timer_done(Timer *timer);

/* Each of these replaces the time that was set, and USEC_INFINITY disables the timer. A time in the past
 * fires in the next iteration, so `timer_after(&t, 0)` turns a burst of events into one call. */
void timer_at(Timer *timer, usec_t monotonic);
void timer_after(Timer *timer, usec_t delay);
bool timer_is_armed(const Timer *timer);
