/* SHA-256 and base64, from OpenSSL. */
#pragma once

#include "common/util/codec.h"

/* Lowercase hex, returned by value. */
typedef struct Digest {
    char text[65];
} Digest;

Digest digest_of(const void *data, size_t size);
Digest digest_of_string(const char *s);

/* These hash the canonical JSON, so equal values have equal digests. */
Digest digest_of_json(const json_t *json);
Digest digest_of_value(const Codec *codec, const void *value);

/* A number below `range` that is the same for the same text, and spread evenly over different ones. */
uint64_t digest_spread(const char *s, uint64_t range);

/* Formats the 32 bytes of a SHA-256 that was computed in pieces. */
Digest digest_from_bytes(const unsigned char bytes[static 32]);

/* The standard alphabet, padded. */
char *base64_encode(const void *data, size_t size);

/* Skips white space and adds a NUL. Fails with -EINVAL. `ret_size` may be NULL. */
int base64_decode(const char *text, char **ret, size_t *ret_size);
