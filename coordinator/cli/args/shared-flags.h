/* The flags that several verbs take. */
#pragma once

#include "coordinator/cli/args/flags.h"

extern const Flag flag_confirm;         /* -y, --confirm */
extern const Flag flag_resource;        /* --nodewright NAME, required */
extern const Flag flag_resource_filter; /* --nodewright NAME, optional */
extern const Flag flag_node;            /* --node PATTERN, optional */
extern const Flag flag_node_required;   /* --node PATTERN, required */

/* For a verb that writes without asking, because scripts pass the flag to every verb that writes. */
extern const Flag flag_ignored_confirm;
