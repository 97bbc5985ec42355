#include "common/http/pool.h"
#include "common/http/compat.h"

/* Each connection costs about 100 KiB here and more at the server, so those of a burst are not kept long. */
#define IDLE_MAX_SEC 10L

/* We give up on a name look-up this long before libcurl would. */
#define LOOK_UP_MARGIN_USEC (100 * USEC_PER_MSEC)

/* libcurl cannot be told to stop reusing its connections, so the pool then begins a new set of them. */
struct HttpGeneration {
    sd_event *event;
    CURLM *multi;
    Timer timer;
    bool distrusted;
    unsigned transfers; /* Finished ones too. */
    LIST(HttpTransfer *) running;
    LIST(CURL *) abandoned; /* Handles of ended transfers, which stay until their name look-up ends too. */
};

struct HttpPool {
    sd_event *event;
    unsigned connections_kept;
    LIST(HttpGeneration *) generations; /* At most one is trusted. */
};

void http_transfer_distrust(const HttpTransfer *transfer) {
    /* A slow look-up says nothing of the connections, and the next transfer needs its result. */
    if (!transfer->exchange->looking_up)
        transfer->generation->distrusted = true;
}

/* Reports the end of a transfer. The caller has removed or abandoned its handle. */
static void transfer_report(HttpTransfer *transfer, CURLcode code) {
    HttpGeneration *generation = transfer->generation;

    LIST_FOREACH(entry, generation->running)
        if (*entry == transfer) {
            LIST_REMOVE(&generation->running, entry);
            break;
        }

    if (code == CURLE_OPERATION_TIMEDOUT || code == CURLE_HTTP2)
        http_transfer_distrust(transfer);
    transfer->finished = true;
    transfer->code = code;
    timer_after(&transfer->notify, 0);
}

static void transfer_finish(HttpTransfer *transfer, CURLcode code) {
    (void) curl_multi_remove_handle(transfer->generation->multi, transfer->exchange->curl);
    transfer_report(transfer, code);
}

/* libcurl blocks on a name look-up that is still running when a handle is removed or times out. */
static void transfer_abandon(HttpTransfer *transfer, CURLcode code) {
    CURL *curl = http_exchange_abandon(transfer->exchange);

    (void) curl_easy_setopt(curl, CURLOPT_PRIVATE, NULL);
    *LIST_ADD(&transfer->generation->abandoned) = curl;
    transfer_report(transfer, code);
}

static void generation_abandon_late_look_ups(HttpGeneration *generation) {
    usec_t soon = clock_now(CLOCK_MONOTONIC) + LOOK_UP_MARGIN_USEC;

    for (size_t i = generation->running.n; i > 0; i--) {
        HttpTransfer *transfer = generation->running.items[i - 1];

        if (transfer->exchange->looking_up && transfer->look_up_deadline <= soon)
            transfer_abandon(transfer, CURLE_OPERATION_TIMEDOUT);
    }
}

static void generation_free_abandoned(HttpGeneration *generation, CURL *curl) {
    LIST_FOREACH(entry, generation->abandoned)
        if (*entry == curl) {
            LIST_REMOVE(&generation->abandoned, entry);
            break;
        }
    (void) curl_multi_remove_handle(generation->multi, curl);
    curl_easy_cleanup(curl);
}

static size_t transfer_progress(const HttpTransfer *transfer) {
    return transfer->exchange->status + transfer->exchange->body.size;
}

static void generation_run(HttpGeneration *generation, curl_socket_t fd, int events) {
    int n;

    generation_abandon_late_look_ups(generation);
    LIST_FOREACH(entry, generation->running)
        (*entry)->progress = transfer_progress(*entry);

    (void) curl_multi_socket_action(generation->multi, fd, events, &n);

    LIST_FOREACH(entry, generation->running)
        if ((*entry)->progress != transfer_progress(*entry) && !timer_is_armed(&(*entry)->notify))
            timer_after(&(*entry)->notify, 0);

    for (const CURLMsg *message; (message = curl_multi_info_read(generation->multi, &n));) {
        char *transfer = NULL;

        (void) curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        if (transfer)
            transfer_finish((HttpTransfer *) transfer, message->data.result);
        else
            generation_free_abandoned(generation, message->easy_handle);
    }
}

