/* Decides when the agent writes its NodeAssignment's status: at once, after a debounce, as a heartbeat, or
 * again after a failure. It does no I/O. Its owner watches the object, sends the writes, and tells it what
 * happened. All times are monotonic. */
#pragma once

#include "agent/core/debounce.h"
#include "common/api/assignment.h"

#define REPORTER_HEARTBEATS_PER_SILENCE 4

/* An agent in a crash loop must count as silent, so a new process sends no heartbeat for this long. It is
 * longer than the unit's WatchdogSec=. */
#define REPORTER_FIRST_HEARTBEAT_USEC (4 * USEC_PER_MINUTE)

#define REPORTER_OLD_CRD_RETRY_USEC (30 * USEC_PER_SEC)

#define REPORTER_RETRY_FIRST_USEC (USEC_PER_SEC / 2)
#define REPORTER_RETRY_MAX_USEC (15 * USEC_PER_SEC)

typedef struct Reporter {
    usec_t (*jitter)(usec_t delay);
    usec_t started_at;

    /* The last write. The owner sends `report` and `pages`, with `version` as the precondition. */
    Report report;
    LogPageList pages;
    char *version;
    usec_t sent_at;
    bool in_flight;
    bool changes_report; /* The coordinator does not take a change of only the pages as a sign of life. */
    bool is_stored;      /* It has succeeded, and nobody has changed the object since. */

    usec_t reported_at; /* When a write last changed the report, or 0. */
    usec_t round_trip;  /* Of the last write that succeeded, or 0. */
    StringList echoes;  /* Versions that our writes returned, and that the watch has yet to deliver. */
    Debounce debounce;

    usec_t paused_until;
    unsigned failures;
    unsigned overwrites; /* Of the report by another host, each soon after the last. */
    usec_t overwritten_at;
} Reporter;

/* `jitter` shortens a pause at random, as backoff_jitter() does. */
void reporter_init(Reporter *reporter, usec_t (*jitter)(usec_t delay), usec_t now);
void reporter_done(Reporter *reporter);

typedef struct ReportOffer {
    const Assignment *assignment; /* The one that the report was decided on. */
    const LogPageList *stored_pages;

    const Report *report;
    const LogPageList *pages; /* A change of these is written at once. */
    bool urgent;              /* A change of the report is written at once. */
    bool alive;               /* An unchanged report may be written as a heartbeat. */
} ReportOffer;

/* Returns whether the owner must send a write now. If not, the offer is dropped, and *ret_offer_at says when
 * to make another. An offer is also due after each event below. */
bool reporter_offer(Reporter *reporter, const ReportOffer *offer, usec_t now, usec_t *ret_offer_at);

/* Call this for each object from the watch. It returns true for one that the reply to a write has already
 * delivered, which the owner must ignore. An object from a list is never an echo. */
bool reporter_take_echo(Reporter *reporter, const char *version, bool listed);

/* The owner has replaced its assignment with one from the watch. The IDs are those in the two reports. */
void reporter_on_changed(Reporter *reporter, const char *former_boot_id, const char *boot_id, usec_t now);

/* The watch works again after an error. */
void reporter_on_reconnected(Reporter *reporter);

/* What the owner must do about the reply to a write. */
typedef enum ReplyAction {
    REPLY_IGNORE,
    REPLY_STORE,  /* Replace the assignment with the reply's object. */
    REPLY_FAIL,   /* Show the error. */
    REPLY_RELIST, /* List the assignment again, since the watch seems to be stuck. */
} ReplyAction;

typedef struct ReportReply {
    int result;
    const char *version; /* After a successful write. */
    usec_t retry_after_usec;
} ReportReply;

/* `cached_version` is that of the owner's assignment, or NULL if it has none. */
ReplyAction reporter_on_reply(Reporter *reporter, const ReportReply *reply, const char *cached_version,
                              usec_t now);
