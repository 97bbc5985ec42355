#include "common/http/pool.h"

/* Each connection costs about 100 KiB here and more at the server, so those of a burst are not kept long. */
#define IDLE_MAX_SEC 10L

struct HttpPool {
    sd_event *event;
    CURLM *multi;
    Timer timer;
    usec_t distrusted_at; /* 0 if never. */
    LIST(HttpTransfer *) running;
};

static void transfer_finish(HttpTransfer *transfer, CURLcode code) {
    HttpPool *pool = transfer->pool;

    (void) curl_multi_remove_handle(pool->multi, transfer->exchange->curl);
    LIST_FOREACH(entry, pool->running)
        if (*entry == transfer) {
            LIST_REMOVE(&pool->running, entry);
            break;
        }

    if (code == CURLE_OPERATION_TIMEDOUT)
        http_pool_distrust(pool);
    transfer->finished = true;
    transfer->code = code;
    timer_after(&transfer->news, 0);
}

static size_t transfer_progress(const HttpTransfer *transfer) {
    return transfer->exchange->status + transfer->exchange->body.size;
}

static void pool_run(HttpPool *pool, curl_socket_t fd, int events) {
    int n;

    LIST_FOREACH(entry, pool->running)
        (*entry)->progress = transfer_progress(*entry);

    (void) curl_multi_socket_action(pool->multi, fd, events, &n);

    LIST_FOREACH(entry, pool->running)
        if ((*entry)->progress != transfer_progress(*entry) && !timer_is_armed(&(*entry)->news))
            timer_after(&(*entry)->news, 0);

    for (const CURLMsg *message; (message = curl_multi_info_read(pool->multi, &n));) {
        char *transfer = NULL;

        (void) curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        transfer_finish((HttpTransfer *) transfer, message->data.result);
    }
}

static int pool_on_io(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    pool_run(userdata, fd,
             (events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                 (events & (EPOLLOUT | EPOLLERR) ? CURL_CSELECT_OUT : 0));
    return 0;
}

static void pool_on_timer(void *userdata) {
    pool_run(userdata, CURL_SOCKET_TIMEOUT, 0);
}

static int pool_set_socket(CURL *curl, curl_socket_t fd, int what, void *userdata, void *socket_data) {
    uint32_t events = (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0);
    sd_event_source *source = socket_data;
    HttpPool *pool = userdata;

    /* A failure here would abort every transfer. Left unwatched, this one alone runs into its deadline. */
    if (what == CURL_POLL_REMOVE)
        (void) sd_event_source_disable_unref(source);
    else if (source)
        (void) sd_event_source_set_io_events(source, events);
    else if (sd_event_add_io(pool->event, &source, fd, events, pool_on_io, pool) >= 0)
        (void) curl_multi_assign(pool->multi, fd, source);
    return 0;
}

static int pool_set_timer(CURLM *multi, long milliseconds, void *userdata) {
    HttpPool *pool = userdata;

    timer_after(&pool->timer, milliseconds < 0 ? USEC_INFINITY : (usec_t) milliseconds * USEC_PER_MSEC);
    return 0;
}

HttpPool *http_pool_new(sd_event *event, unsigned connections_kept) {
    HttpPool *pool = NEW(HttpPool);

    pool->event = sd_event_ref(event);
    timer_init(&pool->timer, event, pool_on_timer, pool);

    (void) curl_global_init(CURL_GLOBAL_DEFAULT);
    pool->multi = must(curl_multi_init());
    (void) curl_multi_setopt(pool->multi, CURLMOPT_MAXCONNECTS, (long) connections_kept);
    (void) curl_multi_setopt(pool->multi, CURLMOPT_SOCKETFUNCTION, pool_set_socket);
    (void) curl_multi_setopt(pool->multi, CURLMOPT_SOCKETDATA, pool);
    (void) curl_multi_setopt(pool->multi, CURLMOPT_TIMERFUNCTION, pool_set_timer);
    (void) curl_multi_setopt(pool->multi, CURLMOPT_TIMERDATA, pool);
    return pool;
}

HttpPool *http_pool_free(HttpPool *pool) {
    if (!pool)
        return NULL;

    assert(pool->running.n == 0);
    (void) curl_multi_cleanup(pool->multi);
    curl_global_cleanup();
    timer_done(&pool->timer);
    sd_event_unref(pool->event);
    free(pool->running.items);
    free(pool);
    return NULL;
}

void http_pool_distrust(HttpPool *pool) {
    pool->distrusted_at = clock_now(CLOCK_MONOTONIC);
}

/* libcurl cannot be told to close its idle connections, only how old one may be, in whole seconds from 1. */
static void pool_avoid_distrusted(const HttpPool *pool, CURL *curl) {
    if (pool->distrusted_at == 0)
        return;

    long seconds = (long) ((clock_now(CLOCK_MONOTONIC) - pool->distrusted_at) / USEC_PER_SEC) - 1;
    if (seconds >= 1)
        (void) curl_easy_setopt(curl, CURLOPT_MAXLIFETIME_CONN, seconds);
    else
        (void) curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, 1L);
}

HttpTransfer *http_transfer_start(HttpPool *pool, HttpExchange *exchange, void (*callback)(void *userdata),
                                  void *userdata) {
    HttpTransfer *transfer = NEW(HttpTransfer);

    transfer->pool = pool;
    transfer->exchange = exchange;
    timer_init(&transfer->news, pool->event, callback, userdata);
    *LIST_ADD(&pool->running) = transfer;

    pool_avoid_distrusted(pool, exchange->curl);
    (void) curl_easy_setopt(exchange->curl, CURLOPT_MAXAGE_CONN, IDLE_MAX_SEC);
    (void) curl_easy_setopt(exchange->curl, CURLOPT_PRIVATE, transfer);
    if (curl_multi_add_handle(pool->multi, exchange->curl) != CURLM_OK)
        transfer_finish(transfer, CURLE_FAILED_INIT);
    return transfer;
}

HttpTransfer *http_transfer_free(HttpTransfer *transfer) {
    if (!transfer)
        return NULL;

    if (!transfer->finished)
        transfer_finish(transfer, CURLE_ABORTED_BY_CALLBACK);
    timer_done(&transfer->news);
    http_exchange_free(transfer->exchange);
    free(transfer);
    return NULL;
}
