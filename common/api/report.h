/* A NodeAssignment's status: the agent's report on its node. Only the agent writes it. */
#pragma once

#include "common/api/check.h"
#include "common/api/entry.h"
#include "common/api/use.h"
#include "common/util/clock.h"

/* Where the agent's program can be run from, on a host that does not have it on the PATH. */
#define AGENT_PROGRAM_LINK "/run/nodewright/nodewright-agent"

/* What an agent can do. It rises when the coordinator may ask for something that older agents would skip.
 * Those of 0.1.0 report none. */
#define AGENT_PROTOCOL 2

typedef struct Wait {
    char *reason; /* NULL if there is no wait. */
    char *message;
} Wait;

DECLARE_CODEC(wait, Wait)

void wait_set(Wait *wait, Reason reason, const char *format, ...) _printf_(3, 4);

static inline bool wait_is(const Wait *wait, Reason reason) {
    return reason_is_named(reason, wait->reason);
}

/* REASON_NONE if there is no wait, and REASON_AGENT_FAULT for a reason that only a newer agent knows. */
Reason wait_reason(const Wait *wait);

/* Whether the wait is part of any rollout, and so no sign of trouble. True if there is no wait, and false if
 * its reason is unknown. */
bool wait_is_routine(const Wait *wait);

/* Why a package has failed. It runs again only after a retry or with a new revision. */
typedef struct Failure {
    char *reason;  /* NULL if there is no failure. */
    char *message; /* One sentence with all of the fields below in it. */
    char *package;
    char *version;
    Stage stage;
    char *step;
    int exit_code;     /* 128 + n after signal n; -1 if no step ended. */
    StringList output; /* The step's last lines, with secret values masked. */
} Failure;

DECLARE_CODEC(failure, Failure)

static inline bool failure_is(const Failure *failure, Reason reason) {
    return reason_is_named(reason, failure->reason);
}

/* An attempt at a stage that has begun and has no result yet. A reboot is not listed here: it shows as
 * REASON_REBOOTING. */
typedef struct RunningStage {
    char *package;
    char *version;
    Stage stage;
    unsigned attempt; /* From 1. */
    usec_t start;
} RunningStage;

typedef enum TimingType {
    TIMING_STAGE,  /* One attempt that ran to its end. */
    TIMING_DRAIN,  /* From finding pods until the last has gone, or the drain has timed out. */
    TIMING_REBOOT, /* From the request to logind until the agent runs in the next boot. */
} TimingType;

DECLARE_ENUM(timing_type, TimingType)

#define TIMINGS_MAX 32

/* One measurement. To count each once, remember the highest number seen for each assignment's UID. */
typedef struct Timing {
    int64_t number; /* Increases by one, and never decreases within an assignment. */
    TimingType type;
    char *resource;
    char *package; /* NULL for a drain. */
    Stage stage;   /* Only with TIMING_STAGE. */
    bool failed;
    usec_t duration;
} Timing;

typedef LIST(Timing) TimingList;

DECLARE_CODEC(timing, Timing)
DECLARE_CODEC(timing_list, TimingList)

#define NODE_EVENT_PODS_REMOVED "PodsRemoved"
#define NODE_EVENT_CORDON_RESTORED "CordonRestored"
#define NODE_EVENT_CORDON_CEDED "CordonCeded"
#define NODE_EVENT_LEFT_CORDONED "LeftCordoned"
#define NODE_EVENT_VOLUMES_ATTACHED "VolumesStillAttached"
#define NODE_EVENT_RAN_UNPINNED "RanUnpinned"
#define NODE_EVENT_TAG_UNRESOLVED "TagNotResolved"
#define NODE_EVENTS_MAX 4

/* Something that only the agent can see. The coordinator turns it into a Kubernetes event. */
typedef struct NodeEvent {
    usec_t time; /* Later than that of the previous event, so it identifies this one. */
    char *reason;
    char *message;
} NodeEvent;

typedef LIST(NodeEvent) NodeEventList;

