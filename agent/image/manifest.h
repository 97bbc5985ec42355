/* The JSON documents that describe an image, in their OCI and Docker spellings. Failures are
 * IMAGE_INVALID. */
#pragma once

#include "common/util/codec.h"

#define MANIFEST_SIZE_MAX ((size_t) 4 * 1024 * 1024)
#define IMAGE_CONFIG_SIZE_MAX ((size_t) 8 * 1024 * 1024)
#define IMAGE_LAYERS_MAX 256

/* Of all layers together, packed or unpacked. */
#define IMAGE_SIZE_MAX_GIB 64
#define IMAGE_SIZE_MAX ((int64_t) IMAGE_SIZE_MAX_GIB << 30)

#define MANIFEST_MEDIA_TYPES                                                                \
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, " \
    "application/vnd.docker.distribution.manifest.list.v2+json, "                           \
    "application/vnd.docker.distribution.manifest.v2+json"

typedef struct Descriptor {
    char *digest; /* Always a well-formed SHA-256. */
    int64_t size;
    char *diff_id; /* Of a layer: the digest of its tar stream, if the image's config gives one. */
} Descriptor;

typedef LIST(Descriptor) DescriptorList;

typedef struct Manifest {
    Descriptor config;
    DescriptorList layers; /* Lowest first. */
} Manifest;
DECLARE_CODEC(manifest, Manifest)

/* What images call the architecture that this program was built for. */
const char *image_architecture(void);

/* These read an index entry's `platform`, or an image's config. One that names no OS counts as Linux. One
 * that names no architecture gives NULL, which here and below stands for any. */
bool platform_is_linux(const json_t *platform);
const char *platform_architecture(const json_t *platform);

bool manifest_is_index(const json_t *document);

/* Finds the digest of an index's entry for Linux on `architecture`. The caller frees it. */
int index_select(const json_t *index, const char *architecture, char **ret, Error *err);

int manifest_parse(const json_t *document, Manifest *ret, Error *err);

/* Checks the platform that the image's config states, and takes the layers' diff IDs from it. */
int manifest_apply_config(Manifest *manifest, const json_t *config, const char *architecture, Error *err);
