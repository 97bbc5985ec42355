#include "coordinator/outbound/call.h"

struct OutboundCall {
    OutboundHandler handler;
    Access access;
    HttpTransfer *transfer; /* NULL if the request could not be made. */
    Timer failure;
    Error error;
};

static void call_on_failure(void *userdata) {
    OutboundCall *call = userdata;

    call->handler.on_reply(&(OutboundReply){ call->error.message }, &call->access, call->handler.userdata);
}

static void call_on_progress(void *userdata) {
    OutboundCall *call = userdata;
    const HttpExchange *exchange = call->transfer->exchange;

    if (!call->transfer->finished)
        return;
    if (http_exchange_result(exchange, call->transfer->code, &call->error) < 0) {
        call_on_failure(call);
        return;
    }

    const OutboundReply reply = {
        .status = exchange->status,
        .body = strempty(exchange->body.data),
        .size = exchange->body.size,
        .retry_after = exchange->retry_after_usec,
    };
    call->handler.on_reply(&reply, &call->access, call->handler.userdata);
}

static int call_send(OutboundCall *call, HttpPool *pool) {
    const Access *access = &call->access;
    _cleanup_(outbound_request_done) OutboundRequest request =
        call->handler.build(access, call->handler.userdata);
    _cleanup_(string_list_done) StringList headers = {};
    HttpExchange *exchange;

    /* A kept connection may close just as it is used again, which would look like the server's failure. */
    string_list_add(&headers, "Connection: close");
    string_list_add(&headers, "User-Agent: nodewright-coordinator/" VERSION);
    if (request.body)
        string_list_addf(&headers, "Content-Type: %s", request.content_type);
    if (access->authorization)
        string_list_addf(&headers, "Authorization: %s", access->authorization);

    const HttpRequest http = {
        .method = request.body ? "POST" : "GET",
        .url = request.url,
        .headers = headers,
        .body = request.body,
        .authority = access->authority,
        .certificate = access->certificate,
        .key = access->key,
        .timeout_usec = request.timeout,
        .body_size_max = REPLY_SIZE_MAX,
    };
    int r = http_exchange_new(&http, &exchange, &call->error);
    if (r < 0)
        return r;

    (void) curl_easy_setopt(exchange->curl, CURLOPT_FORBID_REUSE, 1L);
    call->transfer = http_transfer_start(pool, exchange, call_on_progress, call);
    return 0;
}

OutboundCall *outbound_call_start(HttpPool *pool, sd_event *event, const Endpoint *endpoint,
                                  const NamedValues *values, const OutboundHandler *handler) {
    OutboundCall *call = NEW(OutboundCall);

    call->handler = *handler;
    timer_init(&call->failure, event, call_on_failure, call);
    if (access_resolve(endpoint, values, &call->access, &call->error) < 0 || call_send(call, pool) < 0)
        timer_after(&call->failure, 0);
    return call;
}

OutboundCall *outbound_call_free(OutboundCall *call) {
    if (!call)
        return NULL;

    http_transfer_free(call->transfer);
    timer_done(&call->failure);
    access_done(&call->access);
    free(call);
    return NULL;
}
