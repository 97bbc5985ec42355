/* Finds the faults of a manifest that need no image, and the packages whose images are worth a look. The
 * manifest may be meant for a cluster, so what only `apply` refuses is no fault. */
#pragma once

#include "agent/package/findings.h"
#include "common/api/package.h"

typedef struct PackageUse {
    char *where; /* Such as "NodeWright tuning, package hugepages". */
    Package package;
} PackageUse;

typedef LIST(PackageUse) PackageUseList;

void package_use_list_done(PackageUseList *uses);

/* Returns each package whose own fields are valid, even if its resource is not, or is paused. */
PackageUseList manifest_review(const json_t *documents, Findings *findings);
