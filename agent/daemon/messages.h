/* What the agent tells the host: the journal, and the status line of `systemctl status`. */
#pragma once

#include "agent/core/decide.h"

void event_log(const Event *event);

/* Remembers what was said last, so that only changes are. */
typedef struct StatusLine {
    char *reason;
    char *text;
} StatusLine;

void status_line_done(StatusLine *line);

/* `record` is NULL if it is unreadable. `api_wait` shows when there is nothing else to say. */
void status_line_update(StatusLine *line, const Record *record, const Wait *wait, const Wait *api_wait);
