/* Time in microseconds, and the two ways that Kubernetes writes it. */
#pragma once

#include <time.h>

#include "common/util/macro.h"

typedef uint64_t usec_t;

#define USEC_PER_MSEC ((usec_t) 1000)
#define USEC_PER_SEC (1000 * USEC_PER_MSEC)
#define USEC_PER_MINUTE (60 * USEC_PER_SEC)
#define USEC_PER_HOUR (60 * USEC_PER_MINUTE)

/* A deadline that never comes, and a duration that is not set. */
#define USEC_INFINITY ((usec_t) UINT64_MAX)

usec_t clock_now(clockid_t clock);

/* Saturates at USEC_INFINITY. */
static inline usec_t usec_add(usec_t a, usec_t b) {
    return a > USEC_INFINITY - b ? USEC_INFINITY : a + b;
}

static inline usec_t usec_min(usec_t a, usec_t b) {
    return MIN(a, b);
}

/* Kubernetes stores most times to the second. */
static inline usec_t usec_whole_seconds(usec_t time) {
    return time - time % USEC_PER_SEC;
}

/* One instant on both clocks. */
typedef struct Moment {
    usec_t monotonic;
    usec_t wall;
} Moment;

/* The wait after `failures` (1 or more) failures in a row: `first`, doubled each time up to `most`. */
usec_t backoff_delay(usec_t first, usec_t most, unsigned failures);

/* A random time from half of `delay` to all of it, so that a fleet does not retry all at once. */
usec_t backoff_jitter(usec_t delay);

/* Allows `burst` actions at once, and one more for each `interval` that passes. */
typedef struct Throttle {
    unsigned burst;
    usec_t interval;
    usec_t rested_at; /* When it allows a whole burst again. */
} Throttle;

unsigned throttle_allowance(const Throttle *throttle, usec_t now);
void throttle_spend(Throttle *throttle, usec_t now);

/* Returned by value, so that `duration_format(t).text` can be an argument. */
typedef struct TimeText {
    char text[48];
} TimeText;

/* Go's notation: "0", "300ms", "1.5h", "1h30m". Fails with -EINVAL, or -ERANGE if negative or too long. */
int duration_parse(const char *s, usec_t *ret);
TimeText duration_format(usec_t duration);

/* RFC 3339. Times are written in UTC, with six decimals unless they are whole seconds. */
int timestamp_parse(const char *s, usec_t *ret);
TimeText timestamp_format(usec_t time);

/* Sorts the values, and returns the one in the middle, or 0 if there is none. */
usec_t usec_median(usec_t *values, size_t n);
