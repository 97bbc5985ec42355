#include <inttypes.h>
#include <strings.h>

#include "agent/image/ca-bundle.h"
#include "agent/image/fault.h"
#include "agent/image/manifest.h"
#include "agent/image/transfer.h"
#include "common/http/authorities.h"
#include "common/http/compat.h"
#include "common/http/proxy.h"
#include "common/util/buffer.h"

#define CONNECT_TIMEOUT_SEC 15L
#define STALL_TIMEOUT_SEC 30L
#define STALL_BYTES_PER_SEC 256L
#define REDIRECTS_MAX 10
#define RETRY_AFTER_MAX_SEC 3600
#define RECEIVE_BUFFER_SIZE (256L * 1024)
#define HEAD_SIZE_MAX ((size_t) 300 * 1024)

DEFINE_CLEANUP(CURL *, curl_easy_cleanup)
DEFINE_CLEANUP(CURLU *, curl_url_cleanup)
DEFINE_CLEANUP(struct curl_slist *, curl_slist_free_all)
DEFINE_CLEANUP(char *, curl_free)

void transfer_reply_done(TransferReply *reply) {
    free(reply->host);
    free(reply->origin);
    free(reply->path);
    free(reply->body);
    free(reply->challenge);
    free(reply->digest);
    *reply = (TransferReply){};
}

int transfer_open(const Source *source, CURL **ret, Error *err) {
    _cleanup_(curl_easy_cleanupp) CURL *curl = must(curl_easy_init());

    (void) curl_easy_setopt(curl, CURLOPT_USERAGENT, "nodewright-agent/" VERSION);
    (void) curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_SEC);
    (void) curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_TIMEOUT_SEC);
    (void) curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, STALL_BYTES_PER_SEC);
    compat_exit_quickly(curl);
    (void) curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, RECEIVE_BUFFER_SIZE);
    (void) curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long) CURL_HTTP_VERSION_1_1);
    (void) curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, source->skip_verify ? 0L : 1L);
    (void) curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, source->skip_verify ? 0L : 2L);
    (void) curl_easy_setopt(curl, CURLOPT_SSLCERT, source->certificate_file);
    (void) curl_easy_setopt(curl, CURLOPT_SSLKEY, source->key_file);
    authorities_trust_system(curl);

    _cleanup_(ca_bundle_done) CaBundle bundle = {};
    int r = ca_bundle_read(&source->ca_files, &bundle, err);
    if (r < 0)
        return r;
    if (source->ca_files.n > 0 || bundle.extra_files.n > 0)
        (void) compat_set_authorities(curl, bundle.pem);

    *ret = TAKE_PTR(curl);
    return 0;
}

/* Where a URL leads. */
typedef struct Site {
    bool plain;
    char *host; /* With its port. */
    char *origin;
    char *path;
} Site;

static void site_done(Site *site) {
    free(site->host);
    free(site->origin);
    free(site->path);
}

static int site_parse(const char *url, const Source *source, Site *site, Error *err) {
    _cleanup_(curl_url_cleanupp) CURLU *parsed = must(curl_url());
    _cleanup_(curl_freep) char *scheme = NULL, *host = NULL, *port = NULL, *path = NULL;

    if (curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK) {
        (void) curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0);
        (void) curl_url_get(parsed, CURLUPART_HOST, &host, 0);
    }

    bool is_http = streq(scheme, "http") || streq(scheme, "https");
    if (!is_http || !host)
        return error_set(err, IMAGE_REFUSED, "%s points to something that is not an HTTP URL", source->host);

    (void) curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_NO_DEFAULT_PORT);
    site->host = port ? xasprintf("%s:%s", host, port) : xstrdup(host);
    site->plain = streq(scheme, "http");
    site->origin = xasprintf("%s://%s", scheme, site->host);
    (void) curl_url_get(parsed, CURLUPART_PATH, &path, 0);
    site->path = xstrdup(strempty(path));
    return 0;
}

/* One request, with no redirect followed. */
typedef struct Hop {
    CURL *curl;
    const TransferRequest *request;
    TransferReply *reply;
    Buffer head; /* The answer's header lines, each after a newline. */
    int64_t received;
    int code;
    Error *err;
} Hop;

