/* The fake clock. Nothing happens but by an alarm, and time leaps from each to the next. */
#pragma once

#include "common/util/clock.h"

#define SECONDS(n) ((n) *USEC_PER_SEC)

typedef void Handler(void *userdata);

/* A zeroed one is not set. It must not move or be freed while it is. */
typedef struct Alarm {
    usec_t at;
    Handler *handler;
    void *userdata;
} Alarm;

/* Since the run began. */
usec_t now(void);

/* Replaces what the alarm was set to. USEC_INFINITY cancels it. */
void alarm_set(Alarm *alarm, usec_t delay, Handler *handler, void *userdata);
void alarm_cancel(Alarm *alarm);

static inline bool alarm_is_set(const Alarm *alarm) {
    return alarm->handler;
}

/* For what is never called off. */
void after(usec_t delay, Handler *handler, void *userdata);

/* 0 for a time that has passed. */
usec_t time_until(usec_t time);

/* Rings the next alarm. If none is due by `limit`, lets that time come and returns false. */
bool timeline_step(usec_t limit);

/* Zeroed memory that lasts until the run ends, so that whatever is still on its way may point to it. `done`
 * may be NULL. */
void *keep(size_t size, Handler *done) __attribute__((returns_nonnull));

/* Cancels every alarm, frees what was kept, and sets the clock back. */
void timeline_end(void);
