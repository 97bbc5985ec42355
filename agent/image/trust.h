/* containers-policy.json(5): which images the host trusts. We check no signatures, so an image that needs one
 * is refused. */
#pragma once

#include "agent/image/reference.h"

/* Passes if the host has no policy. Fails with IMAGE_INVALID, or with IMAGE_REFUSED if the file is broken. */
int trust_check(const char *root, const Reference *reference, Error *err);
