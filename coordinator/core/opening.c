#include "coordinator/core/deadline.h"

/* That is a year of daily windows, and far more than lie between two of any other kind. */
#define OPENINGS_TRIED_MAX 366

usec_t rollout_median_visit(const Rollout *rollout, const char *revision) {
    LIST(usec_t) durations = {};

    LIST_FOREACH(target, rollout->targets) {
        const ResourceReport *report = target->seen.report;

        /* A failure or a pause also ends a period of work, and the node then keeps its place. */
        if (!report || report->holds_place || report->returned || report->work_end <= report->work_start)
            continue;
        if (!revision || streq(report->revision, revision))
            *LIST_ADD(&durations) = report->work_end - report->work_start;
    }

    usec_t median = usec_median(durations.items, durations.n);
    free(durations.items);
    return median;
}

/* A node takes a moment to be admitted, so an opening with no time to spare would start none. */
static bool span_has_time_for(Span span, usec_t visit) {
    return span.end - span.start > visit + visit / 10;
}

/* The first time from `opening` on at which a visit would end before the close, or 0 if there is none. */
static usec_t calendar_next_fit(const MaintenanceSpec *spec, Calendar calendar, Span opening, usec_t visit) {
    for (unsigned i = 0; i < OPENINGS_TRIED_MAX; i++) {
        if (span_has_time_for(opening, visit))
            return opening.start;
        opening = calendar_next_opening(spec, calendar, opening.end);
    }
    return 0;
}

/* `visit` is how long one is expected to take. */
static void opening_decide(Deadlines *deadlines, Opening *opening, usec_t visit) {
    const MaintenanceSpec *spec = &deadlines->reconcile->cluster->maintenance.spec;
    usec_t now = deadlines->reconcile->now.wall;
    Span span = calendar_next_opening(spec, opening->calendar, now);
    bool open = wall_deadline_has_passed(deadlines, span.start);

    if (open && span.end == USEC_INFINITY)
        return;

    opening->deadline = open ? span.end : DEADLINE_CLOSED;
    (void) wall_deadline_has_passed(deadlines, span.end);

    usec_t next = calendar_next_fit(spec, opening->calendar, span, visit);
    if (open && next && !wall_deadline_has_passed(deadlines, span.end - MIN(visit, span.end)))
        return;
    opening->next = next;

    const Freeze *freeze = calendar_find_freeze(spec, opening->calendar, open ? span.end : now);
    const Window *window = calendar_find_window(spec, opening->calendar, opening->next ?: span.start);
    if (freeze) {
        (void) wall_deadline_has_passed(deadlines, freeze->until);
        opening->reason = open ? REASON_FREEZE_AHEAD : REASON_FROZEN;
    } else {
        opening->reason = open ? REASON_WINDOW_CLOSING : REASON_OUTSIDE_WINDOW;
    }
    if (!opening->next)
        opening->reason = REASON_WINDOW_TOO_SHORT;
    opening->name = freeze ? freeze->name : window ? window->name : NULL;
}

static Opening opening_key(const Rollout *rollout, const NodeInfo *node, bool drains) {
    if (rollout->urgent)
        return (Opening){};
    return (Opening){ { drains ? node->calendar.windows : 0, node->calendar.freezes }, drains };
}

static const Opening *rollout_find_opening(const Rollout *rollout, const Opening *key) {
    static const Opening always = {};

    if (!key->calendar.windows && !key->calendar.freezes)
        return &always;

    LIST_FOREACH(opening, rollout->openings)
        if (opening->drains == key->drains && opening->calendar.windows == key->calendar.windows &&
            opening->calendar.freezes == key->calendar.freezes)
            return opening;
    return NULL;
}

usec_t openings_find(const Reconcile *reconcile, Rollout *rollout) {
    Deadlines deadlines = deadlines_start(reconcile);

    LIST_FOREACH(node, reconcile->nodes)
        for (int drains = false; drains <= true; drains++) {
            Opening key = opening_key(rollout, node, drains);

            if (!rollout_find_opening(rollout, &key))
                *LIST_ADD(&rollout->openings) = key;
        }

    usec_t visit =
        rollout->openings.n > 0 ? rollout_median_visit(rollout, rollout->batches.state.revision) : 0;
    LIST_FOREACH(opening, rollout->openings)
        opening_decide(&deadlines, opening, opening->drains ? visit : 0);
    return deadlines.next;
}

const Opening *target_opening(const Rollout *rollout, const Target *target, bool drains) {
    Opening key = opening_key(rollout, target->node, drains);

    return must((void *) rollout_find_opening(rollout, &key));
}
