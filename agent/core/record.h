/* The record: what has run on this host, and what it still owes. Each action is saved in it before it is
 * taken, so an agent that restarts knows what may have happened.
 *
 * Times are on the monotonic clock of `boot_id`, unless they say otherwise. */
#pragma once

#include "agent/cluster/cordon.h"
#include "agent/core/check-state.h"
#include "agent/core/eviction-list.h"
#include "common/api/assignment.h"
#include "common/api/revision.h"

#define RECORD_FORMAT 1

/* One run of a stage in a transient unit, from just before it is started until it is judged. */
typedef struct Attempt {
    char *unit;
    char *boot_id;
    char *version;
    Stage stage;
    usec_t start;        /* Wall clock. */
    char *inputs;        /* A digest of what it runs, to detect an edit of the spec. */
    char *former_inputs; /* For `apply`: the entry's, which still hold if a step is skipped. */
    StringList covers;   /* For an interrupt: the packages that share it. */
    bool stopping;       /* We have asked it to end early, so that is not a failure. */
    bool after_step;     /* While `stopping`: its running step may take as long as it needs. */
    bool discarded;      /* Its entry was overwritten meanwhile, so its result is of no interest. */
} Attempt;

/* The tries at one stage. A retry request, a new revision or the next stage resets it. */
typedef struct RetryState {
    char *version;
    Stage stage;
    unsigned attempts;
    unsigned failures;
    unsigned start_failures;
    unsigned reboot_requests;
    unsigned reboot_refusals; /* The requests that are known to have failed. */
    bool reboot_is_own;       /* A reboot has been asked for, and this package is one that needs it. */
    usec_t reboot_start;      /* Wall clock, at the last request. */
    usec_t retry_at;
    Wait last_error;

    /* The reason of a problem that uses up no attempts, such as a registry that is down. `stageTimeout`
     * limits how long it may last. */
    char *blocked_on;
    usec_t blocked_since;

    Failure *failure;
} RetryState;

DECLARE_CODEC(retry_state, RetryState)

/* The agent's private state for one package. The public state is its Entry. */
typedef struct Task {
    char *package;

    /* The image as last pulled. It stands in for its tag while the registry is out of reach. */
    char *reference;
    char *digest;
    bool artifact;      /* It is an OCI artifact, which the node keeps until its uninstall. */
    bool image_checked; /* It has been validated, and is the one to run under the present revision. */
    bool image_in_use;  /* A stage has begun from it, so a new pin does not replace it. */
    bool resolved;      /* The node has resolved the tag itself, and has seen no such pin. */
    bool deferred;      /* The pull has failed, and waits for the package's dependencies. */
    usec_t pin_wait_start;

    /* These named the package's folder on the host when it last ran. */
    char *version;
    char *package_uid;
    int64_t generation;
    unsigned order; /* SKYHOOK_NODE_ORDER */

    char *pass; /* As in Job. */

    /* Why an interrupt may skip the commands that have a marker on the host. */
    bool inherited_markers; /* Another operator began the interrupt that is owed. */
    bool own_markers;       /* An attempt at it failed part of the way, and no stage has run since. */

    /* Attempts cut short since the package last got past `cut_stage`. A reapply does not reset this. */
    unsigned cut_short;
    Stage cut_stage;

    RetryState retry;
    Attempt *attempt;
} Task;

DECLARE_CODEC(task, Task)

/* How far a resource is with the check of the node's health before its uncordon. */
typedef struct HealthWait {
    usec_t start;          /* Wall clock: when the node was first found unhealthy, or 0. */
    bool began_in_removal; /* The resource was being deleted by then. */
    Failure *failure;      /* The time has run out. */
    char *passed_in;       /* The boot in which it was found healthy. */
    bool abandoned;        /* The resource lets the node go, and leaves the cordon. */
} HealthWait;

DECLARE_CODEC(health_wait, HealthWait)

/* A time out of service, which all resources that have the node cordoned share. */
typedef struct Visit {
    HealthBaseline *baseline; /* From before the cordon. */
    bool disrupted;           /* A drain has ended, so a stage or an interrupt may have run. */
    bool left_unhealthy;      /* It has ended, and the node was not found healthy. */
} Visit;

DECLARE_CODEC(visit, Visit)

/* With no baseline, the cordon is from the previous operator, or from before the record. */
static inline bool visit_may_have_disrupted(const Visit *visit) {
    return visit->disrupted || !visit->baseline;
}

/* The node's health after its work, for as long as the coordinator has it soak. */
typedef struct SoakWatch {
    HealthBaseline *baseline; /* From the end of the last visit, or else from the start of the watch. */
    bool watching;
    char *faults;
} SoakWatch;

DECLARE_CODEC(soak_watch, SoakWatch)

/* What decides whether a drain gives its place to other work. Times are on the wall clock. */
typedef struct Yielding {
    /* Of the present drain. */
    bool found_job;  /* Under Grant.if_idle. */
    bool only_waits; /* As in ResourceReport, like the next. */
    StringList stranded;

    /* These last as long as the place, through a pause or a retry. */
    usec_t last_eviction;
    StringList evicted_controllers;

    /* These last until the revision is done, so that the node does not come back to the same wait. */
    StringList refused_pods; /* As "namespace/name". */
    unsigned deadlocks;
    usec_t rest_start;
    usec_t rest;
} Yielding;

