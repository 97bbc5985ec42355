/* One request to a gate or a receiver, on the event loop. It follows no redirect. */
#pragma once

#include "common/http/pool.h"
#include "coordinator/outbound/access.h"

#define REPLY_SIZE_MAX ((size_t) 256 * 1024)

typedef struct OutboundRequest {
    char *url;
    const char *content_type;
    char *body; /* NULL for a GET. */
    usec_t timeout;
} OutboundRequest;

static inline void outbound_request_done(OutboundRequest *request) {
    free(request->url);
    free(request->body);
}

typedef struct OutboundReply {
    const char *error; /* Why there is no whole answer, or NULL. Like the body, it may quote a secret. */
    unsigned status;
    const char *body;
    size_t size;
    usec_t retry_after;
} OutboundReply;

static inline bool outbound_reply_is_success(const OutboundReply *reply) {
    return !reply->error && reply->status >= 200 && reply->status < 300;
}

static inline bool outbound_reply_is_redirect(const OutboundReply *reply) {
    return !reply->error && reply->status >= 300 && reply->status < 400;
}

typedef struct OutboundCall OutboundCall;

typedef struct OutboundHandler {
    OutboundRequest (*build)(const Access *access, void *userdata);

    /* Called once, from the loop, whatever has gone wrong. It may free the call, which owns the arguments. */
    void (*on_reply)(const OutboundReply *reply, const Access *access, void *userdata);
    void *userdata;
} OutboundHandler;

/* Borrows the endpoint and the values only until it returns. */
OutboundCall *outbound_call_start(HttpPool *pool, sd_event *event, const Endpoint *endpoint,
                                  const NamedValues *values, const OutboundHandler *handler);

/* Cancels the call if it is still running. Returns NULL. */
OutboundCall *outbound_call_free(OutboundCall *call);
