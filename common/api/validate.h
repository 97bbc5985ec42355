/* The rules that packages must keep. Admission refuses most breaches, but it cannot see a long cycle, and it
 * never sees a local file or a spec that was stored before it was installed.
 *
 * The limits protect what resources and nodes share: the coordinator's time, a Node's 256 KiB of annotations,
 * and objects of at most 1.5 MiB. */
#pragma once

#include "common/api/node-state.h"
#include "common/api/report.h"
#include "common/api/revision.h"

/* Of one resource, in all of its packages together. */
#define REVISION_SIZE_MAX ((size_t) 1024 * 1024)
#define REVISION_PACKAGES_MAX 128
#define REVISION_FILES_MAX 1000
#define REVISION_PATTERNS_MAX 1000
#define REVISION_VARIABLES_MAX 1000

/* Of one resource on one node. */
#define ENTRIES_MAX 512

/* Fails with -E2BIG past a limit, -ELOOP for a fault in `dependsOn` and -EINVAL for any other, naming the
 * field and the fix. */
int revision_validate(const Revision *revision, Error *err);

/* Cuts the tag from each `image`, as the legacy kind allows one. */
void revision_drop_image_tags(Revision *revision);

/* Whether what a node or a user wrote is fit to be copied into a resource's status: while that is too large
 * to store, no node is admitted. Both fail with -EBADMSG. */
int report_validate(const Report *report, Error *err);
int node_state_validate(const NodeState *state, Error *err);
