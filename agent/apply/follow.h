/* Shows on the terminal what the agent and its steps write to the journal. */
#pragma once

#include "common/util/clock.h"
#include "common/util/error.h"

/* Prints the entries from `since` (wall clock) on, until the unit has ended, however it ends. */
int journal_follow_unit(const char *unit, usec_t since, Error *err);
