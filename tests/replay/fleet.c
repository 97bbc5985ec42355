#include "tests/replay/fleet.h"

/* What each GPU of an evicted job loses, and has to do again. */
#define EVICTION_COST (40 * USEC_PER_MINUTE)

/* From an eviction until the job is in the queue again. */
#define RESTART_DELAY (10 * USEC_PER_SEC)

Fleet fleet;

const Share *job_share(const FleetJob *job, const FleetNode *node) {
    LIST_FOREACH(share, job->shares)
        if (&fleet.nodes.items[share->node] == node)
            return share;
    return NULL;
}

void fleet_start_job(FleetJob *job) {
    LIST_FOREACH(share, job->shares) {
        FleetNode *node = &fleet.nodes.items[share->node];

        assert(!node->cordoned && node->free >= share->gpus);
        node->free -= share->gpus;
        node->pods_changed = true;
    }
    job->ends = fleet.now + job->duration;
    *LIST_ADD(&fleet.running) = job;
}

static void job_stop(FleetJob **entry) {
    FleetJob *job = *entry;

    LIST_FOREACH(share, job->shares) {
        fleet.nodes.items[share->node].free += share->gpus;
        fleet.nodes.items[share->node].pods_changed = true;
    }
    job->shares.n = 0;
    LIST_REMOVE(&fleet.running, entry);
}

static bool job_place_on_one(FleetJob *job) {
    const FleetNode *best = NULL;

    LIST_FOREACH(node, fleet.nodes)
        if (!node->cordoned && node->free >= job->gpus && (!best || node->free < best->free))
            best = node;
    if (best)
        *LIST_ADD(&job->shares) = (Share){ (unsigned) (best - fleet.nodes.items), job->gpus };
    return best;
}

static bool node_is_empty(size_t node) {
    return !fleet.nodes.items[node].cordoned && fleet.nodes.items[node].free == NODE_GPUS;
}

/* It takes empty nodes, in the rack that has the fewest to spare. */
static bool job_place_on_several(FleetJob *job) {
    size_t rack_size = fleet.rack_size ?: fleet.nodes.n, best = 0, least = SIZE_MAX;

    for (size_t rack = 0; rack < fleet.nodes.n; rack += rack_size) {
        size_t empty = 0;

        for (size_t node = rack; node < MIN(rack + rack_size, fleet.nodes.n); node++)
            empty += node_is_empty(node);
        if (empty * NODE_GPUS >= job->gpus && empty < least) {
            least = empty;
            best = rack;
        }
    }
    if (least == SIZE_MAX)
        return false;

    for (unsigned node = (unsigned) best, left = job->gpus; left > 0; node++)
        if (node_is_empty(node)) {
            *LIST_ADD(&job->shares) = (Share){ node, MIN(left, NODE_GPUS) };
            left -= MIN(left, NODE_GPUS);
        }
    return true;
}

static void fleet_schedule(void) {
    unsigned too_large = UINT32_MAX;
    size_t kept = 0;

    LIST_FOREACH(entry, fleet.queue) {
        FleetJob *job = *entry;

        if (job->gpus < too_large &&
            (job->gpus <= NODE_GPUS ? job_place_on_one(job) : job_place_on_several(job))) {
            fleet_start_job(job);
            continue;
        }
        too_large = MIN(too_large, job->gpus);
        fleet.queue.items[kept++] = job;
    }
    fleet.queue.n = kept;
}

static void job_enqueue(FleetJob *job) {
    size_t i = fleet.queue.n;

    while (i > 0 && fleet.queue.items[i - 1] > job)
        i--;
    *LIST_INSERT(&fleet.queue, i) = job;
}

usec_t fleet_next_event(void) {
    usec_t next =
        fleet.submitted < fleet.jobs.n ? fleet.jobs.items[fleet.submitted].submitted : USEC_INFINITY;

    LIST_FOREACH(job, fleet.running)
        next = MIN(next, (*job)->ends);
    LIST_FOREACH(job, fleet.restarting)
        next = MIN(next, (*job)->ends);
    return next;
}

void fleet_advance(usec_t to) {
    to = MIN(to, fleet_next_event());
    assert(to >= fleet.now && to != USEC_INFINITY);

    LIST_FOREACH(node, fleet.nodes)
        if (node->cordoned)
            fleet.lost_gpu_hours += (double) (node->free * (to - fleet.now)) / USEC_PER_HOUR;
    fleet.now = to;

    for (size_t i = fleet.running.n; i > 0; i--)
        if (fleet.running.items[i - 1]->ends <= to)
            job_stop(&fleet.running.items[i - 1]);
    for (size_t i = fleet.restarting.n; i > 0; i--)
        if (fleet.restarting.items[i - 1]->ends <= to) {
            job_enqueue(fleet.restarting.items[i - 1]);
            LIST_REMOVE(&fleet.restarting, &fleet.restarting.items[i - 1]);
        }

    for (; fleet.submitted < fleet.jobs.n && fleet.jobs.items[fleet.submitted].submitted <= to;
         fleet.submitted++) {
        FleetJob *job = &fleet.jobs.items[fleet.submitted];

        if (job->shares.n > 0)
            fleet_start_job(job);
        else
            job_enqueue(job);
    }
    fleet_schedule();
}

void fleet_set_cordon(FleetNode *node, bool cordoned) {
    unsigned n = 0;

    node->cordoned = cordoned;
    LIST_FOREACH(other, fleet.nodes)
        n += other->cordoned;
    fleet.most_cordoned = MAX(fleet.most_cordoned, n);
    if (!cordoned)
        fleet_schedule();
}

bool fleet_node_is_protected(const FleetNode *node) {
    LIST_FOREACH(job, fleet.running)
        if ((*job)->protected && job_share(*job, node))
            return true;
    return false;
}

void fleet_evict(FleetNode *node) {
    assert(node->cordoned && !fleet_node_is_protected(node));

    for (size_t i = fleet.running.n; i > 0; i--) {
        FleetJob *job = fleet.running.items[i - 1];

        if (!job_share(job, node))
            continue;

        job_stop(&fleet.running.items[i - 1]);
        job->duration = job->ends - fleet.now + EVICTION_COST;
        job->ends = fleet.now + RESTART_DELAY;
        job->evictions++;
        fleet.evictions++;
        fleet.lost_gpu_hours += (double) (job->gpus * EVICTION_COST) / USEC_PER_HOUR;
        if (!job->once)
            *LIST_ADD(&fleet.restarting) = job;
    }
}

void fleet_begin_visit(FleetNode *node) {
    assert(node->cordoned && node->free == NODE_GPUS && !node->visited);

    node->visited = true;
    string_list_add(&fleet.order, node->name);
}
