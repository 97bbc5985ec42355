/* A registry on loopback that serves files from the test's folder, and cosign's two formats with keys that
 * the test makes. Strings live until the test ends. */
#pragma once

#include <openssl/evp.h>

#include "agent/image/signature.h"

/* Starts one, with the repository "a". Returns its host. It ends with the test. */
const char *registry_start(void);

/* Serves `text` as "/v2/a/PATH". NULL takes it away, and a number is an HTTP status. */
void registry_put(const char *host, const char *path, const char *text);

/* The paths that it has been asked for, one on each line. */
const char *registry_requests(const char *host);

/* Returns a descriptor. */
json_t *registry_put_blob(const char *host, const char *type, const char *data, size_t size);

/* `entries` is as for scratch_add_layer(). */
json_t *registry_put_layer(const char *host, const char *type, const char *entries);

/* These return the manifest's digest. `tag` may be NULL. */
const char *registry_put_manifest(const char *host, const char *tag, const json_t *manifest);
const char *registry_put_image(const char *host, const char *tag, const char *version, const char *note);

/* Test keys are numbered from 0 to 3. They are ECDSA P-256, P-384, RSA and another P-256. */
EVP_PKEY *key_get(unsigned number);
const char *key_pem(unsigned number);

/* Signs a payload, in an envelope unless `type` is NULL. */
Signature signature_make(unsigned key, const char *type, const json_t *payload);

/* Attaches a signature of `digest`, in the tag format or as a bundle that `place` lists. */
void registry_sign(const char *host, unsigned key, const char *digest);
void registry_sign_bundle(const char *host, unsigned key, const char *digest, const char *place);

#define SIGNED_PAYLOAD                                                                             \
    "{'critical':{'type':'cosign container image signature','identity':{'docker-reference':'%s'}," \
    "'image':{'docker-manifest-digest':'%s'}}}"
#define SIGNED_STATEMENT "{'predicateType':'%s','subject':[{'digest':{'sha256':'%s'}}]}"
#define IN_TOTO "application/vnd.in-toto+json"
