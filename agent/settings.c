#include "agent/settings.h"
#include "agent/host/runtime-units.h"
#include "common/daemon/setting.h"

#define RETRIES_MAX 1000000
#define TOKEN_LIFETIME_MIN (10 * USEC_PER_MINUTE) /* The API server's. */

static const char *setting(const char *name, const char *fallback) {
    return setting_from_environment(name, fallback).value;
}

const char *settings_namespace(void) {
    return setting("NAMESPACE", "nodewright");
}

static int duration_load(const char *name, const char *fallback, usec_t least, usec_t *ret, Error *err) {
    return setting_parse_duration(setting_from_environment(name, fallback), least, ret, err);
}

static int bool_load(const char *name, bool *ret, Error *err) {
    return setting_parse_bool(setting_from_environment(name, "false"), ret, err);
}

static int path_load(const char *name, const char *fallback, const char **ret, Error *err) {
    const SettingText path = setting_from_environment(name, fallback);

    if (path.value[0] != '/')
        return setting_refuse(path, "an absolute path", err);

    *ret = path.value;
    return 0;
}

static int limits_load(Limits *limits, Error *err) {
    const SettingText backoff_limit = setting_from_environment("JOB_BACKOFF_LIMIT", "3");
    int64_t retries;

    if (string_to_int64(backoff_limit.value, &retries) < 0 || retries < 0 || retries > RETRIES_MAX)
        return setting_refuse(backoff_limit, "a number from 0 to 1000000", err);
    limits->retries = (unsigned) retries;

    int r = duration_load("JOB_STAGE_TIMEOUT", "1h", 0, &limits->stage_timeout, err);
    if (r >= 0)
        r = duration_load("RETRY_DELAY", "10s", 10 * USEC_PER_MSEC, &limits->retry_delay, err);
    if (r >= 0)
        r = duration_load("BOOT_WAIT", "5m", 0, &limits->boot_wait, err);
    if (r >= 0)
        r = duration_load("SILENCE_TIMEOUT", "45m", USEC_PER_SEC, &limits->silence, err);
    if (r >= 0)
        r = bool_load("REAPPLY_ON_REBOOT", &limits->reapply_on_reboot, err);
    if (r >= 0)
        r = bool_load("IGNORE_INHIBITORS", &limits->ignore_inhibitors, err);
    return r;
}

int settings_load(Settings *ret, Error *err) {
    Settings settings = {
        .node_name = setting("NODE_NAME", NULL),
        .namespace = settings_namespace(),
        .kubeconfig = setting("KUBECONFIG", NULL),
        .runtime_units = setting("RUNTIME_UNITS", NULL),
    };

    int r = setting_apply_log_level(setting_from_environment("LOG_LEVEL", "info"), err);
    if (r < 0)
        return r;
    if (!runtime_units_are_valid(settings.runtime_units))
        return setting_refuse(setting_from_environment("RUNTIME_UNITS", NULL),
                              "up to 16 whole names of services, targets or mounts, such as docker.service",
                              err);

    r = path_load("COPY_DIR_ROOT", COPY_ROOT_DEFAULT, &settings.copy_root, err);
    if (r >= 0)
        r = path_load("AGENT_LOG_ROOT", LOG_ROOT_DEFAULT, &settings.log_root, err);
    if (r >= 0)
        r = duration_load("TOKEN_LIFETIME", "168h", TOKEN_LIFETIME_MIN, &settings.token_lifetime, err);
    if (r >= 0)
        r = limits_load(&settings.limits, err);
    if (r < 0)
        return r;

    *ret = settings;
    return 0;
}

int settings_check(const StringMap *variables, Error *err) {
    _cleanup_(string_list_done) StringList entries = {};
    Settings settings;

    LIST_FOREACH(variable, *variables)
        string_list_addf(&entries, "%s=%s", variable->key, variable->value);
    string_list_add(&entries, NULL);

    char **own = TAKE_AND_SET(environ, entries.items);
    int r = settings_load(&settings, err);
    environ = own;
    return r;
}
