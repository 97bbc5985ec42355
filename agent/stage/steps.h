/* A stage that has steps: staging, then its work mode, then that mode's check. */
#pragma once

#include "agent/stage/execution.h"

int steps_run(Execution *execution, Error *err);

/* Runs Job.checks. It writes no flag, no history and no file of root_dir. */
int steps_check(Execution *execution, Error *err);
