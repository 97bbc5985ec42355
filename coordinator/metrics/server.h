/* libmicrohttpd on the event loop. It serves GET and HEAD, one request to a connection. */
#pragma once

#include "common/daemon/loop.h"
#include "coordinator/metrics/certificate.h"

/* Further connections wait in the kernel, but those beyond one peer's share are closed. */
#define SERVER_CONNECTIONS_MAX 64
#define SERVER_PEER_CONNECTIONS_MAX 16

typedef struct Server Server;

/* A request, which lasts until it is answered. */
typedef struct Visit Visit;

/* Must see to it that the visit is answered, at once or later. */
typedef void ServerHandler(Visit *visit, const char *path, void *userdata);

typedef struct ServerOptions {
    const Certificate *certificate; /* Borrowed. NULL for plain HTTP. */
    usec_t timeout_usec;            /* For all of a connection, however its bytes trickle. */
    ServerHandler *handler;
    void *userdata;
} ServerOptions;

/* Takes over the listening socket. */
int server_new(sd_event *event, int fd, const ServerOptions *options, Server **ret, Error *err);

/* Answer all visits first. Returns NULL. */
Server *server_free(Server *server);
DEFINE_CLEANUP(Server *, server_free);

/* NULL if the request has none. */
const char *visit_bearer_token(const Visit *visit);

/* Takes over the body. */
void visit_answer(Visit *visit, unsigned status, const char *content_type, char *body);

/* Answers with a line of text. */
void visit_say(Visit *visit, unsigned status, const char *line);
