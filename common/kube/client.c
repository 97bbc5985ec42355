#include "common/kube/client-private.h"
#include "common/kube/failover.h"

#define CONNECTIONS_KEPT (2 * KUBE_IN_FLIGHT_MAX)
#define RESEND_FIRST_USEC (200 * USEC_PER_MSEC)
#define RESEND_MOST_USEC (4 * USEC_PER_SEC)

struct KubeClient {
    sd_event *event;
    KubeConfig config;
    char *program;
    HttpPool *pool;
    Failover failover;
    void (*refused)(void *userdata);
    void *refused_userdata;

    LIST(KubeRequest *) queue;
    unsigned in_flight;
};

typedef enum RequestState {
    REQUEST_QUEUED,      /* The timer is the deadline. */
    REQUEST_SENT,        /* libcurl keeps the deadline. */
    REQUEST_BACKING_OFF, /* The timer sends it again. */
    REQUEST_FAILING,     /* It could not be sent. The timer delivers the failure. */
    REQUEST_DELIVERED,   /* Nothing more happens. */
} RequestState;

struct KubeRequest {
    KubeClient *client;
    KubeMessage message;
    KubeCallback *callback;
    void *userdata;
    usec_t deadline;
    bool no_retry;

    RequestState state;
    bool holds_slot; /* Also during a back-off, so that a server that throttles us gets fewer calls. */
    unsigned refusals;
    HttpTransfer *transfer;
    Timer timer;
    KubeReply reply;
};

KubeClient *kube_client_new(sd_event *event, const KubeConfig *config, const char *program) {
    KubeClient *client = NEW(KubeClient);

    client->event = sd_event_ref(event);
    codec_copy(&kube_config_codec, &client->config, config);
    client->program = xstrdup(program);
    client->pool = http_pool_new(event, CONNECTIONS_KEPT);
    return client;
}

KubeClient *kube_client_free(KubeClient *client) {
    if (!client)
        return NULL;

    assert(client->in_flight == 0);
    http_pool_free(client->pool);
    failover_done(&client->failover);
    kube_config_done(&client->config);
    free(client->program);
    free(client->queue.items);
    sd_event_unref(client->event);
    free(client);
    return NULL;
}

sd_event *kube_client_event(const KubeClient *client) {
    return client->event;
}

void kube_client_on_refused(KubeClient *client, void (*callback)(void *userdata), void *userdata) {
    client->refused = callback;
    client->refused_userdata = userdata;
}

void kube_client_read_reply(KubeClient *client, const KubeMessage *message, const HttpTransfer *transfer,
                            KubeReply *ret) {
    kube_reply_from_exchange(message, transfer->exchange, transfer->code, ret);
    failover_learn(&client->failover, &client->config, message, transfer->exchange, transfer->code, ret);
    if (ret->status == 401 && client->refused)
        client->refused(client->refused_userdata);
}

void kube_client_note_silence(KubeClient *client, const HttpTransfer *transfer) {
    http_transfer_distrust(transfer);
    failover_abandon(&client->failover, transfer->exchange);
}

int kube_client_send(KubeClient *client, const KubeMessage *message, usec_t timeout_usec,
                     void (*callback)(void *userdata), void *userdata, HttpTransfer **ret, Error *err) {
    HttpExchange *exchange = NULL;

    int r = kube_message_to_exchange(message, &client->config, client->program, timeout_usec, &exchange, err);
    if (r < 0 && client->refused)
        client->refused(client->refused_userdata);
    if (r < 0)
        return r;

    if (client->failover.address)
        http_exchange_divert(exchange, client->failover.address);
    *ret = http_transfer_start(client->pool, exchange, callback, userdata);
    return 0;
}

static void request_enter(KubeRequest *request, RequestState state, usec_t wake_at) {
    request->state = state;
    timer_at(&request->timer, wake_at);
}

static void request_on_transfer(void *userdata);

static void request_send(KubeRequest *request) {
    usec_t now = clock_now(CLOCK_MONOTONIC);
    KubeReply *reply = &request->reply;

    kube_reply_done(reply);
    *reply = (KubeReply){};

    if (now >= request->deadline)
        reply->result = error_set(&reply->error, -EBUSY, "%s: the deadline passed before it could be sent",
                                  request->message.description);
    else
        reply->result = kube_client_send(request->client, &request->message, request->deadline - now,
                                         request_on_transfer, request, &request->transfer, &reply->error);

    if (reply->result < 0)
        request_enter(request, REQUEST_FAILING, now);
    else
        request_enter(request, REQUEST_SENT, USEC_INFINITY);
}

