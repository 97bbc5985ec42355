/* A package's config.json: which steps it runs in which mode. */
#pragma once

#include "agent/package/findings.h"
#include "common/util/codec.h"

#define PACKAGE_CONFIG_SIZE_MAX ((size_t) 1024 * 1024)
#define PACKAGE_STEPS_MAX 256U /* In one mode. */

/* Each work mode is followed by its check. */
typedef enum StepMode {
    MODE_APPLY,
    MODE_APPLY_CHECK,
    MODE_CONFIG,
    MODE_CONFIG_CHECK,
    MODE_UPGRADE,
    MODE_UPGRADE_CHECK,
    MODE_POST_INTERRUPT,
    MODE_POST_INTERRUPT_CHECK,
    MODE_UNINSTALL,
    MODE_UNINSTALL_CHECK,
    MODE_INTERRUPT, /* Accepted, and never run. */
    _MODE_MAX,
} StepMode;

DECLARE_ENUM(step_mode, StepMode)

static inline bool step_mode_is_check(StepMode mode) {
    return mode % 2 == 1;
}

/* Both take either mode of a pair. */
static inline StepMode step_mode_work(StepMode mode) {
    return mode - mode % 2;
}

static inline StepMode step_mode_check(StepMode mode) {
    return step_mode_work(mode) + 1;
}

typedef struct PackageStep {
    char *name;
    char *path; /* Relative to skyhook_dir. */
    StringList arguments;
    LIST(int) return_codes;
    bool on_host;
    bool always_runs; /* Spelled `idempotence`. */
    bool upgrade_step;
    StringMap env;
    bool requires_interrupt; /* Has no effect. */
} PackageStep;

DECLARE_CODEC(package_step, PackageStep)

typedef LIST(PackageStep) PackageStepList;

typedef struct PackageConfig {
    char *schema_version;
    char *name; /* The package's own name and version, which need not be the resource's. */
    char *version;
    StringList expected_config_files;
    PackageStepList modes[_MODE_MAX];
} PackageConfig;

void package_config_done(PackageConfig *config);

/* Reads a tree's config.json, and looks for its steps' files. It goes on past a fault so as to find them all;
 * *ret is then partial, and a step's path is NULL unless its file is there. */
void package_config_load(const char *tree, PackageConfig *ret, Findings *findings);

/* Adds a fault for each expected file that is neither in the tree's configmaps nor a key of `config_map`. */
void package_config_expect_files(const PackageConfig *config, const char *tree, const StringMap *config_map,
                                 Findings *findings);
