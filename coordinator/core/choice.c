#include "coordinator/core/choice.h"

/* What a group is sorted by, in this order. */
typedef struct Rank {
    bool waits;
    usec_t missed_deadline; /* A node whose drain outlasts each window must not be first in the next. */
    Occupancy occupancy;
    bool in_service; /* It has not just been drained for another resource. */
    uint64_t cost;   /* For each node, in hundredths of a GPU. */
    usec_t free_at;
    size_t jobs;
    const Target *oldest;
} Rank;

/* The candidates of one group form a tree, whose root has its size and its rank. */
typedef struct Candidate {
    Target *target;
    struct Candidate *root;
    size_t size;
    Rank rank;
} Candidate;

/* A gang or a clique that a candidate belongs to. */
typedef struct Bond {
    const char *namespace; /* NULL for a clique. */
    const char *name;
    Candidate *candidate;
} Bond;

typedef LIST(Bond) BondList;

int target_compare_age(const Target *a, const Target *b) {
    /* The targets are in order of name. */
    return CMP(a->node->object->metadata.created, b->node->object->metadata.created) ?: CMP(a, b);
}

/* A cordon stops new jobs from coming, and costs the GPUs that stand idle until the last job has ended. The
 * fewer jobs share a node, the less they leave idle as they end. */
static void rank_by_wait(Rank *rank, const Target *target) {
    const NodeUse *use = target->seen.use;
    const Node *node = target->node->object;

    rank->cost = 100 * (uint64_t) (node->gpus - MIN(use->gpus, node->gpus));
    rank->free_at = node_use_free_at(use);
    rank->jobs = use->jobs.n;

    /* It empties without a place. */
    if (node->unschedulable)
        rank->cost = UINT64_MAX;
}

static Rank target_rank(const Target *target) {
    const Observation *seen = &target->seen;
    const NodeInfo *node = target->node;
    Rank rank = {
        .waits = target->use.occupancy >= OCCUPANCY_IN_USE,
        .missed_deadline = seen->report ? seen->report->missed_deadline : 0,
        .occupancy = target->use.occupancy,
        .in_service = !seen->drains || !node->report || !node->report->drained,
        .oldest = target,
    };

    if (rank.waits)
        rank_by_wait(&rank, target);
    else if (target->use.awaited || node->object->unschedulable)
        rank.occupancy = OCCUPANCY_FREE;
    else if (rank.occupancy == OCCUPANCY_EVICTABLE)
        rank.cost = 100 * (uint64_t) seen->use->gpus;
    return rank;
}

static int rank_compare(const Rank *a, const Rank *b) {
    return CMP(a->waits, b->waits)                         ?:
           CMP(a->missed_deadline, b->missed_deadline) ?:
           CMP(a->occupancy, b->occupancy) ?:
           CMP(a->in_service, b->in_service) ?:
           CMP(a->cost, b->cost) ?:
           CMP(a->free_at, b->free_at) ?:
           CMP(a->jobs, b->jobs) ?: target_compare_age(a->oldest, b->oldest);
}

static Candidate *candidate_root(Candidate *candidate) {
    while (candidate->root != candidate)
        candidate = candidate->root = candidate->root->root;
    return candidate;
}

static void candidates_join(Candidate *a, Candidate *b) {
    Candidate *root = candidate_root(a), *other = candidate_root(b);

    if (root == other)
        return;

    root->size += other->size;
    root->rank.cost += other->rank.cost;
    root->rank.missed_deadline = MAX(root->rank.missed_deadline, other->rank.missed_deadline);
    root->rank.in_service &= other->rank.in_service;
    if (target_compare_age(other->rank.oldest, root->rank.oldest) < 0)
        root->rank.oldest = other->rank.oldest;
    other->root = root;
}

/* A job that is waited for is not interrupted, so those nodes need not go together. */
static void bonds_add(BondList *bonds, Candidate *candidate) {
    const Target *target = candidate->target;

    if (!target->seen.drains || target->use.awaited || candidate->rank.waits)
        return;

    if (target->node->clique)
        *LIST_ADD(bonds) = (Bond){ NULL, target->node->clique, candidate };
    if (target->use.occupancy == OCCUPANCY_EVICTABLE)
        LIST_FOREACH(job, target->seen.use->jobs)
            if (job->gang)
                *LIST_ADD(bonds) = (Bond){ job->namespace, job->gang, candidate };
}

/* Gangs come first. A clique's idle nodes go ahead of its others, so that its jobs find nodes that are done.
 */
static int bond_compare(const void *a, const void *b) {
    const Bond *first = a, *second = b;

    return CMP(!first->namespace, !second->namespace) ?:
           strcmp(strempty(first->namespace), strempty(second->namespace)) ?:
           strcmp(first->name, second->name) ?:
           CMP(first->candidate->rank.occupancy, second->candidate->rank.occupancy);
}

static void bonds_join(BondList *bonds, unsigned most) {
    LIST_SORT(bonds, bond_compare);

    for (size_t first = 0, end; first < bonds->n; first = end) {
        const Bond *bond = &bonds->items[first];

        for (end = first + 1; end < bonds->n && bond_compare(bond, &bonds->items[end]) == 0;)
            end++;
        if (!bond->namespace && end - first > most)
            continue;

        /* Gangs that reach beyond a clique may make it too large. */
        for (size_t i = first + 1; i < end; i++) {
            const Candidate *a = candidate_root(bond->candidate),
                            *b = candidate_root(bonds->items[i].candidate);

            if (bond->namespace || a->size + b->size <= most)
                candidates_join(bond->candidate, bonds->items[i].candidate);
        }
    }
}

static int candidate_compare(const void *a, const void *b) {
    const Candidate *first = *(Candidate *const *) a, *second = *(Candidate *const *) b;

    if (first->root == second->root)
        return target_compare_age(first->target, second->target);
    return rank_compare(&first->root->rank, &second->root->rank);
}

GroupList candidates_sort(TargetList *targets, unsigned most) {
    _cleanup_free_ Candidate *candidates = xcalloc(targets->n + 1, sizeof(Candidate));
    _cleanup_free_ Candidate **order = xcalloc(targets->n + 1, sizeof(Candidate *));
    BondList bonds = {};
    GroupList groups = {};

    for (size_t i = 0; i < targets->n; i++) {
        order[i] = &candidates[i];
        candidates[i] = (Candidate){ targets->items[i], order[i], 1, target_rank(targets->items[i]) };
        bonds_add(&bonds, order[i]);
    }
    bonds_join(&bonds, most);
    free(bonds.items);

    for (size_t i = 0; i < targets->n; i++) {
        candidates[i].root = candidate_root(&candidates[i]);
        candidates[i].rank.cost /= candidates[i].size;
    }
    list_sort(order, targets->n, sizeof(Candidate *), candidate_compare);

    for (size_t i = 0; i < targets->n; i++) {
        const Candidate *root = order[i]->root;

        targets->items[i] = order[i]->target;
        if (i == 0 || root != order[i - 1]->root)
            *LIST_ADD(&groups) = (Group){ &targets->items[i], root->size, root->rank.occupancy };
    }
    return groups;
}

/* A node with no idle GPU loses nothing by a short time in service, since no job can come to it. */
static int waiting_compare(const void *a, const void *b) {
    const Target *first = *(Target *const *) a, *second = *(Target *const *) b;

    return CMP(second->seen.report->cost.idle_gpus, first->seen.report->cost.idle_gpus)
               ?: target_compare_age(first, second);
}

void waiting_sort(TargetList *waiting) {
    LIST_SORT(waiting, waiting_compare);
}
