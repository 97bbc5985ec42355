#include <netinet/in.h>
#include <netinet/tcp.h>

#include "common/http/authorities.h"
#include "common/http/compat.h"
#include "common/http/exchange.h"
#include "common/http/proxy.h"

#define CONNECT_TIMEOUT_SEC 10L

/* A peer that has vanished is noticed after 15 + 3 * 5 seconds. */
#define KEEPALIVE_IDLE_SEC 15L
#define KEEPALIVE_INTERVAL_SEC 5L
#define KEEPALIVE_PROBES 3

/* No probes are sent while data awaits its acknowledgement, so that gets the same time. */
#define UNACKNOWLEDGED_MAX_MSEC ((KEEPALIVE_IDLE_SEC + KEEPALIVE_PROBES * KEEPALIVE_INTERVAL_SEC) * 1000)

DEFINE_CLEANUP(CURLU *, curl_url_cleanup);
DEFINE_CLEANUP(char *, curl_free);

static int exchange_on_look_up(void *resolver, void *reserved, void *userdata) {
    HttpExchange *exchange = userdata;

    /* The look-up for a SOCKS proxy comes after the socket, when the handle can no longer be abandoned. */
    if (exchange->has_socket)
        compat_exit_quickly(exchange->curl);
    else
        exchange->looking_up = true;
    return 0;
}

static int exchange_on_socket(void *userdata, curl_socket_t fd, curlsocktype purpose) {
    HttpExchange *exchange = userdata;

    exchange->looking_up = false;
    exchange->has_socket = true;
    (void) setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){ KEEPALIVE_PROBES }, sizeof(int));
    (void) setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){ UNACKNOWLEDGED_MAX_MSEC }, sizeof(int));
    return CURL_SOCKOPT_OK;
}

/* The debug trace is the only way to learn, in every version of libcurl, that a request has been sent. */
static int exchange_on_trace(CURL *curl, curl_infotype type, char *data, size_t size, void *userdata) {
    HttpExchange *exchange = userdata;
    size_t length = strlen(exchange->method);

    /* A proxy's CONNECT is not the request. */
    if (type == CURLINFO_HEADER_OUT && size >= length && memcmp(data, exchange->method, length) == 0)
        exchange->sent = true;
    return 0;
}

/* When a reused connection closes with no answer, libcurl sends the request again on a new one. The server
 * may well have acted on the first. So the body can be read only once, and libcurl gives up instead. */
static size_t exchange_on_read(char *data, size_t one, size_t size, void *userdata) {
    HttpExchange *exchange = userdata;

    size = MIN(size, exchange->upload.size - exchange->uploaded);
    if (size == 0)
        return CURL_READFUNC_ABORT;

    memcpy(data, exchange->upload.data + exchange->uploaded, size);
    exchange->uploaded += size;
    return size;
}

static size_t exchange_on_header(char *line, size_t one, size_t size, void *userdata) {
    HttpExchange *exchange = userdata;
    curl_off_t seconds = 0;
    long status = 0;

    if (size == 0 || (line[0] != '\r' && line[0] != '\n'))
        return size;

    (void) curl_easy_getinfo(exchange->curl, CURLINFO_RESPONSE_CODE, &status);
    (void) curl_easy_getinfo(exchange->curl, CURLINFO_RETRY_AFTER, &seconds);
    exchange->status = status >= 200 ? (unsigned) status : 0;
    exchange->retry_after_usec =
        seconds > 0 ? (usec_t) MIN(seconds, HTTP_RETRY_AFTER_MAX_SEC) * USEC_PER_SEC : 0;
    return size;
}

static size_t exchange_on_body(char *data, size_t one, size_t size, void *userdata) {
    HttpExchange *exchange = userdata;

    if (exchange->body.size + size > exchange->body_size_max)
        return 0;

    buffer_append(&exchange->body, data, size);
    return size;
}

static void add_line(struct curl_slist **list, const char *line) {
    *list = must(curl_slist_append(*list, line));
}

/* libcurl verifies the URL's host, so the name goes into the URL, and the real host is named beside it. */
static int exchange_set_destination(HttpExchange *exchange, const HttpRequest *request, Error *err) {
    _cleanup_(curl_url_cleanupp) CURLU *url = must(curl_url());
    _cleanup_(curl_freep) char *host = NULL, *port = NULL, *text = NULL;
    const char *name = request->tls_server_name;

    CURLUcode code = curl_url_set(url, CURLUPART_URL, request->url, 0);
    if (code == CURLUE_OK)
        code = curl_url_get(url, CURLUPART_HOST, &host, 0);
    if (code == CURLUE_OK)
        code = curl_url_get(url, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT);
    if (code == CURLUE_OK && name) {
        _cleanup_free_ char *bracketed = xasprintf("[%s]", name);
        code = curl_url_set(url, CURLUPART_HOST, strchr(name, ':') ? bracketed : name, 0);
    }
    if (code == CURLUE_OK)
        code = curl_url_get(url, CURLUPART_URL, &text, 0);
    if (code != CURLUE_OK)
        return error_set(err, -EINVAL, "the server's address is not valid: %s", compat_url_strerror(code));

    exchange->peer = xasprintf("%s:%s", host, port);
    if (name) {
        _cleanup_free_ char *route = xasprintf("::%s", exchange->peer);
        _cleanup_free_ char *header = xasprintf("Host: %s", exchange->peer);

        add_line(&exchange->connect_to, route);
        add_line(&exchange->headers, header);
        (void) curl_easy_setopt(exchange->curl, CURLOPT_CONNECT_TO, exchange->connect_to);
    }
    if (request->proxy_url)
        proxy_use(exchange->curl, request->proxy_url);
    else
        proxy_choose(exchange->curl, exchange->peer, startswith(text, "http://"));

    (void) curl_easy_setopt(exchange->curl, CURLOPT_URL, text);
    return 0;
}

