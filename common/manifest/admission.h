/* Validates a new object as the API server would, for when there is no server to ask. It applies the CRD's
 * schema and the rules of crds/admission.yaml. tests/e2e/test_local_admission.py compares its answers with
 * the server's. */
#pragma once

#include "common/api/resource.h"
#include "common/manifest/manifest.h"

/* It also refuses what the server would store and the coordinator would not run, such as a long cycle. Fails
 * with -EBADMSG, naming the field. */
int admission_check(const ManifestObject *manifest, Error *err);

/* The same, with every fault against the schema. The rules need an object that fits the schema, and give only
 * their first fault. */
StringList admission_list_faults(const ManifestObject *manifest);
