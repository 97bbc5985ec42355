/* Blocking calls to the API server, over a connection that is kept open between them. They fail with the
 * errors of KubeReply, or with -EPERM if a credential plugin returns no credentials. */
#pragma once

#include "common/kube/wire.h"

#define SESSION_TRIES_MAX 4
#define SESSION_POLL_MSEC 1000

typedef struct Session Session;

/* Takes ownership of the config. `timeout_usec` applies to each call that has no timeout of its own. */
Session *session_new(KubeConfig *config, usec_t timeout_usec);
Session *session_free(Session *session);
DEFINE_CLEANUP(Session *, session_free);

/* These two are for a caller that runs the HTTP exchange itself. Together they renew credentials that have
 * expired or were refused. */
int session_prepare(Session *session, const KubeMessage *message, usec_t timeout_usec, HttpExchange **ret,
                    Error *err);
void session_read_reply(Session *session, const KubeMessage *message, const HttpExchange *exchange,
                        CURLcode code, KubeReply *ret);

/* Makes one call. It is retried a few times where that is safe: if it was throttled, or if it is a read that
 * failed on the way or inside the server. `ret` may be NULL. */
int session_call(Session *session, const KubeCall *call, json_t **ret, Error *err);

/* Reads all pages of a list into an array. A watch can start from `ret_version`, which may be NULL. */
int session_list(Session *session, const KubeCall *call, json_t **ret_items, char **ret_version, Error *err);

/* A handler gets "ADDED", "MODIFIED" or "DELETED", and borrows the object. Any result but 0 ends the watch. A
 * handler must not use the session. */
typedef int WatchHandler(const char *type, const json_t *object, void *userdata, Error *err);

/* Like session_list(), but holds two pages at most. The handler gets each item as "ADDED". */
int session_list_each(Session *session, const KubeCall *call, WatchHandler *handler, void *userdata,
                      char **ret_version, Error *err);

/* An API server answers before it has loaded its roles and custom resources. So if a call has worked
 * before, these errors are worth a few retries. */
static inline bool result_may_be_from_a_starting_server(int result) {
    return result == -EACCES || result == -ENOENT;
}

/* How long to wait before the next try. */
usec_t session_retry_delay(unsigned failures);
void sleep_for(usec_t duration);
