#include <libgen.h>
#include <sys/inotify.h>

#include "agent/cluster/claims.h"
#include "agent/cluster/reply.h"
#include "agent/cluster/token.h"
#include "agent/message-ids.h"
#include "common/daemon/retry.h"
#include "common/util/file.h"

/* For this long after a renewal, a refusal may be the reply to a request with the old token. */
#define REFUSAL_GRACE (200 * USEC_PER_MSEC)

struct TokenKeeper {
    TokenOptions options;
    KubeClient *first;
    KubeClient *own;
    char *first_path; /* NULL unless the first token is in a file of its own. */
    sd_event_source *first_watch;

    bool has_token;
    bool refused; /* The server has refused the stored token. */
    usec_t stored_at;

    KubeClient *requester; /* `first` or `own`: the one that requests the next token. */
    KubeRequest *request;
    Retry retry; /* Its timer also schedules the renewal. */
    char *last_error;
    Wait wait;
};

KubeClient *token_keeper_client(const TokenKeeper *keeper) {
    return keeper->own;
}

bool token_keeper_has_token(const TokenKeeper *keeper) {
    return keeper->has_token;
}

const Wait *token_keeper_wait(const TokenKeeper *keeper) {
    return &keeper->wait;
}

static int keeper_store(TokenKeeper *keeper, const char *token, Error *err) {
    const TokenOptions *options = &keeper->options;
    usec_t delay;

    /* The token is new, whatever the host's clock says. Its lifetime may be shorter than the one requested.
     */
    int r = claims_renewal_delay(token, options->namespace, options->node_name, 0, &delay, err);
    if (r < 0)
        return error_prefix(err, r, "the server's answer");

    r = file_replace(options->path, token, strlen(token), 0600, err);
    if (r < 0)
        return r;

    log_message(LOG_INFO, MESSAGE_TOKEN_RENEWED,
                "Got a token for the Node %s that expires at %s, to be renewed within %s.",
                options->node_name, timestamp_format(claims_expiry(token)).text, duration_format(delay).text);
    keeper->has_token = true;
    keeper->refused = false;
    keeper->stored_at = clock_now(CLOCK_MONOTONIC);
    keeper->requester = keeper->own;
    string_set(&keeper->last_error, NULL);
    wait_done(&keeper->wait);

    retry_reset(&keeper->retry);
    timer_after(&keeper->retry.timer, backoff_jitter(delay));
    return 0;
}

static void keeper_fail(TokenKeeper *keeper, int result, const Error *err, usec_t least_usec) {
    bool with_first = keeper->requester == keeper->first, needed = !keeper->has_token || keeper->refused;
    _cleanup_free_ char *message =
        xasprintf("cannot get a token for this Node with %s: %s",
                  with_first ? "the first token" : "the current token", err->message);

    /* A server that is starting refuses valid tokens too, and the first token may have expired long ago. So
     * the two are tried in turn. */
    if (keeper->has_token && keeper->refused)
        keeper->requester = with_first ? keeper->own : keeper->first;
    retry_later(&keeper->retry, least_usec);

    /* The first token's error is the one that tells the user what to fix. */
    if (needed && !with_first)
        return;
    if (!streq(keeper->last_error, message))
        log_message(LOG_WARNING, MESSAGE_TOKEN_TROUBLE, "The agent %s", message);
    string_set(&keeper->last_error, message);
    if (needed)
        wait_set(&keeper->wait, cluster_failure_reason(result), "%s", message);
}

static usec_t token_file_expiry(const char *path) {
    _cleanup_free_ char *token = NULL;

    return path && file_read_line(path, &token, NULL) >= 0 ? claims_expiry(token) : USEC_INFINITY;
}

/* The server says only "Unauthorized", and retries will not help, so this adds the cause and the remedy. */
static void keeper_explain_refusal(const TokenKeeper *keeper, Error *err) {
    const TokenOptions *options = &keeper->options;
    usec_t now = clock_now(CLOCK_REALTIME);
    usec_t first_expiry = token_file_expiry(keeper->first_path),
           own_expiry = token_file_expiry(options->path);
    _cleanup_free_ char *cause = first_expiry <= now
                                     ? xasprintf("it expired at %s", timestamp_format(first_expiry).text)
                                     : xstrdup("the server does not accept it");

    if (own_expiry <= now)
        string_append(&cause, ", and the agent's own token expired at %s", timestamp_format(own_expiry).text);
    error_write(
        err,
        "%s. The agent's pod brings a new one when it runs. If this host has no such pod, put the output "
        "of this command into %s: kubectl --namespace %s create token " AGENT_ACCOUNT
        " --bound-object-kind Node --bound-object-name %s",
        cause, keeper->first_path ?: "the kubeconfig", options->namespace, options->node_name);
}

