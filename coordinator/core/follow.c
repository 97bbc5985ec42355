#include "coordinator/core/follow.h"
#include "coordinator/core/pass.h"

/* How long news may wait to be summed up. A small fleet is summed in no time, so it need not wait as long. */
#define LEISURE_PER_NODE ((usec_t) 200)
#define LEISURE_MOST USEC_PER_SEC

/* Of nodes in one decision, so that a change to all of them does not hold up the first writes. */
#define TURNS_MAX 256

/* All of a resource that the survey of its slots and the keys of its Nodes depend on. */
typedef struct Basis {
    Kind kind;
    Metadata metadata;
    char *policy_version;
    usec_t first_seen;

    /* As the last sum found. */
    bool complete;
    bool steady; /* Its slots can be judged one by one. */
} Basis;

/* Indexes of hosts. */
typedef struct Queue {
    LIST(size_t) hosts;
    size_t head;
    size_t cursor; /* After a sum the turns go on from this host, so that none is passed over for ever. */
} Queue;

struct Follower {
    bool has_pass;
    Pass pass;
    LIST(Basis) bases; /* One for each rollout, in the same order. */
    bool had_predecessor;
    usec_t listening_since;

    StringList noted;
    size_t noted_distinct; /* When the repeats were last dropped. */
    bool has_news;
    bool has_other;

    usec_t sum_at;
    bool has_unstored_batches;
    bool plans_stand; /* No fact has changed since the last sum. */
    Queue queues[_TURN_MAX];
    StringList orphans;
};

Follower *follower_new(void) {
    return NEW(Follower);
}

static void follower_forget(Follower *follower) {
    pass_done(&follower->pass);
    LIST_FOREACH(basis, follower->bases) {
        metadata_done(&basis->metadata);
        free(basis->policy_version);
    }
    follower->pass = (Pass){ follower->pass.facts, follower->pass.now };
    follower->bases.n = 0;
}

Follower *follower_free(Follower *follower) {
    if (!follower)
        return NULL;

    follower_forget(follower);
    free(follower->bases.items);
    string_list_done(&follower->noted);
    string_list_done(&follower->orphans);
    ARRAY_FOREACH(queue, follower->queues)
        free(queue->hosts.items);
    free(follower);
    return NULL;
}

static void follower_drop_repeats(Follower *follower) {
    StringList *noted = &follower->noted;
    size_t kept = 0;

    string_list_sort(noted);
    LIST_FOREACH(name, *noted)
        if (kept > 0 && streq(*name, noted->items[kept - 1]))
            free(*name);
        else
            noted->items[kept++] = *name;
    noted->n = follower->noted_distinct = kept;
}

void follower_note_node(Follower *follower, const char *name, bool news) {
    if (follower->has_pass)
        string_list_add(&follower->noted, name);

    /* There are no decisions while a watch is down, and the others go on. */
    if (follower->noted.n > 2 * follower->noted_distinct + TURNS_MAX)
        follower_drop_repeats(follower);
    follower->has_news = follower->has_news || news;
}

void follower_note_other(Follower *follower) {
    follower->has_other = true;
}

bool follower_awaits_status(const Follower *follower) {
    return follower->has_unstored_batches && !follower->has_other;
}

static const char *policy_version(const Rollout *rollout) {
    return rollout->policy ? rollout->policy->metadata.resource_version : NULL;
}

static bool basis_holds(const Basis *basis, const Resource *resource) {
    const Metadata *old = &basis->metadata, *now = &resource->metadata;

    return basis->first_seen == resource->status.rollout.first_seen && streq(old->uid, now->uid) &&
           old->generation == now->generation && old->deleted == now->deleted &&
           codec_equal(&codec_string_map, &old->annotations, &now->annotations);
}

