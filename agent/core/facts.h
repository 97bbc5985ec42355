/* All that the agent's core knows besides its record. The daemon gathers the facts, and owns their memory. */
#pragma once

#include "agent/cluster/node.h"
#include "agent/core/eviction-list.h"
#include "agent/stage/job.h"
#include "common/api/assignment.h"

typedef struct Limits {
    unsigned retries;     /* After a stage's first attempt, and after the first request for a reboot. */
    usec_t retry_delay;   /* Before the first retry; it doubles. */
    usec_t stage_timeout; /* For packages that set none; 0 for no limit. */
    usec_t boot_wait;     /* For the network, the runtime and the kubelet. */
    usec_t silence;       /* Report.due_after */
    bool reapply_on_reboot;
    bool ignore_inhibitors;
} Limits;

#define STAGE_UNIT_PREFIX "nodewright-stage-"

/* An attempt's unit, as systemd and the runner's result file show it. */
typedef struct StageUnit {
    char *name;
    bool running; /* Or about to be, or still stopping. */
    bool stopping;
    bool timed_out;
    bool out_of_memory;
    char *ending;      /* Why it failed, or why it could not be started; NULL if nothing is known. */
    JobResult *result; /* NULL if the runner never got as far as writing one. */
} StageUnit;

typedef struct Host {
    char *systemd_error; /* If set, nothing else here is known. */
    bool shutting_down;
    char *starting_unit; /* The network, runtime or kubelet, if one is not up yet. */
    usec_t started_at;   /* Only with that: when systemd began to start services, as after a soft-reboot. */
    char *logind_error;
    bool logind_absent;   /* Not installed, as opposed to down or masked. */
    char *inhibitor;      /* Who blocks a shutdown, and why. */
    char *reboot_refusal; /* logind's answer to the last request, unless it was yes. */
    usec_t shutdown_at;   /* Wall clock: when logind is to shut the host down, or 0. */
    LIST(StageUnit) units;
} Host;

void stage_unit_done(StageUnit *unit);
void host_done(Host *host);

/* Never returns NULL: an unknown unit is one that is not running. */
const StageUnit *host_find_unit(const Host *host, const char *name);
StageUnit *host_ensure_unit(Host *host, const char *name);

typedef enum InputState {
    INPUT_PENDING,
    INPUT_READY,
    INPUT_FAILING, /* It is being tried again. */
    INPUT_INVALID, /* Trying again will not help. */
} InputState;

/* Something that an attempt needs: its image, the values of its environment, or a host that is fit. */
typedef struct Input {
    InputState state;
    const char *digest;     /* Of a ready image. */
    Wait wait;              /* Why it is not ready. */
    bool artifact;          /* Of a ready image. */
    const char *unresolved; /* Why a stored image stands in for the tag, or NULL. */
    Stepless stepless;      /* Of a ready image. */
} Input;

/* The inputs of one package of the grant. */
typedef struct PackageInputs {
    const char *package;
    Input image;
    Input values;
} PackageInputs;

/* Whether the host can run stages and reboot. It is checked before the cordon. */
typedef struct Fitness {
    Input for_stages;
    Input for_reboot; /* As well as for stages. */
} Fitness;

typedef enum DrainNeed {
    DRAIN_NOT_NEEDED,
    DRAIN_EVICT,
    DRAIN_WATCH, /* After a timeout: only see whether the pods leave. */
} DrainNeed;

/* How far the cordon and the drain have got. All of it was read after the core asked for the drain. */
typedef struct DrainFacts {
    DrainNeed need; /* With the next two, the question that this answers. */
    const char *resource;
    unsigned cordon_breaks;

    const OwnNode *unclaimed; /* The Node, while it cannot be cordoned before the record has the hold. */
    const EvictionList *eviction_list; /* May be NULL. */
    bool cleared;
    bool cordoned;
    bool found_pods;
    bool listed;    /* The next two and `blockers` are known. */
    bool found_job; /* It has evicted nothing, because the grant is only for an idle node. */
    unsigned gpus;  /* In use by jobs that have yet to leave. */
    Wait wait;
    BlockerList blockers;
} DrainFacts;

/* The objects besides its Node that concern a node. A member is NULL unless it was asked for and is current.
 */
typedef struct Survey {
    const DeviceSliceList *slices;
    const PodArray *pods;
    const StringList *attachments; /* The PersistentVolumes that are attached to it. */

    /* The volumes of the claims that were named, each by its own name and by its name in a Node's status. */
    const StringList *claimed_volumes;
    const PodArray *unplaced; /* The pods of the controllers that were named, for which no node is found. */
    Wait wait;                /* Why one of them cannot be read. */
} Survey;

/* A resource in the manifest given to `apply FILE`. */
typedef struct LocalGrant {
    char *id;
    Grant grant;
    Revision revision;
} LocalGrant;

/* They run one after another, up to the first that fails. */
typedef LIST(LocalGrant) LocalGrantList;

typedef struct Facts {
    usec_t now;  /* Monotonic. */
    usec_t wall; /* Only for showing, and for times that must survive a reboot. */
    const Limits *limits;
    const char *machine_id; /* Empty if the host has none just now. */
    const char *boot_id;
    const Host *host;

    const Assignment *assignment; /* NULL until one has been seen. */
    const char *unknown_field;    /* One in its spec that this agent does not know, or NULL. */
    const char *public_key;       /* The one that values are to be sealed to. */
    Wait api_wait;                /* Why the agent cannot report just now. */
    LocalGrantList local;

    /* NULL unless it has been read since the last resource came to need the cordon. */
    const OwnNode *node;
    Wait node_wait;

    /* The results of the jobs that Needs asked for, under the record's present grant and revision. */
    const Revision *revision;
    Wait revision_wait;
    LIST(PackageInputs) inputs;
    Fitness fitness;
    DrainFacts drain;
    Survey survey;
    bool uncordoned;
    bool uncordon_refused; /* By release_patch(). */
    Wait uncordon_wait;
} Facts;

/* On the host's wall clock, or 0 if that is unknown. */
static inline usec_t facts_booted_at(const Facts *facts) {
    return facts->wall > facts->now ? facts->wall - facts->now : 0;
}
