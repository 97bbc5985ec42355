#include <microhttpd.h>
#include <strings.h>

#include "common/util/log.h"
#include "common/util/text.h"
#include "coordinator/metrics/server.h"

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

struct Server {
    ServerOptions options;
    sd_event *event;
    struct MHD_Daemon *daemon;
    sd_event_source *io;
    Timer run_timer;
};

struct Visit {
    Server *server;
    struct MHD_Connection *connection;
    Timer deadline;
    bool suspended;
    unsigned status;
    struct MHD_Response *response;
};

const char *visit_bearer_token(const Visit *visit) {
    static const char scheme[] = "Bearer ";
    const char *value =
        MHD_lookup_connection_value(visit->connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION);

    if (!value || strncasecmp(value, scheme, strlen(scheme)) != 0)
        return NULL;

    value += strlen(scheme);
    value += strspn(value, " ");
    return isempty(value) ? NULL : value;
}

void visit_answer(Visit *visit, unsigned status, const char *content_type, char *body) {
    struct MHD_Response *response =
        must(MHD_create_response_from_buffer(strlen(body), body, MHD_RESPMEM_MUST_FREE));

    (void) MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    (void) MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    if (status == MHD_HTTP_UNAUTHORIZED)
        (void) MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        (void) MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");

    visit->status = status;
    visit->response = response;
    if (TAKE_AND_SET(visit->suspended, false)) {
        MHD_resume_connection(visit->connection);
        timer_after(&visit->server->run_timer, 0);
    }
}

void visit_say(Visit *visit, unsigned status, const char *line) {
    visit_answer(visit, status, "text/plain; charset=utf-8", xasprintf("%s\n", line));
}

/* The library's own timeout starts anew with each byte. This looks to it as if the peer had gone. */
static void visit_on_deadline(void *userdata) {
    const Visit *visit = userdata;

    (void) shutdown(MHD_get_connection_info(visit->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
                    SHUT_RDWR);
}

static void server_on_connection(void *userdata, struct MHD_Connection *connection, void **context,
                                 enum MHD_ConnectionNotificationCode code) {
    Server *server = userdata;
    Visit *visit = *context;

    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *context = visit = NEW(Visit);
        *visit = (Visit){ server, connection };
        timer_init(&visit->deadline, server->event, visit_on_deadline, visit);
        timer_after(&visit->deadline, server->options.timeout_usec);
        return;
    }

    if (visit->response)
        MHD_destroy_response(visit->response);
    timer_done(&visit->deadline);
    free(visit);

    /* At its limit the library stops listening, and it starts again only in its next run. */
    timer_after(&server->run_timer, 0);
}

/* Called when the headers are in, and again after a suspension. */
static enum MHD_Result server_on_request(void *userdata, struct MHD_Connection *connection, const char *path,
                                         const char *method, const char *version, const char *upload,
                                         size_t *upload_size, void **context) {
    const Server *server = userdata;
    Visit *visit = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;

    if (!streq(method, MHD_HTTP_METHOD_GET) && !streq(method, MHD_HTTP_METHOD_HEAD))
        visit_say(visit, MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET and HEAD are served.");
    else if (!visit->response)
        server->options.handler(visit, path, server->options.userdata);

    if (visit->response)
        return MHD_queue_response(connection, visit->status, visit->response);

    visit->suspended = true;
    MHD_suspend_connection(connection);
    return MHD_YES;
}

/* Anyone who can connect can cause these, so they are not for the ordinary log. */
_printf_(2, 0) static void server_on_log(void *userdata, const char *format, va_list arguments) {
    _cleanup_free_ char *message = xvasprintf(format, arguments);

    log_debug("HTTP server: %.*s", (int) strcspn(message, "\n"), message);
}

static void server_run(void *userdata) {
    Server *server = userdata;
    MHD_UNSIGNED_LONG_LONG msec;

    (void) MHD_run(server->daemon);
    if (!timer_is_armed(&server->run_timer) && MHD_get_timeout(server->daemon, &msec) == MHD_YES)
        timer_after(&server->run_timer, msec * USEC_PER_MSEC);
}

static int server_on_io(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    server_run(userdata);
    return 0;
}

int server_new(sd_event *event, int fd, const ServerOptions *options, Server **ret, Error *err) {
    _cleanup_(server_freep) Server *server = NEW(Server);
    const Certificate *certificate = options->certificate;

    *server = (Server){ *options, event };
    timer_init(&server->run_timer, event, server_run, server);

    const struct MHD_OptionItem items[] = {
        { MHD_OPTION_EXTERNAL_LOGGER, (intptr_t) server_on_log, NULL },
        { MHD_OPTION_LISTEN_SOCKET, fd },
        { MHD_OPTION_NOTIFY_CONNECTION, (intptr_t) server_on_connection, server },
        { MHD_OPTION_CONNECTION_LIMIT, SERVER_CONNECTIONS_MAX },
        { MHD_OPTION_PER_IP_CONNECTION_LIMIT, SERVER_PEER_CONNECTIONS_MAX },
        { certificate ? MHD_OPTION_HTTPS_PRIORITIES : MHD_OPTION_END, 0, (char *) TLS_PRIORITIES },
        { MHD_OPTION_HTTPS_MEM_KEY, 0, certificate ? certificate->key : NULL },
        { MHD_OPTION_HTTPS_MEM_CERT, 0, certificate ? certificate->chain : NULL },
        { MHD_OPTION_END },
    };
    unsigned flags =
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG | (certificate ? MHD_USE_TLS : 0);

    server->daemon = MHD_start_daemon(flags, 0, NULL, NULL, server_on_request, server, MHD_OPTION_ARRAY,
                                      items, MHD_OPTION_END);
    if (!server->daemon)
        return error_set(err, -EIO, "libmicrohttpd did not start; the log level debug shows why");

    int epoll_fd = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    int r = sd_event_add_io(event, &server->io, epoll_fd, EPOLLIN, server_on_io, server);
    if (r < 0)
        return error_from(err, r, "watching the HTTP server");

    *ret = TAKE_PTR(server);
    return 0;
}

Server *server_free(Server *server) {
    if (!server)
        return NULL;

    sd_event_source_disable_unref(server->io);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    timer_done(&server->run_timer);
    free(server);
    return NULL;
}
