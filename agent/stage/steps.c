#include <sys/stat.h>

#include "agent/message-ids.h"
#include "agent/package/modes.h"
#include "agent/stage/environment.h"
#include "agent/stage/flag.h"
#include "agent/stage/history.h"
#include "agent/stage/relabel.h"
#include "agent/stage/staging.h"
#include "agent/stage/steps.h"
#include "agent/stage/system.h"
#include "common/util/file.h"

/* One mode, while it runs. Each reads config.json again, since a step may have changed the copy. */
typedef struct ModeRun {
    Execution *execution;
    StepMode mode;
    PackageConfig config;
    char *previous_version; /* Only in upgrade and its check. */
} ModeRun;

static void mode_run_done(ModeRun *run) {
    package_config_done(&run->config);
    free(run->previous_version);
}

/* Writes a file in flags/ that is only for people to read, or with NULL removes it. */
static int write_note(const ModeRun *run, const char *name, const char *text, Error *err) {
    _cleanup_free_ char *folder = xasprintf("%s/flags", run->execution->state);
    _cleanup_free_ char *path = xasprintf("%s/%s", folder, name);

    _cleanup_close_ int lock = directory_lock(folder, err);
    if (lock < 0)
        return lock;
    return text ? file_write(path, text, strlen(text), 0600, err) : tree_remove(path, err);
}

static int fail_on_faults(const Findings *findings, Error *err) {
    _cleanup_free_ char *faults = string_list_join(&findings->faults, "; ");

    return findings->faults.n > 0 ? error_set(err, -EBADMSG, "%s", faults) : 0;
}

/* A new file gets its SELinux label from its folder or its creator, and a program with the wrong one runs in
 * the wrong domain. A file that was there keeps its label, which someone may have chosen. */
static int copy_root_dir(const Execution *execution, Error *err) {
    _cleanup_(string_list_done) StringList created = {};
    Error trouble;

    int r = staging_overlay_root(execution->copy, "/", &created, err);

    /* This is only a warning, because some filesystems have no labels, such as the EFI partition's. */
    if (relabel_files(&created, &trouble) < 0)
        execution_log(execution, LOG_WARNING, MESSAGE_FILE_TROUBLE, NULL,
                      "Cannot set the SELinux label of some files from root_dir: %s", trouble.message);
    return r;
}

static int prepare(ModeRun *run, Error *err) {
    const Execution *execution = run->execution;
    _cleanup_(findings_done) Findings findings = {};

    package_config_load(execution->copy, &run->config, &findings);
    int r = fail_on_faults(&findings, err);

    if (r >= 0 && step_mode_work(run->mode) != MODE_UNINSTALL) {
        r = copy_root_dir(execution, err);
        if (r < 0)
            return r;

        package_config_expect_files(&run->config, execution->copy, &(StringMap){}, &findings);
        r = fail_on_faults(&findings, err);
    }
    if (r >= 0 && step_mode_work(run->mode) == MODE_UPGRADE)
        r = history_current_version(execution->state, run->config.name, &run->previous_version, err);
    return r < 0 ? r : write_note(run, "START", "", err);
}

static int make_executable(const char *path, Error *err) {
    struct stat status;

    if (stat(path, &status) < 0 || chmod(path, (status.st_mode & ALLPERMS) | 0111) < 0)
        return error_errno(err, "could not be made executable");
    return 0;
}

/* Returns 1 if the step succeeded. */
static int run_step(const ModeRun *run, const PackageStep *step, Error *err) {
    Execution *execution = run->execution;
    const UpgradeVersions versions = { run->previous_version, run->config.version };
    const UpgradeVersions *upgrade = run->previous_version ? &versions : NULL;
    _cleanup_free_ char *path = xasprintf("%s/skyhook_dir/%s", execution->copy, step->path);
    _cleanup_free_ char *stem = xasprintf("%s/%s/%s", run->config.name, run->config.version, step->path);
    _cleanup_(string_map_done) StringMap env = execution_environment(execution);
    _cleanup_(string_list_done) StringList argv = {};
    _cleanup_(log_file_done) LogFile log = {};
    const ExecutionCommand command = { step->path, step, path, &argv, &env, &log };
    Error why;

    string_list_add(&argv, path);
    if (environment_expand_arguments(&env, step, upgrade, &argv, &why) < 0 ||
        make_executable(path, &why) < 0) {
        execution_refuse(execution, &command, why.message);
        execution->halted = true;
        return 0;
    }
    environment_add_step(&env, step, execution->copy, upgrade);

    int r = execution_open_log(execution, stem, &log, err);
    return r < 0 ? r : execution_run(execution, &command, err);
}

static bool step_is_done(const ModeRun *run, const PackageStep *step) {
    /* In the other modes a step always runs, whatever its flag says. */
    if (run->mode != MODE_APPLY && run->mode != MODE_POST_INTERRUPT)
        return false;
    if (step->always_runs)
        return false;
    if (environment_switch(run->execution->job, "OVERLAY_ALWAYS_RUN_STEP", false))
        return false;
    return flag_exists(run->execution->state, &run->config, step, run->execution->job->pass);
}

