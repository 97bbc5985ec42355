#include <fcntl.h>
#include <libgen.h>
#include <limits.h>

#include "agent/host/cgroup.h"
#include "agent/message-ids.h"
#include "agent/package/script.h"
#include "agent/stage/environment.h"
#include "agent/stage/execution.h"
#include "agent/stage/system.h"
#include "agent/stage/transcript.h"
#include "common/daemon/journal.h"

#define RESERVE_SIZE ((off_t) 64 * 1024)

/* timeout(1), env(1) and the shells use the codes from here on for a command that timed out, could not be run
 * or was killed. */
#define EXIT_NO_ANSWER 124

/* One command, while it runs. */
typedef struct Running {
    Execution *execution;
    const ExecutionCommand *command;
    Transcript transcript;
} Running;

static void write_entry(const Execution *execution, int priority, const char *id, const char *step,
                        const char *message) {
    const Job *job = execution->job;
    _cleanup_free_ char *number = xasprintf("%u", job->attempt);

    journal_write(
        priority,
        LOG_FIELDS({ "SYSLOG_IDENTIFIER", "nodewright-stage" }, { "MESSAGE_ID", id },
                   { "NODEWRIGHT_NAME", job->identity.resource },
                   { "NODEWRIGHT_PACKAGE", job->identity.package },
                   { "NODEWRIGHT_STAGE", job->checks.n > 0 ? "check" : stage_to_string(job->stage) },
                   { "NODEWRIGHT_ATTEMPT", number }, { "NODEWRIGHT_STEP", step }),
        message);
}

void execution_log(const Execution *execution, int priority, const char *id, const char *step,
                   const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *text = xvasprintf(format, arguments);
    va_end(arguments);

    _cleanup_free_ char *message = string_printable(text, strlen(text));
    write_entry(execution, priority, id, step, message);
}

StringMap execution_environment(const Execution *execution) {
    char hostname[HOST_NAME_MAX + 1] = {};

    (void) gethostname(hostname, HOST_NAME_MAX + 1);
    return environment_of_job(execution->job, hostname);
}

int execution_open_log(const Execution *execution, const char *stem, LogFile *ret, Error *err) {
    /* Regular checks would push the logs of the stages out. */
    if (execution->job->checks.n > 0)
        return 0;
    if (!environment_switch(execution->job, "SKYHOOK_AGENT_WRITE_LOGS", true))
        return 0;
    return log_file_open(execution->logs, stem, ret, err);
}

static char *printable(const char *s) {
    return s ? string_printable(s, strlen(s)) : NULL;
}

static bool stage_ran_out_of_memory(void) {
    return cgroup_has_oom_kill(CGROUP_MOUNT, CGROUP_MEMBERSHIP);
}

/* `name` and `output` may be NULL. */
static JobResult result_new(const Execution *execution, Outcome outcome, const char *name,
                            const StringList *output) {
    JobResult result = { outcome, .mode = xstrdup(execution->mode), .step = printable(name), .exit_code = -1,
                         .out_of_memory = stage_ran_out_of_memory() };

    if (output)
        codec_copy(&codec_string_list, &result.output, output);
    return result;
}

static int write_progress(const Execution *execution, Outcome outcome, const char *name,
                          const StringList *output, Error *err) {
    _cleanup_(job_result_done) JobResult result = result_new(execution, outcome, name, output);

    return job_result_write(execution->job->result_path, &result, err);
}

/* Sets the attempt's outcome. The first one is kept, except that a shutdown overrides any other. */
static void conclude(Execution *execution, Outcome outcome, const char *name, int exit_code,
                     const char *message, const StringList *output) {
    if (outcome == OUTCOME_FAILED)
        execution_log(execution, LOG_ERR, MESSAGE_STEP_FAILED, name, "%s", message);
    else
        execution_log(execution, LOG_NOTICE, MESSAGE_STEP_ABANDONED, name, "%s", message);
    if (!execution_goes_on(execution) && outcome != OUTCOME_CUT_SHORT)
        return;

    job_result_done(&execution->result);
    execution->result = result_new(execution, outcome, name, output);
    execution->result.exit_code = exit_code;
    execution->result.message = printable(message);
}