static int hop_receive(Hop *hop, const char *data, size_t size) {
    const TransferRequest *request = hop->request;
    TransferReply *reply = hop->reply;

    (void) curl_easy_getinfo(hop->curl, CURLINFO_RESPONSE_CODE, &reply->status);
    bool success = reply->status / 100 == 2;
    if (request->sink && success)
        return request->sink(data, size, (reply->status == 206 ? request->offset : 0) + hop->received,
                             request->userdata, hop->err);

    if (size > MANIFEST_SIZE_MAX - reply->size)
        return error_set(hop->err, success ? IMAGE_INVALID : -EMSGSIZE,
                         "the reply of %s is over the limit of %zu bytes", reply->host, MANIFEST_SIZE_MAX);

    reply->body = xreallocarray(reply->body, reply->size + size + 1, 1);
    memcpy(reply->body + reply->size, data, size);
    reply->size += size;
    reply->body[reply->size] = '\0';
    return 0;
}

static size_t hop_on_data(const char *data, size_t one, size_t size, void *userdata) {
    Hop *hop = userdata;

    hop->code = hop_receive(hop, data, size);
    hop->received += (int64_t) size;
    return hop->code < 0 ? SIZE_MAX : size;
}

/* Adds the value of a header line to *joined, if the line starts with `label`. */
static void header_collect(const char *line, const char *label, char **joined) {
    if (strncasecmp(line, label, strlen(label)) != 0)
        return;

    const char *value = line + strlen(label);
    string_append(joined, "%s%s", *joined ? ", " : "", value + strspn(value, " \t"));
}

/* libcurl bounds a line, but before 8.3 not their number. */
static size_t hop_on_header(const char *data, size_t one, size_t size, void *userdata) {
    Hop *hop = userdata;

    if (hop->head.size + size > HEAD_SIZE_MAX) {
        hop->code = error_set(hop->err, -EMSGSIZE, "the headers of %s are over the limit of %zu bytes",
                              hop->reply->host, HEAD_SIZE_MAX);
        return 0;
    }

    /* Only the last head counts, and not a proxy's or that of a "100 Continue". */
    if (size >= strlen("HTTP/") && memcmp(data, "HTTP/", strlen("HTTP/")) == 0)
        buffer_done(&hop->head);

    /* A line that starts with a space continues the one before. */
    if (hop->head.size == 0 || (data[0] != ' ' && data[0] != '\t'))
        buffer_append(&hop->head, "\n", 1);

    size_t length = size;
    while (length > 0 && strchr(" \t\r\n", data[length - 1]))
        length--;
    buffer_append(&hop->head, data, length);
    return size;
}

static void reply_read_headers(TransferReply *reply, CURL *curl, char *head) {
    curl_off_t seconds = 0;

    (void) curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
    (void) curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
    reply->retry_after = seconds > 0 ? (usec_t) MIN(seconds, RETRY_AFTER_MAX_SEC) * USEC_PER_SEC : 0;

    for (const char *line; (line = strsep(&head, "\n"));) {
        header_collect(line, "WWW-Authenticate:", &reply->challenge);
        header_collect(line, "Docker-Content-Digest:", &reply->digest);
    }
}

static struct curl_slist *headers_build(const TransferRequest *request, const TransferReply *reply) {
    _cleanup_free_ char *accept = xasprintf("Accept: %s", request->accept ? request->accept : "*/*");
    struct curl_slist *headers = must(curl_slist_append(NULL, accept));

    if (reply->downgraded)
        return headers;

    const char *authorization =
        request->authorizations ? string_map_get(request->authorizations, reply->origin) : NULL;
    if (authorization) {
        _cleanup_free_ char *line = xasprintf("Authorization: %s", authorization);
        headers = must(curl_slist_append(headers, line));
    }

    if (!request->headers || reply->elsewhere)
        return headers;
    LIST_FOREACH(header, *request->headers)
        if (!authorization || strncasecmp(*header, "Authorization:", strlen("Authorization:")) != 0)
            headers = must(curl_slist_append(headers, *header));
    return headers;
}

