#include <fnmatch.h>

#include "common/api/package.h"
#include "common/api/quantity.h"

#define GRACE_PERIOD_DEFAULT (30 * USEC_PER_SEC)

static const Field config_interrupt_fields[] = {
    FIELD_KEY(ConfigInterrupt, pattern),
    FIELD(ConfigInterrupt, interrupt, "", interrupt_codec, 0),
    {},
};
static const Codec config_interrupt_codec = CODEC_STRUCT(ConfigInterrupt, config_interrupt_fields);
static const Codec config_interrupts_codec = CODEC_MAP(config_interrupt_codec);

static const Field key_reference_fields[] = {
    FIELD(KeyReference, name, "name", codec_string, FIELD_REQUIRED),
    FIELD(KeyReference, key, "key", codec_string, FIELD_REQUIRED),
    FIELD(KeyReference, optional, "optional", codec_bool, 0),
    {},
};
static const Codec key_reference_codec = CODEC_STRUCT(KeyReference, key_reference_fields);

static const Field env_source_fields[] = {
    FIELD(EnvSource, secret, "secretKeyRef", key_reference_codec, 0),
    FIELD(EnvSource, config_map, "configMapKeyRef", key_reference_codec, 0),
    FIELD(EnvSource, field_path, "fieldRef.fieldPath", codec_string, 0),
    FIELD(EnvSource, resource, "resourceFieldRef.resource", codec_string, 0),
    FIELD(EnvSource, divisor_milli, "resourceFieldRef.divisor", quantity_codec, 0),
    {},
};
static const Codec env_source_codec = CODEC_STRUCT(EnvSource, env_source_fields);
static const Codec optional_env_source_codec = CODEC_OPTIONAL(env_source_codec);

static const Field env_var_fields[] = {
    FIELD(EnvVar, name, "name", codec_string, FIELD_REQUIRED),
    FIELD(EnvVar, value, "value", codec_string, 0),
    FIELD(EnvVar, source, "valueFrom", optional_env_source_codec, 0),
    {},
};
static const Codec env_var_codec = CODEC_STRUCT(EnvVar, env_var_fields);
static const Codec env_codec = CODEC_LIST(env_var_codec);

static const Field resources_fields[] = {
    FIELD(PackageResources, cpu_request_milli, "cpuRequest", quantity_codec, 0),
    FIELD(PackageResources, cpu_limit_milli, "cpuLimit", quantity_codec, 0),
    FIELD(PackageResources, memory_request_milli, "memoryRequest", quantity_codec, 0),
    FIELD(PackageResources, memory_limit_milli, "memoryLimit", quantity_codec, 0),
    {},
};
static const Codec resources_codec = CODEC_STRUCT(PackageResources, resources_fields);

static const char *const on_drift_names[] = { [ON_DRIFT_REPORT] = "Report", [ON_DRIFT_REPAIR] = "Repair" };
static const Codec on_drift_codec = CODEC_ENUM(on_drift_names);

static const Field verify_fields[] = {
    FIELD(Verify, before_work, "beforeWork", codec_bool, 0),
    FIELD(Verify, interval, "interval", codec_duration, 0),
    FIELD(Verify, on_drift, "onDrift", on_drift_codec, 0),
    {},
};
static const Codec verify_codec = CODEC_STRUCT(Verify, verify_fields);
static const Codec optional_verify_codec = CODEC_OPTIONAL(verify_codec);

static const char *const change_names[_CHANGE_MAX] = {
    [CHANGE_VERSION] = "Version",
    [CHANGE_ENV] = "Env",
    [CHANGE_CONFIG_MAP] = "ConfigMap",
    [CHANGE_IMAGE] = "Image",
};
const Codec change_codec = CODEC_ENUM(change_names);
static const Codec changes_codec = CODEC_LIST(change_codec);

static const Field package_fields[] = {
    FIELD_KEY(Package, name),
    FIELD(Package, version, "version", codec_string, FIELD_REQUIRED),
    FIELD(Package, image, "image", codec_string, FIELD_REQUIRED),
    FIELD(Package, container_sha, "containerSHA", codec_string, 0),
    FIELD(Package, agent_image_override, "agentImageOverride", codec_string, 0),
    FIELD(Package, interrupt, "interrupt", interrupt_codec, 0),
    FIELD(Package, depends_on, "dependsOn", codec_string_map, 0),
    FIELD(Package, config_map, "configMap", codec_string_map, 0),
    FIELD(Package, config_interrupts, "configInterrupts", config_interrupts_codec, 0),
    FIELD(Package, env, "env", env_codec, 0),
    FIELD(Package, resources, "resources", resources_codec, 0),
    FIELD(Package, stage_timeout, "stageTimeout", codec_duration, 0),
    FIELD(Package, graceful_shutdown, "gracefulShutdown", codec_duration, 0),
    FIELD(Package, uninstall_enabled, "uninstall.enabled", codec_bool, 0),
    FIELD(Package, uninstall_apply, "uninstall.apply", codec_bool, 0),
    FIELD(Package, verify, "verify", optional_verify_codec, 0),
    FIELD(Package, reapply_on, "reapplyOn", changes_codec, 0),
    {},
};
const Codec package_codec = CODEC_STRUCT_WITH_DEFAULTS(
    Package, package_fields, .stage_timeout = USEC_INFINITY, .graceful_shutdown = USEC_INFINITY);

char *package_reference(const Package *package) {
    return isempty(package->container_sha) ? xasprintf("%s:%s", package->image, package->version)
                                           : xasprintf("%s@%s", package->image, package->container_sha);
}

bool package_names_values(const Package *package) {
    LIST_FOREACH(variable, package->env)
        if (variable->source && (variable->source->secret.name || variable->source->config_map.name))
            return true;
    return false;
}

usec_t package_grace_period(const Package *package) {
    return package->graceful_shutdown == USEC_INFINITY ? GRACE_PERIOD_DEFAULT : package->graceful_shutdown;
}

bool config_pattern_matches(const char *pattern, const char *key) {
    return strchr(pattern, '*') ? fnmatch(pattern, key, 0) == 0 : streq(pattern, key);
}
