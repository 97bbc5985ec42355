/* The agent's loop: decide on a copy of the record, save the copy, and only then act or report. So whatever
 * kills the agent, the record on disk announces everything that may have happened.
 *
 * All effects go through StepOps and the table of jobs, so the daemon and the tests run this same loop. */
#pragma once

#include "agent/core/jobs.h"

/* Decisions on one snapshot of the host stop changing the record long before this. The limit lets an agent
 * with a bug still report, and receive a corrected spec. */
#define STEP_DECISIONS_MAX 16

/* None of these may call agent_step(). Each gets AgentLoop.userdata. */
typedef struct StepOps {
    /* Fills in all facts but the host and the jobs' results. It is called before each decision. */
    void (*observe)(void *userdata, Facts *facts);

    /* It is called until it succeeds. */
    int (*load)(void *userdata, Record *ret, Error *err);

    /* Stores the record that the decision has made and, if that succeeds, logs the decision's events. */
    int (*save)(void *userdata, const Record *record, const Decision *decision, Error *err);

    /* The actions. Each must lead to another step, with a snapshot of the host from after the action. */
    void (*start_attempt)(void *userdata, const Progress *progress, const Task *task, const Action *action);
    void (*start_check)(void *userdata, const Check *check, const Action *action);
    void (*reboot)(void *userdata, const Progress *progress, const Task *task);

    void (*stop_unit)(void *userdata, const char *name);
    void (*pause_unit)(void *userdata, const char *name);
    void (*forget_unit)(void *userdata, const char *name); /* It may remove the unit from the snapshot. */

    /* Offers the report for the assignment that `observe` gave. The flags are those of ReportOffer. */
    void (*report)(void *userdata, const Report *report, bool urgent, bool alive);

    /* Ends a step that has no action. It must arrange the next step for `decision->wake_at`. The record is
     * NULL if it cannot be read, and the jobs' results in the facts are no longer valid. */
    void (*wait)(void *userdata, const Record *record, const Facts *facts, const Decision *decision);
} StepOps;

/* The owner sets `ops`, `userdata` and the first two members of `jobs`, and zeroes the rest. */
typedef struct AgentLoop {
    const StepOps *ops;
    void *userdata;
    Jobs jobs;

    Record record; /* As it is on disk. */
    bool record_loaded;
} AgentLoop;

/* Cancels the jobs and forgets the record. The struct can then be used again. */
void agent_loop_done(AgentLoop *loop);

/* Decides on one snapshot of the host, until there is an action or the record stops changing. */
void agent_step(AgentLoop *loop, const Host *host);
