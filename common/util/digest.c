#include <limits.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "common/util/alloc.h"
#include "common/util/digest.h"

DEFINE_CLEANUP(EVP_ENCODE_CTX *, EVP_ENCODE_CTX_free)

Digest digest_from_bytes(const unsigned char bytes[static 32]) {
    static const char hex[] = "0123456789abcdef";
    Digest digest = {};

    for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++) {
        digest.text[2 * i] = hex[bytes[i] >> 4];
        digest.text[2 * i + 1] = hex[bytes[i] & 0xf];
    }
    return digest;
}

Digest digest_of(const void *data, size_t size) {
    unsigned char bytes[SHA256_DIGEST_LENGTH];

    /* For short input, looking the algorithm up takes longer than running it. */
    static EVP_MD *sha256;
    if (!sha256)
        sha256 = must(EVP_MD_fetch(NULL, "SHA256", NULL));

    return digest_from_bytes(must(EVP_Digest(data, size, bytes, NULL, sha256, NULL) ? bytes : NULL));
}

Digest digest_of_string(const char *s) {
    return digest_of(s, strlen(s));
}

Digest digest_of_json(const json_t *json) {
    _cleanup_free_ char *text = json_canonical(json);

    return digest_of_string(text);
}

Digest digest_of_value(const Codec *codec, const void *value) {
    _cleanup_json_ json_t *json = codec_encode(codec, value);

    return digest_of_json(json);
}

char *base64_encode(const void *data, size_t size) {
    assert(size < INT_MAX / 2);

    unsigned char *text = xcalloc(size / 3 + 2, 4);
    (void) EVP_EncodeBlock(text, data, (int) size);
    return (char *) text;
}

int base64_decode(const char *text, char **ret, size_t *ret_size) {
    _cleanup_(EVP_ENCODE_CTX_freep) EVP_ENCODE_CTX *context = must(EVP_ENCODE_CTX_new());
    size_t length = strlen(text);
    int n = 0, n_final = 0;

    /* OpenSSL takes a dash for the end of a PEM block, and would quietly drop the rest. */
    if (length > INT_MAX || strchr(text, '-'))
        return -EINVAL;

    _cleanup_free_ unsigned char *data = xcalloc(length + 1, 1);
    EVP_DecodeInit(context);
    if (EVP_DecodeUpdate(context, data, &n, (const unsigned char *) text, (int) length) < 0 ||
        EVP_DecodeFinal(context, data + n, &n_final) < 0)
        return -EINVAL;

    data[n + n_final] = '\0';
    *ret = (char *) TAKE_PTR(data);
    if (ret_size)
        *ret_size = (size_t) n + (size_t) n_final;
    return 0;
}

uint64_t digest_spread(const char *s, uint64_t range) {
    Digest digest = digest_of_string(s);

    digest.text[2 * sizeof(uint64_t)] = '\0';
    return strtoull(digest.text, NULL, 16) % MAX(range, 1U);
}
