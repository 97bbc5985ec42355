/* The slow work that decisions ask for in `Needs`. A job runs for as long as it is asked for. Then it is
 * cancelled and its result is dropped, so that a later decision never sees an old result.
 *
 * This file only tracks which jobs run. The work is behind a table, which agent/jobs provides. */
#pragma once

#include "agent/core/decide.h"
#include "agent/core/subject.h"

typedef enum JobType {
    JOB_IMAGE, /* One for each package, like the next. */
    JOB_ENV,
    JOB_FITNESS,
    JOB_CORDON,
    JOB_DRAIN,
    JOB_REVISION,
    JOB_SURVEY,
    JOB_UNCORDON,
    JOB_PREFETCH,
    JOB_PRUNE,
    _JOB_TYPE_MAX,
} JobType;

/* An environment that is older than this at the end of a drain is read again. */
#define JOB_ENV_AGE_MAX_USEC (30 * USEC_PER_SEC)

/* A job must copy what it needs later, because the next decision replaces the record. */
typedef struct JobRequest {
    const Record *record;
    const Needs *needs;
    const char *package; /* NULL unless the job is for one package. */
} JobRequest;

/* A job's result so far. The job owns what this points to. */
typedef struct JobState {
    Input input;              /* JOB_IMAGE and JOB_ENV */
    Fitness fitness;          /* JOB_FITNESS */
    const OwnNode *node;      /* JOB_CORDON */
    DrainFacts drain;         /* JOB_DRAIN, without `need`, `resource` and `cordon_breaks`. */
    const Revision *revision; /* JOB_REVISION */
    Survey survey;            /* JOB_SURVEY */
    bool refused;             /* JOB_UNCORDON */
    bool done;                /* JOB_UNCORDON and JOB_PRUNE */
    Wait wait;                /* JOB_CORDON, JOB_REVISION and JOB_UNCORDON */
} JobState;

/* A job retries its own failures, and asks for a new decision whenever its result changes. */
typedef struct JobOps {
    void *(*start)(void *context, const JobRequest *request);
    void (*cancel)(void *job); /* Also frees it. */
    JobState (*result)(const void *job);

    /* Optional. It is called after each later decision that still asks for the job. */
    void (*update)(void *job, const JobRequest *request);
} JobOps;

/* A job without a row is never started. */
typedef const JobOps *JobTable[_JOB_TYPE_MAX];

typedef struct RunningJob {
    JobType type;
    char *package;
    char *digest; /* JOB_IMAGE: the one that it was started for, or NULL if it resolves the tag. */
    void *job;
    usec_t ready_at; /* When its input was first seen ready, or 0. */
} RunningJob;

/* The owner sets the first two members, and zeroes the rest. */
typedef struct Jobs {
    const JobTable *table;
    void *context; /* For JobOps.start. */

    LIST(RunningJob) running;

    /* What the jobs were started for. A result counts only while the record still matches. */
    char *grant_key;
    char *cordon_key;
    int64_t check_number;
    DrainNeed drain_need;
    char *drain_resource;
    unsigned drain_cordon_breaks;

    bool drain_cleared;
    bool prune_due;
} Jobs;

/* Cancels every job. The struct can then be used again. */
void jobs_done(Jobs *jobs);

/* Adds the jobs' results to the facts, which borrow them until the next call of any function here. The caller
 * frees facts->inputs.items. */
void jobs_collect(Jobs *jobs, const Record *record, Facts *facts);

/* Starts and cancels jobs to match `needs`, which must have been decided with `record`. */
void jobs_update(Jobs *jobs, const Record *record, const Needs *needs);

/* Drops the results that an action for this package has used, so that the next action gets new ones. */
void jobs_consume(Jobs *jobs, const char *package);

/* Starts JOB_PRUNE if `prune_due` is set and no other job is in its way. It then runs to its end. */
void jobs_prune_if_due(Jobs *jobs, const Record *record);

/* Returns what JobOps.start returned, or NULL if no such job runs. */
void *jobs_find(const Jobs *jobs, JobType type, const char *package);
