#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <signal.h>

#include "common/util/buffer.h"
#include "common/util/file.h"
#include "tests/unit/kube/peer.h"

#define QUIET_USEC (60 * USEC_PER_MSEC)

typedef struct PeerConnection {
    Peer *peer;
    unsigned number;
    SSL *tls; /* NULL once closed. */
    sd_event_source *source;
    Buffer input;
} PeerConnection;

typedef LIST(PeerCall *) PeerCalls;

struct Peer {
    const char *tolerated;
    sd_event *event;
    sd_event_source *listener;
    SSL_CTX *tls;
    LIST(PeerConnection *) connections;
    PeerCalls calls;
    PeerCalls unexpected;
    KubeConfig config;
    KubeClient *client;
};

void assert_json_equal(const json_t *actual, const json_t *expected) {
    ck_assert_ptr_nonnull(actual);

    _cleanup_free_ char *a = json_canonical(actual), *b = json_canonical(expected);
    ck_assert_str_eq(a, b);
}

void peer_write_file(const char *path, const char *text) {
    Error err;

    assert_ok(file_replace(path, text, strlen(text), 0600, &err));
}

void peer_write_identity(const char *name, const char *certificate_path, const char *key_path) {
    EVP_PKEY *key = must(EVP_EC_gen("P-256"));
    X509 *certificate = must(X509_new());
    X509_EXTENSION *names =
        must(X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, "IP:127.0.0.1,DNS:api.example"));

    X509_set_version(certificate, X509_VERSION_3);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                               (const unsigned char *) name, -1, -1, 0);
    X509_set_issuer_name(certificate, X509_get_subject_name(certificate));
    X509_set_pubkey(certificate, key);
    X509_add_ext(certificate, names, -1);
    ck_assert_int_gt(X509_sign(certificate, key, EVP_sha256()), 0);

    BIO *certificate_file = must(BIO_new_file(certificate_path, "w")),
        *key_file = must(BIO_new_file(key_path, "w"));
    ck_assert(PEM_write_bio_X509(certificate_file, certificate));
    ck_assert(PEM_write_bio_PrivateKey(key_file, key, NULL, NULL, 0, NULL, NULL));

    BIO_free(certificate_file);
    BIO_free(key_file);
    X509_EXTENSION_free(names);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

static void connection_close(PeerConnection *connection) {
    SSL_free(TAKE_PTR(connection->tls));
    connection->source = sd_event_source_disable_unref(connection->source);
    buffer_done(&connection->input);
}

static void connection_take_call(PeerConnection *connection) {
    const char *text = strempty(connection->input.data), *end = strstr(text, "\r\n\r\n");
    if (!end)
        return;

    _cleanup_free_ char *head = xstrndup(text, (size_t) (end - text) + 2);
    const char *length = strstr(head, "Content-Length:"), *body = end + 4;
    if (length && strlen(body) < strtoul(strchr(length, ' '), NULL, 10))
        return;

    const X509 *certificate = SSL_get0_peer_certificate(connection->tls);
    char name[64] = "";
    if (certificate)
        X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, name, sizeof(name));

    PeerCall *call = NEW(PeerCall);
    *call = (PeerCall){
        .line = xstrndup(text, (size_t) (strstr(text, " HTTP/1.1") - text)),
        .head = TAKE_PTR(head),
        .body = json_loads(body, 0, NULL),
        .client_name = xstrdup(name),
        .connection = connection->number,
        .via = connection,
    };
    *LIST_ADD(&connection->peer->calls) = call;
    *LIST_ADD(&connection->peer->unexpected) = call;
    buffer_done(&connection->input);
}

static int connection_on_input(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    PeerConnection *connection = userdata;
    char data[16384];
    int n;

    while ((n = SSL_read(connection->tls, data, sizeof(data))) > 0)
        buffer_append(&connection->input, data, (size_t) n);

    bool open = SSL_get_error(connection->tls, n) == SSL_ERROR_WANT_READ;
    connection_take_call(connection);
    if (!open)
        connection_close(connection);
    return 0;
}

static int peer_on_connection(sd_event_source *source, int listener, uint32_t events, void *userdata) {
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    PeerConnection *connection = NEW(PeerConnection);
    Peer *peer = userdata;

    *LIST_ADD(&peer->connections) = connection;
    connection->peer = peer;
    connection->number = (unsigned) peer->connections.n;
    connection->tls = must(SSL_new(peer->tls));
    SSL_set_fd(connection->tls, fd);
    SSL_set_accept_state(connection->tls);
    ck_assert_int_eq(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)), 0);
    ck_assert_int_ge(
        sd_event_add_io(peer->event, &connection->source, fd, EPOLLIN, connection_on_input, connection), 0);
    return sd_event_source_set_io_fd_own(connection->source, true);
}

static int accept_any_client(int verified, X509_STORE_CTX *store) {
    return 1;
}

