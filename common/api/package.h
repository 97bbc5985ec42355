/* One item of a resource's `spec.packages`. */
#pragma once

#include "common/api/interrupt.h"
#include "common/util/clock.h"

typedef struct ConfigInterrupt {
    char *pattern;
    Interrupt interrupt;
} ConfigInterrupt;

/* A key of a Secret or a ConfigMap. */
typedef struct KeyReference {
    char *name;
    char *key;
    bool optional;
} KeyReference;

/* At most one source is set: the others' strings are NULL. */
typedef struct EnvSource {
    KeyReference secret;
    KeyReference config_map;
    char *field_path;
    char *resource;
    int64_t divisor_milli; /* 0 if not set. */
} EnvSource;

typedef struct EnvVar {
    char *name;
    char *value;
    EnvSource *source;
} EnvVar;

/* Thousandths of a core and of a byte; 0 if not set. */
typedef struct PackageResources {
    int64_t cpu_request_milli;
    int64_t cpu_limit_milli;
    int64_t memory_request_milli;
    int64_t memory_limit_milli;
} PackageResources;

typedef enum OnDrift {
    ON_DRIFT_REPORT,
    ON_DRIFT_REPAIR,
} OnDrift;

/* When the package's checks run by themselves, as evidence of what the host has. */
typedef struct Verify {
    bool before_work;
    usec_t interval; /* 0 if they run at rest only when asked. */
    OnDrift on_drift;
} Verify;

/* An edit of what a package is installed from. */
typedef enum Change {
    CHANGE_VERSION,
    CHANGE_ENV,
    CHANGE_CONFIG_MAP,
    CHANGE_IMAGE,
    _CHANGE_MAX,
} Change;

DECLARE_ENUM(change, Change)

typedef struct Package {
    char *name;
    char *version;
    char *image;
    char *container_sha;
    char *agent_image_override; /* Has no effect, but packages can read it. */
    Interrupt interrupt;
    StringMap depends_on;
    StringMap config_map;
    LIST(ConfigInterrupt) config_interrupts;
    LIST(EnvVar) env;
    PackageResources resources;
    usec_t stage_timeout;     /* USEC_INFINITY if not set; 0 for no limit. */
    usec_t graceful_shutdown; /* USEC_INFINITY if not set. */
    bool uninstall_enabled;
    bool uninstall_apply;
    Verify *verify; /* NULL if the checks run only within their stages. */
    LIST(Change) reapply_on;
} Package;

DECLARE_CODEC(package, Package)

/* "image@sha" or "image:version". The caller frees it. */
char *package_reference(const Package *package);

/* Whether its `env` names a Secret or a ConfigMap. */
bool package_names_values(const Package *package);

/* How long a step may take to exit after its unit is told to stop. */
usec_t package_grace_period(const Package *package);

/* Whether a key of `configInterrupts` covers a key of `configMap`. Only a pattern with a "*" is a glob. */
bool config_pattern_matches(const char *pattern, const char *key);
