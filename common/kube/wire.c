#include "common/kube/wire.h"
#include "common/kube/answer.h"
#include "common/util/file.h"

#define MATERIAL_SIZE_MAX ((size_t) 1024 * 1024)

#define JSON_TYPE "application/json"
#define METADATA_TYPE(kind) JSON_TYPE ";as=" kind ";g=meta.k8s.io;v=v1"

static const struct {
    const char *method;
    const char *content_type;
    const char *doing;
} verbs[] = {
    [KUBE_GET] = { "GET", NULL, "reading" },
    [KUBE_CREATE] = { "POST", JSON_TYPE, "creating" },
    [KUBE_UPDATE] = { "PUT", JSON_TYPE, "updating" },
    [KUBE_DELETE] = { "DELETE", JSON_TYPE, "deleting" },
    [KUBE_PATCH_MERGE] = { "PATCH", "application/merge-patch+json", "patching" },
    [KUBE_PATCH_STRATEGIC] = { "PATCH", "application/strategic-merge-patch+json", "patching" },
    [KUBE_PATCH_JSON] = { "PATCH", "application/json-patch+json", "patching" },
};

void kube_message_done(KubeMessage *message) {
    free(message->path);
    free(message->body);
    free(message->description);
    *message = (KubeMessage){};
}

/* The server unescapes a path before it splits it, so escaping alone would not stop a name from changing the
 * path. */
static bool segment_is_valid(const char *s) {
    if (!s)
        return true;
    if (streq(s, ".") || streq(s, ".."))
        return false;
    return *s && !strchr(s, '/');
}

static void path_add_segment(char **path, const char *segment) {
    if (!segment)
        return;

    string_append(path, "/");
    http_append_escaped(path, segment);
}

static void path_add_parameter(char **path, const char *name, const char *value) {
    if (isempty(value))
        return;

    string_append(path, "%c%s=", strchr(*path, '?') ? '&' : '?', name);
    http_append_escaped(path, value);
}

static char *call_path(const KubeCall *call) {
    const char *version = call->resource->api_version;
    _cleanup_free_ char *limit = call->limit > 0 ? xasprintf("%u", call->limit) : NULL;
    char *path = xasprintf("/%s/%s", strchr(version, '/') ? "apis" : "api", version);

    path_add_segment(&path, call->namespace ? "namespaces" : NULL);
    path_add_segment(&path, call->namespace);
    path_add_segment(&path, call->resource->plural);
    path_add_segment(&path, call->name);
    path_add_segment(&path, call->subresource);

    path_add_parameter(&path, "labelSelector", call->label_selector);
    path_add_parameter(&path, "fieldSelector", call->field_selector);
    path_add_parameter(&path, "limit", limit);
    path_add_parameter(&path, "continue", call->continue_token);
    for (const char *const *pair = call->query; pair && *pair; pair += 2)
        path_add_parameter(&path, pair[0], pair[1]);
    return path;
}

static char *call_describe(const KubeCall *call) {
    char *text =
        xasprintf("%s %s", verbs[call->verb].doing, call->resource->plural ?: call->resource->api_version);

    if (call->name)
        string_append(&text, "/%s", call->name);
    if (call->subresource)
        string_append(&text, "/%s", call->subresource);
    if (call->namespace)
        string_append(&text, " in %s", call->namespace);
    return text;
}

/* `body` is a shallow copy: what is nested in it is still the caller's. */
static void body_add_precondition(json_t *body, KubeVerb verb, const char *field, const char *value) {
    if (!value)
        return;

    /* A failed "test" operation gives a 422, like any mistake in the patch. A "replace" gives a 409. */
    if (verb == KUBE_PATCH_JSON) {
        json_array_append_new(body, must(json_pack("{s:s, s:s+, s:o}", "op", "replace", "path", "/metadata/",
                                                   field, "value", json_text(value))));
        return;
    }

    const char *key = verb == KUBE_DELETE ? "preconditions" : "metadata";
    json_t *old = json_object_get(body, key);
    json_t *holder = must(json_is_object(old) ? json_copy(old) : json_object());

    json_object_set_new(holder, field, json_text(value));
    json_object_set_new(body, key, holder);
}

static char *call_body(const KubeCall *call) {
    if (call->verb == KUBE_GET)
        return NULL;

    _cleanup_json_ json_t *body = must(call->body ? json_copy((json_t *) call->body) : json_object());

    body_add_precondition(body, call->verb, "resourceVersion", call->if_version);
    body_add_precondition(body, call->verb, "uid", call->if_uid);
    return json_canonical(body);
}

static const char *call_accept(const KubeCall *call) {
    bool list = call->verb == KUBE_GET && !call->name;

    if (!call->metadata_only)
        return JSON_TYPE;
    for (const char *const *pair = call->query; pair && *pair; pair += 2)
        if (streq(pair[0], "watch"))
            list = false;
    return list ? METADATA_TYPE("PartialObjectMetadataList") : METADATA_TYPE("PartialObjectMetadata");
}

int kube_message_build(const KubeCall *call, KubeMessage *ret, Error *err) {
    _cleanup_free_ char *description = call_describe(call);
    bool needs_name = call->subresource || (call->verb != KUBE_GET && call->verb != KUBE_CREATE);

    if (!segment_is_valid(call->name) || (needs_name && !call->name))
        return error_set(err, -EINVAL, "%s: \"%s\" is not a valid name", description, strempty(call->name));
    if (!segment_is_valid(call->namespace))
        return error_set(err, -EINVAL, "%s: \"%s\" is not a valid namespace", description, call->namespace);

    /* The server would ignore an empty precondition, and write unconditionally. */
    if (streq(call->if_version, "") || streq(call->if_uid, ""))
        return error_set(err, -EINVAL, "%s: a precondition is empty", description);

    *ret = (KubeMessage){
        .method = verbs[call->verb].method,
        .path = call_path(call),
        .accept = call_accept(call),
        .content_type = verbs[call->verb].content_type,
        .body = call_body(call),
        .description = TAKE_PTR(description),
        .of_nodes = call->resource == &kube_nodes,
    };
    return 0;
}

