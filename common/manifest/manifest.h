/* Finds our objects among the documents of a manifest, for the agent's `apply` and the plugin's `plan`. */
#pragma once

#include "common/api/keys.h"
#include "common/api/maintenance.h"

#define POLICY_KIND "DeploymentPolicy"

typedef enum ManifestType {
    MANIFEST_RESOURCE,
    MANIFEST_POLICY,
    MANIFEST_MAINTENANCE,
} ManifestType;

typedef struct ManifestObject {
    Kind kind; /* For a policy: the kind whose group it is in. */
    ManifestType type;
    const char *name;
    json_t *object;
} ManifestObject;

const KubeResource *manifest_collection(const ManifestObject *manifest);
const char *manifest_kind_name(const ManifestObject *manifest);

/* `object` has a `kind`, and is borrowed. */
typedef int ManifestVisitor(json_t *object, void *userdata, Error *err);

/* Visits each document, and in place of a List each of its items. Stops at the first failure, and says in
 * which document it was. A document with no `kind` fails with -EBADMSG. */
int manifest_walk(const json_t *documents, ManifestVisitor *visit, void *userdata, Error *err);

/* The same for one document. */
int manifest_walk_document(json_t *document, ManifestVisitor *visit, void *userdata, Error *err);

/* Returns 1 for an object of ours, which *ret borrows, and 0 for that of another group. If only its kind or
 * only its group is ours, the other is misspelt, and it fails with -EBADMSG. */
int manifest_identify(json_t *object, ManifestObject *ret, Error *err);