static int run_work(const ModeRun *run, Error *err) {
    Execution *execution = run->execution;

    LIST_FOREACH(step, run->config.modes[run->mode]) {
        if (step_is_done(run, step)) {
            execution_log(execution, LOG_INFO, MESSAGE_STEP_SKIPPED, step->path,
                          "Skipping %s (%s): it has run before.", step->path, execution->mode);
            execution->skipped = true;
            continue;
        }

        int r = execution_may_start(execution) ? run_step(run, step, err) : 0;
        if (r <= 0)
            return r;

        r = system_sync(err);
        if (r >= 0)
            r = flag_write(execution->state, &run->config, step, execution->job->pass, err);
        if (r < 0)
            return r;
    }
    return 0;
}

static int run_checks(const ModeRun *run, Error *err) {
    _cleanup_free_ char *all_checked = xasprintf("%s_ALL_CHECKED", run->execution->mode), *results = NULL;

    if (run->config.modes[run->mode].n == 0)
        return 0;

    int r = write_note(run, all_checked, NULL, err);
    if (r < 0)
        return r;

    LIST_FOREACH(step, run->config.modes[run->mode]) {
        r = execution_may_start(run->execution) ? run_step(run, step, err) : 0;
        if (r < 0 || run->execution->halted)
            return r;

        /* In upstream's format, "True" means that the check failed. */
        string_append(&results, "%s%s %s", results ? "\n" : "", step->path, r > 0 ? "False" : "True");
    }

    r = write_note(run, "check_results", results, err);
    return r < 0 || !execution_goes_on(run->execution) ? r : write_note(run, all_checked, "", err);
}

static int record_success(const ModeRun *run, Error *err) {
    const char *state = run->execution->state;

    /* The flags are removed before the sync, so that none comes back after a power cut and skips the next
     * install. */
    int r = run->mode == MODE_UNINSTALL_CHECK ? flag_remove_all(state, &run->config, err) : 0;
    if (r >= 0)
        r = system_sync(err);
    if (r < 0)
        return r;

    if (run->mode == MODE_APPLY_CHECK || run->mode == MODE_UPGRADE_CHECK)
        return history_record(state, run->config.name, run->config.version, err);
    if (run->mode == MODE_UNINSTALL_CHECK)
        return history_record(state, run->config.name, HISTORY_UNINSTALLED, err);
    return 0;
}

static int run_mode(Execution *execution, StepMode mode, Error *err) {
    _cleanup_(mode_run_done) ModeRun run = { execution, mode };

    execution->mode = step_mode_to_string(mode);
    int r = prepare(&run, err);
    if (r >= 0)
        r = step_mode_is_check(mode) ? run_checks(&run, err) : run_work(&run, err);
    bool passed = r >= 0 && execution_goes_on(execution);
    if (passed && step_mode_is_check(mode))
        r = record_success(&run, err);
    return r < 0 ? error_prefix(err, r, "%s", execution->mode) : 0;
}

int steps_run(Execution *execution, Error *err) {
    if (execution->job->stage == STAGE_NONE)
        return error_set(err, -EINVAL, "the job names no stage");

    StepMode mode = stage_work_mode(execution->job->stage);
    int r = staging_fill_copy(execution->job, err);
    if (r < 0)
        return error_prefix(err, r, "staging the package");

    r = run_mode(execution, mode, err);
    return r < 0 || !execution_goes_on(execution) ? r : run_mode(execution, step_mode_check(mode), err);
}

/* Stops at the first check that does not pass. */
static int run_checks_alone(ModeRun *run, Stage stage, Error *err) {
    Execution *execution = run->execution;

    run->mode = step_mode_check(stage_work_mode(stage));
    execution->mode = step_mode_to_string(run->mode);
    string_set(&run->previous_version, NULL);
    int r = stage == STAGE_UPGRADE
                ? history_current_version(execution->state, run->config.name, &run->previous_version, err)
                : 0;
    if (r < 0)
        return r;

    LIST_FOREACH(step, run->config.modes[run->mode]) {
        r = execution_may_start(execution) ? run_step(run, step, err) : 0;
        if (r <= 0)
            return r;
    }
    return 0;
}

int steps_check(Execution *execution, Error *err) {
    const Job *job = execution->job;
    const Package *package = revision_find(&job->revision, job->identity.package);
    _cleanup_(mode_run_done) ModeRun run = { execution };
    _cleanup_(findings_done) Findings findings = {};

    if (!package)
        return error_set(err, -EINVAL, "the job's revision lacks its package");

    int r = job->keep_copy && staging_copy_is_filled(execution->copy) ? 0 : staging_fill_copy(job, err);
    if (r < 0)
        return error_prefix(err, r, "staging the package");

    package_config_load(execution->copy, &run.config, &findings);
    r = fail_on_faults(&findings, err);
    if (r < 0)
        return r;

    _cleanup_free_ char *missing =
        modes_find_missing_check(&run.config, &package->config_map, &job->checks, job->before_work);
    if (missing) {
        execution_rule(execution, OUTCOME_NO_CHECK, missing);
        return 0;
    }

    /* The stages would write such a file, and no check has seen the host with it. */
    r = job->before_work ? staging_compare_root(execution->copy, "/", err) : 0;
    if (r == -ESTALE) {
        execution_rule(execution, OUTCOME_FAILED, err->message);
        return 0;
    }

    for (size_t i = 0; i < job->checks.n && r >= 0 && execution_goes_on(execution); i++)
        r = run_checks_alone(&run, job->checks.items[i], err);
    return r;
}
