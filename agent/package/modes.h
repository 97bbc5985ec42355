/* Which of a package's modes do anything.
 *
 * A package of scripts has a step in every mode, which runs a file of the configMap if there is one. Such a
 * step succeeds with no file, and that must not pass for a check. */
#pragma once

#include "agent/package/config.h"
#include "common/api/entry.h"

StepMode stage_work_mode(Stage stage);

bool mode_has_steps(const PackageConfig *config, const StringMap *config_map, StepMode mode);
Stepless modes_find_stepless(const PackageConfig *config, const StringMap *config_map);

/* Why the checks of these stages cannot speak for the host, or NULL. Before any work they must cover every
 * stage that has steps, and the interrupt. The caller frees the result. */
char *modes_find_missing_check(const PackageConfig *config, const StringMap *config_map,
                               const StageList *stages, bool before_work);
