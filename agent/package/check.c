#include <sys/stat.h>

#include "agent/package/check.h"
#include "agent/package/config.h"
#include "agent/package/script.h"

/* A step with the file that it runs. Steps may reach one file by several paths and links. */
typedef struct Call {
    const PackageStep *step;
    StepMode mode;
    char *file;    /* NULL if it is missing, which is a fault already. */
    char *partner; /* The file that checks it by convention, if there is one. */
    bool claimed;  /* Of a check: it belongs to a step of its work mode. */
} Call;

typedef LIST(Call) CallList;

static void call_list_done(CallList *calls) {
    LIST_FOREACH(call, *calls) {
        free(call->file);
        free(call->partner);
    }
    free(calls->items);
}

/* By convention, x.sh is checked by x_check.sh. */
static char *partner_path(const char *path) {
    const char *dot = strrchr(path, '.');

    if (!dot || strchr(dot, '/'))
        dot = path + strlen(path);
    return xasprintf("%.*s_check%s", (int) (dot - path), path, dot);
}

static char *step_file_resolve(const char *tree, const char *path) {
    _cleanup_free_ char *full = xasprintf("%s/skyhook_dir/%s", tree, path);

    return realpath(full, NULL);
}

static CallList calls_list(const char *tree, const PackageConfig *config) {
    CallList calls = {};

    for (StepMode mode = 0; mode < MODE_INTERRUPT; mode++)
        LIST_FOREACH(step, config->modes[mode]) {
            Call *call = LIST_ADD(&calls);

            *call = (Call){ step, mode };
            if (!step->path)
                continue;

            _cleanup_free_ char *partner = partner_path(step->path);
            call->file = step_file_resolve(tree, step->path);
            call->partner = step_file_resolve(tree, partner);
        }
    return calls;
}

/* Whether both run one file, which can tell them apart by its name, arguments or variables. */
static bool calls_select_jobs(const Call *a, const Call *b) {
    if (!streq(a->file, b->file))
        return false;
    if (!streq(basename(a->step->path), basename(b->step->path)))
        return true;
    if (!codec_identical(&codec_string_list, &a->step->arguments, &b->step->arguments))
        return true;
    return !codec_identical(&codec_string_map, &a->step->env, &b->step->env);
}

static bool call_checks(const Call *check, const Call *work) {
    return streq(check->file, work->partner) || calls_select_jobs(check, work);
}

static bool call_has_several_jobs(const CallList *calls, const Call *work) {
    LIST_FOREACH(other, *calls)
        if (!step_mode_is_check(other->mode) && other->mode != work->mode && calls_select_jobs(other, work))
            return true;
    return false;
}

static bool check_is_claimed(const CallList *calls, const Call *check) {
    LIST_FOREACH(work, *calls)
        if (work->mode == step_mode_work(check->mode) && work->file && call_checks(check, work))
            return true;
    return false;
}

static bool call_lacks_check(const CallList *calls, const Call *work) {
    bool has_checks = false;

    /* A file that has a job in each of several modes is not named after one, so neither is its check. */
    bool any_name = call_has_several_jobs(calls, work);

    LIST_FOREACH(check, *calls) {
        if (check->mode != step_mode_check(work->mode))
            continue;

        /* A missing file may be the check that is meant. */
        if (!check->file || call_checks(check, work))
            return false;
        if (any_name && !streq(check->file, work->file) && !check->claimed)
            return false;
        has_checks = true;
    }

    /* A mode with no check at all is a fault already. */
    return has_checks;
}

static void check_partner(const CallList *calls, const Call *first, Findings *findings) {
    _cleanup_(string_list_done) StringList modes = {};
    const char *path = NULL;

    LIST_FOREACH(call, *calls) {
        if (step_mode_is_check(call->mode) || !streq(call->file, first->file))
            continue;
        if (!call_lacks_check(calls, call))
            continue;

        _cleanup_free_ char *mode = xasprintf("modes.%s", step_mode_to_string(step_mode_check(call->mode)));
        string_list_add_unique(&modes, mode);
        path = path ?: call->step->path;
    }
    if (!path)
        return;

    _cleanup_free_ char *where = string_list_join(&modes, ", "), *partner = partner_path(path);
    findings_warn(findings, "config.json: %s: has no %s to check %s", where, partner, path);
}

static void check_root_dir(const char *tree, Findings *findings) {
    _cleanup_free_ char *path = xasprintf("%s/root_dir", tree);
    struct stat status;

    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        findings_fault(findings,
                       "root_dir is a file; it must be a folder, which is copied onto the host's /");
}

/* Whether the mode can run at or after `stage`. With STAGE_NONE, every mode can. */
static bool mode_may_follow(StepMode mode, Stage stage) {
    switch (step_mode_work(mode)) {
    case MODE_APPLY:
        return stage == STAGE_NONE || stage == STAGE_APPLY;
    case MODE_UPGRADE:
        return stage == STAGE_NONE || stage == STAGE_UPGRADE;
    case MODE_UNINSTALL:
        return stage == STAGE_NONE || stage_is_uninstall(stage);
    default:
        return !stage_is_uninstall(stage);
    }
}

static void check_script(const char *tree, const CallList *calls, const Call *first, Stage stage,
                         Findings *findings) {
    const char *path = first->step->path;
    bool needed = false;
    Script script;
    Error err;

    LIST_FOREACH(call, *calls)
        needed |= streq(call->file, first->file) && mode_may_follow(call->mode, stage);

    if (script_read(tree, path, &script, &err) < 0)
        findings_fault(findings, "skyhook_dir/%s %s", path, err.message);
    else if (script.fault && needed)
        findings_fault(findings, "skyhook_dir/%s %s", path, script.fault);
    else if (script.fault || script.doubt)
        findings_warn(findings, "skyhook_dir/%s %s", path, script.fault ?: script.doubt);
}

/* Looks at each file once, however many steps run it. */
static void check_step_files(const char *tree, const PackageConfig *config, Stage stage, Findings *findings) {
    _cleanup_(call_list_done) CallList calls = calls_list(tree, config);
    _cleanup_(string_list_done) StringList seen = {};

    LIST_FOREACH(call, calls)
        call->claimed = step_mode_is_check(call->mode) && check_is_claimed(&calls, call);

    LIST_FOREACH(call, calls) {
        if (!call->file || string_list_contains(&seen, call->file))
            continue;

        string_list_add(&seen, call->file);
        check_script(tree, &calls, call, stage, findings);
        check_partner(&calls, call, findings);
    }
}

void package_check_from(const char *tree, Stage stage, const StringMap *config_map, Findings *findings) {
    _cleanup_(package_config_done) PackageConfig config = {};

    package_config_load(tree, &config, findings);
    if (!stage_is_uninstall(stage))
        check_root_dir(tree, findings);
    if (!stage_is_uninstall(stage) && config_map)
        package_config_expect_files(&config, tree, config_map, findings);
    check_step_files(tree, &config, stage, findings);
}

void package_check(const char *tree, Findings *findings) {
    package_check_from(tree, STAGE_NONE, NULL, findings);
}
