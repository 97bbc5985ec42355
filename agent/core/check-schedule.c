/* Decides when an idle node runs which checks. Each node has its own moment in the interval, so a fleet's
 * checks are spread evenly with no word from the coordinator. */
#include "agent/core/decider.h"
#include "common/util/digest.h"

/* A check that is this late was missed, as in a pause or a power cut. A whole fleet may have missed it, so it
 * is made up for within the hour, and not at once. */
#define LATE_AFTER USEC_PER_MINUTE
#define CATCH_UP_WITHIN USEC_PER_HOUR

/* The first time after now that is this node's in a cycle of that length. */
static usec_t next_turn(const Facts *facts, const char *resource, usec_t cycle) {
    _cleanup_free_ char *name = xasprintf("%s %s", facts->assignment->name, resource);
    usec_t turn = facts->wall - facts->wall % cycle + digest_spread(name, cycle);

    return turn > facts->wall ? turn : usec_add(turn, cycle);
}

static void state_schedule(CheckState *state, const Facts *facts, const char *resource, usec_t interval) {
    /* The interval may have been shortened, or the clock set back. */
    if (state->next_run == 0 || state->next_run > usec_add(facts->wall, interval)) {
        state->next_run = next_turn(facts, resource, interval);
        return;
    }

    if (facts->wall > state->next_run + LATE_AFTER && !TAKE_AND_SET(state->postponed, true))
        state->next_run = next_turn(facts, resource, MIN(interval, CATCH_UP_WITHIN));
}

void check_schedule_excuse_delay(Decider *decider, const Check *check) {
    usec_t wall = decider->facts->wall;

    LIST_FOREACH(progress, decider->record->resources)
        LIST_FOREACH(state, progress->checks)
            if (state->next_run > 0 && state->next_run + LATE_AFTER >= check->start)
                state->next_run = MAX(state->next_run, wall);
}

typedef struct Candidate {
    const CheckRequest *request;
    const CheckedPackage *package;
    const char *asked;
    usec_t time; /* 0 if it is asked for. */
} Candidate;

/* A resource that holds its place is in the middle of its work, or has failed. */
static bool progress_has_package(const Progress *progress, const CheckedPackage *package) {
    return progress && !progress->holds_place &&
           entry_list_find(&progress->entries, package->name, package->version);
}

static void request_find_next(Decider *decider, const CheckRequest *request, Candidate *next) {
    const Facts *facts = decider->facts;
    const char *asked = string_map_get(&facts->assignment->spec.checks_asked, request->resource);
    Progress *progress = record_find(decider->record, request->resource);
    bool answered = true;

    if (progress && streq(progress->checks_answered, asked))
        asked = NULL;

    LIST_FOREACH(package, request->packages) {
        if (!progress_has_package(progress, package))
            continue;

        CheckState *state = check_states_ensure(&progress->checks, package->name);
        Candidate candidate = { request, package, .time = USEC_INFINITY };

        if (asked && !streq(state->answered, asked)) {
            candidate = (Candidate){ request, package, asked };
            answered = false;
        } else if (package->interval > 0 && !streq(state->halted_in, request->revision)) {
            state_schedule(state, facts, request->resource, package->interval);
            candidate.time = state->next_run;
        }
        if (candidate.time < next->time)
            *next = candidate;
    }

    if (asked && answered)
        string_set(&record_ensure(decider->record, request->resource)->checks_answered, asked);
}

static bool node_is_idle(const Decider *decider) {
    const Record *record = decider->record;

    if (record->grant || record->check || decider->decision->accepting || record_has_attempt(record, NULL))
        return false;

    LIST_FOREACH(unit, decider->facts->host->units)
        if (unit->running)
            return false;
    return true;
}

void check_schedule_follow(Decider *decider) {
    const Facts *facts = decider->facts;
    Candidate next = { .time = USEC_INFINITY };

    if (!facts->assignment || facts->assignment->spec.checks.n == 0 || facts->unknown_field)
        return;
    if (!node_is_idle(decider)) {
        decider_wake_at(decider, facts->now + UNIT_POLL_INTERVAL);
        return;
    }

    LIST_FOREACH(request, facts->assignment->spec.checks)
        request_find_next(decider, request, &next);
    if (next.time == USEC_INFINITY)
        return;
    if (next.time > facts->wall) {
        decider_wake_at(decider, usec_add(facts->now, next.time - facts->wall));
        return;
    }

    Check *check = check_begin(decider, next.request->resource, next.package->name, next.package->version);
    check->uid = xstrdup(next.request->uid);
    check->package_uid = xstrdup(next.request->package_uid ?: next.request->uid);
    check->revision_name = xstrdup(next.request->revision);
    check->asked = xstrdup(next.asked);
    check->digest = xstrdup(next.package->digest);
    codec_copy(&codec_string_list, &check->keys, &next.package->keys);
}
