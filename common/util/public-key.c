#include <openssl/err.h>
#include <openssl/pem.h>

#include "common/util/alloc.h"
#include "common/util/public-key.h"

#define PEM_START "-----BEGIN "

int public_key_parse(const char *pem, EVP_PKEY **ret, Error *err) {
    const char *start = strstr(pem, PEM_START);

    if (strlen(pem) > PUBLIC_KEY_SIZE_MAX)
        return error_set(err, -EBADMSG, "it is over the limit of %zu bytes", PUBLIC_KEY_SIZE_MAX);
    if (strstr(pem, "PRIVATE KEY-----"))
        return error_set(err, -EBADMSG, "it is a private key; give the public one, such as cosign.pub");
    if (start && strstr(start + 1, PEM_START))
        return error_set(err, -EBADMSG, "it holds more than one key; give each by itself");

    BIO *source = must(BIO_new_mem_buf(start ?: pem, -1));
    _cleanup_(public_key_freep) EVP_PKEY *key = PEM_read_bio_PUBKEY(source, NULL, NULL, NULL);

    BIO_free(source);
    ERR_clear_error();
    if (!key)
        return error_set(err, -EBADMSG, "it is not a public key in PEM");

    /* With Ed25519, cosign signs in a variant that OpenSSL 3.0 cannot verify. */
    if (EVP_PKEY_base_id(key) != EVP_PKEY_EC && EVP_PKEY_base_id(key) != EVP_PKEY_RSA)
        return error_set(err, -EBADMSG, "it is neither an ECDSA nor an RSA key");

    *ret = TAKE_PTR(key);
    return 0;
}
