/* Package versions: Semantic Versioning 2.0, which a resource may abridge. */
#pragma once

#include <stdbool.h>

/* As a resource spells it: the leading "v" is optional, and "1" and "1.2" stand for "1.0.0" and "1.2.0". */
bool version_is_valid(const char *version);

/* As config.json spells it: three numbers and no "v". */
bool version_is_strict(const char *version);

/* By precedence. An invalid version is lower than every valid one. */
int version_compare(const char *a, const char *b);
