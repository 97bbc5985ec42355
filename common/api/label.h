/* The syntax of labels' keys and values. */
#pragma once

#include "common/util/error.h"

/* Fails with -EBADMSG, naming `path`. A NULL value checks the key alone. */
int label_validate(const char *path, const char *key, const char *value, Error *err);

/* Whether this is a DNS subdomain, as the names of most objects must be. */
bool dns_name_is_valid(const char *name);
