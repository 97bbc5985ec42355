/* A TLS server on loopback that a test drives by hand, to bring about what a real API server does only on a
 * bad day. It shares the test's event loop, which runs only inside these functions and RUN_UNTIL(). */
#pragma once

#include "common/kube/client.h"
#include "tests/unit/test.h"

typedef struct Peer Peer;

/* A request that has arrived. It lives as long as the peer. */
typedef struct PeerCall {
    char *line; /* "GET /path?query" */
    char *head;
    json_t *body;
    char *client_name;   /* In the client's certificate. */
    unsigned connection; /* Counts from 1. */
    struct PeerConnection *via;
} PeerCall;

/* Its certificate is for 127.0.0.1 and "api.example". */
Peer *peer_new(void);
void peer_free(Peer *peer);
DEFINE_CLEANUP(Peer *, peer_free);

/* Trusts the peer and has the token "first", both by files. May be edited before peer_client() is called. */
KubeConfig *peer_config(Peer *peer);
KubeClient *peer_client(Peer *peer);

/* Writes a self-signed certificate and its key. */
void peer_write_identity(const char *name, const char *certificate_path, const char *key_path);
void peer_write_file(const char *path, const char *text);

/* Waits for the oldest request not yet returned whose line starts with `prefix`. */
PeerCall *peer_expect(Peer *peer, const char *prefix);

/* Runs the loop for a moment, and fails if any request has come that was not expected. */
void peer_expect_nothing(Peer *peer);

/* Makes that pass over the requests whose line starts with `prefix`, which must outlive the peer. */
void peer_tolerate(Peer *peer, const char *prefix);

/* In JSON, ' stands for ". `headers` is "" or lines that end in CRLF. */
void peer_answer_with(PeerCall *call, unsigned status, const char *headers, const char *json);
void peer_answer(PeerCall *call, unsigned status, const char *format, ...) _printf_(3, 4);

void peer_stream_begin(PeerCall *call);
void peer_stream(PeerCall *call, const char *format, ...) _printf_(2, 3);
void peer_stream_end(PeerCall *call);
void peer_hang_up(PeerCall *call);

#define PEER_PATIENCE_USEC (20 * USEC_PER_SEC)

void peer_run_once(Peer *peer);

#define RUN_UNTIL(peer, condition)                                                                         \
    for (usec_t _end = clock_now(CLOCK_MONOTONIC) + PEER_PATIENCE_USEC; !(condition); peer_run_once(peer)) \
        if (clock_now(CLOCK_MONOTONIC) > _end)                                                             \
    ck_abort_msg("never true: %s", #condition)

void assert_json_equal(const json_t *actual, const json_t *expected);
