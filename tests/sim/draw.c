#include "tests/sim/draw.h"

static uint64_t state;

void draw_seed(uint64_t seed) {
    state = seed;
}

/* SplitMix64, for which neighbouring seeds give unrelated streams. */
unsigned draw(unsigned n) {
    uint64_t z = state += 0x9e3779b97f4a7c15;

    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return (unsigned) ((z ^ (z >> 31)) % n);
}

usec_t draw_time(unsigned least, unsigned most) {
    unsigned doublings = 1;

    assert(least > 0 && least < most);
    while (least << doublings < most)
        doublings++;

    unsigned from = least << draw(doublings);
    return (from + draw(MIN(from, most - from))) * USEC_PER_MSEC;
}
