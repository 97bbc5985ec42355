/* When the windows and freezes let a resource's work start. Nodes share few calendars, so this phase works
 * each out once. */
#pragma once

#include "common/api/reason.h"
#include "common/plan/calendar.h"

typedef struct Reconcile Reconcile;
typedef struct Rollout Rollout;
typedef struct Target Target;

/* The deadline while a calendar is closed. It has passed on every clock, and it does not change. */
#define DEADLINE_CLOSED USEC_PER_SEC

typedef struct Opening {
    Calendar calendar;
    bool drains;

    Reason reason;    /* Why no visit may start now, or REASON_NONE. */
    const char *name; /* Of the window or the freeze that the reason is about. */
    usec_t next;      /* When one may, or 0 if it may now or never. */

    /* From then on a visit that has disrupted nothing gives its place back. 0 if the calendar never closes.
     */
    usec_t deadline;
} Opening;

typedef LIST(Opening) OpeningList;

/* Sets Rollout.openings. Returns when to reconcile again. */
usec_t openings_find(const Reconcile *reconcile, Rollout *rollout);

/* For a visit to the node that `drains`, or does not. Never NULL. */
const Opening *target_opening(const Rollout *rollout, const Target *target, bool drains);

/* The median of the nodes' last finished visits, for that revision or with NULL for any. 0 if there is none.
 */
usec_t rollout_median_visit(const Rollout *rollout, const char *revision);
