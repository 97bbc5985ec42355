/* The keys of Secrets and ConfigMaps that packages or the MaintenancePolicy name, and the pull secret. The
 * coordinator watches all such objects of its namespace, and keeps only these. A key goes by a path:
 * "secrets/NAME/KEY" or "configmaps/NAME/KEY". */
#pragma once

#include "common/api/maintenance.h"
#include "common/api/revision.h"

#define VALUES_OF_SECRETS "secrets/"
#define VALUES_OF_CONFIG_MAPS "configmaps/"

typedef struct NamedValue {
    char *path;
    char *value;   /* A Secret's is in base64. */
    char *version; /* Its object's resourceVersion. */
} NamedValue;

typedef struct NamedValues {
    StringList wanted;      /* Sorted. Objects are filtered by this as they arrive. */
    LIST(NamedValue) found; /* By path. */
    unsigned changes;       /* Of `found`. */
} NamedValues;

void named_values_done(NamedValues *values);

/* Takes over the sorted paths, and forgets all other values. Returns whether a path is new: then the objects
 * must be listed again. */
bool named_values_want(NamedValues *values, StringList *paths);

/* `kind` is one of the prefixes above. */
void named_values_put(NamedValues *values, const char *kind, const json_t *object);
void named_values_drop(NamedValues *values, const char *kind, const char *name);

/* The caller releases the results. */
StringList revision_value_paths(const Revision *revision, bool only_checked); /* Of packages with `verify`. */
char *pull_secret_path(const char *name);
char *endpoint_secret_path(const Endpoint *endpoint, EndpointSecret which); /* NULL if it names no Secret. */

/* Adds to sorted paths those of the gates and the receivers. */
void maintenance_add_value_paths(const MaintenanceSpec *spec, StringList *paths);
