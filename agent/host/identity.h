/* Which machine this is, and which boot of it. The caller frees *ret. */
#pragma once

#include "common/util/error.h"

int identity_read_boot_id(char **ret, Error *err);

/* Stays the same from boot to boot, and differs on a machine that was made from this one's disk image. */
int identity_read_machine_id(char **ret, Error *err);
