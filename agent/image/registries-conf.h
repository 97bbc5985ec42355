/* containers-registries.conf(5) and its drop-ins, which CRI-O follows. */
#pragma once

#include "agent/image/runtime-config.h"
#include "common/api/reference.h"

typedef struct Location {
    Reference reference;
    bool is_mirror;
    bool insecure;
} Location;

typedef LIST(Location) LocationList;
void location_list_done(LocationList *locations);

/* Lists the image's names at its mirrors, and last at its registry. Fails as sources_find() does. */
int registries_conf_locate(const RuntimeConfig *runtime, const Reference *reference, LocationList *ret,
                           Error *err);

void registries_conf_list_prefixes(const RuntimeConfig *runtime, StringList *prefixes);
