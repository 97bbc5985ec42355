#include "common/api/endpoint.h"

static const Field secret_reference_fields[] = {
    FIELD(SecretReference, name, "name", codec_string, FIELD_REQUIRED),
    FIELD(SecretReference, key, "key", codec_string, 0),
    {},
};
const Codec secret_reference_codec = CODEC_STRUCT(SecretReference, secret_reference_fields);

SecretReference endpoint_secret(const Endpoint *endpoint, EndpointSecret which) {
    static const char *const keys[_ENDPOINT_SECRET_MAX] = {
        [ENDPOINT_URL] = "url",           [ENDPOINT_TOKEN] = "token",      [ENDPOINT_USERNAME] = "username",
        [ENDPOINT_PASSWORD] = "password", [ENDPOINT_AUTHORITY] = "ca.crt", [ENDPOINT_CERTIFICATE] = "tls.crt",
        [ENDPOINT_KEY] = "tls.key",
    };
    SecretReference reference = which == ENDPOINT_URL ? endpoint->url_secret : endpoint->credentials;
    bool may_be_named = which == ENDPOINT_URL || which == ENDPOINT_TOKEN;

    if (!may_be_named || !reference.key)
        reference.key = (char *) keys[which];
    return reference;
}

int endpoint_url_validate(const char *url, Error *err) {
    const char *host = startswith(url, "https://") ?: startswith(url, "http://");

    if (!host || strcspn(host, "/?#") == 0)
        return error_set(err, -EBADMSG, "must begin with http:// or https://, and a host");
    if (strlen(url) > ENDPOINT_URL_MAX)
        return error_set(err, -EBADMSG, "is over the limit of %d bytes", ENDPOINT_URL_MAX);

    for (const char *c = url; *c; c++)
        if ((unsigned char) *c <= ' ' || (unsigned char) *c > '~')
            return error_set(err, -EBADMSG, "must be printable ASCII, with no spaces");
    return 0;
}

int endpoint_validate(const Endpoint *endpoint, Error *err) {
    if (!endpoint->url == !endpoint->url_secret.name)
        return error_set(err, -EBADMSG, "url: set either this or urlSecretRef");
    if (endpoint->url && endpoint_url_validate(endpoint->url, err) < 0)
        return error_prefix(err, -EBADMSG, "url");
    return 0;
}
