#include "agent/image/registry.h"
#include "agent/image/challenge.h"
#include "agent/image/fault.h"
#include "agent/image/keyring.h"
#include "common/util/digest.h"

/* For one request. Each host on its way may want a login, and another when its token expires. */
#define LOGINS_MAX 8

/* One thing that is asked of the registry, perhaps several times. */
typedef struct Query {
    const char *kind;
    const char *name;
    const TransferRequest *request;
    TransferReply *reply;
} Query;

/* Where to log in: at the source, or at a host that it redirects to. */
typedef struct Login {
    char *origin;
    char *host;
    char *repository;
    bool elsewhere;
    Challenge challenge;
} Login;

static void login_done(Login *login) {
    free(login->origin);
    free(login->host);
    free(login->repository);
    challenge_done(&login->challenge);
}

void registry_done(Registry *registry) {
    curl_easy_cleanup(registry->curl);
    string_map_done(&registry->challenges);
    string_map_done(&registry->authorizations);
    string_list_done(&registry->secrets);
}

static const char *status_meaning(long status) {
    switch (status) {
    case 401:
        return "unauthorized";
    case 403:
        return "forbidden";
    case 404:
        return "not found";
    case 429:
        return "too many requests";
    default:
        return status >= 500 ? "server error" : "unexpected reply";
    }
}

static bool status_is_transient(long status) {
    return status == 408 || status == 429 || status >= 500;
}

/* Returns the registry's own error message, or NULL if it has none or quotes a secret. */
static char *reply_explanation(const Registry *registry, const TransferReply *reply) {
    _cleanup_json_ json_t *body = NULL;

    (void) json_parse(reply->body, reply->size, &body, NULL);
    const char *text = json_string_at(json_array_get(json_at(body, "errors"), 0), "message");
    if (isempty(text))
        return NULL;

    LIST_FOREACH(secret, registry->secrets)
        if (!isempty(*secret) && strstr(text, *secret))
            return NULL;
    return xasprintf(": %.200s", text);
}

static int registry_check_reply(Registry *registry, const TransferReply *reply, Error *err) {
    long status = reply->status;

    if (status / 100 == 2)
        return 0;

    _cleanup_free_ char *explanation = reply_explanation(registry, reply);
    registry->retry_after = MAX(registry->retry_after, reply->retry_after);
    registry->absent |= status == 404 || status == 501;
    return error_set(err, status_is_transient(status) ? -EAGAIN : IMAGE_REFUSED, "%s: %s (HTTP %ld%s)",
                     reply->host, status_meaning(status), status, strempty(explanation));
}

static int registry_send(Registry *registry, const Query *query, Error *err) {
    const Source *source = registry->source;
    TransferRequest request = *query->request;

    _cleanup_free_ char *url = xasprintf("%s://%s%s/%s/%s/%s", source->plain ? "http" : "https", source->host,
                                         source->api_path, source->repository, query->kind, query->name);
    if (source->upstream)
        string_append(&url, "?ns=%s", source->upstream);

    request.url = url;
    request.headers = &source->headers;
    request.authorizations = &registry->authorizations;
    request.verified = image_digest_hex(query->name);
    return transfer_run(registry->curl, source, &request, query->reply, err);
}

static void form_add(char **form, const char *name, const char *value) {
    if (isempty(value))
        return;

    char *escaped = must(curl_easy_escape(NULL, value, 0));
    string_append(form, "%s%s=%s", *form ? "&" : "", name, escaped);
    curl_free(escaped);
}

static char *registry_basic_authorization(Registry *registry, const Credential *credential) {
    _cleanup_free_ char *pair = xasprintf("%s:%s", credential->username, credential->password);
    _cleanup_free_ char *encoded = base64_encode(pair, strlen(pair));

    string_list_add(&registry->secrets, credential->password);
    string_list_add(&registry->secrets, encoded);
    return xasprintf("Basic %s", encoded);
}

