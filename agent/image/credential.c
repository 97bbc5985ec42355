#include <fnmatch.h>

#include "agent/image/credential.h"
#include "common/api/reference.h"
#include "common/util/digest.h"

static const Field credential_fields[] = {
    FIELD(Credential, username, "username", codec_string, 0),
    FIELD(Credential, password, "password", codec_string, 0),
    FIELD(Credential, identity_token, "identitytoken", codec_string, 0),
    FIELD(Credential, origin, "origin", codec_string, 0),
    FIELD(Credential, pattern, "pattern", codec_string, 0),
    {},
};
static const Codec credential_codec = CODEC_STRUCT(Credential, credential_fields);
const Codec credential_list_codec = CODEC_LIST(credential_codec);

typedef struct Address {
    char *host; /* With slashes for dots, so that fnmatch() keeps a glob within its label. */
    char *port;
    const char *path;
} Address;

static void address_done(Address *address) {
    free(address->host);
    free(address->port);
}

static Address address_split(const char *text) {
    const char *scheme_end = strstr(text, "://"), *start = scheme_end ? scheme_end + strlen("://") : text;
    Address address = { .host = xstrndup(start, strcspn(start, "/")), .path = start + strcspn(start, "/") };

    if (streq(address.host, "index." DOCKER_HUB) || streq(address.host, DOCKER_HUB_HOST))
        string_set(&address.host, DOCKER_HUB);

    char *colon = strrchr(address.host, ':');
    if (colon && !strchr(colon, ']')) {
        address.port = xstrdup(colon + 1);
        *colon = '\0';
    }
    for (char *dot = address.host; (dot = strchr(dot, '.'));)
        *dot = '/';
    return address;
}

bool image_pattern_matches(const char *pattern, const char *name) {
    if (!name)
        return true;

    _cleanup_(address_done) Address wanted = address_split(pattern), actual = address_split(name);

    /* `docker login` writes the API's version into some keys. */
    if (startswith(wanted.path, "/v1/") || startswith(wanted.path, "/v2/"))
        wanted.path += strlen("/v1");

    if (!streq(wanted.port, actual.port) || !startswith(actual.path, wanted.path))
        return false;

    /* fnmatch() alone would read the brackets of an IPv6 address as a character class. */
    return streq(wanted.host, actual.host) || fnmatch(wanted.host, actual.host, FNM_PATHNAME) == 0;
}

static int credential_add(CredentialList *credentials, const char *pattern, const json_t *entry,
                          const char *origin, Error *err) {
    const char *username = json_string_at(entry, "username"), *password = json_string_at(entry, "password");
    const char *auth = json_string_at(entry, "auth"), *token = json_string_at(entry, "identitytoken");
    _cleanup_free_ char *pair = NULL;

    if (!isempty(auth)) {
        /* Some tools leave the padding out. */
        _cleanup_free_ char *padded = xasprintf("%s%.*s", auth, (int) (-strcspn(auth, "\r\n") % 4), "===");
        bool decoded = base64_decode(auth, &pair, NULL) >= 0 || base64_decode(padded, &pair, NULL) >= 0;
        char *colon = decoded ? strchr(pair, ':') : NULL;

        if (!colon)
            return error_set(err, -EBADMSG, "%s: \"auth\" for %s is not USER:PASSWORD in base64", origin,
                             pattern);
        *colon = '\0';
        username = pair;
        password = colon + 1;
    }

    if (!isempty(username) || !isempty(password) || !isempty(token))
        *LIST_ADD(credentials) = (Credential){
            .username = xstrdup(strempty(username)),
            .password = xstrdup(strempty(password)),
            .identity_token = isempty(token) ? NULL : xstrdup(token),
            .origin = xstrdup(origin),
            .pattern = xstrdup(pattern),
        };
    return 0;
}

int credentials_add_matching(CredentialList *credentials, const json_t *entries, const char *name,
                             const char *origin, Error *err) {
    _cleanup_(string_list_done) StringList patterns = {};
    const json_t *entry;
    const char *pattern;
    int r = 0;

    json_object_foreach((json_t *) entries, pattern, entry)
        if (image_pattern_matches(pattern, name))
            string_list_add(&patterns, pattern);

    /* In reverse order, a longer path comes before its prefix, and a name before a glob. */
    string_list_sort(&patterns);
    for (size_t i = patterns.n; i-- > 0;)
        if (credential_add(credentials, patterns.items[i], json_object_get(entries, patterns.items[i]),
                           origin, err) < 0)
            r = -EBADMSG;
    return r;
}

int credentials_add_docker_config(CredentialList *credentials, const char *text, const char *name,
                                  const char *origin, Error *err) {
    _cleanup_json_ json_t *config = NULL;

    if (json_parse(text, strlen(text), &config, NULL) < 0 || !json_is_object(config))
        return error_set(err, -EBADMSG, "%s is not a JSON object", origin);

    const json_t *auths = json_at(config, "auths");
    return credentials_add_matching(credentials, auths ? auths : config, name, origin, err);
}
