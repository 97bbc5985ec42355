#include "agent/package/modes.h"

StepMode stage_work_mode(Stage stage) {
    /* A stage is named after its work mode. */
    int mode = step_mode_from_string(stage_to_string(stage));

    assert(mode >= 0);
    return mode;
}

static bool package_runs_scripts(const PackageConfig *config) {
    return streq(config->name, "shellscript") || streq(config->name, "shell");
}

bool mode_has_steps(const PackageConfig *config, const StringMap *config_map, StepMode mode) {
    if (config->modes[mode].n == 0)
        return false;
    if (!package_runs_scripts(config))
        return true;

    _cleanup_free_ char *script = xasprintf("%s.sh", step_mode_to_string(mode));
    for (char *dash; (dash = strchr(script, '-'));)
        *dash = '_';
    return string_map_get(config_map, script);
}

Stepless modes_find_stepless(const PackageConfig *config, const StringMap *config_map) {
    return (Stepless){
        .apply = !mode_has_steps(config, config_map, MODE_APPLY),
        .upgrade = !mode_has_steps(config, config_map, MODE_UPGRADE),
        .config = !mode_has_steps(config, config_map, MODE_CONFIG),
        .post_interrupt = !mode_has_steps(config, config_map, MODE_POST_INTERRUPT),
    };
}

char *modes_find_missing_check(const PackageConfig *config, const StringMap *config_map,
                               const StageList *stages, bool before_work) {
    bool any = false;

    LIST_FOREACH(stage, *stages) {
        StepMode work = stage_work_mode(*stage), check = step_mode_check(work);
        bool needed = work == MODE_POST_INTERRUPT || mode_has_steps(config, config_map, work);

        if (mode_has_steps(config, config_map, check))
            any = true;
        else if (before_work && needed)
            return xasprintf("the package has no %s", step_mode_to_string(check));
    }
    return any ? NULL : xstrdup("the package has no check");
}
