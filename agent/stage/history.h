/* <state>/history/<package_name>.json: the versions of a package that a host has had, newest first. */
#pragma once

#include "common/util/error.h"

#define HISTORY_ENTRIES_MAX 100
#define HISTORY_UNKNOWN "unknown"
#define HISTORY_UNINSTALLED "uninstalled"

/* Both rename a corrupt file to "<package_name>.json.backup", and go on as if there were none. */
int history_current_version(const char *state, const char *package_name, char **ret, Error *err);
int history_record(const char *state, const char *package_name, const char *version, Error *err);