static void request_configure(CURL *curl, const TransferRequest *request) {
    _cleanup_free_ char *range = request->offset > 0 ? xasprintf("%" PRId64 "-", request->offset) : NULL;

    (void) curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    if (request->head)
        (void) curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    if (request->form)
        (void) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->form);
    (void) curl_easy_setopt(curl, CURLOPT_RANGE, range);
}

/* The codes with which libcurl refuses a proxy's URL, or fails to reach the proxy. */
static bool code_blames_proxy(CURLcode code) {
    switch (code) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_CONNECT:
    case CURLE_NOT_BUILT_IN:
    case CURLE_UNSUPPORTED_PROTOCOL:
        return true;
    default:
        return false;
    }
}

static int hop_fault(CURLcode code, const Site *site, const char *detail, Error *err) {
    const char *proxy = proxy_variable(site->host, site->plain);

    if (isempty(detail))
        detail = curl_easy_strerror(code);

    /* libcurl's detail would quote a malformed proxy variable, password and all. */
    if (proxy && code_blames_proxy(code))
        error_write(err, "talking to %s: cannot use the proxy in %s: %s", site->host, proxy,
                    curl_easy_strerror(code));
    else if (code == CURLE_SSL_CONNECT_ERROR)
        error_write(err, "talking to %s: %s; if it does not speak HTTPS, configure plain HTTP for it",
                    site->host, detail);
    else
        error_write(err, "talking to %s: %s", site->host, detail);

    switch (code) {
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
        return -ENOTCONN;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
        return IMAGE_REFUSED;
    default:
        return -ECOMM;
    }
}

static int hop_run(Hop *hop, const char *url, const Site *site) {
    _cleanup_(curl_slist_free_allp) struct curl_slist *headers = headers_build(hop->request, hop->reply);
    char detail[CURL_ERROR_SIZE] = "";
    CURL *curl = hop->curl;

    request_configure(curl, hop->request);
    (void) curl_easy_setopt(curl, CURLOPT_URL, url);
    proxy_choose(curl, site->host, site->plain);
    (void) curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    (void) curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, hop_on_header);
    (void) curl_easy_setopt(curl, CURLOPT_HEADERDATA, hop);
    (void) curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, hop_on_data);
    (void) curl_easy_setopt(curl, CURLOPT_WRITEDATA, hop);
    (void) curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    CURLcode code = curl_easy_perform(curl);
    (void) curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    (void) curl_easy_setopt(curl, CURLOPT_HTTPHEADER, NULL);

    _cleanup_(buffer_done) Buffer head = TAKE_STRUCT(hop->head);
    if (hop->code < 0)
        return hop->code;
    if (code != CURLE_OK)
        return hop_fault(code, site, detail, hop->err);

    reply_read_headers(hop->reply, curl, head.data);
    return 0;
}

int transfer_run(CURL *curl, const Source *source, const TransferRequest *request, TransferReply *reply,
                 Error *err) {
    _cleanup_free_ char *url = xstrdup(request->url);
    _cleanup_(site_done) Site first = {};
    bool downgraded = false;

    int r = site_parse(url, source, &first, err);
    if (r < 0)
        return r;

    for (unsigned redirects = 0; redirects <= REDIRECTS_MAX; redirects++) {
        _cleanup_(site_done) Site site = {};
        const char *next = NULL;

        r = site_parse(url, source, &site, err);
        if (r < 0)
            return r;

        bool plain_is_configured = source->plain || source->may_be_plain;
        downgraded |= site.plain && !plain_is_configured;
        if (downgraded && !request->verified)
            return error_set(err, IMAGE_REFUSED,
                             "%s points to %s over plain HTTP, which is not configured for it", source->host,
                             site.host);

        transfer_reply_done(reply);
        reply->host = xstrdup(site.host);
        reply->body = xstrdup("");
        reply->origin = xstrdup(site.origin);
        reply->path = xstrdup(site.path);
        reply->elsewhere = !streq(site.origin, first.origin);
        reply->downgraded = downgraded;
        r = hop_run(&(Hop){ .curl = curl, .request = request, .reply = reply, .err = err }, url, &site);
        if (r < 0)
            return r;

        (void) curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &next);
        if (!next || request->form)
            return 0;
        string_set(&url, next);
    }
    return error_set(err, -ELOOP, "%s redirects more than %d times", first.host, REDIRECTS_MAX);
}
