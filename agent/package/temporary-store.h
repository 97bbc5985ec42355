/* A store for images that lasts only as long as one piece of work. */
#pragma once

/* Returns an exit status. */
typedef int StoreWork(const char *target, const char *store);

/* Does the work in a child, so that the store is removed after Ctrl-C too: an image can take gigabytes.
 * Returns the work's exit status, or 128 + n after signal n. Those signals stay blocked. */
int temporary_store_run(StoreWork *work, const char *target);
