#include "agent/package/fit.h"
#include "agent/package/check.h"
#include "agent/stage/environment.h"

/* The variables that an `env:` argument can name. Their values are not those of any node. */
static StringMap variables_list(const Package *package, bool artifact) {
    char any[] = "";
    const Job job = {
        .identity = { any, any, any, any, .package = any, .version = any },
        .artifact = artifact ? any : NULL,
    };
    StringMap variables = environment_of_job(&job, any);

    LIST_FOREACH(variable, package->env)
        string_map_set(&variables, variable->name, any);
    return variables;
}

/* A cluster adds these for the API's Service. Some have its port in their name. */
static bool variable_is_of_service(const char *name) {
    return startswith(name, "KUBERNETES_SERVICE_") || startswith(name, "KUBERNETES_PORT");
}

/* The other modes run only after an interrupt or a later edit, which may also add the variable. */
static bool mode_is_due(StepMode mode, const Package *package) {
    if (package->uninstall_apply)
        return step_mode_work(mode) == MODE_UNINSTALL;
    if (step_mode_work(mode) == MODE_POST_INTERRUPT)
        return package->interrupt.type != INTERRUPT_NONE;
    return step_mode_work(mode) == MODE_APPLY || step_mode_work(mode) == MODE_CONFIG;
}

/* Reports the variables that are not in *known, and adds them so that each is reported once. */
static void step_check_arguments(const PackageStep *step, StepMode mode, bool due, StringMap *known,
                                 Findings *findings) {
    LIST_FOREACH(argument, step->arguments) {
        const char *name = startswith(*argument, "env:");

        if (!name || string_map_get(known, name) || variable_is_of_service(name))
            continue;

        string_map_set(known, name, "");
        (due ? findings_fault : findings_warn)(
            findings, "config.json: modes.%s: has the argument %s, but %s is not in the package's env",
            step_mode_to_string(mode), *argument, name);
    }
}

static void check_arguments(const char *tree, const Package *package, bool artifact, Findings *findings) {
    _cleanup_(string_map_done) StringMap known = variables_list(package, artifact);
    _cleanup_(package_config_done) PackageConfig config = {};
    _cleanup_(findings_done) Findings repeated = {};

    package_config_load(tree, &config, &repeated);

    /* Faults come first, so that a variable of several modes does not pass with a warning. */
    for (int due = 1; due >= 0; due--)
        for (StepMode mode = 0; mode < MODE_INTERRUPT; mode++) {
            if (mode_is_due(mode, package) != due)
                continue;

            LIST_FOREACH(step, config.modes[mode])
                step_check_arguments(step, mode, due, &known, findings);
        }
}

void package_check_fit(const char *tree, const PullResult *pulled, const Package *package,
                       Findings *findings) {
    package_check_from(tree, package->uninstall_apply ? STAGE_UNINSTALL : STAGE_NONE, &package->config_map,
                       findings);
    check_arguments(tree, package, pulled->artifact, findings);

    if (pulled->uninstall_barred && package->uninstall_enabled)
        (package->uninstall_apply ? findings_fault : findings_warn)(
            findings, "uninstall is enabled, but the artifact's config says that it is unsupported");
}
