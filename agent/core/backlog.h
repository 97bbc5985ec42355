/* When to report routine progress. A state is worth a write once it has lasted a moment, so a run of quick
 * stages costs none, however long the API server draws it out. */
#pragma once

#include "common/api/report.h"

#define BACKLOG_SETTLE_USEC USEC_PER_SEC
#define BACKLOG_AGE_MAX_USEC (10 * USEC_PER_SEC)

/* Nor is a report held back for more than this part of the silence that the coordinator allows. */
#define BACKLOG_AGES_PER_SILENCE 4

/* Zeroed while the status says what it should. */
typedef struct Backlog {
    Report report;
    usec_t since;
    usec_t changed_at;
} Backlog;

/* Leaves it zeroed. */
void backlog_done(Backlog *backlog);

/* Notes a report that differs from the stored one, and returns when to write it. */
usec_t backlog_due(Backlog *backlog, const Report *report, usec_t now);
