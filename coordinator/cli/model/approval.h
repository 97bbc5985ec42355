/* Decides which compartments `approve` is for. Nothing here does I/O. */
#pragma once

#include "coordinator/status/view.h"

/* With no `wanted`, those that wait for an approval now, or else the only one that is going to. The list is
 * empty if nothing lacks an approval. Fails with -ENOENT for an unknown compartment, and with -EINVAL if the
 * choice is not clear. */
int approval_choose(const ResourceView *resource, const char *wanted, StringList *ret, Error *err);
