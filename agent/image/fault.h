/* The codes by which the parts of a pull say what kind of fault they met. Any other code is a passing one. */
#pragma once

#include "common/util/macro.h"

/* The image is malformed, fails a digest, breaks a limit or is forbidden. Parsers' own code is the same. */
#define IMAGE_INVALID (-EBADMSG)

/* The registry does not have the image or will not give it, or the host's configuration is broken. */
#define IMAGE_REFUSED (-ENOKEY)

/* Whether this failure to read a file of the host's is none. What only root may read is not meant for a
 * package's author, who runs `validate` as a plain user. */
static inline bool config_is_absent(int code) {
    return code == -ENOENT || (code == -EACCES && geteuid() != 0);
}
