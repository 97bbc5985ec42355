/* A drain that only waits says so, and gives its place back if the coordinator has a better use for it. This
 * file also keeps the count of what the drain and the cordon have cost. */
#include "agent/core/decider.h"
#include "common/api/gpu.h"
#include "common/util/digest.h"

/* A budget that refuses is mostly waiting for a replacement to start. A drain that has evicted pods is more
 * patient, as it has more to lose, unless no node takes those pods. */
#define REFUSAL_PATIENCE (30 * USEC_PER_SEC)
#define REFUSAL_PATIENCE_AFTER_EVICTION (5 * USEC_PER_MINUTE)

#define EVICTED_CONTROLLERS_MAX 256

/* After a deadlock. Each further one makes it four times as long. */
#define REST_FIRST (2 * USEC_PER_MINUTE)

static bool blocker_is_refusal(const Blocker *blocker) {
    return blocker_is(blocker, REASON_DISRUPTION_BUDGET) || blocker_is(blocker, REASON_EVICTION_REFUSED);
}

static void drain_look_for_stranded(Decider *decider, Progress *progress) {
    const PodArray *unplaced = decider->facts->survey.unplaced;
    StringList *stranded = &progress->yielding.stranded;

    LIST_FOREACH(any, decider->record->resources)
        LIST_FOREACH(controller, any->yielding.evicted_controllers)
            string_list_add_unique(&decider->decision->needs.survey.controllers, *controller);
    if (!unplaced)
        return;

    string_list_done(stranded);
    LIST_FOREACH(pod, *unplaced)
        string_list_add_unique(stranded, pod->namespace);
    string_list_sort(stranded);
    while (stranded->n > BLOCKERS_MAX)
        free(stranded->items[--stranded->n]);
}

static bool drain_only_waits(Decider *decider, Progress *progress, const DrainFacts *drain) {
    const Yielding *yielding = &progress->yielding;
    bool needs_no_patience = false;
    usec_t last_eviction = 0;

    /* The node may have been cordoned for another resource first. */
    LIST_FOREACH(any, decider->record->resources)
        last_eviction = MAX(last_eviction, any->yielding.last_eviction);

    LIST_FOREACH(blocker, drain->blockers)
        needs_no_patience |= !blocker_is_refusal(blocker);
    if (needs_no_patience || drain->blockers.n == 0)
        return needs_no_patience;

    if (!decider_has_lasted(decider, MAX(last_eviction, progress->drain_start), REFUSAL_PATIENCE))
        return false;
    if (last_eviction == 0)
        return true;

    drain_look_for_stranded(decider, progress);
    return yielding->stranded.n > 0 ||
           decider_has_lasted(decider, last_eviction, REFUSAL_PATIENCE_AFTER_EVICTION);
}

static unsigned node_gpus(const Record *record) {
    unsigned gpus = 0;

    if (record->visit.baseline)
        LIST_FOREACH(amount, record->visit.baseline->resources)
            gpus += gpus_in_amount(amount->name, amount->count);
    return gpus;
}

void yielding_follow_drain(Decider *decider, Progress *progress, const DrainFacts *drain) {
    Yielding *yielding = &progress->yielding;
    unsigned gpus = node_gpus(decider->record);

    /* A drain that has just started again knows nothing yet. */
    if (!drain->listed)
        return;
    visit_cost_set_idle(&progress->cost, gpus - MIN(drain->gpus, gpus), decider->facts->wall);

    yielding->found_job = drain->found_job && progress->returnable;
    yielding->only_waits = progress->returnable && drain_only_waits(decider, progress, drain);
    if (!yielding->only_waits) {
        string_list_done(&yielding->stranded);
        return;
    }

    string_list_done(&yielding->refused_pods);
    LIST_FOREACH(blocker, drain->blockers)
        if (blocker_is_refusal(blocker) || blocker_is(blocker, REASON_POD_TERMINATING))
            *LIST_ADD(&yielding->refused_pods) = job_name(blocker->namespace, blocker->name, NULL);
}

void yielding_note_removal(Decider *decider, Progress *progress, const EvictionListPod *pod) {
    VisitCost *cost = &progress->cost;

    progress->yielding.last_eviction = decider->facts->wall;
    if (pod->controller && progress->yielding.evicted_controllers.n < EVICTED_CONTROLLERS_MAX)
        string_list_add_unique(&progress->yielding.evicted_controllers, pod->controller);
    cost->evicted_gpus += pod->gpus;
    if (pod->job && cost->evicted_jobs.n < NODE_JOBS_MAX)
        string_list_add_unique(&cost->evicted_jobs, pod->job);
}

bool progress_must_give_way(const Progress *progress) {
    if (!progress->returnable)
        return false;
    return progress->yielding.found_job ||
           (progress->yielding.only_waits && progress->content.give_way != GIVE_WAY_NONE);
}

/* Nodes that have given way together must not come back together, so each adds up to half, by its UID. */
static usec_t rest_length(const char *node_uid, unsigned deadlocks) {
    usec_t rest = REST_FIRST;

    for (unsigned i = 0; i < MIN(deadlocks, DEADLOCKS_MAX); i++)
        rest *= 4;
    return usec_whole_seconds(rest + digest_spread(node_uid, rest / 2));
}

void yielding_return_place(Decider *decider, Progress *progress) {
    Yielding *yielding = &progress->yielding;

    yielding->last_eviction = 0;
    string_list_done(&yielding->evicted_controllers);
    if (!yielding->only_waits || progress->content.give_way != GIVE_WAY_IN_DEADLOCK)
        return;

    yielding->rest_start = decider->facts->wall;
    yielding->rest = rest_length(decider->record->node_uid, yielding->deadlocks++);
}

void yielding_follow(Decider *decider) {
    LIST_FOREACH(progress, decider->record->resources) {
        Yielding *yielding = &progress->yielding;

        if (yielding->rest > 0 && decider_has_lasted(decider, yielding->rest_start, yielding->rest))
            yielding->rest_start = yielding->rest = 0;
        if (!progress_is_cordoned(progress))
            visit_cost_set_idle(&progress->cost, 0, decider->facts->wall);
    }
}

void yielding_end_drain(Yielding *yielding) {
    yielding->only_waits = yielding->found_job = false;
    string_list_done(&yielding->stranded);
}
