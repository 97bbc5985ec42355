/* The values of Secrets and ConfigMaps that one grant's work may see. */
#pragma once

#include "common/util/codec.h"

/* For one resource, as JSON. They share the assignment with the report, and etcd stores 1.5 MiB of that. */
#define GRANT_VALUES_SIZE_MAX ((size_t) 512 * 1024)

#define PULL_SECRET_KEY ".dockerconfigjson"

typedef struct GrantValues {
    StringMap secrets;     /* "name/key" to the value in base64. A missing object or key is left out. */
    StringMap config_maps; /* "name/key" to the value. */
    char *pull_secret;     /* The name of the installation's, if it has one. */
    char *fault;           /* Why all values are left out, or NULL. */
} GrantValues;

DECLARE_CODEC(grant_values, GrantValues)
