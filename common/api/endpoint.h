/* A server that the MaintenancePolicy names: that of a gate, or a receiver of notifications. */
#pragma once

#include "common/util/codec.h"

#define ENDPOINT_URL_MAX 2048

/* A Secret in the coordinator's namespace. */
typedef struct SecretReference {
    char *name; /* NULL if there is none. */
    char *key;
} SecretReference;

extern const Codec secret_reference_codec;

typedef struct Endpoint {
    char *url;
    SecretReference url_secret;  /* In place of `url`. */
    SecretReference credentials; /* Its `key` is that of the token. */
} Endpoint;

/* The rows for a struct with a member `endpoint`. */
#define ENDPOINT_FIELDS(type)                                                        \
    FIELD(type, endpoint.url, "url", codec_string, 0),                               \
        FIELD(type, endpoint.url_secret, "urlSecretRef", secret_reference_codec, 0), \
        FIELD(type, endpoint.credentials, "secretRef", secret_reference_codec, 0)

typedef enum EndpointSecret {
    ENDPOINT_URL,
    ENDPOINT_TOKEN,
    ENDPOINT_USERNAME,
    ENDPOINT_PASSWORD,
    ENDPOINT_AUTHORITY,
    ENDPOINT_CERTIFICATE,
    ENDPOINT_KEY,
    _ENDPOINT_SECRET_MAX,
} EndpointSecret;

/* Where that value would be. The result borrows from the endpoint. */
SecretReference endpoint_secret(const Endpoint *endpoint, EndpointSecret which);

/* The error does not quote the URL, which may be a secret. */
int endpoint_url_validate(const char *url, Error *err);

/* The error begins with the field's name. */
int endpoint_validate(const Endpoint *endpoint, Error *err);