/* Surveys the resources again. Returns false if their slots need that too. */
static bool resources_survey(Follower *follower) {
    Pass *pass = &follower->pass;
    const FleetFacts *facts = pass->facts;
    size_t n = 0;

    for (Kind kind = 0; kind < _KIND_MAX; kind++)
        LIST_FOREACH(resource, facts->resources[kind])
            n += resource_counts(facts, resource);
    if (!follower->has_pass || n != follower->bases.n || follower->had_predecessor != !!facts->predecessor ||
        follower->listening_since != facts->listening_since)
        return false;

    LIST_FOREACH(basis, follower->bases) {
        const Resource *resource = SORTED_FIND(facts->resources[basis->kind], basis->metadata.name);
        Rollout *rollout = &pass->rollouts.items[basis - follower->bases.items];

        if (!resource || !resource_counts(facts, resource) || !basis_holds(basis, resource))
            return false;
        rollout_survey(pass, rollout, resource);
        if (!streq(basis->policy_version, policy_version(rollout)))
            return false;
    }
    return true;
}

static void follower_survey_all(Follower *follower) {
    Pass *pass = &follower->pass;

    follower_forget(follower);
    pass_survey(pass);
    follower->has_pass = true;
    follower->had_predecessor = pass->facts->predecessor;
    follower->listening_since = pass->facts->listening_since;

    LIST_FOREACH(rollout, pass->rollouts) {
        Basis *basis = LIST_ADD(&follower->bases);

        basis->kind = rollout->resource->kind;
        basis->first_seen = rollout->resource->status.rollout.first_seen;
        basis->policy_version = xstrdup(policy_version(rollout));
        codec_copy(&metadata_codec, &basis->metadata, &rollout->resource->metadata);
    }
    LIST_FOREACH(host, pass->hosts)
        host->turn = TURN_LATER;
    LIST_FOREACH(contact, pass->facts->contacts)
        if (!SORTED_FIND(pass->hosts, contact->assignment.name))
            string_list_add(&follower->noted, contact->assignment.name);
}

static void follower_survey_noted(Follower *follower) {
    Pass *pass = &follower->pass;

    LIST_FOREACH(name, follower->noted) {
        Host *host = SORTED_FIND(pass->hosts, *name);

        if (SORTED_FIND(pass->facts->nodes, *name)) {
            host = host ? host : pass_add_host(pass, *name);
            (void) host_survey(pass, host);
            host->turn = MAX(host->turn, (Turn) TURN_LATER);
        } else if (host) {
            pass_remove_host(pass, host);
        }
    }
    pass_survey_statuses(pass);
}

static bool host_has_plan(const Host *host) {
    return host->next &&
           !codec_identical(&assignment_spec_codec, host->next, &host->contact->assignment.spec);
}

/* Notes all that the host's writes take from its judgement. Returns whether that has changed. */
static bool host_note_verdict(const Pass *pass, Host *host) {
    unsigned verdict = host->reserved | host_has_plan(host) << 1;
    bool changed = TAKE_AND_SET(host->verdict, verdict) != verdict;

    LIST_FOREACH(rollout, pass->rollouts) {
        Slot *slot = rollout_slot(pass, rollout, host);

        verdict = slot->complete | slot->released << 1 | slot->standing << 8 | slot->status << 16;
        changed |= TAKE_AND_SET(slot->verdict, verdict) != verdict;
    }
    return changed;
}

static Turn host_turn(const Host *host) {
    bool granting = host->next && host->next->serial != host->contact->assignment.spec.serial;

    return granting || host->needs_taint || !host->contact ? TURN_FIRST : TURN_LATER;
}

static Host *host_dequeue(Follower *follower, Turn turn) {
    Queue *queue = &follower->queues[turn];

    while (queue->head < queue->hosts.n) {
        size_t index = queue->hosts.items[queue->head++];
        Host *host = &follower->pass.hosts.items[index];

        /* If not, it has been moved up since. */
        if (host->turn == turn) {
            host->turn = TURN_NONE;
            queue->cursor = index + 1;
            return host;
        }
    }
    queue->head = queue->hosts.n = 0;
    return NULL;
}

