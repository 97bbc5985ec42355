/* What a run has to tell: its story, the promise that it broke, and how often it reached what. */
#pragma once

#include "common/util/macro.h"

extern bool tracing;

/* The arguments are evaluated only while tracing, so they must not draw. */
#define trace(who, ...) (tracing ? trace_line((who), __VA_ARGS__) : (void) 0)
void trace_line(const char *who, const char *format, ...) _printf_(2, 3);

/* Only the first of a run counts, and the run ends with the event that brought it. */
void violation(const char *promise, const char *format, ...) _printf_(2, 3);
const char *violation_text(void); /* NULL if there is none. */
void violation_forget(void);

typedef struct Tally {
    const char *name;
    uint64_t count;
} Tally;

/* Counts a state that the seeds must reach, or the checks around it would prove nothing. The linker gathers
 * the tallies, so that one that is never reached is known too. */
#define reached(what)                                                                 \
    do {                                                                              \
        static Tally _tally = { (what) };                                             \
        static Tally *_entry __attribute__((used, section("sim_tallies"))) = &_tally; \
        _tally.count++;                                                               \
    } while (false)

Tally **tallies(size_t *ret_n);
