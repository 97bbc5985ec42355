/* Server-side apply refuses to change a field that another manager has written. So `undo` hands the fields
 * that it wrote back. Nothing here does I/O. */
#pragma once

#include "common/kube/answer.h"

/* Returns the merge patch that removes UNDO_MANAGER from the object's managers, or NULL if it is not among
 * them. If one manager applies the packages, it gets the fields, so that its next apply also removes those
 * that its manifest lacks. */
json_t *ownership_return_patch(const json_t *object);