DECLARE_CODEC(yielding, Yielding)

/* The state of one resource. It goes by name, so a resource that is created again keeps its progress. */
typedef struct Progress {
    char *name;
    char *uid;
    char *revision_name;
    Revision revision;
    unsigned revision_protocol; /* Of the agent that read it. Another agent may have skipped other fields. */
    Content content;            /* Of its last grant, without the values. */
    bool baked;                 /* `apply FILE` finished it, so it holds for copies of this disk too. */

    bool holds_place;
    bool untouched;   /* No stage or interrupt has begun since it took that place. */
    bool returnable;  /* Nor has one that needs a drain. */
    bool returned;    /* It is giving that place back, or has, with work left. */
    bool needs_drain; /* As in ResourceReport, like the next. */
    usec_t missed_deadline;
    char *compartment;
    bool cordoned;          /* It needs the node to stay so, whoever placed the cordon. */
    usec_t clearance_asked; /* Wall clock. As in ResourceReport. */
    EvictionList eviction_list;
    NodeEventList events;
    usec_t drain_start; /* Wall clock. */
    Failure *drain_failure;
    Yielding yielding;
    VisitCost cost;
    usec_t linger_start;      /* Wall clock. 0 unless it lingers, as in ResourceReport. */
    usec_t volume_wait_start; /* Wall clock. */
    bool volumes_overdue;
    NodeHealthRules health_rules; /* As the coordinator last sent them. A release comes with none. */
    HealthWait health;
    usec_t work_start, work_end, progress_time; /* Wall clock. */

    /* The last boot in which a stage began, and Host.shutdown_at before that boot's first stage. Any other
     * shutdown that is scheduled in that boot is assumed to come from a step. */
    char *stage_boot_id;
    usec_t prior_shutdown_at;

    /* How many boots have reapplied its packages since it took its place, other than boots for an
     * interrupt. */
    unsigned reapplies;

    EntryList entries;
    LIST(Task) tasks;
    CheckStateList checks;
    char *checks_answered; /* As in ResourceReport. */
} Progress;

DECLARE_CODEC(progress, Progress)

typedef struct Record {
    int format;
    char *machine_id; /* Empty if a step has removed it, for systemd to make another at the next boot. */
    char *boot_id;
    usec_t boot_seen_at;

    char *node_uid;
    char *assignment_uid;
    int64_t serial;
    int64_t last_request;
    StringMap requests_done; /* The latest: each one's number, and a digest of it. */
    unsigned records_lost;   /* As in Report. */

    Grant *grant; /* The current work: GRANT_RUN or GRANT_REMOVE. */
    bool local;   /* It came from `apply FILE`, not from the cluster. */
    char *last_local_id;

    CordonClaim cordon;
    CordonLapse cordon_lapse; /* As the Node was last seen. */
    unsigned cordon_breaks;   /* How often the cordon was lost. Each loss invalidates earlier drains. */
    Visit visit;
    SoakWatch soak;
    Check *check; /* No stage starts while there is one. */

    int64_t units_started;
    LIST(Progress) resources;

    TimingList timings;
    int64_t last_timing;
} Record;

DECLARE_CODEC(record, Record)

/* Fails with -EPROTONOSUPPORT for a record of a newer agent, and with -EBADMSG for a damaged one. */
int record_decode(const json_t *json, Record *ret, Error *err);

Progress *record_find(const Record *record, const char *resource);
Progress *record_ensure(Record *record, const char *resource);
void record_drop_grant(Record *record);
bool record_has_grant_for(const Record *record, const char *resource);

/* Whether there is an attempt in this unit, or with NULL in any. */
bool record_has_attempt(const Record *record, const char *unit);

/* Whether an attempt or the check is in this unit. */
bool record_has_unit(const Record *record, const char *unit);
void record_forget_check(Record *record);

/* Forgets the check, or has it stopped if it runs. */
void record_abandon_check(Record *record);

Task *progress_find_task(const Progress *progress, const char *package);
Task *progress_ensure_task(Progress *progress, const char *package);
bool progress_has_attempt(const Progress *progress);
const Failure *progress_first_failure(const Progress *progress);

/* The packages that have a stage ahead of them, or all if none has. The caller releases the list. */
StringList progress_pending_packages(const Progress *progress);

bool progress_is_cordoned(const Progress *progress);
bool record_is_cordoned(const Record *record);
void progress_add_event(Progress *progress, usec_t wall, const char *reason, const char *message);
void progress_forget_drain(Progress *progress);

/* Clears every failure, so that each package gets its attempts again and the drain a new timeout. */
void progress_retry(Progress *progress);

void task_reset_retries(Task *task);

/* Lets the task's next stage run from whichever image is pinned by then. */
void task_release_image(Task *task);

/* The digest that the task's next stage must run from, or NULL if its tag is to be resolved. */
const char *task_wanted_digest(const Progress *progress, const Task *task);

/* Asks the task's attempt to end early: with `after_step` when its running step ends, and otherwise within
 * the package's grace period. */
void task_stop_attempt(Task *task, bool after_step);
void task_forget_attempt(Task *task);
