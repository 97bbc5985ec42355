/* What each node's drain would meet, as far as its agent has said. Agents are asked only where the answer can
 * change which node goes. */
#pragma once

#include "common/api/resource.h"
#include "common/api/use.h"

typedef struct Reconcile Reconcile;
typedef struct Rollout Rollout;
typedef struct Target Target;

/* For this long, a node whose agent is yet to answer keeps its turn. */
#define USE_TIMEOUT (10 * USEC_PER_SEC)

/* A job that has run for this long is likely to run as long again. */
#define LONG_JOB (12 * USEC_PER_HOUR)

/* After that a node is cordoned whatever it runs, since some pods leave only then. */
#define LONG_JOBS_SPARED_FOR (14 * 24 * USEC_PER_HOUR)

typedef struct TargetUse {
    Occupancy occupancy;
    bool idle;     /* It is known to run no job. */
    bool long_job; /* It is better off in service: its cordon would keep GPUs idle beside a long job. */
    bool wanted;   /* Its assignment is to have the query. */
    bool awaited;  /* There is no answer, and there is still time for one. */
} TargetUse;

/* Returns when to reconcile again. */
usec_t uses_decide(const Reconcile *reconcile, Rollout *rollout);

/* These two need the gates of admission. The second counts such nodes. */
bool target_waits_for_jobs(const Target *target);
void uses_count(Rollout *rollout);

/* If not, all nodes fit in the next batch, and go together whatever they run. */
bool target_has_rivals(const Target *target);

/* The wall time up to which only idle nodes are taken, or 0 if that is over. */
usec_t rollout_idle_only_until(const Reconcile *reconcile, const Rollout *rollout);

/* The same for the time in which a node waits for a long job in service. */
usec_t rollout_spares_long_jobs_until(const Reconcile *reconcile, const Rollout *rollout);

/* From when `preferIdleFor` counts. */
usec_t resource_prefers_idle_since(const Resource *resource, usec_t revised_at, usec_t wall);
