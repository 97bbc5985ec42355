/* Works out what `kubectl apply` would send for a manifest. Nothing here does I/O. */
#pragma once

#include "common/api/resource.h"
#include "common/manifest/manifest.h"

#define LAST_APPLIED "kubectl.kubernetes.io/last-applied-configuration"

/* Each item owns its object. */
typedef LIST(ManifestObject) ManifestObjectList;

void manifests_done(ManifestObjectList *manifests);

/* Adds the NodeWrights, Skyhooks and both kinds of policy among the documents, also from inside Lists.
 * Objects of other API groups are skipped. Fails with -EBADMSG. */
int manifests_read(ManifestObjectList *manifests, const json_t *documents, Error *err);

/* Returns the object as it was last given to `kubectl apply`, or NULL. */
json_t *object_last_applied(const json_t *object);

/* Returns the merge patch that kubectl would send: the manifest, plus the removal of each field that only the
 * last applied one had. A field that was set in another way, such as a pause, is kept. `live` is NULL for a
 * new object. */
json_t *manifest_patch(const ManifestObject *manifest, const json_t *live);
