/* Sets or removes a resource's `pause` or `disable` annotation. */
#pragma once

#include "coordinator/cli/client/cli.h"

typedef struct Switch {
    const char *annotation; /* The name without its prefix. */
    bool on;
    const char *outcome; /* What the resource is afterwards: "paused". */
    const char *effect;  /* What that means for the nodes. */
} Switch;

/* Prints the change, asks for confirmation, and writes it. */
int resource_switch(Cli *cli, const char *name, const Switch *change, Error *err);

/* The same for `pause` and `resume`, which take either a name or this flag. The flag sets or removes
 * ANNOTATION_PAUSE_ALL on every resource, and leaves each one's own `pause` as it is. */
extern const Flag flag_all;
int pause_switch(Cli *cli, const Switch *change, Error *err);
