/* Finds everything that would keep a package from running, without running any of it. */
#pragma once

#include "common/util/text.h"

/* Printable sentences that begin with the file and the field. */
typedef struct Findings {
    StringList faults;
    StringList warnings;
} Findings;

void findings_done(Findings *findings);

/* Adds to *findings for `tree`, an image's /skyhook-package. `config_map` is NULL if the expected config
 * files do not matter, as in an uninstall. Reads only config.json and the first line of each step. */
void package_check(const char *tree, const StringMap *config_map, Findings *findings);
