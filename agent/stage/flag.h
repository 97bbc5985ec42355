/* Step flags: the files in <state>/flags/<package_name>/<package_version>/ that say a step has succeeded.
 *
 * Each step has two, named as upstream's Python and Go agents name them. Either counts, so a node that moves
 * between upstream's agent and ours repeats no step. */
#pragma once

#include "agent/package/config.h"

/* "<path>_<base64>", which may hold slashes, and "<basename>-<SHA-256>.flag". The caller frees them. */
char *flag_encoded_name(const PackageStep *step);
char *flag_hashed_name(const PackageStep *step);

/* With a `pass`, only a flag that was written with the same one counts. */
bool flag_exists(const char *state, const PackageConfig *config, const PackageStep *step, const char *pass);
int flag_write(const char *state, const PackageConfig *config, const PackageStep *step, const char *pass,
               Error *err);

/* Removes the flags of every step, in every mode. */
int flag_remove_all(const char *state, const PackageConfig *config, Error *err);