DECLARE_CODEC(node_event, NodeEvent)
DECLARE_CODEC(node_event_list, NodeEventList)

/* After this many, a node keeps its place in a deadlock. */
#define DEADLOCKS_MAX 4U

/* All times in a report are on the node's wall clock. */
typedef struct ResourceReport {
    char *name;
    char *uid;      /* Of the last grant for this name, if there was one. */
    char *revision; /* The revision that `failures` are about. */
    bool holds_place;
    bool untouched; /* No stage or interrupt has begun since the node took that place, or the `returned` one.
                     */
    bool
        returned; /* The node gave its last place back with work left, because it was not allowed to do it. */
    usec_t missed_deadline; /* The Content.not_after that was the reason, or 0. */
    bool needs_drain;       /* It has been disrupted, and has ended a grant that allows no further drain. */
    char *compartment;      /* The compartment that the place counts against. */
    EntryList entries;
    LIST(Failure) failures;
    usec_t drain_start; /* 0 unless a drain has found pods. */
    BlockerList blockers;
    bool only_waits;     /* Its drain is held up, and the node could still give its place back. */
    StringList stranded; /* The namespaces of pods that this drain has evicted, and that no node takes. */
    unsigned deadlocks;  /* How often it has given way to another drain for that, under this revision. */
    bool resting;        /* It has done so just now. */
    bool lingers;        /* Its work is done, and it keeps the cordon a moment for another resource. */
    VisitCost cost;
    NodeEventList events; /* The last NODE_EVENTS_MAX. */
    LIST(RunningStage) running;
    CheckResultList checks; /* At most one for each package. */
    char *checks_answered;  /* The last of AssignmentSpec.checks_asked that has been carried out. */
    usec_t clearance_asked; /* When the agent asked whether it may cordon the node, or 0. See Clearance. */

    /* By package, what the node found its tag to stand for in that round, until it has seen the pin. */
    StringMap resolved;
    int64_t resolved_round;

    /* The last continuous period of work, reboots included. Completion, a failure or a pause ends it. */
    usec_t work_start; /* 0 if there has been none, or a new one has only just been accepted. */
    usec_t work_end;   /* 0 while it lasts. */

    usec_t progress_time; /* When an image pull, a drain, a stage or an interrupt last finished. */
} ResourceReport;

typedef struct Report {
    char *node_uid; /* NULL until the agent has reported. */
    char *boot_id;
    char *agent_version;
    unsigned protocol;
    char *public_key; /* To seal values to. */

    int64_t serial; /* The last serial that the agent has accepted or seen withdrawn. */
    bool finished;  /* Nothing runs, and nothing will without a higher serial. */
    bool drained;   /* From the end of a drain until the end of that visit. */
    int64_t last_request;

    bool soaking;      /* The agent watches the node's health, as the spec's `soak` asks. */
    char *soak_faults; /* What it finds wrong, or NULL. */

    /* How often the agent has lost its record during the present work. The count is in the report so that it
     * survives such a loss. */
    unsigned records_lost;

    /* The heartbeat. While a grant is unfinished, the agent increases `beat` well within `due_after`. */
    int64_t beat;
    usec_t due_after;

    Wait wait;            /* What the unfinished grant, or a broken agent, is waiting for. */
    usec_t waiting_since; /* When `wait.reason` last changed. */
    LIST(ResourceReport) resources;
    NodeUseList uses;   /* The answers to the spec's queries. */
    usec_t uses_time;   /* When they last changed. */
    TimingList timings; /* The last TIMINGS_MAX, oldest first. */
} Report;

DECLARE_CODEC(report, Report)

ResourceReport *report_find(const Report *report, const char *resource);

/* The highest number among its timings, or 0. */
int64_t report_last_timing(const Report *report);

/* A shallow copy. Jobs come and go all the time, so a report of them is no sign that any work gets further.
 */
static inline Report report_without_uses(const Report *report) {
    Report rest = *report;

    rest.uses = (NodeUseList){};
    rest.uses_time = 0;
    return rest;
}
