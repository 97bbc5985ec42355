/* The steps from an image's manifest to its tree in the store. They are the same for a registry and for a
 * layout. */
#pragma once

#include "agent/image/manifest.h"

typedef struct Assembly {
    const char *store;
    const char *architecture; /* That an image must be for. NULL stands for any. */

    /* Makes a file of the store hold the blob, and verifies its size and digest, as fetch_blob() does. */
    int (*fill)(void *source, const Descriptor *blob, int fd, Error *err);
    void *source;

    Manifest manifest;
    bool artifact;
} Assembly;

void assembly_done(Assembly *assembly);

/* Takes a document that lies below `depth` indexes. Returns 1 for a manifest, and 0 for an index, from which
 * the caller picks the next document. Fails with IMAGE_INVALID. */
int assembly_take_document(Assembly *assembly, const json_t *document, unsigned depth, Error *err);

/* Gets the blobs of that manifest, and makes the tree of `digest`. The caller has entered the store. */
int assembly_finish(Assembly *assembly, const char *digest, Error *err);
