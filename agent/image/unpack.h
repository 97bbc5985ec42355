/* Turns the layers of an image or an artifact (tar, plain or compressed with gzip or zstd) into its package's
 * tree. */
#pragma once

#include "agent/image/manifest.h"

#define PACKAGE_FOLDER "skyhook-package"

/* Fills the empty folder `destination` with PACKAGE_FOLDER. The layers are files in the folder `blobs`, named
 * by the hex digits of their digests. The work is done by a process that holds no capability. After a
 * failure, removing what is left is up to the caller. */
int image_unpack(const DescriptorList *layers, bool artifact, const char *blobs, const char *destination,
                 Error *err);
