/* A look at some of systemd's units, for a process that has no loop. It connects anew, and blocks. */
#pragma once

#include "common/util/error.h"

typedef struct UnitSurvey {
    bool busy;   /* One of them is up, or on its way up or down. */
    bool active; /* One is up, with no job queued. */
} UnitSurvey;

/* `patterns` are names or globs, ending with NULL. */
int unit_survey(const char *const patterns[], UnitSurvey *ret, Error *err);
