/* The rules that packages must keep. Admission refuses most breaches, but it cannot see a long cycle, and it
 * never sees a local file or a spec that was stored before it was installed. */
#pragma once

#include "common/api/revision.h"

/* Fails with -ELOOP for a fault in `dependsOn` and -EINVAL for any other, naming the field and the fix. */
int revision_validate(const Revision *revision, Error *err);

/* Cuts the tag from each `image`, as the legacy kind allows one. */
void revision_drop_image_tags(Revision *revision);