static CURLcode set_pem(CURL *curl, CURLoption option, const char *pem) {
    if (!pem)
        return CURLE_OK;

    struct curl_blob blob = { .data = (char *) pem, .len = strlen(pem), .flags = CURL_BLOB_COPY };
    return curl_easy_setopt(curl, option, &blob);
}

/* libcurl reuses a connection only if these are the same, so new ones take effect at once. */
static int exchange_set_tls(HttpExchange *exchange, const HttpRequest *request, Error *err) {
    CURL *curl = exchange->curl;

    if (request->authority) {
        (void) curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
        (void) curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    } else
        authorities_trust_system(curl);
    if (request->unverified) {
        (void) curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);
        (void) curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    (void) curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long) CURL_SSLVERSION_TLSv1_2);

    CURLcode code = request->authority ? compat_set_authorities(curl, request->authority) : CURLE_OK;
    if (code == CURLE_OK)
        code = set_pem(curl, CURLOPT_SSLCERT_BLOB, request->certificate);
    if (code == CURLE_OK)
        code = set_pem(curl, CURLOPT_SSLKEY_BLOB, request->key);
    if (code != CURLE_OK)
        return error_set(err, -EINVAL, "setting up TLS: %s", curl_easy_strerror(code));
    return 0;
}

static void exchange_set_transport(HttpExchange *exchange, usec_t timeout_usec) {
    CURL *curl = exchange->curl;

    compat_allow_only_http(curl);
    (void) curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    (void) curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);

    exchange->connect_timeout_usec = MIN(timeout_usec ?: USEC_INFINITY, CONNECT_TIMEOUT_SEC * USEC_PER_SEC);
    (void) curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_SEC);
    (void) curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
                            (long) MIN(usec_add(timeout_usec, USEC_PER_MSEC - 1) / USEC_PER_MSEC, INT32_MAX));
    (void) curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    (void) curl_easy_setopt(curl, CURLOPT_TCP_KEEPIDLE, KEEPALIVE_IDLE_SEC);
    (void) curl_easy_setopt(curl, CURLOPT_TCP_KEEPINTVL, KEEPALIVE_INTERVAL_SEC);

    (void) curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, exchange->detail);
    (void) curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, exchange_on_socket);
    (void) curl_easy_setopt(curl, CURLOPT_SOCKOPTDATA, exchange);
    (void) curl_easy_setopt(curl, CURLOPT_RESOLVER_START_FUNCTION, exchange_on_look_up);
    (void) curl_easy_setopt(curl, CURLOPT_RESOLVER_START_DATA, exchange);
    (void) curl_easy_setopt(curl, CURLOPT_DEBUGFUNCTION, exchange_on_trace);
    (void) curl_easy_setopt(curl, CURLOPT_DEBUGDATA, exchange);
    (void) curl_easy_setopt(curl, CURLOPT_VERBOSE, 1L);
    (void) curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, exchange_on_header);
    (void) curl_easy_setopt(curl, CURLOPT_HEADERDATA, exchange);
    (void) curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, exchange_on_body);
    (void) curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
}

static void exchange_set_body(HttpExchange *exchange, const char *body) {
    buffer_append(&exchange->upload, body, strlen(body));
    (void) curl_easy_setopt(exchange->curl, CURLOPT_POST, 1L);
    (void) curl_easy_setopt(exchange->curl, CURLOPT_POSTFIELDSIZE, (long) exchange->upload.size);
    (void) curl_easy_setopt(exchange->curl, CURLOPT_READFUNCTION, exchange_on_read);
    (void) curl_easy_setopt(exchange->curl, CURLOPT_READDATA, exchange);
}

