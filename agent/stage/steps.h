/* A stage that has steps: staging, then its work mode, then that mode's check. */
#pragma once

#include "agent/stage/attempt.h"

int steps_run(Attempt *attempt, Error *err);
