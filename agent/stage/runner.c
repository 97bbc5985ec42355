#include <sys/stat.h>

#include "agent/message-ids.h"
#include "agent/stage/environment.h"
#include "agent/stage/marker.h"
#include "agent/stage/runner.h"
#include "agent/stage/steps.h"
#include "agent/stage/system.h"
#include "common/util/file.h"

static size_t interrupt_count_commands(const Interrupt *interrupt) {
    if (interrupt->type == INTERRUPT_SERVICE)
        return 1 + interrupt->services.n;
    return interrupt->type == INTERRUPT_RESTART_ALL_SERVICES;
}

static char *find_program(const char *name) {
    _cleanup_free_ char *folders = xstrdup(STEP_SEARCH_PATH);

    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        _cleanup_free_ char *path = xasprintf("%s/%s", folder, name);

        if (access(path, X_OK) == 0)
            return TAKE_PTR(path);
    }
    return NULL;
}

/* Only Debian's family has a service named procps. Under systemd it is another name for systemd-sysctl. */
static StringList sysctl_command(void) {
    _cleanup_free_ char *service = find_program("service");
    bool debian = service && access("/etc/init.d/procps", F_OK) == 0;
    StringList argv = {};

    string_list_add(&argv, debian ? "service" : "systemctl");
    string_list_add(&argv, debian ? "procps" : "restart");
    string_list_add(&argv, debian ? "force-reload" : "systemd-sysctl.service");
    return argv;
}

static StringList interrupt_command(const Interrupt *interrupt, size_t number) {
    StringList argv = {};

    if (interrupt->type == INTERRUPT_RESTART_ALL_SERVICES)
        return sysctl_command();

    string_list_add(&argv, "systemctl");
    string_list_add(&argv, number == 0 ? "daemon-reload" : "restart");
    if (number > 0) {
        const char *service = interrupt->services.items[number - 1];

        if (*service == '-')
            string_list_add(&argv, "--");
        string_list_add(&argv, service);
    }
    return argv;
}

static int run_interrupt_command(Execution *execution, size_t number, LogFile *log, Error *err) {
    const Job *job = execution->job;
    _cleanup_(string_list_done) StringList argv = interrupt_command(&job->interrupt, number);
    _cleanup_(string_map_done) StringMap env = execution_environment(execution);
    _cleanup_free_ char *name = string_list_join(&argv, " "), *path = find_program(argv.items[0]);
    const ExecutionCommand command = { name, NULL, path, &argv, &env, log };

    if (marker_exists(&job->identity, job->interrupt.type, number)) {
        execution_log(execution, LOG_INFO, MESSAGE_STEP_SKIPPED, name, "Skipping %s (%s): it has run before.",
                      name, execution->mode);
        return 0;
    }
    if (!path) {
        execution_refuse(execution, &command,
                         "could not be started: the program is not installed on this host");
        return 0;
    }

    int r = execution_may_start(execution) ? execution_run(execution, &command, err) : 0;
    if (r <= 0)
        return r;

    r = system_sync(err);
    return r < 0 ? r : marker_write(&job->identity, job->interrupt.type, number, err);
}

static int run_interrupt(Execution *execution, Error *err) {
    const JobIdentity *identity = &execution->job->identity;
    const Interrupt *interrupt = &execution->job->interrupt;
    _cleanup_free_ char *stem = xasprintf("%s/%s/interrupts/%s", identity->package, identity->version,
                                          marker_type_name(interrupt->type));
    _cleanup_(log_file_done) LogFile log = {};

    execution->mode = stage_to_string(execution->job->stage);
    if (interrupt->type == INTERRUPT_REBOOT)
        return error_set(err, -EINVAL, "a reboot is for the agent to ask for, not the stage runner");

    /* After an edit of the resource the copy has a new name, and no stage has created it yet. */
    int r = directory_make(execution->copy, 0755, err);
    if (r >= 0 && !execution->job->resume)
        r = marker_clear(identity, interrupt->type, err);
    if (r >= 0)
        r = execution_open_log(execution, stem, &log, err);
    if (r >= 0 && interrupt_count_commands(interrupt) == 0)
        r = marker_write(identity, interrupt->type, 0, err);

    if (r < 0)
        return r;

    for (size_t i = 0; i < interrupt_count_commands(interrupt) && execution_goes_on(execution); i++) {
        r = run_interrupt_command(execution, i, &log, err);
        if (r < 0)
            return r;
    }
    return 0;
}

static int run_steps(Execution *execution, Error *err) {
    int r = system_allow_execution(execution->job->identity.copy_root, err);

    if (r < 0)
        return r;
    return execution->job->checks.n > 0 ? steps_check(execution, err) : steps_run(execution, err);
}

static int run_job(const Job *job) {
    _cleanup_(execution_done) Execution execution;
    Error err, failure;

    int r = execution_begin(&execution, job, &err);
    if (r >= 0) {
        r = stage_is_interrupt(job->stage) ? run_interrupt(&execution, &failure)
                                           : run_steps(&execution, &failure);
        r = execution_finish(&execution, r < 0 ? failure.message : NULL, &err);
    }
    if (r < 0)
        execution_log(&execution, LOG_ERR, MESSAGE_FILE_TROUBLE, NULL,
                      "The stage's result cannot be saved: %s", err.message);
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int stage_main(const char *job_path) {
    _cleanup_(job_done) Job job = {};
    Error err;

    process_hold_signals();
    (void) umask(022);

    if (job_read(job_path, &job, &err) < 0) {
        log_message(LOG_ERR, MESSAGE_FILE_TROUBLE, "Cannot read the job: %s", err.message);
        return EXIT_FAILURE;
    }
    (void) unlink(job_path);
    return run_job(&job);
}