int http_exchange_new(const HttpRequest *request, HttpExchange **ret, Error *err) {
    _cleanup_(http_exchange_freep) HttpExchange *exchange = NEW(HttpExchange);

    assert(streq(request->method, "GET") || !isempty(request->body));
    exchange->curl = must(curl_easy_init());
    exchange->method = xstrdup(request->method);
    exchange->body_size_max = request->body_size_max ?: SIZE_MAX;
    exchange_set_transport(exchange, request->timeout_usec);
    (void) curl_easy_setopt(exchange->curl, CURLOPT_HTTP_VERSION,
                            (long) (request->multiplex ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_1_1));
    (void) curl_easy_setopt(exchange->curl, CURLOPT_PIPEWAIT,
                            (long) (request->multiplex && request->patient));

    int r = exchange_set_destination(exchange, request, err);
    if (r >= 0)
        r = exchange_set_tls(exchange, request, err);
    if (r < 0)
        return r;

    /* Saves a large body the round trip of "100 Continue". */
    add_line(&exchange->headers, "Expect:");
    LIST_FOREACH(header, request->headers)
        add_line(&exchange->headers, *header);
    (void) curl_easy_setopt(exchange->curl, CURLOPT_HTTPHEADER, exchange->headers);
    (void) curl_easy_setopt(exchange->curl, CURLOPT_CUSTOMREQUEST, request->method);

    if (request->body)
        exchange_set_body(exchange, request->body);

    *ret = TAKE_PTR(exchange);
    return 0;
}

void http_exchange_divert(HttpExchange *exchange, const char *address) {
    _cleanup_free_ char *route = xasprintf("::%s", address);

    curl_slist_free_all(TAKE_PTR(exchange->connect_to));
    add_line(&exchange->connect_to, route);
    (void) curl_easy_setopt(exchange->curl, CURLOPT_CONNECT_TO, exchange->connect_to);
    string_set(&exchange->peer, address);
    exchange->diverted = true;
}

HttpExchange *http_exchange_free(HttpExchange *exchange) {
    if (!exchange)
        return NULL;

    curl_easy_cleanup(exchange->curl);
    curl_slist_free_all(exchange->headers);
    curl_slist_free_all(exchange->connect_to);
    buffer_done(&exchange->body);
    buffer_done(&exchange->upload);
    free(exchange->method);
    free(exchange->peer);
    free(exchange);
    return NULL;
}

static int refuse_socket(void *userdata, curl_socket_t fd, curlsocktype purpose) {
    return CURL_SOCKOPT_ERROR;
}

CURL *http_exchange_abandon(HttpExchange *exchange) {
    CURL *curl = TAKE_PTR(exchange->curl);

    assert(exchange->looking_up);
    (void) curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, 0L);
    (void) curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long) INT32_MAX);
    (void) curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, refuse_socket);
    (void) curl_easy_setopt(curl, CURLOPT_RESOLVER_START_FUNCTION, NULL);
    (void) curl_easy_setopt(curl, CURLOPT_VERBOSE, 0L);
    (void) curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    (void) curl_easy_setopt(curl, CURLOPT_CONNECT_TO, NULL);
    (void) curl_easy_setopt(curl, CURLOPT_HTTPHEADER, NULL);
    return curl;
}

int http_exchange_result(const HttpExchange *exchange, CURLcode code, Error *err) {
    const char *detail = exchange->detail[0] ? exchange->detail : curl_easy_strerror(code);

    if (code == CURLE_OK)
        return 0;

    /* libcurl's own text for these says how long the attempt took, so each failure in one outage would be
     * logged as new. */
    if (!exchange->sent && code == CURLE_OPERATION_TIMEDOUT && exchange->looking_up)
        return error_set(err, -EHOSTUNREACH, "cannot reach %s: the name look-up timed out", exchange->peer);
    if (!exchange->sent && code == CURLE_OPERATION_TIMEDOUT)
        return error_set(err, -EHOSTUNREACH, "cannot reach %s: the connection timed out", exchange->peer);
    if (!exchange->sent && code == CURLE_COULDNT_CONNECT) {
        long reason = 0;

        (void) curl_easy_getinfo(exchange->curl, CURLINFO_OS_ERRNO, &reason);
        return error_set(err, -EHOSTUNREACH, "cannot reach %s: %s", exchange->peer,
                         reason > 0 ? strerror((int) reason) : curl_easy_strerror(code));
    }
    if (!exchange->sent)
        return error_set(err, -EHOSTUNREACH, "cannot reach %s: %s", exchange->peer, detail);
    if (code == CURLE_OPERATION_TIMEDOUT)
        return error_set(err, -ETIMEDOUT, "the server did not answer in time");
    if (code == CURLE_WRITE_ERROR)
        return error_set(err, -EMSGSIZE, "the answer is larger than %zu bytes", exchange->body_size_max);
    if (code == CURLE_SEND_FAIL_REWIND || code == CURLE_ABORTED_BY_CALLBACK)
        return error_set(err, -ECONNRESET, "the connection closed with no answer");
    return error_set(err, -ECONNRESET, "the connection broke: %s", detail);
}

void http_append_escaped(char **url, const char *text) {
    _cleanup_(curl_freep) char *escaped = must(curl_easy_escape(NULL, text, 0));

    string_append(url, "%s", escaped);
}
