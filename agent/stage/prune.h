/* Bounds what one resource's stages leave on the host, however many retries, edits and versions it sees. */
#pragma once

#include "agent/stage/job.h"

/* Besides those in use, as the host may still refer to files in a recent copy: so many of each package, up to
 * a total for the resource. */
#define PRUNE_SPARE_COPIES 2
#define PRUNE_SPARE_COPIES_TOTAL 32

/* Of one resource, across packages and versions. The oldest go first. */
#define PRUNE_LOG_FILES_MAX 500
#define PRUNE_LOG_BYTES_MAX ((uint64_t) 256 * 1024 * 1024)

/* Removes old copies, their interrupt markers and old logs. It spares the copies and markers of `keep`, files
 * that it does not know, and any copy with a mount in it. Blocks. After a failure it goes on, and returns the
 * first. */
int prune_resource(const char *copy_root, const char *log_root, const char *resource,
                   const JobIdentityList *keep, Error *err);
