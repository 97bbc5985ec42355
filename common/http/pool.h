/* Runs exchanges on the event loop, over connections that are kept for reuse. */
#pragma once

#include "common/daemon/loop.h"
#include "common/http/exchange.h"

typedef struct HttpPool HttpPool;
typedef struct HttpGeneration HttpGeneration;

/* Keeps up to `connections_kept` connections open; it does not limit how many are in use. */
HttpPool *http_pool_new(sd_event *event, unsigned connections_kept);

/* For a program that is about to end. Free its transfers first. Returns NULL. */
HttpPool *http_pool_free(HttpPool *pool);

typedef struct HttpTransfer {
    HttpExchange *exchange;
    bool finished;
    CURLcode code; /* Once finished: for http_exchange_result(). */

    HttpGeneration *generation;
    Timer notify; /* Calls the callback from the loop. */
    usec_t look_up_deadline;
    size_t progress; /* How much of the answer had arrived before libcurl last ran. */
} HttpTransfer;

/* Takes over the exchange. Calls back whenever more of the answer has arrived, and for the last time when the
 * transfer has finished. That is from the loop, outside libcurl, so the callback may start or free any
 * transfer. */
HttpTransfer *http_transfer_start(HttpPool *pool, HttpExchange *exchange, void (*callback)(void *userdata),
                                  void *userdata);

/* Stops reusing the connections that the pool had with this transfer's. When one has gone silent the others
 * are probably dead too, and each would make a request wait for its whole deadline. The pool calls this
 * itself when a transfer times out. */
void http_transfer_distrust(const HttpTransfer *transfer);

/* Cancels the transfer if it is still running. Returns NULL. */
HttpTransfer *http_transfer_free(HttpTransfer *transfer);
DEFINE_CLEANUP(HttpTransfer *, http_transfer_free);
