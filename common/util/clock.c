#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/util/clock.h"
#include "common/util/text.h"

/* The end of the year 9999. A later time could not be written back. */
#define TIMESTAMP_MAX (253402300800 * USEC_PER_SEC - 1)

usec_t clock_now(clockid_t clock) {
    struct timespec now = {};

    (void) clock_gettime(clock, &now);
    return (usec_t) now.tv_sec * USEC_PER_SEC + (usec_t) now.tv_nsec / 1000;
}

usec_t backoff_delay(usec_t first, usec_t most, unsigned failures) {
    usec_t delay = first;

    for (unsigned i = 1; i < failures && delay > 0 && delay < most; i++)
        delay = usec_add(delay, delay);
    return MIN(delay, most);
}

usec_t backoff_jitter(usec_t delay) {
    uint64_t random;

    if (getentropy(&random, sizeof(random)) < 0)
        return delay;
    return delay - random % (delay / 2 + 1);
}

/* Reads digits with an optional fraction, whatever the locale. Returns what follows, or NULL if there are
 * none. */
static const char *decimal_read(const char *s, long double *ret) {
    long double value = 0, scale = 1;
    bool fraction = false, digits = false;

    for (; isdigit((unsigned char) *s) || (*s == '.' && !fraction); s++) {
        if (*s == '.') {
            fraction = true;
            continue;
        }
        value = value * 10 + (*s - '0');
        scale *= fraction ? 10 : 1;
        digits = true;
    }

    *ret = value / scale;
    return digits ? s : NULL;
}

static const char *unit_read(const char *s, long double *ret_usec) {
    static const struct {
        const char *name;
        long double usec;
    } units[] = {
        { "ns", 0.001L },        { "us", 1 },           { "\u00b5s", 1 },         { "\u03bcs", 1 },
        { "ms", USEC_PER_MSEC }, { "s", USEC_PER_SEC }, { "m", USEC_PER_MINUTE }, { "h", USEC_PER_HOUR },
    };

    ARRAY_FOREACH(unit, units)
        if (startswith(s, unit->name)) {
            *ret_usec = unit->usec;
            return s + strlen(unit->name);
        }
    return NULL;
}

int duration_parse(const char *s, usec_t *ret) {
    static const usec_t longest = INT64_MAX / 1000;
    bool negative = *s == '-';
    long double total = 0;

    if (*s == '-' || *s == '+')
        s++;
    if (!*s)
        return -EINVAL;
    if (streq(s, "0"))
        s++;

    while (*s) {
        long double number, unit;

        s = decimal_read(s, &number);
        if (!s || !(s = unit_read(s, &unit)))
            return -EINVAL;
        total += number * unit;
    }
    if ((negative && total > 0) || !(total <= longest))
        return -ERANGE;

    *ret = (usec_t) (total + 0.5L);
    return 0;
}

TimeText duration_format(usec_t duration) {
    static const struct {
        const char *name;
        usec_t usec;
    } units[] = {
        { "h", USEC_PER_HOUR },
        { "m", USEC_PER_MINUTE },
        { "s", USEC_PER_SEC },
        { "ms", USEC_PER_MSEC },
        { "us", 1 },
    };
    TimeText result = { "0s" };
    int n = 0;

    ARRAY_FOREACH(unit, units)
        if (duration >= unit->usec) {
            n += snprintf(result.text + n, sizeof(result.text) - n, "%" PRIu64 "%s", duration / unit->usec,
                          unit->name);
            duration %= unit->usec;
        }
    return result;
}

int timestamp_parse(const char *s, usec_t *ret) {
    struct tm time = {}, zone = {};
    long double fraction = 0;
    int64_t offset = 0;

    s = strptime(s, "%Y-%m-%dT%H:%M:%S", &time);
    if (s && *s == '.')
        s = decimal_read(s, &fraction);
    if (!s)
        return -EINVAL;

    if (*s == '+' || *s == '-') {
        const char *end = strptime(s + 1, "%H:%M", &zone);
        if (!end || *end)
            return -EINVAL;
        offset = (*s == '-' ? -1 : 1) * (zone.tm_hour * 3600 + zone.tm_min * 60);
    } else if (!streq(s, "Z"))
        return -EINVAL;

    /* Go writes an unset time as the year 1. */
    int64_t seconds = timegm(&time) - offset;
    usec_t usec =
        seconds < 0 ? 0 : (usec_t) seconds * USEC_PER_SEC + (usec_t) (fraction * USEC_PER_SEC + 0.5L);

    *ret = MIN(usec, TIMESTAMP_MAX);
    return 0;
}

TimeText timestamp_format(usec_t time) {
    time_t seconds = (time_t) (time / USEC_PER_SEC);
    struct tm utc = {};
    TimeText result;

    (void) gmtime_r(&seconds, &utc);
    size_t n = strftime(result.text, sizeof(result.text), "%Y-%m-%dT%H:%M:%SZ", &utc) - 1;
    if (time % USEC_PER_SEC != 0)
        (void) snprintf(result.text + n, sizeof(result.text) - n, ".%06" PRIu64 "Z", time % USEC_PER_SEC);
    return result;
}

unsigned throttle_allowance(const Throttle *throttle, usec_t now) {
    usec_t owed = (MAX(throttle->rested_at, now) - now + throttle->interval - 1) / throttle->interval;

    return throttle->burst - (unsigned) MIN(owed, throttle->burst);
}

void throttle_spend(Throttle *throttle, usec_t now) {
    throttle->rested_at = MAX(throttle->rested_at, now) + throttle->interval;
}

static int usec_compare(const void *a, const void *b) {
    return CMP(*(const usec_t *) a, *(const usec_t *) b);
}

usec_t usec_median(usec_t *values, size_t n) {
    if (n == 0)
        return 0;

    qsort(values, n, sizeof(usec_t), usec_compare);
    return values[n / 2];
}
