/* Public keys in PEM, as `cosign generate-key-pair` writes them. */
#pragma once

#include <openssl/evp.h>

#include "common/util/error.h"

#define PUBLIC_KEY_SIZE_MAX ((size_t) 8 * 1024)

static inline void public_key_freep(EVP_PKEY **key) {
    EVP_PKEY_free(*key);
}

/* The text must hold exactly one key, for ECDSA or RSA. Fails with -EBADMSG, and never quotes the text. */
int public_key_parse(const char *pem, EVP_PKEY **ret, Error *err);