static int material_read(const KubeMaterial *material, char **ret, Error *err) {
    if (material->data || !material->file) {
        *ret = xstrdup(material->data);
        return 0;
    }

    int r = file_read(material->file, MATERIAL_SIZE_MAX, ret, NULL, err);
    if (r >= 0 && isempty(*ret))
        return error_set(err, -ENODATA, "%s is empty", material->file);
    return r;
}

static int headers_add_identity(StringList *headers, const KubeConfig *config, Error *err) {
    static const char space[] = " \t\r\n";
    const KubeMaterial *material = &config->token;
    _cleanup_free_ char *text = NULL;

    LIST_FOREACH(header, config->headers)
        if (!startswith(*header, "Authorization:") || startswith(config->server, "https://"))
            string_list_add(headers, *header);

    /* As with kubectl, a token or a password never travels in the clear. */
    if (!startswith(config->server, "https://"))
        return 0;

    int r = material_read(material, &text, err);
    if (r < 0 || !text)
        return r;

    const char *token = text + strspn(text, space);
    size_t length = strcspn(token, space);
    if (length == 0 || token[length + strspn(token + length, space)] != '\0')
        return error_set(err, -EINVAL, "%s is not one word", material->file ?: "the token");

    string_list_addf(headers, "Authorization: Bearer %.*s", (int) length, token);
    return 0;
}

int kube_message_to_exchange(const KubeMessage *message, const KubeConfig *config, const char *program,
                             usec_t timeout_usec, HttpExchange **ret, Error *err) {
    _cleanup_free_ char *url = xasprintf("%s%s", config->server, message->path);
    _cleanup_free_ char *authority = NULL, *certificate = NULL, *key = NULL;
    _cleanup_(string_list_done) StringList headers = {};

    string_list_addf(&headers, "User-Agent: %s/" VERSION, program);
    string_list_addf(&headers, "Accept: %s", message->accept);
    if (message->content_type)
        string_list_addf(&headers, "Content-Type: %s", message->content_type);

    int r = headers_add_identity(&headers, config, err);
    if (r >= 0)
        r = material_read(&config->authority, &authority, err);
    if (r >= 0)
        r = material_read(&config->certificate, &certificate, err);
    if (r >= 0)
        r = material_read(&config->key, &key, err);
    if (r < 0)
        return error_prefix(err, -EHOSTUNREACH, "%s: no credentials", message->description);

    const HttpRequest request = {
        .method = message->method,
        .url = url,
        .headers = headers,
        .body = message->body,
        .proxy_url = config->proxy_url,
        .tls_server_name = config->tls_server_name,
        .authority = authority,
        .unverified = config->unverified,
        .certificate = certificate,
        .key = key,
        .multiplex = config->multiplex,
        .patient = message->patient,
        .timeout_usec = timeout_usec,
        .body_size_max = KUBE_REPLY_SIZE_MAX,
    };
    r = http_exchange_new(&request, ret, err);
    return r < 0 ? error_prefix(err, -EHOSTUNREACH, "%s", message->description) : 0;
}

int kube_status_to_result(unsigned status, const json_t *body, Error *err) {
    const char *message = json_string_at(body, "message");

    if (isempty(message))
        error_write(err, "the server answered with status %u", status);
    else
        error_write(err, "%s", message);

    switch (status) {
    case 401:
        return error_prefix(err, -EHOSTUNREACH, "the server does not accept the credentials");
    case 403:
        return -EACCES;
    case 404:
        return -ENOENT;
    case 408:
        return -ETIMEDOUT;
    case 409:
        return streq(json_string_at(body, "reason"), "AlreadyExists") ? -EEXIST : -ESTALE;
    case 410:
        return -EIDRM;
    case 413:
        return -EMSGSIZE;
    case 429:
        return -EBUSY;
    default:
        return status >= 400 && status < 500 ? -EINVAL : -EREMOTEIO;
    }
}

static int reply_read(KubeReply *reply, const KubeMessage *message, const HttpExchange *exchange,
                      CURLcode code) {
    _cleanup_json_ json_t *body = NULL;

    int r = http_exchange_result(exchange, code, &reply->error);
    if (r < 0)
        return r;

    r = answer_parse(exchange->body.data, exchange->body.size, message->of_nodes, &body, NULL);
    if (r >= 0 && json_is_object(body))
        reply->body = TAKE_PTR(body);

    if (reply->status < 200 || reply->status >= 300)
        return kube_status_to_result(reply->status, reply->body, &reply->error);
    return reply->body ? 0 : error_set(&reply->error, -EREMOTEIO, "the answer is not a JSON object");
}

void kube_reply_from_exchange(const KubeMessage *message, const HttpExchange *exchange, CURLcode code,
                              KubeReply *ret) {
    *ret = (KubeReply){ .status = exchange->status, .retry_after_usec = exchange->retry_after_usec };

    ret->result = reply_read(ret, message, exchange, code);
    if (ret->result < 0)
        error_write_prefix(&ret->error, "%s", message->description);
}

void kube_reply_done(KubeReply *reply) {
    json_decref(TAKE_PTR(reply->body));
}
