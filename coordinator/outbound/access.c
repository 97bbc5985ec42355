#include <ctype.h>

#include "common/util/buffer.h"
#include "common/util/digest.h"
#include "common/util/mask.h"
#include "common/util/sorted.h"
#include "coordinator/outbound/access.h"

#define QUOTE_MAX 300
#define CREDENTIAL_MAX 8192

/* A server may escape the punctuation of a secret in many ways, so the words between are hidden by
 * themselves. Shorter ones would give little away, and would hide too much else. */
#define SECRET_WORD_MIN 6
#define WORD_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

void access_done(Access *access) {
    free(access->url);
    free(access->authorization);
    free(access->authority);
    free(access->certificate);
    free(access->key);
    string_list_done(&access->secrets);
    *access = (Access){};
}

static void access_hide_part(Access *access, const char *start, size_t length) {
    *LIST_ADD(&access->secrets) = xstrndup(start, length);
}

static void access_hide(Access *access, const char *secret) {
    string_list_add(&access->secrets, secret);
    *LIST_ADD(&access->secrets) = base64_encode(secret, strlen(secret));

    for (const char *word = secret; *word; word += strcspn(word, WORD_CHARACTERS)) {
        size_t length = strspn(word, WORD_CHARACTERS);

        if (length >= SECRET_WORD_MIN)
            access_hide_part(access, word, length);
        word += length;
    }
}

/* An error of the connection names the host, and a server may repeat the path. */
static void access_hide_url(Access *access) {
    const char *host = must(strstr(access->url, "://")) + strlen("://");
    const char *path = host + strcspn(host, "/?#");
    const char *at = memrchr(host, '@', (size_t) (path - host));

    access_hide(access, host);
    host = at ? at + 1 : host;
    access_hide_part(access, host, *host == '[' ? strcspn(host, "]") : strcspn(host, ":/?#"));
    if (strlen(path) > 1)
        string_list_add(&access->secrets, path);
}

/* NULL if the key is absent or empty. A file that a Secret is made from often ends in a line break. */
static char *secret_read(const Endpoint *endpoint, EndpointSecret which, const NamedValues *values) {
    _cleanup_free_ char *path = endpoint_secret_path(endpoint, which), *text = NULL;
    const NamedValue *value = path ? SORTED_FIND(values->found, path) : NULL;

    if (!value || base64_decode(value->value, &text, NULL) < 0)
        return NULL;

    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char) text[length - 1]))
        length--;
    return length > 0 ? xstrndup(text, length) : NULL;
}

static int access_resolve_url(Access *access, const Endpoint *endpoint, const NamedValues *values,
                              Error *err) {
    SecretReference secret = endpoint_secret(endpoint, ENDPOINT_URL);

    access->url = secret.name ? secret_read(endpoint, ENDPOINT_URL, values) : xstrdup(endpoint->url);
    if (!secret.name)
        return 0;
    if (!access->url)
        return error_set(err, -ENOENT, "the coordinator's namespace has no Secret %s with the key %s",
                         secret.name, secret.key);
    if (endpoint_url_validate(access->url, err) < 0)
        return error_prefix(err, -EBADMSG, "the key %s of the Secret %s", secret.key, secret.name);

    access_hide_url(access);
    return 0;
}

/* A line break in it would start another header. */
static bool credential_fits_header(const char *text) {
    for (const char *c = text; *c; c++)
        if (iscntrl((unsigned char) *c))
            return false;
    return strlen(text) <= CREDENTIAL_MAX;
}

static int access_resolve_credentials(Access *access, const Endpoint *endpoint, const NamedValues *values,
                                      Error *err) {
    _cleanup_free_ char *token = secret_read(endpoint, ENDPOINT_TOKEN, values),
                        *username = secret_read(endpoint, ENDPOINT_USERNAME, values),
                        *password = secret_read(endpoint, ENDPOINT_PASSWORD, values);
    SecretReference secret = endpoint_secret(endpoint, ENDPOINT_TOKEN);

    access->authority = secret_read(endpoint, ENDPOINT_AUTHORITY, values);
    access->certificate = secret_read(endpoint, ENDPOINT_CERTIFICATE, values);
    access->key = secret_read(endpoint, ENDPOINT_KEY, values);

    if (token) {
        access->authorization = xasprintf("Bearer %s", token);
        access_hide(access, token);
    } else if (username && password) {
        _cleanup_free_ char *pair = xasprintf("%s:%s", username, password);
        _cleanup_free_ char *encoded = base64_encode(pair, strlen(pair));

        access->authorization = xasprintf("Basic %s", encoded);
        access_hide(access, password);
        access_hide(access, encoded);
    }

    bool only_tls = !endpoint->credentials.key && (access->authority || access->certificate);
    if (!access->authorization && !only_tls)
        return error_set(err, -ENOENT, "the coordinator's namespace has no Secret %s with the key %s",
                         secret.name, secret.key);
    if (access->authorization && !credential_fits_header(access->authorization))
        return error_set(err, -EBADMSG,
                         "the credentials in the Secret %s must be one line of at most %d bytes", secret.name,
                         CREDENTIAL_MAX);
    return 0;
}

int access_resolve(const Endpoint *endpoint, const NamedValues *values, Access *ret, Error *err) {
    _cleanup_(access_done) Access access = {};

    int r = access_resolve_url(&access, endpoint, values, err);
    if (r >= 0 && endpoint->credentials.name)
        r = access_resolve_credentials(&access, endpoint, values, err);
    if (r < 0)
        return r;

    *ret = TAKE_STRUCT(access);
    return 0;
}

static void line_append(const char *data, size_t size, void *userdata) {
    Buffer *line = userdata;

    /* What is kept beyond the limit only shows that the text was cut. */
    for (size_t i = 0; i < size && line->size < 2 * (size_t) QUOTE_MAX; i++) {
        if (!isspace((unsigned char) data[i]))
            buffer_append(line, &data[i], 1);
        else if (line->size > 0 && line->data[line->size - 1] != ' ')
            buffer_append(line, " ", 1);
    }
}

char *access_quote(const Access *access, const char *text, size_t size) {
    _cleanup_(buffer_done) Buffer line = {};
    _cleanup_(mask_done) Mask mask = {};

    mask_init(&mask, &access->secrets, line_append, &line);
    mask_feed(&mask, strempty(text), size);
    mask_flush(&mask);
    if (line.size > 0 && line.data[line.size - 1] == ' ')
        line.size--;

    _cleanup_free_ char *printable = string_printable(strempty(line.data), line.size);
    return string_shorten(printable, QUOTE_MAX);
}
