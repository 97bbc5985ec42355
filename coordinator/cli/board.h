/* The picture that `status` draws of a rollout. Its size does not grow with the fleet. It does no I/O. */
#pragma once

#include "coordinator/cli/views.h"

typedef struct BoardLine {
    char *text; /* Printable. */
    Style style;
} BoardLine;

typedef LIST(BoardLine) Board;

/* With a `wall` of 0 no times are shown, so that two boards differ only if something has happened. */
Board board_draw(const ResourceView *resource, usec_t wall);
void board_done(Board *board);
bool board_equal(const Board *a, const Board *b);

json_t *board_to_json(const ResourceView *resource, usec_t wall);