/* Reserves room for the result, so that a step that fills the disk can still be reported. */
static int reserve_space(const char *result_path) {
    _cleanup_free_ char *copy = xstrdup(result_path);

    int fd = open(dirname(copy), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (fd >= 0)
        (void) posix_fallocate(fd, 0, RESERVE_SIZE);
    return fd;
}

int execution_begin(Execution *execution, const Job *job, Error *err) {
    *execution = (Execution){
        .job = job,
        .state = job_state_path(&job->identity),
        .logs = job_logs_path(&job->identity),
        .copy = job_copy_path(&job->identity),
        .start = clock_now(CLOCK_MONOTONIC),
        .result.exit_code = -1,
        .reserve_fd = -1,
    };

    int r = write_progress(execution, OUTCOME_RUNNING, NULL, NULL, err);
    if (r >= 0)
        execution->reserve_fd = reserve_space(job->result_path);
    return r;
}

void execution_done(Execution *execution) {
    free(execution->state);
    free(execution->logs);
    free(execution->copy);
    job_result_done(&execution->result);
    closep(&execution->reserve_fd);
}

int execution_finish(Execution *execution, const char *failure, Error *err) {
    /* A shutdown unmounts filesystems, so an error during one is not the package's failure. */
    if (failure)
        conclude(execution, system_is_shutting_down() ? OUTCOME_CUT_SHORT : OUTCOME_FAILED, NULL, -1, failure,
                 NULL);
    else if (execution_goes_on(execution))
        execution->result.outcome = OUTCOME_SUCCEEDED;
    execution->result.duration = clock_now(CLOCK_MONOTONIC) - execution->start;
    execution->result.skipped = execution->skipped;

    closep(&execution->reserve_fd);
    execution->reserve_fd = -1;
    return job_result_write(execution->job->result_path, &execution->result, err);
}

bool execution_may_start(Execution *execution) {
    if (!execution->halted && process_stop_requested()) {
        conclude(execution, system_is_shutting_down() ? OUTCOME_CUT_SHORT : OUTCOME_STOPPED, NULL, -1,
                 "asked to stop, with steps left to run", NULL);
        execution->halted = true;
    }
    return !execution->halted;
}

static char *describe(const Execution *execution, const ExecutionCommand *command, const char *what) {
    if (command->step)
        return xasprintf("step %s of %s %s", command->name, execution->mode, what);
    return xasprintf("\"%s\" %s", command->name, what);
}

void execution_refuse(Execution *execution, const ExecutionCommand *command, const char *why) {
    _cleanup_free_ char *message = describe(execution, command, why);

    conclude(execution, OUTCOME_FAILED, command->name, -1, message, NULL);
}

void execution_rule(Execution *execution, Outcome outcome, const char *message) {
    conclude(execution, outcome, NULL, -1, message, NULL);
    execution->result.refuted = outcome == OUTCOME_FAILED;
}

static void on_line(const char *line, void *userdata) {
    const Running *running = userdata;

    write_entry(running->execution, LOG_INFO, NULL, running->command->name, line);
}

static void on_output(const char *data, size_t size, void *userdata) {
    Running *running = userdata;

    log_file_write(running->command->log, data, size);
    transcript_feed(&running->transcript, data, size);
}

/* If the command outlasts its grace we are killed with it. Its output so far then shows where it hung.
 * A soft-reboot keeps the boot ID, so only this result would show that a shutdown was the cause. */
static void on_stop(void *userdata) {
    const Running *running = userdata;
    Outcome outcome = system_is_shutting_down() ? OUTCOME_CUT_SHORT : OUTCOME_RUNNING;

    (void) write_progress(running->execution, outcome, running->command->name, &running->transcript.tail,
                          NULL);
}

static bool code_is_success(const ExecutionCommand *command, int code) {
    if (!command->step)
        return code == 0;

    LIST_FOREACH(allowed, command->step->return_codes)
        if (*allowed == code)
            return true;
    return false;
}

/* Says how a command failed, or returns NULL if it did not. */
static char *judge(const ExecutionCommand *command, const ProcessEnd *end) {
    Error err;

    if (end->flooded)
        return xasprintf("was stopped after printing more than %u lines or %u MiB", PROCESS_QUIET_LINES_MAX,
                         PROCESS_QUIET_MIB_MAX);
    if (end->signal)
        return xasprintf("was killed by signal %d (%s), exit code %d", end->signal, strsignal(end->signal),
                         end->code);
    if (!code_is_success(command, end->code))
        return xasprintf("exited with %d%s", end->code,
                         end->code ? "" : ", which is not among its returncodes");
    if (stage_ran_out_of_memory())
        return xasprintf("exited with %d, but one of its processes was killed for lack of memory", end->code);
    if (end->output_held)
        return xasprintf("exited with %d, but left a background process holding its output; redirect that "
                         "process's stdout and stderr",
                         end->code);
    if (log_file_check(command->log, &err) < 0)
        return xasprintf("exited with %d, but its output could not be saved: %s", end->code, err.message);
    return NULL;
}

static bool check_has_said_no(const Execution *execution, const ExecutionCommand *command,
                              const ProcessEnd *end) {
    if (!command->step || !step_mode_is_check(step_mode_from_string(execution->mode)))
        return false;
    if (end->code < 0 || end->code >= EXIT_NO_ANSWER || code_is_success(command, end->code))
        return false;

    /* Whatever ends the unit may have ended the check's own commands first. */
    return !end->flooded && !execution->halted && !process_stop_requested() && !stage_ran_out_of_memory();
}

/* Adds any cause that the script's first lines show. `r` is the error of starting it, or 0. */
static void diagnose(const Execution *execution, const PackageStep *step, int r, char **why) {
    Script script;

    if (script_read(execution->copy, step->path, &script, NULL) < 0)
        return;

    if (script.fault)
        string_append(why, "; it %s", script.fault);
    else if (r == -ENOENT && script.interpreter[0])
        string_take(why, xasprintf("could not be started: its interpreter %s is not installed on this host",
                                   script.interpreter));
    else if (r == -EACCES)
        string_append(why, "; is %s mounted noexec?", execution->job->identity.copy_root);
    else if (script.doubt)
        string_append(why, "; it %s", script.doubt);
}

int execution_run(Execution *execution, const ExecutionCommand *command, Error *err) {
    Running running = { execution, command };
    ProcessEnd end = { .code = -1 };
    Error why_not;

    int r = write_progress(execution, OUTCOME_RUNNING, command->name, NULL, err);
    if (r < 0)
        return r;

    execution_log(execution, LOG_INFO, MESSAGE_STEP_STARTED, command->name, "Running %s (%s).", command->name,
                  execution->mode);
    transcript_init(&running.transcript, &execution->job->secrets, on_line, &running);
    const Process process = {
        .path = command->path,
        .argv = command->argv,
        .env = command->env,
        .directory = execution->copy,
        .limits = system_runtime_limits(execution->job->runtime_units),
        .must_be_quiet = execution->job->checks.n > 0,
        .on_output = on_output,
        .on_stop = on_stop,
        .userdata = &running,
    };
    r = process_run(&process, &end, &why_not);
    transcript_flush(&running.transcript);

    _cleanup_free_ char *why = r < 0 ? xstrdup(why_not.message) : judge(command, &end);
    if (why && command->step)
        diagnose(execution, command->step, r, &why);

    if (system_is_shutting_down()) {
        string_set(&why, "was cut short by a shutdown");
        execution->halted = true;
    }
    if (why) {
        _cleanup_free_ char *message = describe(execution, command, why);
        bool first = execution_goes_on(execution);

        conclude(execution, execution->halted ? OUTCOME_CUT_SHORT : OUTCOME_FAILED, command->name, end.code,
                 message, &running.transcript.tail);
        if (first)
            execution->result.refuted = check_has_said_no(execution, command, &end);
    }

    transcript_done(&running.transcript);
    return !why;
}
