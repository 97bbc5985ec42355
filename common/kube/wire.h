/* Turns a call into an HTTP request, and the answer into a reply. The daemons' client and the plugin's
 * blocking one both use it. */
#pragma once

#include "common/http/exchange.h"
#include "common/kube/call.h"
#include "common/kube/config.h"

/* The largest answer that is held whole. */
#define KUBE_REPLY_SIZE_MAX ((size_t) 64 * 1024 * 1024)

/* All that is needed to send a call, and to send it again. */
typedef struct KubeMessage {
    const char *method;
    char *path; /* With its query. */
    const char *accept;
    const char *content_type;
    char *body;
    char *description; /* "patching nodes/worker-1" */
    bool of_nodes;     /* See answer_parse(). */
    bool patient;      /* As in HttpRequest. */
} KubeMessage;

void kube_message_done(KubeMessage *message);

/* Fails with -EINVAL if a name is missing, or would make the path mean something else. */
int kube_message_build(const KubeCall *call, KubeMessage *ret, Error *err);

/* Reads the credential files each time. Any failure is -EHOSTUNREACH. A timeout of 0 means none. */
int kube_message_to_exchange(const KubeMessage *message, const KubeConfig *config, const char *program,
                             usec_t timeout_usec, HttpExchange **ret, Error *err);

/* What a failure with that HTTP status means. `body` is the Status, or NULL. */
int kube_status_to_result(unsigned status, const json_t *body, Error *err);

void kube_reply_from_exchange(const KubeMessage *message, const HttpExchange *exchange, CURLcode code,
                              KubeReply *ret);
void kube_reply_done(KubeReply *reply);
