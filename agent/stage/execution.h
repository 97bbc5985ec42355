/* Runs one job. This is what steps and interrupts have in common: it starts commands, judges how they ended,
 * and keeps the result file up to date.
 *
 * A function returns an error only for a problem other than a command's own failure, such as a full disk. In
 * both cases the attempt is over once execution_goes_on() returns false. */
#pragma once

#include "agent/package/config.h"
#include "agent/stage/job.h"
#include "agent/stage/logfile.h"

typedef struct Execution {
    const Job *job;
    char *state, *logs, *copy;
    usec_t start;     /* Monotonic. */
    const char *mode; /* The current one, or NULL while staging. */
    JobResult result; /* OUTCOME_RUNNING until something decides otherwise. */
    bool halted;      /* No command may start, not even a further check. */
    bool skipped;     /* As in JobResult. */
    int reserve_fd;   /* Holds disk space for the final result. */
} Execution;

typedef struct ExecutionCommand {
    const char *name;        /* A step's path, or an interrupt's command line. */
    const PackageStep *step; /* NULL for an interrupt's, which succeeds with 0. */
    const char *path;
    const StringList *argv;
    const StringMap *env;
    LogFile *log;
} ExecutionCommand;

/* Writes the first result. *execution needs execution_done() even after a failure. */
int execution_begin(Execution *execution, const Job *job, Error *err);
void execution_done(Execution *execution);

/* Writes the final result. `failure` is the message of an error that ended the attempt, or NULL. */
int execution_finish(Execution *execution, const char *failure, Error *err);

static inline bool execution_goes_on(const Execution *execution) {
    return execution->result.outcome == OUTCOME_RUNNING;
}

/* Ask before each command. If a stop has been requested, this halts the attempt. */
bool execution_may_start(Execution *execution);

/* Returns 1 if the command succeeded, and 0 if it failed or was cut short. */
int execution_run(Execution *execution, const ExecutionCommand *command, Error *err);

/* Fails a step that cannot be started. `why` has no subject: "has no #! line". */
void execution_refuse(Execution *execution, const ExecutionCommand *command, const char *why);

/* Ends a job of checks for a reason other than a step. With OUTCOME_FAILED, the host is not as it should be.
 */
void execution_rule(Execution *execution, Outcome outcome, const char *message);

/* Leaves *ret as it is if the package has turned log files off, or the job is one of checks. */
int execution_open_log(const Execution *execution, const char *stem, LogFile *ret, Error *err);

/* Writes to the journal, with the attempt's fields. `step` may be NULL. */
void execution_log(const Execution *execution, int priority, const char *id, const char *step,
                   const char *format, ...) _printf_(5, 6);

/* The job's environment, with the host name as it is now. */
StringMap execution_environment(const Execution *execution);