static void keeper_on_reply(const KubeReply *reply, void *userdata) {
    TokenKeeper *keeper = userdata;
    Error err = reply->error;
    int r = reply->result;

    keeper->request = kube_request_free(keeper->request);
    if (r >= 0)
        r = keeper_store(keeper, strempty(json_string_at(reply->body, "status.token")), &err);
    else if (reply->status == 401 && keeper->requester == keeper->first)
        keeper_explain_refusal(keeper, &err);
    if (r < 0)
        keeper_fail(keeper, r, &err, reply->retry_after_usec);
    keeper->options.changed(keeper->options.userdata);
}

static void keeper_request(void *userdata) {
    TokenKeeper *keeper = userdata;
    const TokenOptions *options = &keeper->options;

    _cleanup_json_ json_t *body =
        must(json_pack("{s:{s:I, s:{s:s, s:s, s:o}}}", "spec", "expirationSeconds",
                       (json_int_t) (options->lifetime / USEC_PER_SEC), "boundObjectRef", "apiVersion", "v1",
                       "kind", "Node", "name", json_text(options->node_name)));
    const KubeCall call = {
        .verb = KUBE_CREATE,
        .resource = &kube_service_accounts,
        .namespace = options->namespace,
        .name = AGENT_ACCOUNT,
        .subresource = "token",
        .body = body,
        .urgent = true,
        .no_retry = true,
    };

    /* The Node's token cannot be presented if someone has removed its file. */
    if (access(options->path, F_OK) < 0)
        keeper->requester = keeper->first;
    keeper->request = kube_request_start(keeper->requester, &call, keeper_on_reply, keeper);
}

static void keeper_request_now(TokenKeeper *keeper) {
    if (keeper->request)
        return;

    keeper->requester = keeper->first;
    timer_after(&keeper->retry.timer, 0);
}

static void keeper_on_refused(void *userdata) {
    TokenKeeper *keeper = userdata;

    if (keeper->refused || clock_now(CLOCK_MONOTONIC) < keeper->stored_at + REFUSAL_GRACE)
        return;

    keeper->refused = true;
    keeper_request_now(keeper);
}

static int keeper_on_first_token(sd_event_source *source, const struct inotify_event *event, void *userdata) {
    TokenKeeper *keeper = userdata;

    if (!keeper->has_token || keeper->refused)
        keeper_request_now(keeper);
    return 0;
}

/* Loads the token of an earlier run, unless it was copied with another host's disk. */
static void keeper_load(TokenKeeper *keeper) {
    const TokenOptions *options = &keeper->options;
    _cleanup_free_ char *token = NULL;
    usec_t delay = 0;
    Error err;

    int r = file_read_line(options->path, &token, &err);
    if (r >= 0)
        r = claims_renewal_delay(token, options->namespace, options->node_name, clock_now(CLOCK_REALTIME),
                                 &delay, &err);
    if (r < 0 && r != -ENOENT)
        log_message(LOG_WARNING, MESSAGE_TOKEN_TROUBLE, "Not using %s: %s", options->path, err.message);
    if (r < 0)
        wait_set(&keeper->wait, REASON_API_CALL, "asking for a token for this Node");

    keeper->has_token = r >= 0;
    keeper->requester = r >= 0 ? keeper->own : keeper->first;
    timer_after(&keeper->retry.timer, delay);
}

TokenKeeper *token_keeper_new(sd_event *event, const KubeConfig *first, const TokenOptions *options) {
    TokenKeeper *keeper = NEW(TokenKeeper);
    KubeConfig own = *first;

    own.token = (KubeMaterial){ .file = (char *) options->path };
    own.certificate = own.key = (KubeMaterial){};
    own.multiplex = true;

    keeper->options = *options;
    keeper->first_path = xstrdup(first->token.file);
    keeper->first = kube_client_new(event, first, "nodewright-agent");
    keeper->own = kube_client_new(event, &own, "nodewright-agent");
    kube_client_on_refused(keeper->own, keeper_on_refused, keeper);
    retry_init(&keeper->retry, event, CLUSTER_RETRY_FIRST_USEC, CLUSTER_RETRY_MOST_USEC, keeper_request,
               keeper);
    keeper_load(keeper);

    /* If the watch fails, a new first token is still noticed at the next retry. */
    _cleanup_free_ char *path = xstrdup(first->token.file);
    if (path)
        (void) sd_event_add_inotify(event, &keeper->first_watch, dirname(path), IN_MOVED_TO | IN_CLOSE_WRITE,
                                    keeper_on_first_token, keeper);
    return keeper;
}

TokenKeeper *token_keeper_free(TokenKeeper *keeper) {
    if (!keeper)
        return NULL;

    kube_request_free(keeper->request);
    kube_client_free(keeper->first);
    kube_client_free(keeper->own);
    sd_event_source_disable_unref(keeper->first_watch);
    retry_done(&keeper->retry);
    wait_done(&keeper->wait);
    free(keeper->first_path);
    free(keeper->last_error);
    free(keeper);
    return NULL;
}
