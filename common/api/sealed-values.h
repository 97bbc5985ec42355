/* The values of Secrets and ConfigMaps on their way to one node. Every agent can read every assignment, so
 * the coordinator seals them to a key of the node's, with libsodium's sealed boxes. Keys and boxes are in
 * base64. */
#pragma once

#include "common/api/grant-values.h"

typedef struct KeyPair {
    char *public_key;
    char *secret_key;
} KeyPair;

DECLARE_CODEC(key_pair, KeyPair)

KeyPair key_pair_generate(void);

/* Returns NULL if the key is not one. The caller frees the result. */
char *grant_values_seal(const GrantValues *values, const char *public_key);

/* Fails with -EBADMSG, as for a box that was sealed to another key. */
int grant_values_unseal(const char *sealed, const KeyPair *pair, GrantValues *ret, Error *err);
