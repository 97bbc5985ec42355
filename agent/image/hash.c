#include <stdio.h>

#include "agent/image/hash.h"
#include "common/util/alloc.h"
#include "common/util/digest.h"

void hash_reset(Hash *hash) {
    (void) must(EVP_DigestInit_ex(hash, EVP_sha256(), NULL) ? hash : NULL);
}

Hash *hash_new(void) {
    Hash *hash = must(EVP_MD_CTX_new());

    hash_reset(hash);
    return hash;
}

void hash_add(Hash *hash, const void *data, size_t size) {
    (void) EVP_DigestUpdate(hash, data, size);
}

int64_t hash_add_file(Hash *hash, int fd) {
    char block[64 * 1024];

    for (int64_t total = 0;;) {
        ssize_t n = read(fd, block, sizeof(block));
        if (n <= 0)
            return n < 0 ? errno_negative() : total;

        hash_add(hash, block, (size_t) n);
        total += n;
    }
}

HashText hash_text(const Hash *hash) {
    _cleanup_hash_ Hash *copy = hash_new();
    unsigned char bytes[EVP_MAX_MD_SIZE];
    HashText result;

    (void) must(EVP_MD_CTX_copy_ex(copy, hash) && EVP_DigestFinal_ex(copy, bytes, NULL) ? copy : NULL);
    (void) snprintf(result.text, sizeof(result.text), "sha256:%s", digest_from_bytes(bytes).text);
    return result;
}

HashText hash_of(const void *data, size_t size) {
    _cleanup_hash_ Hash *hash = hash_new();

    hash_add(hash, data, size);
    return hash_text(hash);
}
