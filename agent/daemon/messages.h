/* What the agent tells the host: the journal, and the status line of `systemctl status`. */
#pragma once

#include "agent/core/decide.h"

/* `boot_id` is the present one. */
void event_log(const Event *event, const char *boot_id);

/* Remembers what was said last, so that only changes are. */
typedef struct StatusLine {
    char *reason;
    char *text;
} StatusLine;

void status_line_done(StatusLine *line);

/* One printable line. `record` is NULL if it is unreadable. `api_wait` shows when there is nothing else to
 * say. */
char *status_line_text(const Record *record, const Wait *wait, const Wait *api_wait);

/* Hands that to systemd, and tells the journal of a wait that is a sign of trouble. */
void status_line_update(StatusLine *line, const Record *record, const Wait *wait, const Wait *api_wait);