static int generation_on_io(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    generation_run(userdata, fd,
                   (events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                       (events & (EPOLLOUT | EPOLLERR) ? CURL_CSELECT_OUT : 0));
    return 0;
}

static void generation_on_timer(void *userdata) {
    generation_run(userdata, CURL_SOCKET_TIMEOUT, 0);
}

static int generation_set_socket(CURL *curl, curl_socket_t fd, int what, void *userdata, void *socket_data) {
    uint32_t events = (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0);
    sd_event_source *source = socket_data;
    HttpGeneration *generation = userdata;

    /* Returning a failure would abort every transfer. If the socket cannot be watched, only its own transfer
     * times out. */
    if (what == CURL_POLL_REMOVE)
        (void) sd_event_source_disable_unref(source);
    else if (source)
        (void) sd_event_source_set_io_events(source, events);
    else if (sd_event_add_io(generation->event, &source, fd, events, generation_on_io, generation) >= 0)
        (void) curl_multi_assign(generation->multi, fd, source);
    return 0;
}

static int generation_set_timer(CURLM *multi, long milliseconds, void *userdata) {
    HttpGeneration *generation = userdata;

    timer_after(&generation->timer, milliseconds < 0 ? USEC_INFINITY : (usec_t) milliseconds * USEC_PER_MSEC);
    return 0;
}

static HttpGeneration *generation_new(const HttpPool *pool) {
    HttpGeneration *generation = NEW(HttpGeneration);
    CURLM *multi = must(curl_multi_init());

    *generation = (HttpGeneration){ pool->event, multi };
    timer_init(&generation->timer, pool->event, generation_on_timer, generation);
    (void) curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long) pool->connections_kept);
    (void) curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, generation_set_socket);
    (void) curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, generation);
    (void) curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, generation_set_timer);
    (void) curl_multi_setopt(multi, CURLMOPT_TIMERDATA, generation);
    return generation;
}

static void generation_free(HttpGeneration *generation) {
    assert(generation->transfers == 0);
    while (generation->abandoned.n > 0) {
        compat_exit_quickly(generation->abandoned.items[0]);
        generation_free_abandoned(generation, generation->abandoned.items[0]);
    }
    (void) curl_multi_cleanup(generation->multi);
    timer_done(&generation->timer);
    free(generation->running.items);
    free(generation->abandoned.items);
    free(generation);
}

HttpPool *http_pool_new(sd_event *event, unsigned connections_kept) {
    HttpPool *pool = NEW(HttpPool);

    (void) curl_global_init(CURL_GLOBAL_DEFAULT);
    *pool = (HttpPool){ sd_event_ref(event), connections_kept };
    return pool;
}

HttpPool *http_pool_free(HttpPool *pool) {
    if (!pool)
        return NULL;

    LIST_FOREACH(generation, pool->generations)
        generation_free(*generation);
    free(pool->generations.items);
    curl_global_cleanup();
    sd_event_unref(pool->event);
    free(pool);
    return NULL;
}

static HttpGeneration *pool_ensure_generation(HttpPool *pool) {
    HttpGeneration *trusted = NULL;

    for (size_t i = pool->generations.n; i > 0; i--) {
        HttpGeneration *generation = pool->generations.items[i - 1];

        if (!generation->distrusted)
            trusted = generation;
        else if (generation->transfers == 0 && generation->abandoned.n == 0) {
            generation_free(generation);
            LIST_REMOVE(&pool->generations, &pool->generations.items[i - 1]);
        }
    }
    if (!trusted)
        *LIST_ADD(&pool->generations) = trusted = generation_new(pool);
    return trusted;
}

HttpTransfer *http_transfer_start(HttpPool *pool, HttpExchange *exchange, void (*callback)(void *userdata),
                                  void *userdata) {
    HttpGeneration *generation = pool_ensure_generation(pool);
    HttpTransfer *transfer = NEW(HttpTransfer);

    transfer->generation = generation;
    transfer->exchange = exchange;
    transfer->look_up_deadline = clock_now(CLOCK_MONOTONIC) + exchange->connect_timeout_usec;
    timer_init(&transfer->notify, pool->event, callback, userdata);
    *LIST_ADD(&generation->running) = transfer;
    generation->transfers++;

    (void) curl_easy_setopt(exchange->curl, CURLOPT_MAXAGE_CONN, IDLE_MAX_SEC);
    (void) curl_easy_setopt(exchange->curl, CURLOPT_PRIVATE, transfer);
    if (curl_multi_add_handle(generation->multi, exchange->curl) != CURLM_OK)
        transfer_finish(transfer, CURLE_FAILED_INIT);
    return transfer;
}

HttpTransfer *http_transfer_free(HttpTransfer *transfer) {
    if (!transfer)
        return NULL;

    if (!transfer->finished && transfer->exchange->looking_up)
        transfer_abandon(transfer, CURLE_ABORTED_BY_CALLBACK);
    else if (!transfer->finished)
        transfer_finish(transfer, CURLE_ABORTED_BY_CALLBACK);
    transfer->generation->transfers--;
    timer_done(&transfer->notify);
    http_exchange_free(transfer->exchange);
    free(transfer);
    return NULL;
}
