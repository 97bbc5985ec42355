/* The folder that holds what has been pulled: each image's /skyhook-package as a tree, named by the image's
 * digest ("sha256:..."), and the layers that the trees were made from. A tree appears whole and synced, or
 * not at all. Only root can enter the store. */
#pragma once

#include "common/util/clock.h"
#include "common/util/error.h"
#include "common/util/text.h"

/* The folder that holds config.json. The caller frees it. */
char *store_tree_path(const char *store, const char *digest);
bool store_has_tree(const char *store, const char *digest);

/* Removes all but the trees in `keep` and their layers. Blocks, and first waits for running pulls to end.
 * What a pull has used since `spare_since` (CLOCK_REALTIME) stays too, because `keep` cannot know of it: pass
 * the time at which the oldest pull whose result is not in `keep` began, or else the time of the listing. */
int store_prune(const char *store, const StringList *keep, usec_t spare_since, Error *err);
