/* Files and layers in a test's own folder. */
#pragma once

#include "agent/image/manifest.h"
#include "agent/image/runtime-config.h"

/* What stands for the host's "/". */
const char *scratch_root(void);

/* Writes an executable file below scratch_root(). */
void scratch_write(const char *path, const char *text);

/* The same, with ' standing for ". */
void scratch_write_json(const char *path, const char *text);

/* Makes it look as if a process of root's ran outside every container. `command` has an argument on each
 * line. */
void scratch_run_daemon(const char *name, const char *command);

/* Reads the runtime's files below scratch_root(). The result lives until the next call. */
const RuntimeConfig *scratch_runtime(void);

/* Builds a layer, compressed by a libarchive filter, as a blob of the store test_path("store"). `entries` is
 * a list such as "a/; a/file=text; a/soft->file; a/hard=>a/file; a/fifo|; a/device!; 4755 a/setuid=text". */
void scratch_add_layer(Manifest *manifest, const char *entries, int filter);

/* The bytes of such a layer, compressed with gzip. */
char *scratch_layer_new(const char *entries, size_t *ret_size);
