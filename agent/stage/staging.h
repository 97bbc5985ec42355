/* Puts a package's files on the host: into its copy, and from there onto the root. */
#pragma once

#include "agent/stage/job.h"

/* Merges the job's tree, configMap and node metadata into its copy. That restores what a step changed or
 * deleted, and keeps what it added. Links are copied, never followed. */
int staging_fill_copy(const Job *job, Error *err);

/* Merges the copy's root_dir, if it has one, onto `root`. Links are followed on both sides. Adds the real
 * paths of the files and folders that it creates to `created`, even if it then fails. */
int staging_overlay_root(const char *copy, const char *root, StringList *created, Error *err);

/* Fails with -ESTALE, naming the file, if staging_overlay_root() would write one. */
int staging_compare_root(const char *copy, const char *root, Error *err);

/* Whether staging_fill_copy() has once run to its end. */
bool staging_copy_is_filled(const char *copy);
