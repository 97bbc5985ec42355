/* Which machine this is, which boot of it, and which program runs. The caller frees each. */
#pragma once

#include "common/util/error.h"

int identity_read_boot_id(char **ret, Error *err);

/* Stays the same from boot to boot, and differs on a machine that was made from this one's disk image. It is
 * empty while the host has none. */
char *identity_read_machine_id(void);

/* The path of the agent's own program, with no links in it. */
int identity_find_program(char **ret, Error *err);
