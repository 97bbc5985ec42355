#include <strings.h>

#include "agent/stage/environment.h"

static void set_all(StringMap *env, const StringMap *more) {
    LIST_FOREACH(variable, *more)
        string_map_set(env, variable->key, variable->value);
}

static void set_taking(StringMap *env, const char *name, char *value) {
    string_map_set(env, name, value);
    free(value);
}

StringMap environment_of_job(const Job *job, const char *hostname) {
    StringMap env = {};

    string_map_set(&env, "PATH", STEP_SEARCH_PATH);
    string_map_set(&env, "HOME", "/root");
    string_map_set(&env, "HOSTNAME", hostname);
    if (!stage_is_interrupt(job->stage))
        set_all(&env, &job->env);

    set_taking(&env, "SKYHOOK_RESOURCE_ID", job_resource_id(&job->identity));
    set_taking(&env, "SKYHOOK_ROOT_DIR", job_state_path(&job->identity));
    set_taking(&env, "SKYHOOK_LOG_DIR", job_logs_path(&job->identity));
    set_taking(&env, "SKYHOOK_NODE_ORDER", xasprintf("%u", job->node_order));
    string_map_set(&env, "COPY_RESOLV", "false");
    if (job->before_work)
        string_map_set(&env, "NODEWRIGHT_BEFORE_WORK", "true");

    /* The list of files with logins is empty, since the pull secret is never written to a file. */
    if (job->artifact) {
        string_map_set(&env, "NODEWRIGHT_PACKAGE_REF", job->artifact);
        string_map_set(&env, "NODEWRIGHT_REGISTRY_AUTH_FILES", "");
    }
    return env;
}

void environment_add_step(StringMap *env, const PackageStep *step, const char *copy,
                          const UpgradeVersions *upgrade) {
    set_all(env, &step->env);
    string_map_set(env, "SKYHOOK_DIR", copy);
    set_taking(env, "STEP_ROOT", xasprintf("%s/skyhook_dir", copy));
    if (upgrade) {
        string_map_set(env, "PREVIOUS_VERSION", upgrade->previous);
        string_map_set(env, "CURRENT_VERSION", upgrade->current);
    }
}

int environment_expand_arguments(const StringMap *env, const PackageStep *step,
                                 const UpgradeVersions *upgrade, StringList *argv, Error *err) {
    LIST_FOREACH(argument, step->arguments) {
        const char *name = startswith(*argument, "env:");
        const char *value = name ? string_map_get(env, name) : *argument;

        if (!value)
            return error_set(err, -ENOENT,
                             "has the argument %s, but %s is not set; add it to the package's env", *argument,
                             name);
        string_list_add(argv, value);
    }

    if (upgrade && step->upgrade_step) {
        string_list_add(argv, upgrade->previous);
        string_list_add(argv, upgrade->current);
    }
    return 0;
}

bool environment_switch(const Job *job, const char *name, bool fallback) {
    const char *value = string_map_get(&job->env, name);

    return value ? strcasecmp(value, "true") == 0 : fallback;
}
