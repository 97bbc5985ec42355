/* Merges the entries of an image's layers into the current folder, which stands for the image's "/".
 *
 * The kernel never follows a link here: each name is resolved one component at a time, as if under chroot, so
 * no entry can reach outside. Nobody else may write to the folder meanwhile. No capability is needed, since
 * folders stay open to their owner until the end. */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "common/util/error.h"

#define ROOTFS_ENTRIES_MAX 1000000
#define ROOTFS_DEPTH_MAX 128

typedef struct Rootfs Rootfs;

/* `payload_folder` is NULL for an image. Otherwise the layers are an artifact's, and go into that folder by
 * stricter rules: only files, folders and links, no absolute name, and no path through a link. */
Rootfs *rootfs_new(const char *payload_folder);
Rootfs *rootfs_free(Rootfs *rootfs);
DEFINE_CLEANUP(Rootfs *, rootfs_free)

/* A whiteout hides only what the layers before its own have made. */
void rootfs_begin_layer(Rootfs *rootfs);

/* Applies the entry whose header has just been read. Devices, FIFOs and sockets are left out. */
int rootfs_apply(Rootfs *rootfs, struct archive *tar, struct archive_entry *entry, Error *err);

/* Moves the image's folder `name` to `destination`, and gives the folders in it their modes. */
int rootfs_export(Rootfs *rootfs, const char *name, const char *destination, Error *err);
