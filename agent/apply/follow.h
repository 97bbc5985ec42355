/* Shows on the terminal what the agent and its steps write to the journal. */
#pragma once

#include "common/util/error.h"

/* Runs a program, found on PATH, and prints new entries until it has ended, however it ends. */
int journal_follow_during(const char *const argv[], Error *err);