static int registry_request_token(Registry *registry, const Login *login, const Credential *credential,
                                  TransferReply *reply, Error *err) {
    const StringMap *parameters = &login->challenge.parameters;
    _cleanup_free_ char *url = xstrdup(strempty(string_map_get(parameters, "realm"))), *form = NULL;
    _cleanup_free_ char *own_scope = xasprintf("repository:%s:pull", login->repository);
    _cleanup_(string_list_done) StringList headers = {};
    const char *scope = string_map_get(parameters, "scope");
    bool post = credential && credential->identity_token;

    form_add(&form, "service", string_map_get(parameters, "service"));
    form_add(&form, "scope", isempty(scope) ? own_scope : scope);
    if (post) {
        string_list_add(&registry->secrets, credential->identity_token);
        form_add(&form, "grant_type", "refresh_token");
        form_add(&form, "client_id", "nodewright-agent");
        form_add(&form, "refresh_token", credential->identity_token);
    } else
        string_append(&url, "%c%s", strchr(url, '?') ? '&' : '?', form);

    if (credential && !post) {
        _cleanup_free_ char *basic = registry_basic_authorization(registry, credential);
        string_list_addf(&headers, "Authorization: %s", basic);
    }

    TransferRequest request = { .url = url, .headers = &headers, .form = post ? form : NULL };
    return transfer_run(registry->curl, registry->source, &request, reply, err);
}

/* `credential` is NULL for an anonymous token. */
static int registry_fetch_token(Registry *registry, const Login *login, const Credential *credential,
                                char **ret_authorization, Error *err) {
    _cleanup_(transfer_reply_done) TransferReply reply = {};
    _cleanup_json_ json_t *body = NULL;

    int r = registry_request_token(registry, login, credential, &reply, err);
    if (r >= 0)
        r = registry_check_reply(registry, &reply, err);
    if (r < 0)
        return error_prefix(err, r == IMAGE_INVALID ? -EPROTO : r, "getting a token");

    (void) json_parse(reply.body, reply.size, &body, NULL);
    const char *token = json_string_at(body, "token");
    if (isempty(token))
        token = json_string_at(body, "access_token");
    if (isempty(token) || strpbrk(token, "\r\n"))
        return error_set(err, -EPROTO, "getting a token: the reply of %s holds none", reply.host);

    string_list_add(&registry->secrets, token);
    *ret_authorization = xasprintf("Bearer %s", token);
    return 0;
}

static int registry_send_as(Registry *registry, const Login *login, const Credential *credential,
                            const Query *query, Error *err) {
    _cleanup_free_ char *authorization = NULL;
    int r = 0;

    if (login->challenge.scheme == CHALLENGE_BEARER)
        r = registry_fetch_token(registry, login, credential, &authorization, err);
    else if (credential)
        authorization = registry_basic_authorization(registry, credential);
    if (r < 0)
        return r;

    string_map_set(&registry->authorizations, login->origin, authorization);
    r = registry_send(registry, query, err);
    if (r < 0)
        return r;

    /* Another host's challenge says nothing against this credential. */
    if (query->reply->status == 401 && !streq(query->reply->origin, login->origin))
        return 0;
    return registry_check_reply(registry, query->reply, err);
}

static const char *host_as_in_names(const char *host) {
    return streq(host, DOCKER_HUB_HOST) ? DOCKER_HUB : host;
}

/* The settings that waive TLS for the source would also waive it for the other host. */
static bool login_must_be_anonymous(const Login *login, const Source *source) {
    return login->elsewhere && (source->skip_verify || source->plain);
}

/* Explains why no credentials were sent, for a user who knows that the image's registry has a login. */
static void refusal_explain_anonymity(char **message, const Login *login, const Source *source) {
    const char *host = host_as_in_names(login->host);

    string_append(message, ", with no credentials");
    if (login_must_be_anonymous(login, source))
        string_append(message, " (none follow a redirect from %s, which is not verified by TLS)",
                      source->host);
    else if (login->elsewhere)
        string_append(message, " (%s redirects to %s, which needs a login of its own)", source->host, host);
    else if (!streq(host, source->image_registry))
        string_append(message, " (a login for %s is not given to its mirror %s, which needs one of its own)",
                      source->image_registry, host);
}