static unsigned peer_listen(Peer *peer) {
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    ck_assert_int_eq(bind(fd, (struct sockaddr *) &address, sizeof(address)), 0);
    ck_assert_int_eq(getsockname(fd, (struct sockaddr *) &address, &(socklen_t){ sizeof(address) }), 0);
    ck_assert_int_eq(listen(fd, SOMAXCONN), 0);
    ck_assert_int_ge(sd_event_add_io(peer->event, &peer->listener, fd, EPOLLIN, peer_on_connection, peer), 0);
    ck_assert_int_ge(sd_event_source_set_io_fd_own(peer->listener, true), 0);
    return ntohs(address.sin_port);
}

Peer *peer_new(void) {
    const char *certificate = test_path("peer.crt"), *key = test_path("peer.key");
    Peer *peer = NEW(Peer);

    ck_assert(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    ck_assert_int_ge(sd_event_new(&peer->event), 0);

    peer_write_identity("peer", certificate, key);
    peer->tls = must(SSL_CTX_new(TLS_server_method()));
    ck_assert(SSL_CTX_use_certificate_file(peer->tls, certificate, SSL_FILETYPE_PEM));
    ck_assert(SSL_CTX_use_PrivateKey_file(peer->tls, key, SSL_FILETYPE_PEM));
    SSL_CTX_set_verify(peer->tls, SSL_VERIFY_PEER, accept_any_client);
    SSL_CTX_set_num_tickets(peer->tls, 0);

    peer->config.server = xasprintf("https://127.0.0.1:%u", peer_listen(peer));
    peer->config.authority.file = xstrdup(certificate);
    peer->config.token.file = xstrdup(test_path("token"));
    peer_write_file(peer->config.token.file, "first\n");
    return peer;
}

void peer_free(Peer *peer) {
    kube_client_free(peer->client);
    LIST_FOREACH(connection, peer->connections) {
        connection_close(*connection);
        free(*connection);
    }
    LIST_FOREACH(call, peer->calls) {
        free((*call)->line);
        free((*call)->head);
        free((*call)->client_name);
        json_decref((*call)->body);
        free(*call);
    }
    free(peer->connections.items);
    free(peer->calls.items);
    free(peer->unexpected.items);
    kube_config_done(&peer->config);
    SSL_CTX_free(peer->tls);
    sd_event_source_unref(peer->listener);
    sd_event_unref(peer->event);
    free(peer);
}

KubeConfig *peer_config(Peer *peer) {
    return &peer->config;
}

KubeClient *peer_client(Peer *peer) {
    if (!peer->client)
        peer->client = kube_client_new(peer->event, &peer->config, "test");
    return peer->client;
}

void peer_run_once(Peer *peer) {
    if (sd_event_run(peer->event, 5 * USEC_PER_MSEC) < 0)
        ck_abort_msg("the event loop failed");
}

PeerCall *peer_expect(Peer *peer, const char *prefix) {
    for (usec_t end = clock_now(CLOCK_MONOTONIC) + PEER_PATIENCE_USEC; clock_now(CLOCK_MONOTONIC) < end;
         peer_run_once(peer))
        LIST_FOREACH(entry, peer->unexpected) {
            PeerCall *call = *entry;

            if (startswith(call->line, prefix)) {
                LIST_REMOVE(&peer->unexpected, entry);
                return call;
            }
        }

    ck_abort_msg("expected %s, but got %s", prefix,
                 peer->unexpected.n > 0 ? peer->unexpected.items[0]->line : "nothing");
    abort();
}

void peer_expect_nothing(Peer *peer) {
    usec_t end = clock_now(CLOCK_MONOTONIC) + QUIET_USEC;

    RUN_UNTIL(peer, clock_now(CLOCK_MONOTONIC) > end);
    LIST_FOREACH(call, peer->unexpected)
        if (!peer->tolerated || !startswith((*call)->line, peer->tolerated))
            ck_abort_msg("unexpected %s", (*call)->line);
}

void peer_tolerate(Peer *peer, const char *prefix) {
    peer->tolerated = prefix;
}

/* The client may have hung up, which is for the test to notice. */
static void call_send(PeerCall *call, const char *text) {
    PeerConnection *connection = call->via;
    int n;

    while (connection->tls && (n = SSL_write(connection->tls, text, (int) strlen(text))) <= 0 &&
           SSL_get_error(connection->tls, n) == SSL_ERROR_WANT_WRITE)
        peer_run_once(connection->peer);
}

static char *requote(char *text) {
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return text;
}

void peer_answer_with(PeerCall *call, unsigned status, const char *headers, const char *json) {
    _cleanup_free_ char *text =
        xasprintf("HTTP/1.1 %u -\r\n%sContent-Length: %zu\r\n\r\n%s", status, headers, strlen(json), json);

    call_send(call, requote(text));
}

void peer_answer(PeerCall *call, unsigned status, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *json = xvasprintf(format, arguments);
    va_end(arguments);
    peer_answer_with(call, status, "", json);
}

void peer_stream_begin(PeerCall *call) {
    call_send(call, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
}

void peer_stream(PeerCall *call, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *json = xvasprintf(format, arguments);
    va_end(arguments);

    _cleanup_free_ char *chunk = xasprintf("%zx\r\n%s\r\n", strlen(json), json);
    call_send(call, requote(chunk));
}

void peer_stream_end(PeerCall *call) {
    call_send(call, "0\r\n\r\n");
}

void peer_hang_up(PeerCall *call) {
    connection_close(call->via);
}
