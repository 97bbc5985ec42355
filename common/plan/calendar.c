#include "common/plan/calendar.h"

#define SECONDS_PER_DAY (INT64_C(24) * 3600)

#define RULES_FOREACH(item, list, set) \
    LIST_FOREACH(item, list)           \
        if ((set) >> ((item) - (list).items) & 1)

Calendar calendar_of_node(const MaintenanceSpec *spec, const StringMap *labels) {
    Calendar calendar = {};

    for (size_t i = 0; i < spec->windows.n; i++)
        calendar.windows |= (RuleSet) selector_matches(&spec->windows.items[i].nodes, labels) << i;
    for (size_t i = 0; i < spec->freezes.n; i++)
        calendar.freezes |= (RuleSet) selector_matches(&spec->freezes.items[i].nodes, labels) << i;
    return calendar;
}

/* Days are counted from the epoch, on the zone's own calendar. */
static struct tm date_of(int64_t day) {
    struct tm date;

    (void) must(gmtime_r(&(time_t){ day * SECONDS_PER_DAY }, &date));
    return date;
}

static bool window_has_weekday(const Window *window, int64_t day) {
    LIST_FOREACH(weekday, window->days)
        if (*weekday == (day + THURSDAY) % 7)
            return true;
    return window->days.n == 0;
}

static bool window_has_week(const Window *window, int64_t day) {
    LIST_FOREACH(week, window->weeks) {
        if (*week == WEEK_LAST && date_of(day + 7).tm_mday <= 7)
            return true;
        if (*week == (date_of(day).tm_mday + 6) / 7)
            return true;
    }
    return window->weeks.n == 0;
}

Span window_next_opening(const Window *window, usec_t time) {
    int64_t earliest = (int64_t) ((time - MIN(time, window->duration)) / USEC_PER_SEC);

    /* A start that was skipped the evening before may fall on this day. A valid window has a day in each
     * third of a year. */
    for (int64_t day = MAX(time_zone_to_local(&window->zone, earliest) / SECONDS_PER_DAY, 2) - 1;; day++) {
        if (!window_has_weekday(window, day) || !window_has_week(window, day))
            continue;

        int64_t second = time_zone_from_local(&window->zone, day * SECONDS_PER_DAY + window->start);
        usec_t start = (usec_t) second * USEC_PER_SEC;
        if (start + window->duration > time)
            return (Span){ start, start + window->duration };
    }
}

const Freeze *calendar_find_freeze(const MaintenanceSpec *spec, Calendar calendar, usec_t time) {
    const Freeze *found = NULL;

    RULES_FOREACH(freeze, spec->freezes, calendar.freezes)
    if (freeze->from <= time && freeze->until > (found ? found->until : time))
        found = freeze;
    return found;
}

const Window *calendar_find_window(const MaintenanceSpec *spec, Calendar calendar, usec_t time) {
    const Window *found = NULL;
    usec_t end = time;

    RULES_FOREACH(window, spec->windows, calendar.windows) {
        Span opening = window_next_opening(window, time);

        if (opening.start <= time && opening.end > end) {
            found = window;
            end = opening.end;
        }
    }
    return found;
}

static usec_t windows_next_start(const MaintenanceSpec *spec, Calendar calendar, usec_t time) {
    usec_t start = calendar.windows ? USEC_INFINITY : time;

    RULES_FOREACH(window, spec->windows, calendar.windows)
    start = usec_min(start, window_next_opening(window, time).start);
    return MAX(start, time);
}

/* `start` is an instant at which the calendar is open. */
static usec_t calendar_next_close(const MaintenanceSpec *spec, Calendar calendar, usec_t start) {
    usec_t frozen = USEC_INFINITY, end = start;

    RULES_FOREACH(freeze, spec->freezes, calendar.freezes)
    if (freeze->from > start)
        frozen = MIN(frozen, freeze->from);

    while (calendar.windows && end < MIN(frozen, start + CALENDAR_HORIZON)) {
        const Window *window = calendar_find_window(spec, calendar, end);

        if (!window)
            return end;
        end = window_next_opening(window, end).end;
    }
    return frozen;
}

Span calendar_next_opening(const MaintenanceSpec *spec, Calendar calendar, usec_t time) {
    /* Each round passes a freeze. */
    for (;;) {
        time = windows_next_start(spec, calendar, time);

        const Freeze *freeze = calendar_find_freeze(spec, calendar, time);
        if (!freeze)
            return (Span){ time, calendar_next_close(spec, calendar, time) };
        time = freeze->until;
    }
}
