/* The digest of a stream, spelled as images spell it. */
#pragma once

#include <openssl/evp.h>

#include "common/util/macro.h"

typedef EVP_MD_CTX Hash;

/* "sha256:...", returned by value. */
typedef struct HashText {
    char text[72];
} HashText;

Hash *hash_new(void);
DEFINE_CLEANUP(Hash *, EVP_MD_CTX_free)
#define _cleanup_hash_ _cleanup_(EVP_MD_CTX_freep)

void hash_add(Hash *hash, const void *data, size_t size);

/* Adds the rest of a file. Returns the number of bytes, or a negative errno. */
int64_t hash_add_file(Hash *hash, int fd);

/* The digest of what has been added so far. */
HashText hash_text(const Hash *hash);
void hash_reset(Hash *hash);

HashText hash_of(const void *data, size_t size);
