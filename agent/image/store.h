/* The folder that holds what has been pulled: each image's /skyhook-package as a tree, named by the image's
 * digest ("sha256:..."), and the layers that the trees were made from. A tree appears whole and synced, or
 * not at all. Only root can enter the store. */
#pragma once

#include "agent/image/signature.h"
#include "common/util/clock.h"
#include "common/util/error.h"
#include "common/util/json.h"
#include "common/util/text.h"

/* The folder that holds config.json. The caller frees it. */
char *store_tree_path(const char *store, const char *digest);
bool store_has_tree(const char *store, const char *digest);

/* Removes all but the trees in `keep` and their layers. Blocks, and first waits for running pulls to end.
 * What a pull has used since `spare_since` (CLOCK_REALTIME) stays too, because `keep` cannot know of it: pass
 * the time at which the oldest pull whose result is not in `keep` began, or else the time of the listing. */
int store_prune(const char *store, const StringList *keep, usec_t spare_since, Error *err);

/* The rest is for pulls. A lock lasts until the returned descriptor is closed. */

/* The runtime's settings as they could last be read (runtime-config.h). Returns NULL if there are none. */
json_t *store_load_settings(const char *store);
int store_save_settings(const char *store, const json_t *settings, Error *err);

/* Makes the store if it is missing, and holds off pruning. */
int store_enter(const char *store, Error *err);

/* Waits until no other pull is making this tree, or fetching this blob. Take a tree's lock first. */
int store_lock_tree(const char *store, const char *digest, Error *err);
int store_lock_blob(const char *store, const char *digest, Error *err);

/* Whether the tree is there. If so, it counts as used now. */
bool store_use_tree(const char *store, const char *digest);

/* Opens the file for a blob, whatever part of it an earlier pull has left there. It counts as used now. */
int store_open_blob(const char *store, const char *digest, Error *err);

/* Unpacks the image, whose blobs must all be whole and verified. `artifact` is an artifact's config, or NULL.
 */
int store_add_tree(const char *store, const char *digest, const Manifest *manifest, const json_t *artifact,
                   Error *err);

/* Gives that config back, or NULL for an image. */
int store_load_artifact(const char *store, const char *digest, json_t **ret, Error *err);

/* The signatures that are kept with a tree, and go with it. A damaged file holds none. */
SignatureList store_load_signatures(const char *store, const char *digest);
int store_add_signatures(const char *store, const char *digest, const SignatureList *signatures, Error *err);
