/* Opens a package's files, whose links may lead anywhere. */
#pragma once

#include "common/util/error.h"

/* Returns a descriptor for `name`, if it leads to a regular file inside `tree`. The message has no subject:
 * "is missing". */
int package_file_open(const char *tree, const char *name, Error *err);
