/* A package that is stored as an OCI artifact, not as an image. Its layers hold the package itself, and its
 * config describes it. Failures are IMAGE_INVALID. */
#pragma once

#include "common/util/json.h"

#define ARTIFACT_CONFIG_SIZE_MAX ((size_t) 1024 * 1024)

/* Whether a manifest or an index has a media type of package artifacts, of any version. */
bool document_is_artifact(const json_t *document);

/* Refuses what is not a package of version 1 that we can run. */
int artifact_check_manifest(const json_t *manifest, Error *err);
int artifact_check_config(const json_t *config, Error *err);

/* Checks that the unpacked package has the config.json that the config shows. */
int artifact_check_tree(const json_t *config, const char *tree, Error *err);

bool artifact_supports_uninstall(const json_t *config);
