#include "coordinator/cli/session.h"
#include "common/kube/splitter.h"
#include "common/kube/wire.h"

#define USER_AGENT "kubectl-nodewright"
#define PAGE_SIZE 500
#define TRIES_MAX 4
#define POLL_MSEC 1000

/* A connection that has gone silent is replaced after this long. */
#define WATCH_SPAN_USEC (5 * USEC_PER_MINUTE)

struct Session {
    KubeConfig config;
    usec_t timeout_usec;
    CURLM *multi; /* Holds the connections. */
};

/* Takes what has arrived of an answer. Anything but 0 ends the transfer. */
typedef int Reader(HttpExchange *exchange, void *userdata, Error *err);

typedef struct Stream {
    Splitter splitter;
    char **version;
    WatchHandler *handler;
    void *userdata;
    bool handler_ended;
} Stream;

void sleep_for(usec_t duration) {
    const struct timespec time = { (time_t) (duration / USEC_PER_SEC),
                                   (long) (duration % USEC_PER_SEC) * 1000 };

    (void) nanosleep(&time, NULL);
}

static usec_t retry_delay(unsigned failures) {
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

/* Returns what the reader ended it with, or 0 with libcurl's result. */
static int session_transfer(Session *session, HttpExchange *exchange, Reader *reader, void *userdata,
                            CURLcode *ret_code, Error *err) {
    CURLMcode code = curl_multi_add_handle(session->multi, exchange->curl);
    int r = 0;

    while (code == CURLM_OK) {
        code = curl_multi_perform(session->multi, &(int){ 0 });

        const CURLMsg *end = curl_multi_info_read(session->multi, &(int){ 0 });
        if (end)
            *ret_code = end->data.result;
        if (reader && exchange->status == 200)
            r = reader(exchange, userdata, err);
        if (end || r != 0)
            break;
        if (code == CURLM_OK)
            code = curl_multi_poll(session->multi, NULL, 0, POLL_MSEC, NULL);
    }

    (void) curl_multi_remove_handle(session->multi, exchange->curl);
    return code == CURLM_OK ? r : error_set(err, -ECONNRESET, "%s", curl_multi_strerror(code));
}

/* Sends a call once. Returns what the reader ended it with, or 0 with a reply. */
static int session_send(Session *session, const KubeCall *call, Reader *reader, void *userdata,
                        KubeReply *reply, Error *err) {
    _cleanup_(kube_message_done) KubeMessage message = {};
    _cleanup_(http_exchange_freep) HttpExchange *exchange = NULL;
    CURLcode code = CURLE_OK;

    int r = kube_message_build(call, &message, err);
    if (r >= 0)
        r = kube_message_to_exchange(&message, &session->config, USER_AGENT,
                                     call->timeout_usec ?: session->timeout_usec, &exchange, err);
    if (r < 0)
        return r;

    r = session_transfer(session, exchange, reader, userdata, &code, err);
    if (r == 0)
        kube_reply_from_exchange(&message, exchange, code, reply);
    return r;
}

static bool call_may_repeat(const KubeCall *call, int result) {
    if (call->no_retry)
        return false;
    return result == -EBUSY || (call->verb == KUBE_GET && (result == -ECONNRESET || result == -EREMOTEIO));
}

int session_call(Session *session, const KubeCall *call, json_t **ret, Error *err) {
    for (unsigned tries = 1;; tries++) {
        _cleanup_(kube_reply_done) KubeReply reply = {};

        int r = session_send(session, call, NULL, NULL, &reply, err);
        if (r < 0)
            return r;
        if (reply.result >= 0) {
            if (ret)
                *ret = TAKE_PTR(reply.body);
            return 0;
        }
        if (tries == TRIES_MAX || !call_may_repeat(call, reply.result))
            return error_set(err, reply.result, "%s", reply.error.message);
        sleep_for(MAX(reply.retry_after_usec, retry_delay(tries)));
    }
}

int session_list(Session *session, const KubeCall *call, json_t **ret_items, char **ret_version, Error *err) {
    _cleanup_json_ json_t *items = must(json_array());
    _cleanup_free_ char *token = NULL;
    KubeCall next = *call;

    next.limit = PAGE_SIZE;
    for (;;) {
        _cleanup_json_ json_t *page = NULL;

        next.continue_token = token;
        int r = session_call(session, &next, &page, err);
        if (r < 0)
            return r;

        (void) json_array_extend(items, json_object_get(page, "items"));
        string_set(&token, json_string_at(page, "metadata.continue"));
        if (!isempty(token))
            continue;

        if (ret_version)
            *ret_version = xstrdup(json_string_at(page, "metadata.resourceVersion"));
        *ret_items = TAKE_PTR(items);
        return 0;
    }
}

static int stream_take_event(Stream *stream, const json_t *event, Error *err) {
    const char *type = json_string_at(event, "type");
    const json_t *object = json_object_get(event, "object");
    const char *version = json_string_at(object, "metadata.resourceVersion");

    if (streq(type, "ERROR"))
        return kube_status_to_result((unsigned) json_integer_value(json_at(object, "code")), object, err);
    if (!type || !version)
        return error_set(err, -EREMOTEIO, "the server sent something that is not an event");

    string_set(stream->version, version);
    if (streq(type, "BOOKMARK"))
        return 0;

    int r = stream->handler(type, object, stream->userdata, err);
    stream->handler_ended = r != 0;
    return r;
}

static int stream_read(HttpExchange *exchange, void *userdata, Error *err) {
    _cleanup_(buffer_done) Buffer arrived = TAKE_STRUCT(exchange->body);
    const char *data = arrived.data;
    size_t size = arrived.size;
    Stream *stream = userdata;

    while (size > 0) {
        _cleanup_json_ json_t *event = NULL;

        int r = splitter_next(&stream->splitter, &data, &size, &event, err);
        if (r > 0)
            r = stream_take_event(stream, event, err);
        if (r != 0)
            return r;
    }
    return 0;
}

/* Follows one connection. Returns 0 if it was open and has ended, in whatever way. */
static int stream_follow(Session *session, const KubeCall *list, Stream *stream, usec_t span, Error *err) {
    _cleanup_(kube_reply_done) KubeReply reply = {};
    KubeCall call = *list;

    call.timeout_usec = span;
    call.query = (const char *const[]){
        "watch", "true", "allowWatchBookmarks", "true", "resourceVersion", *stream->version, NULL,
    };
    stream->splitter = (Splitter){ .size_max = KUBE_REPLY_SIZE_MAX };

    int r = session_send(session, &call, stream_read, stream, &reply, err);
    splitter_done(&stream->splitter);
    if (r != 0 || reply.status == 200)
        return r;
    return error_set(err, reply.result, "%s", reply.error.message);
}

int session_watch(Session *session, const KubeCall *call, char **version, usec_t deadline,
                  WatchHandler *handler, void *userdata, Error *err) {
    Stream stream = { .version = version, .handler = handler, .userdata = userdata };
    unsigned failures = 0;

    for (usec_t now = clock_now(CLOCK_MONOTONIC); now < deadline; now = clock_now(CLOCK_MONOTONIC)) {
        int r = stream_follow(session, call, &stream, MIN(deadline - now, WATCH_SPAN_USEC), err);
        if (stream.handler_ended || (r < 0 && !kube_result_is_transient(r)))
            return r;

        now = clock_now(CLOCK_MONOTONIC);
        if (now >= deadline)
            break;

        failures = r < 0 ? failures + 1 : 0;
        if (failures == TRIES_MAX)
            return r;
        sleep_for(MIN(retry_delay(failures + 1), deadline - now));
    }
    return 0;
}
