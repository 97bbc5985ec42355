/* kubectl's connection flags, and the session that they describe. */
#pragma once

#include "coordinator/cli/flags.h"
#include "coordinator/cli/session.h"

extern const Flag flag_namespace;
extern const Flag *const connection_flags[];

int connection_open(const CommandLine *line, Session **ret, Error *err);