/* Tries each credential, and then none. Reports the first refusal, which is the best credential's. */
static int registry_log_in(Registry *registry, const Login *login, const Query *query, Error *err) {
    _cleanup_free_ char *name = xasprintf("%s/%s", host_as_in_names(login->host), login->repository);
    _cleanup_(keyring_done) Keyring keyring = {
        .runtime = registry->runtime,
        .docker_config = registry->docker_config,
        .name = name,
        .plugin_timeout = USEC_PER_MINUTE,
    };
    _cleanup_(string_list_done) StringList tried = {};
    _cleanup_free_ char *message = NULL;
    const Credential *credential;

    do {
        Error failure;

        credential = login_must_be_anonymous(login, registry->source) ? NULL : keyring_next(&keyring);
        int r = registry_send_as(registry, login, credential, query, &failure);
        if (r != IMAGE_REFUSED)
            return r < 0 ? error_set(err, r, "%s", failure.message) : 0;

        if (!message)
            message = xstrdup(failure.message);
        if (credential)
            string_list_add_unique(&tried, credential->origin);
    } while (credential);

    _cleanup_free_ char *origins = string_list_join(&tried, ", ");
    if (tried.n > 0)
        string_append(&message, ", with the credentials from %s", origins);
    else
        refusal_explain_anonymity(&message, login, registry->source);
    LIST_FOREACH(fault, keyring.faults)
        string_append(&message, "; %s", *fault);
    return error_set(err, IMAGE_REFUSED, "%s", message);
}

/* Returns the NAME of "/v2/NAME/KIND/REFERENCE", or NULL for any other path. */
static char *path_repository(const char *path) {
    _cleanup_free_ char *name = xstrdup(startswith(path, "/v2/"));

    for (int i = 0; i < 2; i++) {
        char *slash = name ? strrchr(name, '/') : NULL;
        if (!slash)
            return NULL;
        *slash = '\0';
    }
    return TAKE_PTR(name);
}

/* Whether logging in, for the first time or again, may help. */
static bool registry_take_challenge(Registry *registry, const TransferReply *reply, Login *login) {
    const Source *source = registry->source;

    if (reply->status != 401 && reply->status != 403)
        return false;

    /* Anyone could have sent a challenge that came over plain HTTP. */
    if (reply->downgraded)
        return false;
    if (reply->challenge)
        string_map_set(&registry->challenges, reply->origin, reply->challenge);

    char *moved = reply->elsewhere ? path_repository(reply->path) : NULL;
    *login = (Login){
        .origin = xstrdup(reply->origin),
        .host = xstrdup(reply->elsewhere ? reply->host : source->host),
        .repository = moved ?: xstrdup(source->repository),
        .elsewhere = reply->elsewhere,
        .challenge = challenge_parse(strempty(string_map_get(&registry->challenges, reply->origin))),
    };
    return login->challenge.scheme != CHALLENGE_NONE;
}

/* Whether to try plain HTTP after HTTPS could not connect. */
static bool registry_may_fall_back(const Registry *registry, const TransferReply *reply) {
    if (registry->source->plain || !registry->source->may_be_plain)
        return false;

    /* A source that has answered or redirected does speak HTTPS. */
    return !registry->answered && !reply->elsewhere;
}

int registry_get(Registry *registry, const char *kind, const char *name, const TransferRequest *request,
                 TransferReply *reply, Error *err) {
    const Query query = { kind, name, request, reply };
    Source *source = registry->source;

    registry->absent = false;

    int r = registry->curl ? 0 : transfer_open(source, &registry->curl, err);
    if (r >= 0)
        r = registry_send(registry, &query, err);
    if (r == -ENOTCONN && registry_may_fall_back(registry, reply)) {
        source->plain = true;
        r = registry_send(registry, &query, err);
    }
    if (r < 0)
        return r;

    registry->answered = true;
    for (unsigned i = 0; i < LOGINS_MAX; i++) {
        _cleanup_(login_done) Login login = {};

        if (!registry_take_challenge(registry, reply, &login))
            break;
        r = registry_log_in(registry, &login, &query, err);
        if (r < 0)
            return r;
    }
    return registry_check_reply(registry, reply, err);
}
