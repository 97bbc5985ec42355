/* Why the kernel would refuse to execute a step. Its own answers, "No such file or directory" and "Exec
 * format error", send people looking in the wrong place. */
#pragma once

#include "common/util/error.h"

typedef struct Script {
    const char *fault;     /* Why it cannot run, such as "has no #! line". NULL if it may. */
    const char *doubt;     /* Why it might not run as meant. */
    char interpreter[256]; /* Empty for a binary. */
} Script;

Script script_inspect(const char *start, size_t size);

/* Inspects the step at `path`, which is relative to the tree's skyhook_dir. Fails as package_file_open(). */
int script_read(const char *tree, const char *path, Script *ret, Error *err);
