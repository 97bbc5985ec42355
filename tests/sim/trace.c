#include <stdio.h>

#include "common/util/text.h"
#include "tests/sim/timeline.h"
#include "tests/sim/trace.h"

extern Tally *__start_sim_tallies[], *__stop_sim_tallies[];

bool tracing;
static char *broken;

void trace_line(const char *who, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *text = xvasprintf(format, arguments);
    va_end(arguments);
    printf("%9.3f  %-13s %s\n", (double) now() / USEC_PER_SEC, who, text);
}

void violation(const char *promise, const char *format, ...) {
    va_list arguments;

    if (broken)
        return;

    va_start(arguments, format);
    _cleanup_free_ char *text = xvasprintf(format, arguments);
    va_end(arguments);
    broken = xasprintf("%s: %s", promise, text);
    trace("BROKEN", "%s", broken);
}

const char *violation_text(void) {
    return broken;
}

void violation_forget(void) {
    string_set(&broken, NULL);
}

Tally **tallies(size_t *ret_n) {
    *ret_n = ((uintptr_t) __stop_sim_tallies - (uintptr_t) __start_sim_tallies) / sizeof(Tally *);
    return __start_sim_tallies;
}