static void queue_fill(Follower *follower, Turn turn) {
    Queue *queue = &follower->queues[turn];
    size_t n = follower->pass.hosts.n;

    queue->head = queue->hosts.n = 0;
    for (size_t i = 0; i < n; i++)
        if (follower->pass.hosts.items[(queue->cursor + i) % n].turn == turn)
            *LIST_ADD(&queue->hosts) = (queue->cursor + i) % n;
}

static void follower_sum(Follower *follower) {
    Pass *pass = &follower->pass;

    if (resources_survey(follower))
        follower_survey_noted(follower);
    else
        follower_survey_all(follower);
    pass->agenda.wake = USEC_INFINITY;
    pass_judge(pass);
    pass_write_resources(pass);

    follower->has_unstored_batches = false;
    LIST_FOREACH(basis, follower->bases) {
        const Rollout *rollout = &pass->rollouts.items[basis - follower->bases.items];
        bool stored = rollout_batches_are_stored(rollout);

        basis->complete = rollout_is_complete(rollout);
        basis->steady = stored && !rollout_is_crowded(rollout) && rollout->lost == 0;
        follower->has_unstored_batches |= !stored;
    }

    LIST_FOREACH(host, pass->hosts)
        if (host_note_verdict(pass, host) || host_has_plan(host) || host->turn != TURN_NONE ||
            host->wake <= pass->now.monotonic)
            host->turn = host_turn(host);
        else
            pass->agenda.wake = MIN(pass->agenda.wake, host->wake);
    queue_fill(follower, TURN_FIRST);
    queue_fill(follower, TURN_LATER);
    follower->plans_stand = true;
}

static bool follower_is_steady(const Follower *follower) {
    const Pass *pass = &follower->pass;

    LIST_FOREACH(basis, follower->bases) {
        const Rollout *rollout = &pass->rollouts.items[basis - follower->bases.items];

        if (!basis->steady || basis->complete != rollout_is_complete(rollout) ||
            rollout_is_crowded(rollout) || rollout_may_advance(pass, rollout))
            return false;
    }
    return true;
}

static void host_plan(Pass *pass, Host *host) {
    host_survey_admissions(pass, host);
    LIST_FOREACH(rollout, pass->rollouts) {
        Slot *slot = rollout_slot(pass, rollout, host);

        slot_grant(pass, rollout, slot);
        slot_roll_up(pass, rollout, slot);
    }
}

/* Returns false if its change reaches beyond itself and the counts. */
static bool host_judge_alone(Follower *follower, Host *host) {
    Pass *pass = &follower->pass;

    LIST_FOREACH(rollout, pass->rollouts)
        slot_uncount(rollout, rollout_slot(pass, rollout, host));
    if (host_survey(pass, host))
        return false;
    LIST_FOREACH(rollout, pass->rollouts)
        if (host_replaces_outage(rollout, host))
            return false;

    host_survey_admissions(pass, host);
    LIST_FOREACH(rollout, pass->rollouts) {
        Slot *slot = rollout_slot(pass, rollout, host);

        slot_choose_lanes(rollout, slot);
        slot_judge(pass, rollout, slot);
    }

    host_plan(pass, host);
    (void) host_note_verdict(pass, host);
    if (host_turn(host) > host->turn) {
        host->turn = host_turn(host);
        *LIST_ADD(&follower->queues[host->turn].hosts) = (size_t) (host - pass->hosts.items);
    }
    return true;
}

/* Returns false if it takes a sum. */
static bool follower_judge_noted(Follower *follower) {
    Pass *pass = &follower->pass;

    if (!follower->has_pass || follower->has_other || pass->now.monotonic >= follower->sum_at)
        return false;
    if (follower->noted.n == 0)
        return true;

    follower->plans_stand = false;
    if (!follower_is_steady(follower))
        return false;

    LIST_FOREACH(name, follower->noted) {
        Host *host = SORTED_FIND(pass->hosts, *name);

        if (!host != !SORTED_FIND(pass->facts->nodes, *name) || (host && !host_judge_alone(follower, host)))
            return false;
    }
    return follower_is_steady(follower);
}

