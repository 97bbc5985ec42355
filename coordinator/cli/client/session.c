#include "coordinator/cli/client/session.h"
#include "common/http/compat.h"
#include "coordinator/cli/client/credential.h"

#define USER_AGENT "kubectl-nodewright"
#define PAGE_SIZE 500

struct Session {
    KubeConfig config;
    usec_t expiry; /* When the exec plugin's credentials expire, on the wall clock. 0 if there are none. */
    usec_t timeout_usec;
    CURLM *multi; /* It keeps the connections open. */
};

void sleep_for(usec_t duration) {
    const struct timespec time = { (time_t) (duration / USEC_PER_SEC),
                                   (long) (duration % USEC_PER_SEC) * 1000 };

    (void) nanosleep(&time, NULL);
}

usec_t session_retry_delay(unsigned failures) {
    return backoff_delay(200 * USEC_PER_MSEC, 5 * USEC_PER_SEC, failures);
}

Session *session_new(KubeConfig *config, usec_t timeout_usec) {
    Session *session = NEW(Session);

    session->config = TAKE_STRUCT(*config);
    session->timeout_usec = timeout_usec;
    session->multi = must(curl_multi_init());
    return session;
}

Session *session_free(Session *session) {
    if (!session)
        return NULL;

    (void) curl_multi_cleanup(session->multi);
    kube_config_done(&session->config);
    free(session);
    return NULL;
}

static bool session_needs_credentials(const Session *session) {
    if (!session->config.exec)
        return false;

    /* Credentials are never sent over plain HTTP. */
    if (!startswith(session->config.server, "https://"))
        return false;
    return clock_now(CLOCK_REALTIME) >= session->expiry;
}

int session_prepare(Session *session, const KubeMessage *message, usec_t timeout_usec, HttpExchange **ret,
                    Error *err) {
    KubeConfig *config = &session->config;

    if (session_needs_credentials(session)) {
        int r = credential_fetch(config, &session->expiry, err);
        if (r < 0)
            return error_prefix(err, -EPERM, "getting credentials");
    }

    int r = kube_message_to_exchange(message, config, USER_AGENT, timeout_usec, ret, err);
    if (r >= 0)
        compat_exit_quickly((*ret)->curl);
    return r;
}

void session_read_reply(Session *session, const KubeMessage *message, const HttpExchange *exchange,
                        CURLcode code, KubeReply *ret) {
    kube_reply_from_exchange(message, exchange, code, ret);
    if (ret->status == 401)
        session->expiry = 0;
}

/* A page of a list, whose items are handled while the server works on the next. */
typedef struct Page {
    json_t *json;
    WatchHandler *handler;
    void *userdata;
    int result;
    Error error;
} Page;

static void page_handle(Page *page) {
    _cleanup_json_ json_t *json = TAKE_PTR(page->json);
    const json_t *item;
    size_t i;

    json_array_foreach(json_object_get(json, "items"), i, item)
        if (page->result >= 0)
            page->result = page->handler("ADDED", item, page->userdata, &page->error);
}

static CURLcode session_transfer(Session *session, HttpExchange *exchange, Page *meanwhile) {
    CURLMcode code = curl_multi_add_handle(session->multi, exchange->curl);
    const CURLMsg *end = NULL;

    while (code == CURLM_OK && !end) {
        code = curl_multi_perform(session->multi, &(int){ 0 });
        end = curl_multi_info_read(session->multi, &(int){ 0 });
        if (exchange->sent && meanwhile->json)
            page_handle(meanwhile);
        else if (code == CURLM_OK && !end)
            code = curl_multi_poll(session->multi, NULL, 0, SESSION_POLL_MSEC, NULL);
    }

    CURLcode result = end ? end->data.result : CURLE_RECV_ERROR;
    (void) curl_multi_remove_handle(session->multi, exchange->curl);
    return result;
}

/* Sends a call once, with no retry. */
static int session_send(Session *session, const KubeCall *call, Page *meanwhile, KubeReply *reply,
                        Error *err) {
    _cleanup_(kube_message_done) KubeMessage message = {};
    _cleanup_(http_exchange_freep) HttpExchange *exchange = NULL;

    int r = kube_message_build(call, &message, err);
    if (r >= 0)
        r = session_prepare(session, &message, call->timeout_usec ?: session->timeout_usec, &exchange, err);
    if (r < 0)
        return r;

    session_read_reply(session, &message, exchange, session_transfer(session, exchange, meanwhile), reply);
    return 0;
}

static bool call_may_repeat(const KubeCall *call, int result) {
    if (call->no_retry)
        return false;

    /* The server did not run a call that it throttled. */
    if (result == -EBUSY)
        return true;

    /* After any other failure, a write may have been applied. */
    if (call->verb != KUBE_GET)
        return false;
    return result == -ECONNRESET || result == -EREMOTEIO;
}

static int session_insist(Session *session, const KubeCall *call, Page *meanwhile, json_t **ret, Error *err) {
    for (unsigned tries = 1;; tries++) {
        _cleanup_(kube_reply_done) KubeReply reply = {};

        int r = session_send(session, call, meanwhile, &reply, err);
        if (r < 0)
            return r;
        if (reply.result >= 0) {
            if (ret)
                *ret = TAKE_PTR(reply.body);
            return 0;
        }

        /* The credential plugin gets one chance to replace credentials that were refused. */
        bool renewable = reply.status == 401 && session->config.exec;
        if (renewable && tries == 1)
            continue;
        if (tries == SESSION_TRIES_MAX || !call_may_repeat(call, reply.result))
            return error_set(err, reply.result, "%s", reply.error.message);
        sleep_for(MAX(reply.retry_after_usec, session_retry_delay(tries)));
    }
}

int session_call(Session *session, const KubeCall *call, json_t **ret, Error *err) {
    return session_insist(session, call, &(Page){}, ret, err);
}

int session_list_each(Session *session, const KubeCall *call, WatchHandler *handler, void *userdata,
                      char **ret_version, Error *err) {
    _cleanup_free_ char *token = NULL;
    Page page = { .handler = handler, .userdata = userdata };
    KubeCall next = *call;

    next.limit = PAGE_SIZE;
    for (unsigned pages = 0; pages < KUBE_PAGES_MAX; pages++) {
        json_t *json = NULL;

        next.continue_token = token;
        int r = session_insist(session, &next, &page, &json, err);
        page_handle(&page);
        if (r < 0)
            return r;

        _cleanup_free_ char *version = xstrdup(json_string_at(json, "metadata.resourceVersion"));
        string_set(&token, json_string_at(json, "metadata.continue"));
        page.json = json;
        if (!isempty(token) && page.result >= 0)
            continue;

        page_handle(&page);
        if (page.result < 0)
            return error_set(err, page.result, "%s", page.error.message);
        if (ret_version)
            *ret_version = TAKE_PTR(version);
        return 0;
    }

    json_decref(page.json);
    return error_set(err, -EMSGSIZE, "the list of %s is over the limit of %u pages", call->resource->plural,
                     KUBE_PAGES_MAX);
}

static int items_on_item(const char *type, const json_t *object, void *userdata, Error *err) {
    (void) json_array_append(userdata, (json_t *) object);
    return 0;
}

int session_list(Session *session, const KubeCall *call, json_t **ret_items, char **ret_version, Error *err) {
    _cleanup_json_ json_t *items = must(json_array());

    int r = session_list_each(session, call, items_on_item, items, ret_version, err);
    if (r >= 0)
        *ret_items = TAKE_PTR(items);
    return r;
}
