/* The documents in which cosign stores signatures. Nothing here is trusted until verification.h has judged
 * it.
 *
 * In the tag format, each layer of one manifest is a payload, with its signature in an annotation. A bundle
 * is the layer of a manifest that refers to the image, and holds an envelope (DSSE) with both. */
#pragma once

#include "agent/image/manifest.h"

#define SIGNATURE_SIZE_MAX ((size_t) 256 * 1024) /* Of a payload or a bundle. */
#define SIGNATURES_MAX 64                        /* That are read from one source, or stored for one image. */
#define REFERRERS_MAX 64                         /* That are read from one index. */

/* What an envelope states if it is a signature. Attestations have the same format, and other types. */
#define SIGNATURE_PREDICATE_TYPE "https://sigstore.dev/cosign/sign/v1"

/* Bytes are in base64. */
typedef struct Signature {
    char *payload;
    char *payload_type; /* NULL in the tag format. */
    char *value;

    /* These two are not signed, and only explain a refusal. */
    char *key_hint; /* The SHA-256 of the signer's public key, or NULL. */
    bool certified; /* It comes with a certificate, as keyless signatures do. */
} Signature;
DECLARE_CODEC(signature, Signature)

typedef LIST(Signature) SignatureList;
DECLARE_CODEC(signature_list, SignatureList)

typedef enum LayerKind {
    LAYER_OTHER,
    LAYER_ATTESTATION,
    LAYER_PAYLOAD,
    LAYER_BUNDLE,
} LayerKind;

/* What one of a manifest's layers claims to be. */
LayerKind signature_layer_kind(const json_t *manifest, const json_t *layer);

/* Checks the layer's digest and size. This and the next fail with IMAGE_INVALID. The caller frees the
 * digest. */
int signature_layer_locate(const json_t *layer, char **ret_digest, Error *err);

/* Reads a payload or a bundle. */
int signature_parse(const json_t *layer, const char *blob, size_t size, Signature *ret, Error *err);

/* The digests of the referrers to read, the likeliest signatures first. */
StringList referrers_select(const json_t *index);
