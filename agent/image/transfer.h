/* Blocking HTTP for one source of images: its TLS settings, the proxy variables, timeouts, and redirects
 * that take no credentials along to another host. Messages name hosts but never URLs, which may be signed. */
#pragma once

#include <curl/curl.h>

#include "agent/image/source.h"
#include "common/util/clock.h"

/* Receives a piece of a successful reply's body, which starts at `offset` in the whole resource. */
typedef int TransferSink(const void *data, size_t size, int64_t offset, void *userdata, Error *err);

typedef struct TransferRequest {
    const char *url;
    const StringList *headers;       /* Sent only to the URL's own scheme, host and port. May be NULL. */
    const StringMap *authorizations; /* By origin: that header's value, also after a redirect. May be NULL. */
    const char *accept;
    const char *form; /* Makes it a POST, which follows no redirect. */
    bool head;
    bool verified;  /* The caller checks the body against a digest, so a redirect may lead to plain HTTP. */
    int64_t offset; /* Asks to skip this much. The server may ignore that. */

    TransferSink *sink; /* Without one, the body is kept in the reply. */
    void *userdata;
} TransferRequest;

typedef struct TransferReply {
    long status;
    char *host;   /* That gave the last answer. */
    char *origin; /* The same, with its scheme. */
    char *path;
    bool elsewhere;  /* A redirect led to another origin. */
    bool downgraded; /* One led to plain HTTP that is not configured, so anyone may have answered. */

    char *body; /* Ends with a NUL. */
    size_t size;
    char *challenge; /* WWW-Authenticate */
    char *digest;    /* Docker-Content-Digest */
    usec_t retry_after;
} TransferReply;

void transfer_reply_done(TransferReply *reply);

/* Returns a handle that keeps connections open between requests. Release it with curl_easy_cleanup(). */
int transfer_open(const Source *source, CURL **ret, Error *err);

/* Any status counts as success. Fails with -ENOTCONN if no connection, or no TLS session, came about.
 * Replaces what *reply holds. */
int transfer_run(CURL *curl, const Source *source, const TransferRequest *request, TransferReply *reply,
                 Error *err);
