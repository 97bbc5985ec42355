#include <sodium.h>

#include "common/api/sealed-values.h"
#include "common/util/digest.h"

/* Other nodes can see how long a box is, so the text is padded to a multiple of this. */
#define PADDING 256

static const Field key_pair_fields[] = {
    FIELD(KeyPair, public_key, "public", codec_string, FIELD_REQUIRED),
    FIELD(KeyPair, secret_key, "secret", codec_string, FIELD_REQUIRED),
    {},
};
const Codec key_pair_codec = CODEC_STRUCT(KeyPair, key_pair_fields);

static_assert(crypto_box_PUBLICKEYBYTES == crypto_box_SECRETKEYBYTES, "both keys are decoded alike");

static void sodium_start(void) {
    if (sodium_init() < 0)
        abort();
}

/* Returns NULL if the text is not a key. */
static unsigned char *key_decode(const char *text) {
    _cleanup_free_ char *bytes = NULL;
    size_t size = 0;

    if (!text || base64_decode(text, &bytes, &size) < 0 || size != crypto_box_PUBLICKEYBYTES)
        return NULL;
    return (unsigned char *) TAKE_PTR(bytes);
}

KeyPair key_pair_generate(void) {
    unsigned char public_key[crypto_box_PUBLICKEYBYTES], secret_key[crypto_box_SECRETKEYBYTES];

    sodium_start();
    (void) crypto_box_keypair(public_key, secret_key);
    return (KeyPair){ base64_encode(public_key, sizeof(public_key)),
                      base64_encode(secret_key, sizeof(secret_key)) };
}

char *grant_values_seal(const GrantValues *values, const char *public_key) {
    _cleanup_json_ json_t *json = codec_encode(&grant_values_codec, values);
    _cleanup_free_ unsigned char *key = key_decode(public_key);
    _cleanup_free_ char *text = json_canonical(json);

    string_append(&text, "%*s", (int) (PADDING - strlen(text) % PADDING), "");

    size_t size = strlen(text);
    _cleanup_free_ unsigned char *box = xcalloc(size + crypto_box_SEALBYTES, 1);

    sodium_start();
    if (!key || crypto_box_seal(box, (const unsigned char *) text, size, key) < 0)
        return NULL;
    return base64_encode(box, size + crypto_box_SEALBYTES);
}

int grant_values_unseal(const char *sealed, const KeyPair *pair, GrantValues *ret, Error *err) {
    _cleanup_free_ unsigned char *public_key = key_decode(pair->public_key);
    _cleanup_free_ unsigned char *secret_key = key_decode(pair->secret_key);
    _cleanup_json_ json_t *json = NULL;
    _cleanup_free_ char *box = NULL;
    size_t size = 0;

    if (!public_key || !secret_key)
        return error_set(err, -EBADMSG, "the node's key is damaged");
    if (base64_decode(sealed, &box, &size) < 0 || size < crypto_box_SEALBYTES)
        return error_set(err, -EBADMSG, "they are damaged");

    _cleanup_free_ unsigned char *text = xcalloc(size, 1);
    sodium_start();
    if (crypto_box_seal_open(text, (const unsigned char *) box, size, public_key, secret_key) < 0)
        return error_set(err, -EBADMSG, "they are sealed to another key");

    /* A parser's message could quote a value. */
    if (json_parse((const char *) text, size - crypto_box_SEALBYTES, &json, NULL) < 0)
        return error_set(err, -EBADMSG, "they are not JSON");
    return codec_decode(&grant_values_codec, json, ret, err);
}
