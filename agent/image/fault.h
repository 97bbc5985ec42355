/* The codes by which the parts of a pull say what kind of fault they met. Any other code means a transient
 * fault. */
#pragma once

#include "common/util/macro.h"

/* The image is malformed, fails a digest, breaks a limit or is forbidden. Parsers' own code is the same. */
#define IMAGE_INVALID (-EBADMSG)

/* The registry does not have the image or will not give it, or the host's configuration is broken. */
#define IMAGE_REFUSED (-ENOKEY)

/* See PULL_FAULT_UNSIGNED. */
#define IMAGE_UNSIGNED (-EKEYREJECTED)

/* See PULL_FAULT_BAD_PIN. */
#define IMAGE_BAD_PIN (-EKEYREVOKED)

/* Whether a file of the host's that gave this error counts as absent. That includes files that only root may
 * read, when a package's author runs `validate` as a plain user. */
static inline bool config_is_absent(int code) {
    return code == -ENOENT || (code == -EACCES && geteuid() != 0);
}
