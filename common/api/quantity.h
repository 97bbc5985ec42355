/* Kubernetes quantities, such as "500m" and "1.5Gi", kept in thousandths. */
#pragma once

#include "common/util/codec.h"

/* Rounds up, and saturates at about 9 peta. Fails with -EINVAL, or -ERANGE if negative. */
int quantity_parse(const char *s, int64_t *ret_milli);

/* An int64_t of thousandths, from a string or a number. */
extern const Codec quantity_codec;
