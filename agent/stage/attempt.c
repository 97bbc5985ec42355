#include <fcntl.h>
#include <libgen.h>
#include <limits.h>

#include "agent/package/script.h"
#include "agent/stage/attempt.h"
#include "agent/stage/environment.h"
#include "agent/stage/system.h"
#include "agent/stage/transcript.h"
#include "common/daemon/journal.h"

#define RESERVE_SIZE ((off_t) 64 * 1024)

/* One command, while it runs. */
typedef struct Running {
    Attempt *attempt;
    const AttemptCommand *command;
    Transcript transcript;
} Running;

static void write_entry(const Attempt *attempt, int priority, const char *step, const char *message) {
    const Job *job = attempt->job;
    _cleanup_free_ char *number = xasprintf("%u", job->attempt);

    journal_write(priority,
                  LOG_FIELDS({ "SYSLOG_IDENTIFIER", "nodewright-stage" },
                             { "NODEWRIGHT_NAME", job->identity.resource },
                             { "NODEWRIGHT_PACKAGE", job->identity.package },
                             { "NODEWRIGHT_STAGE", stage_to_string(job->stage) },
                             { "NODEWRIGHT_ATTEMPT", number }, { "NODEWRIGHT_STEP", step }),
                  message);
}

void attempt_say(const Attempt *attempt, int priority, const char *step, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *text = xvasprintf(format, arguments);
    va_end(arguments);

    _cleanup_free_ char *message = string_printable(text, strlen(text));
    write_entry(attempt, priority, step, message);
}

StringMap attempt_environment(const Attempt *attempt) {
    char hostname[HOST_NAME_MAX + 1] = {};

    (void) gethostname(hostname, HOST_NAME_MAX + 1);
    return environment_of_job(attempt->job, hostname);
}

int attempt_open_log(const Attempt *attempt, const char *stem, LogFile *ret, Error *err) {
    if (!environment_switch(attempt->job, "SKYHOOK_AGENT_WRITE_LOGS", true))
        return 0;
    return log_file_open(attempt->logs, stem, ret, err);
}

static char *printable(const char *s) {
    return s ? string_printable(s, strlen(s)) : NULL;
}

/* `name` and `output` may be NULL. */
static JobResult result_new(const Attempt *attempt, Outcome outcome, const char *name,
                            const StringList *output) {
    JobResult result = { outcome, .mode = xstrdup(attempt->mode), .step = printable(name), .exit_code = -1 };

    if (output)
        codec_copy(&codec_string_list, &result.output, output);
    return result;
}

static int write_progress(const Attempt *attempt, const char *name, const StringList *output, Error *err) {
    _cleanup_(job_result_done) JobResult result = result_new(attempt, OUTCOME_RUNNING, name, output);

    return job_result_write(attempt->job->result_path, &result, err);
}

/* The first verdict stands, but for a shutdown, which voids the whole attempt. */
static void conclude(Attempt *attempt, Outcome outcome, const char *name, int exit_code, const char *message,
                     const StringList *output) {
    if (message)
        attempt_say(attempt, outcome == OUTCOME_FAILED ? LOG_ERR : LOG_NOTICE, name, "%s", message);
    if (!attempt_goes_on(attempt) && outcome != OUTCOME_CUT_SHORT)
        return;

    job_result_done(&attempt->result);
    attempt->result = result_new(attempt, outcome, name, output);
    attempt->result.exit_code = exit_code;
    attempt->result.message = printable(message);
}

