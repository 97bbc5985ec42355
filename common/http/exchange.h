/* One HTTP request and its answer, as a libcurl handle that is ready to run: on the event loop (pool.h), or
 * with curl_easy_perform(). */
#pragma once

#include <curl/curl.h>

#include "common/util/buffer.h"
#include "common/util/clock.h"
#include "common/util/error.h"
#include "common/util/text.h"

/* A longer `Retry-After` is capped at this. */
#define HTTP_RETRY_AFTER_MAX_SEC 300

/* The pointers are borrowed only during http_exchange_new(). Members that are zero are not used. */
typedef struct HttpRequest {
    const char *method;
    const char *url;
    StringList headers; /* "Name: value" */
    const char *body;   /* Every method but GET needs one. */

    const char *proxy_url;       /* NULL follows the environment (proxy.h). */
    const char *tls_server_name; /* Replaces the URL's host in the handshake. */
    const char *authority;       /* PEM. Replaces the system's authorities. */
    bool unverified;             /* Skips verifying the server's certificate. */
    const char *certificate;     /* PEM */
    const char *key;             /* PEM */

    /* Offers HTTP/2, so that a pool's requests share one connection and one handshake. Otherwise each has a
     * connection to itself, and no large answer holds up another. */
    bool multiplex;

    /* Waits for a connection that is being made, to share it. libcurl keeps no deadline meanwhile. */
    bool patient;

    usec_t timeout_usec;
    size_t body_size_max; /* Of the answer, as far as it has not been taken from `body`. */
} HttpRequest;

typedef struct HttpExchange {
    CURL *curl;
    Buffer body;     /* What has arrived. The owner may take it away piece by piece. */
    unsigned status; /* 0 until the answer's head is complete. */
    usec_t retry_after_usec;
    bool sent;       /* Some of the request may have reached the server. */
    bool looking_up; /* libcurl waits for the address of the server or the proxy. */
    usec_t connect_timeout_usec;

    char *peer; /* "host:port" */
    bool diverted;
    char *method;
    bool has_socket;
    Buffer upload;
    size_t uploaded;
    size_t body_size_max;
    struct curl_slist *headers;
    struct curl_slist *connect_to;
    char detail[CURL_ERROR_SIZE];
} HttpExchange;

/* Fails with -EINVAL for a URL or an option that libcurl does not take. */
int http_exchange_new(const HttpRequest *request, HttpExchange **ret, Error *err);
HttpExchange *http_exchange_free(HttpExchange *exchange);
DEFINE_CLEANUP(HttpExchange *, http_exchange_free);

/* Detaches the handle from an exchange that is `looking_up`. The caller then owns the handle, which will send
 * nothing and fails as soon as the look-up has ended. */
CURL *http_exchange_abandon(HttpExchange *exchange);

/* Connects to "host:port" instead, which becomes the peer. The request, the name that the certificate must
 * have and the choice of a proxy do not change. */
void http_exchange_divert(HttpExchange *exchange, const char *address);

/* Explains how libcurl ended: 0 for a whole answer of any status; -EHOSTUNREACH if nothing was sent; else
 * -ETIMEDOUT, -ECONNRESET or -EMSGSIZE. */
int http_exchange_result(const HttpExchange *exchange, CURLcode code, Error *err);

/* Appends `text` to *url as one path segment or query value. */
void http_append_escaped(char **url, const char *text);