static void name_write_deletion(Pass *pass, const char *name) {
    const Contact *contact = SORTED_FIND(pass->facts->contacts, name);

    string_list_add(&pass->agenda.nodes, name);
    if (contact)
        contact_write_deletion(pass, contact);
}

static void host_take_turn(Pass *pass, Host *host) {
    usec_t wake = TAKE_AND_SET(pass->agenda.wake, USEC_INFINITY);

    host_write(pass, host);
    name_write_deletion(pass, host->name);
    host->wake = pass->agenda.wake;
    pass->agenda.wake = MIN(wake, host->wake);
}

/* Returns whether there are more to take, and room was no reason to leave them all. */
static bool follower_take_turns(Follower *follower, Turn turn, size_t room) {
    Pass *pass = &follower->pass;
    size_t taken = 0;

    for (size_t n = 0; n < TURNS_MAX && taken < room; n++) {
        Host *host = host_dequeue(follower, turn);
        size_t first = pass->agenda.writes.n;

        if (!host)
            return false;
        if (!follower->plans_stand) {
            host_find_parts(pass->facts, host); /* Its assignment moves when another is added. */
            host_plan(pass, host);
        }
        host_take_turn(pass, host);

        if (pass->agenda.writes.n > first) {
            pass->agenda.writes.items[first].pressing = turn == TURN_FIRST;
            taken++;
        }
    }
    return room > 0 && follower->queues[turn].head < follower->queues[turn].hosts.n;
}

/* Empties the noted names. Those with no Node may have left an assignment, and wait for room apart. Returns
 * as the last. */
static bool follower_write_orphans(Follower *follower, size_t room) {
    Pass *pass = &follower->pass;
    size_t writes_max = pass->agenda.writes.n + room;
    StringList *orphans = &follower->orphans;

    LIST_FOREACH(name, follower->noted)
        if (!SORTED_FIND(pass->hosts, *name))
            *LIST_ADD(orphans) = TAKE_PTR(*name);
    string_list_done(&follower->noted);

    while (orphans->n > 0 && pass->agenda.writes.n < writes_max) {
        _cleanup_free_ char *name = orphans->items[--orphans->n];

        /* A Node of that name may have come since, and has its own turn. */
        if (!SORTED_FIND(pass->hosts, name))
            name_write_deletion(pass, name);
    }
    return room > 0 && orphans->n > 0;
}

/* Some deadlines are on the wall clock, and were turned into monotonic ones when they were met with. */
static bool wall_clock_has_jumped(Moment before, Moment now) {
    int64_t drift = (int64_t) ((now.wall - before.wall) - (now.monotonic - before.monotonic));

    return llabs(drift) >= (int64_t) USEC_PER_SEC;
}

Agenda follower_decide(Follower *follower, const FleetFacts *facts, Moment now, Room room) {
    Pass *pass = &follower->pass;

    if (wall_clock_has_jumped(pass->now, now))
        follower->has_pass = false;

    pass->facts = facts;
    pass->now = now;
    pass->agenda.wake = follower->sum_at;
    follower_drop_repeats(follower);

    if (!follower_judge_noted(follower))
        follower_sum(follower);
    else if (follower->has_news)
        pass->agenda.wake =
            MIN(pass->agenda.wake, now.monotonic + MIN(pass->hosts.n * LEISURE_PER_NODE, LEISURE_MOST));

    follower->has_news = follower->has_other = false;

    bool more = follower_take_turns(follower, TURN_FIRST, room.pressing);
    more |= follower_take_turns(follower, TURN_LATER, room.other);
    more |= follower_write_orphans(follower, room.other);

    follower->sum_at = pass->agenda.wake;
    if (more)
        pass->agenda.wake = now.monotonic;
    return TAKE_STRUCT(pass->agenda);
}
