#include "agent/image/registry.h"
#include "agent/image/fault.h"
#include "agent/image/keyring.h"
#include "common/util/digest.h"

/* One thing that is asked of the registry, perhaps several times. */
typedef struct Query {
    const char *kind;
    const char *name;
    const TransferRequest *request;
    TransferReply *reply;
} Query;

void registry_done(Registry *registry) {
    curl_easy_cleanup(registry->curl);
    challenge_done(&registry->challenge);
    free(registry->authorization);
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

/* The registry's own words for a failure, or NULL. */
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
    return error_set(err, status == 408 || status == 429 || status >= 500 ? -EAGAIN : IMAGE_REFUSED,
                     "%s: %s (HTTP %ld%s)", reply->host, status_meaning(status), status,
                     strempty(explanation));
}

static int registry_send(Registry *registry, const Query *query, Error *err) {
    _cleanup_(string_list_done) StringList headers = {};
    const Source *source = registry->source;
    TransferRequest request = *query->request;

    _cleanup_free_ char *url = xasprintf("%s://%s%s/%s/%s/%s", source->plain ? "http" : "https", source->host,
                                         source->api_path, source->repository, query->kind, query->name);
    if (source->upstream)
        string_append(&url, "?ns=%s", source->upstream);

    LIST_FOREACH(header, source->headers)
        if (!registry->authorization || strncasecmp(*header, "Authorization:", strlen("Authorization:")) != 0)
            string_list_add(&headers, *header);
    if (registry->authorization)
        string_list_addf(&headers, "Authorization: %s", registry->authorization);

    request.url = url;
    request.headers = &headers;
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

static int registry_request_token(Registry *registry, const Credential *credential, usec_t deadline,
                                  TransferReply *reply, Error *err) {
    const StringMap *parameters = &registry->challenge.parameters;
    _cleanup_free_ char *url = xstrdup(strempty(string_map_get(parameters, "realm"))), *form = NULL;
    _cleanup_free_ char *own_scope = xasprintf("repository:%s:pull", registry->source->repository);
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

    TransferRequest request = {
        .url = url, .headers = &headers, .form = post ? form : NULL, .deadline = deadline
    };
    return transfer_run(registry->curl, registry->source, &request, reply, err);
}

/* `credential` is NULL for an anonymous token. */
static int registry_fetch_token(Registry *registry, const Credential *credential, usec_t deadline,
                                Error *err) {
    _cleanup_(transfer_reply_done) TransferReply reply = {};
    _cleanup_json_ json_t *body = NULL;

    int r = registry_request_token(registry, credential, deadline, &reply, err);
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
    string_take(&registry->authorization, xasprintf("Bearer %s", token));
    return 0;
}

static int registry_send_as(Registry *registry, const Credential *credential, const Query *query,
                            Error *err) {
    int r = 0;

    if (registry->challenge.scheme == CHALLENGE_BEARER)
        r = registry_fetch_token(registry, credential, query->request->deadline, err);
    else
        string_take(&registry->authorization,
                    credential ? registry_basic_authorization(registry, credential) : NULL);

    if (r >= 0)
        r = registry_send(registry, query, err);
    return r < 0 ? r : registry_check_reply(registry, query->reply, err);
}

/* Tries each credential, and then none. Reports the first refusal, which is the best credential's. */
static int registry_log_in(Registry *registry, const Query *query, Error *err) {
    const Source *source = registry->source;
    _cleanup_free_ char *name = xasprintf(
        "%s/%s", streq(source->host, DOCKER_HUB_HOST) ? DOCKER_HUB : source->host, source->repository);
    _cleanup_(keyring_done) Keyring keyring = {
        .root = registry->root,
        .docker_config = registry->docker_config,
        .name = name,
        .deadline = query->request->deadline,
    };
    _cleanup_(string_list_done) StringList tried = {};
    _cleanup_free_ char *message = NULL;
    const Credential *credential;

    do {
        Error failure;

        credential = keyring_next(&keyring);
        int r = registry_send_as(registry, credential, query, &failure);
        if (r != IMAGE_REFUSED)
            return r < 0 ? error_set(err, r, "%s", failure.message) : 0;

        if (!message)
            message = xstrdup(failure.message);
        if (credential)
            string_list_add_unique(&tried, credential->origin);
    } while (credential);

    _cleanup_free_ char *origins = string_list_join(&tried, ", ");
    string_append(&message, tried.n > 0 ? ", with the credentials from %s" : ", with no credentials%s",
                  origins);
    LIST_FOREACH(fault, keyring.faults)
        string_append(&message, "; %s", *fault);
    return error_set(err, IMAGE_REFUSED, "%s", message);
}

/* Whether logging in, for the first time or anew, may help. A host that we were redirected to gets no say in
 * where credentials go. */
static bool registry_take_challenge(Registry *registry, const TransferReply *reply) {
    if (reply->elsewhere || (reply->status != 401 && reply->status != 403))
        return false;

    if (reply->challenge) {
        challenge_done(&registry->challenge);
        registry->challenge = challenge_parse(reply->challenge);
    }
    return registry->challenge.scheme != CHALLENGE_NONE;
}

int registry_get(Registry *registry, const char *kind, const char *name, const TransferRequest *request,
                 TransferReply *reply, Error *err) {
    const Query query = { kind, name, request, reply };
    Source *source = registry->source;

    int r = registry->curl ? 0 : transfer_open(source, &registry->curl, err);
    if (r >= 0)
        r = registry_send(registry, &query, err);
    if (r == -ENOTCONN && source->may_be_plain && !source->plain && !registry->answered &&
        !reply->elsewhere) {
        source->plain = true;
        r = registry_send(registry, &query, err);
    }
    if (r < 0)
        return r;

    registry->answered = true;
    return registry_take_challenge(registry, reply) ? registry_log_in(registry, &query, err)
                                                    : registry_check_reply(registry, reply, err);
}
