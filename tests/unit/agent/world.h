/* A host and a coordinator in a struct, to drive the agent's real loop through whole rollouts.
 *
 * Everything succeeds at once unless a test says otherwise. What the core does is written to a trace, such as
 * "drain a:apply a:config reboot a:post-interrupt uncordon". Between any two steps the record goes through
 * its stored form, as if the agent had been killed. */
#pragma once

#include "agent/core/step.h"
#include "tests/unit/test.h"

#define WORLD_RESOURCE "tuning"

typedef struct World {
    AgentLoop loop;
    Record record; /* On disk. A test may edit it. */
    Limits limits;
    Host host;
    Assignment assignment;
    Revision revision;
    LocalGrantList local;
    const char *machine_id;
    char boot_id[16];
    unsigned boots;
    usec_t now;
    const char *tag;        /* The digest that every tag stands for. */
    const char *unresolved; /* Why no tag can be resolved, or NULL. */
    bool artifacts;         /* Packages are OCI artifacts. */
    Stepless stepless;      /* Of every image. */
    CheckVerdict verdict;   /* Of every check that runs by itself. The trace shows one as "a:check". */
    bool apply_cures;       /* `apply` makes the checks pass. */
    bool skips;             /* Stages find the flags of their steps. */

    /* The ways in which a test makes things go wrong. Stages are named as in the trace. */
    const char *held;    /* Stays running. */
    const char *failing; /* Exits with 143. */
    bool refutes;        /* That failure is a check's "no". */
    const char *unstartable;
    const char *bad_image; /* A package, whose image is in `bad_image_state`. */
    InputState bad_image_state;
    Reason bad_image_reason;
    const char *bad_package;   /* One whose image can be pulled, and is not valid. */
    const char *missing_value; /* A package, whose Secret does not exist. */
    bool values_unsent;
    Fitness fitness;           /* What a look at the host finds. */
    const char *refusal;       /* logind's. */
    bool slow_shutdown;        /* A reboot stays under way until world_boot(). */
    const char *unknown_field; /* In the assignment. */
    bool pods_stay;
    Blocker blocker;      /* Of those pods, if it has a reason. */
    unsigned gpus_in_use; /* By them. */
    bool api_down;
    bool disk_full;
    bool record_unreadable;            /* It matters only after agent_loop_done(). */
    const OwnNode *node;               /* What the watch shows besides the next members, or NULL. */
    const EvictionList *eviction_list; /* What the drain has found, or NULL. */
    const char *gpus;                  /* In `allocatable`, or NULL. */
    const char *kubelet_boot_id;       /* If it is not the present one. */
    bool quarantined;
    bool accepted;
    bool watch_lags; /* It shows neither of those two. */
    Survey survey;

    OwnNode shown;
    OwnNode before_cordon;
    bool cordoned;
    bool alive;        /* As offered with the last report. */
    bool resumed;      /* The last interrupt passed over the commands that an earlier one had finished. */
    Decision decision; /* The wait, the wake-up time and some needs of the last step. */
    unsigned changes;  /* Of the record and of the report. */
    unsigned reports;
    StringList trace;
    StringList images; /* The digests that stages have run from, without repeats in a row. */
    void (*on_event)(const Event *event, const char *boot_id); /* May be NULL. */
} World;

/* It lives until the test ends. */
World *world_new(void);

/* Offers a grant for the spec, which is JSON as test_json() takes it, and runs. */
void world_grant(World *world, const char *spec);
void world_offer(World *world, GrantMode mode);
void world_deselect(World *world); /* Renews the grant, for a node that is no longer selected. */
Request *world_request(World *world, RequestType type);

/* Decides and acts until only time, or the test, can bring a change. */
void world_run(World *world);

/* The same, with the clock moving from each wake-up to the next for up to `duration`. */
void world_run_for(World *world, usec_t duration);

/* Ends the held stage, and holds no more. */
void world_end_held(World *world, Outcome outcome);
StageUnit *world_held_unit(World *world);

/* The host comes up with a new boot ID. What was running is simply gone. */
void world_boot(World *world);

const ResourceReport *world_report(const World *world);
const Entry *world_entry(const World *world, const char *package);

/* Returns the trace since it was last taken. */
const char *world_take_trace(World *world);

#define assert_trace(world, expected) ck_assert_str_eq(world_take_trace(world), (expected))
#define assert_waits(world, expected) ck_assert_pstr_eq((world)->decision.wait.reason, reason_name(expected))

#define assert_complete(world)                                                                \
    ck_assert_msg((world)->assignment.status.finished && !world_report(world)->holds_place && \
                      !(world)->cordoned,                                                     \
                  "not complete: %s", strempty((world)->decision.wait.message))

/* Asserts that the node has failed for this reason and keeps its place, and returns the failure. */
const Failure *world_assert_failed(const World *world, Reason reason);
