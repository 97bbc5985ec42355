/* The only source of chance. A seed fixes every draw, and so the whole run. */
#pragma once

#include "common/util/clock.h"

void draw_seed(uint64_t seed);

/* From 0 to n - 1. */
unsigned draw(unsigned n);

static inline bool one_in(unsigned n) {
    return draw(n) == 0;
}

/* Each order of magnitude in the range is about as likely as any other. The bounds are in milliseconds. */
usec_t draw_time(unsigned least, unsigned most);