static void client_send_queued(KubeClient *client) {
    while (client->in_flight < KUBE_IN_FLIGHT_MAX && client->queue.n > 0) {
        KubeRequest *request = client->queue.items[0];

        LIST_REMOVE(&client->queue, client->queue.items);
        request->holds_slot = true;
        client->in_flight++;
        request_send(request);
    }
}

static void request_finish(KubeRequest *request) {
    KubeClient *client = request->client;

    if (request->state == REQUEST_QUEUED)
        LIST_FOREACH(entry, client->queue)
            if (*entry == request) {
                LIST_REMOVE(&client->queue, entry);
                break;
            }

    request_enter(request, REQUEST_DELIVERED, USEC_INFINITY);
    request->transfer = http_transfer_free(request->transfer);

    if (TAKE_AND_SET(request->holds_slot, false)) {
        assert(client->in_flight > 0);
        client->in_flight--;
        client_send_queued(client);
    }
}

static void request_deliver(KubeRequest *request) {
    _cleanup_(kube_reply_done) KubeReply reply = TAKE_STRUCT(request->reply);

    request_finish(request);
    request->callback(&reply, request->userdata);
}

static bool request_may_be_resent(const KubeRequest *request) {
    const KubeReply *reply = &request->reply;

    if (request->no_retry)
        return false;
    if (reply->result == -EBUSY)
        return true;
    if (reply->result == -EREMOTEIO)
        return reply->retry_after_usec > 0 && streq(request->message.method, "GET");
    return reply->result == -EHOSTUNREACH && reply->status == 401;
}

static void request_on_transfer(void *userdata) {
    KubeRequest *request = userdata;
    const HttpTransfer *transfer = request->transfer;

    if (!transfer->finished)
        return;

    kube_client_read_reply(request->client, &request->message, transfer, &request->reply);
    request->transfer = http_transfer_free(request->transfer);

    if (request_may_be_resent(request)) {
        usec_t pause = backoff_delay(RESEND_FIRST_USEC, RESEND_MOST_USEC, ++request->refusals);
        usec_t again = clock_now(CLOCK_MONOTONIC) + request->reply.retry_after_usec + backoff_jitter(pause);

        /* An attempt with no time left for its answer would turn a clear refusal into an unknown outcome. */
        if (again + pause < request->deadline) {
            request_enter(request, REQUEST_BACKING_OFF, again);
            return;
        }
    }
    request_deliver(request);
}

static void request_on_timer(void *userdata) {
    KubeRequest *request = userdata;

    if (request->state == REQUEST_BACKING_OFF) {
        request_send(request);
        return;
    }

    if (request->state == REQUEST_QUEUED)
        request->reply.result =
            error_set(&request->reply.error, -EBUSY, "%s: the server has not answered %d earlier calls",
                      request->message.description, KUBE_IN_FLIGHT_MAX);
    request_deliver(request);
}

KubeRequest *kube_request_start(KubeClient *client, const KubeCall *call, KubeCallback *callback,
                                void *userdata) {
    KubeRequest *request = NEW(KubeRequest);

    request->client = client;
    request->callback = callback;
    request->userdata = userdata;
    request->deadline = usec_add(clock_now(CLOCK_MONOTONIC), call->timeout_usec ?: KUBE_TIMEOUT_USEC);
    request->no_retry = call->no_retry;
    timer_init(&request->timer, client->event, request_on_timer, request);

    request->reply.result = kube_message_build(call, &request->message, &request->reply.error);
    if (request->reply.result < 0)
        request_enter(request, REQUEST_FAILING, 0);
    else if (call->urgent)
        request_send(request);
    else {
        request_enter(request, REQUEST_QUEUED, request->deadline);
        *LIST_ADD(&client->queue) = request;
        client_send_queued(client);
    }
    return request;
}

KubeRequest *kube_request_free(KubeRequest *request) {
    if (!request)
        return NULL;

    request_finish(request);
    timer_done(&request->timer);
    kube_message_done(&request->message);
    kube_reply_done(&request->reply);
    free(request);
    return NULL;
}