/* Without it, a step that fills the disk would leave no room to say so. */
static int reserve_space(const char *result_path) {
    _cleanup_free_ char *copy = xstrdup(result_path);

    int fd = open(dirname(copy), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (fd >= 0)
        (void) posix_fallocate(fd, 0, RESERVE_SIZE);
    return fd;
}

int attempt_begin(Attempt *attempt, const Job *job, Error *err) {
    *attempt = (Attempt){
        .job = job,
        .state = job_state_path(&job->identity),
        .logs = job_logs_path(&job->identity),
        .copy = job_copy_path(&job->identity),
        .result.exit_code = -1,
        .reserve_fd = -1,
    };

    int r = write_progress(attempt, NULL, NULL, err);
    if (r >= 0)
        attempt->reserve_fd = reserve_space(job->result_path);
    return r;
}

void attempt_done(Attempt *attempt) {
    free(attempt->state);
    free(attempt->logs);
    free(attempt->copy);
    job_result_done(&attempt->result);
    closep(&attempt->reserve_fd);
}

int attempt_finish(Attempt *attempt, const char *failure, Error *err) {
    /* A shutdown takes filesystems away, which is no fault of the package. */
    if (failure)
        conclude(attempt, system_is_shutting_down() ? OUTCOME_CUT_SHORT : OUTCOME_FAILED, NULL, -1, failure,
                 NULL);
    else if (attempt_goes_on(attempt))
        attempt->result.outcome = OUTCOME_SUCCEEDED;

    closep(&attempt->reserve_fd);
    attempt->reserve_fd = -1;
    return job_result_write(attempt->job->result_path, &attempt->result, err);
}

bool attempt_may_start(Attempt *attempt) {
    if (!attempt->halted && process_stop_requested()) {
        conclude(attempt, OUTCOME_STOPPED, NULL, -1, "asked to stop, with steps left to run", NULL);
        attempt->halted = true;
    }
    return !attempt->halted;
}

static char *describe(const Attempt *attempt, const AttemptCommand *command, const char *what) {
    if (command->step)
        return xasprintf("step %s of %s %s", command->name, attempt->mode, what);
    return xasprintf("\"%s\" %s", command->name, what);
}

void attempt_refuse(Attempt *attempt, const AttemptCommand *command, const char *why) {
    _cleanup_free_ char *message = describe(attempt, command, why);

    conclude(attempt, OUTCOME_FAILED, command->name, -1, message, NULL);
}

static void on_line(const char *line, void *userdata) {
    const Running *running = userdata;

    write_entry(running->attempt, LOG_INFO, running->command->name, line);
}

static void on_output(const char *data, size_t size, void *userdata) {
    Running *running = userdata;

    log_file_write(running->command->log, data, size);
    transcript_feed(&running->transcript, data, size);
}

/* If the command outlasts its grace we are killed with it. Its output so far then shows where it hung. */
static void on_stop(void *userdata) {
    const Running *running = userdata;

    (void) write_progress(running->attempt, running->command->name, &running->transcript.tail, NULL);
}

static bool code_is_success(const AttemptCommand *command, int code) {
    if (!command->step)
        return code == 0;

    LIST_FOREACH(allowed, command->step->return_codes)
        if (*allowed == code)
            return true;
    return false;
}

/* Says how a command failed, or returns NULL if it did not. */
static char *judge(const AttemptCommand *command, const ProcessEnd *end) {
    Error err;

    if (end->signal)
        return xasprintf("was killed by signal %d (%s), exit code %d", end->signal, strsignal(end->signal),
                         end->code);
    if (!code_is_success(command, end->code))
        return xasprintf("exited with %d%s", end->code,
                         end->code ? "" : ", which is not among its returncodes");
    if (end->output_held)
        return xasprintf("exited with %d, but left a background process holding its output; redirect that "
                         "process's stdout and stderr",
                         end->code);
    if (log_file_check(command->log, &err) < 0)
        return xasprintf("exited with %d, but its output could not be saved: %s", end->code, err.message);
    return NULL;
}

/* Adds what the script itself gives away. `r` is the error of starting it, or 0. */
static void diagnose(const Attempt *attempt, const PackageStep *step, int r, char **why) {
    Script script;

    if (script_read(attempt->copy, step->path, &script, NULL) < 0)
        return;

    if (script.fault)
        string_append(why, "; it %s", script.fault);
    else if (r == -ENOENT && script.interpreter[0])
        string_take(why, xasprintf("could not be started: its interpreter %s is not installed on this host",
                                   script.interpreter));
    else if (r == -EACCES)
        string_append(why, "; is %s mounted noexec?", attempt->job->identity.copy_root);
    else if (script.doubt)
        string_append(why, "; it %s", script.doubt);
}

int attempt_run(Attempt *attempt, const AttemptCommand *command, Error *err) {
    Running running = { attempt, command };
    ProcessEnd end = { .code = -1 };
    Error why_not;

    int r = write_progress(attempt, command->name, NULL, err);
    if (r < 0)
        return r;

    attempt_say(attempt, LOG_INFO, command->name, "Running %s (%s).", command->name, attempt->mode);
    transcript_init(&running.transcript, &attempt->job->secrets, on_line, &running);
    r = process_run(&(Process){ command->path, command->argv, command->env, attempt->copy,
                                system_runtime_limits(), on_output, on_stop, &running },
                    &end, &why_not);
    transcript_flush(&running.transcript);

    _cleanup_free_ char *why = r < 0 ? xstrdup(why_not.message) : judge(command, &end);
    if (why && command->step)
        diagnose(attempt, command->step, r, &why);

    if (system_is_shutting_down()) {
        string_set(&why, "was cut short by a shutdown");
        attempt->halted = true;
    }
    if (why) {
        _cleanup_free_ char *message = describe(attempt, command, why);

        conclude(attempt, attempt->halted ? OUTCOME_CUT_SHORT : OUTCOME_FAILED, command->name, end.code,
                 message, &running.transcript.tail);
    }

    transcript_done(&running.transcript);
    return !why;
}
