/* Whole files and folders. Messages name the path. */
#pragma once

#include <sys/types.h>

#include "common/util/error.h"
#include "common/util/text.h"

/* Whether `name` can only name an entry of a folder: not empty, not "." or "..", and with no "/". */
bool file_name_is_valid(const char *name);

/* Reads to the end, adding a NUL. Fails with -EFBIG past `size_max`. `name` is for the error, and `ret_size`
 * may be NULL. */
int fd_read_all(int fd, const char *name, size_t size_max, char **ret, size_t *ret_size, Error *err);
int fd_write_all(int fd, const void *data, size_t size);

/* Fails with -ENOSPC if `size` more bytes cannot fit on the file's disk. Finding that out by writing would
 * fill the disk, which gets a node's pods evicted. */
int fd_check_room(int fd, uint64_t size, Error *err);

int file_read(const char *path, size_t size_max, char **ret, size_t *ret_size, Error *err);

/* Reads a short file's first line, without its end. */
int file_read_line(const char *path, char **ret, Error *err);

/* Replaces a file so that a power cut leaves the old one or the new one whole, and returns once it is on
 * disk. Makes missing parent folders, with mode 0755. A file has one writer at a time. */
int file_replace(const char *path, const void *data, size_t size, mode_t mode, Error *err);

/* Renames within a folder, and returns once that is on disk. */
int file_rename(const char *from, const char *to, Error *err);

/* Writes a file in place, with no sync, and follows no link at `path` itself. Its folder must exist. */
int file_write(const char *path, const void *data, size_t size, mode_t mode, Error *err);

/* Makes a folder, with mode 0755, and waits for an exclusive lock on it. Returns the descriptor that holds
 * the lock. */
int directory_lock(const char *path, Error *err);

/* Makes a folder and its missing parents, all with `mode`. */
int directory_make(const char *path, mode_t mode, Error *err);

/* Lists a folder's names, sorted, without "." and "..". */
int directory_list(const char *path, StringList *ret, Error *err);

/* Removes a file or a tree, following no link and entering no other mount. A missing path is no failure. */
int tree_remove(const char *path, Error *err);
