/* Finds everything that would keep a package from running, without running any of it. */
#pragma once

#include "agent/package/findings.h"

/* Adds to *findings for `tree`, an image's /skyhook-package. `config_map` is NULL if the expected config
 * files do not matter, as in an uninstall. Reads only config.json and the start of each step. */
void package_check(const char *tree, const StringMap *config_map, Findings *findings);
