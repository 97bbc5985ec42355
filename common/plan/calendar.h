/* When windows and freezes let work start. All times are on the wall clock. */
#pragma once

#include "common/api/maintenance.h"

/* Windows that stay open for this long count as never closing, and the other way round. */
#define CALENDAR_HORIZON (366 * 24 * USEC_PER_HOUR)

/* It includes its start, and not its end. The end may be USEC_INFINITY. */
typedef struct Span {
    usec_t start;
    usec_t end;
} Span;

/* The windows and freezes that hold for a node. With no windows it is open whenever it is not frozen. */
typedef struct Calendar {
    RuleSet windows;
    RuleSet freezes;
} Calendar;

Calendar calendar_of_node(const MaintenanceSpec *spec, const StringMap *labels);

/* The window's first opening that ends after `time`. */
Span window_next_opening(const Window *window, usec_t time);

/* The first span from `time` on in which the calendar is open. Windows that overlap or touch are one span. */
Span calendar_next_opening(const MaintenanceSpec *spec, Calendar calendar, usec_t time);

/* The freeze that is in force at `time` and ends last, or NULL. */
const Freeze *calendar_find_freeze(const MaintenanceSpec *spec, Calendar calendar, usec_t time);

/* The window that is open at `time` and closes last, or NULL. */
const Window *calendar_find_window(const MaintenanceSpec *spec, Calendar calendar, usec_t time);
