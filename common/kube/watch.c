#include <inttypes.h>

#include "common/daemon/retry.h"
#include "common/kube/client-private.h"
#include "common/kube/splitter.h"
#include "common/kube/watch.h"

#define PAGE_SIZE_DEFAULT 250
#define PAGE_TIMEOUT_FACTOR 8
#define RENEWALS_MAX_DEFAULT 10
#define SILENCE_DEFAULT_USEC (90 * USEC_PER_SEC)
#define RETRY_FIRST_DEFAULT_USEC (500 * USEC_PER_MSEC)
#define RETRY_MOST_DEFAULT_USEC (15 * USEC_PER_SEC)

struct KubeWatch {
    KubeClient *client;
    KubeWatchOptions options; /* Its strings are the three below. */
    char *namespace;
    char *label_selector;
    char *field_selector;

    json_t *known;        /* "namespace/name" to its UID, for each object that the owner was given. */
    json_t *unlisted;     /* Those of them that the present list has not yet shown. */
    char *continue_token; /* Of the present list's next page. */
    unsigned pages;       /* How many pages the present list has had. */
    char *version;        /* Where watching resumes. NULL while a list is needed. */
    bool broken;          /* The connection has broken since the last list. */
    unsigned renewals;    /* How many watches have ended normally since the last list. */
    usec_t list_began_at; /* Of the present or the last list. */
    bool synced;
    bool served;
    int result;
    Error error;
    usec_t retry_after;

    KubeMessage message;
    HttpTransfer *transfer;
    Splitter splitter;
    usec_t connected_at;
    usec_t lifetime; /* The timeout that the server was given for the present watch. */
    usec_t spread;
    Timer silence;
    Retry retry; /* Makes the next request. */

    bool busy;  /* One of our own callbacks is running, and may be calling the owner. */
    bool freed; /* The owner freed the watch while it was busy. */
};

static void watch_disconnect(KubeWatch *watch) {
    watch->transfer = http_transfer_free(watch->transfer);
    timer_at(&watch->silence, USEC_INFINITY);
}

static void watch_need_list(KubeWatch *watch) {
    string_set(&watch->version, NULL);
    string_set(&watch->continue_token, NULL);
    watch->synced = false;
}

/* A callback may free the watch or ask for a new list. Either ends the transfer that is being read, so check
 * this after each one. */
static bool watch_was_interrupted(const KubeWatch *watch) {
    return !watch->transfer;
}

static void watch_set_error(KubeWatch *watch, int result, const Error *error) {
    const char *message = result < 0 ? error->message : "";

    if (watch->freed || (result == watch->result && streq(message, watch->error.message)))
        return;

    watch->result = error_set(&watch->error, result, "%s", message);
    if (watch->options.error_changed)
        watch->options.error_changed(watch->options.userdata);
}

/* Whether the present watch has worked for long enough that earlier failures should no longer lengthen the
 * back-off. */
static bool watch_was_stable(const KubeWatch *watch) {
    if (!watch->transfer || !watch->version)
        return false;
    if (watch->transfer->exchange->status != 200)
        return false;
    return clock_now(CLOCK_MONOTONIC) - watch->connected_at >= watch->options.retry_most_usec;
}

static void watch_reconnect(KubeWatch *watch, usec_t least_usec) {
    if (watch_was_stable(watch))
        retry_reset(&watch->retry);

    watch->broken = true;
    watch_disconnect(watch);
    retry_later(&watch->retry, least_usec);
}

/* A server that goes away breaks the watches of a whole fleet at one moment. */
static usec_t watch_draw_spread(const KubeWatch *watch) {
    return watch->version ? backoff_jitter(2 * watch->spread) - watch->spread : 0;
}

static void watch_renew(KubeWatch *watch) {
    if (clock_now(CLOCK_MONOTONIC) - watch->connected_at < watch->lifetime) {
        watch_reconnect(watch, watch_draw_spread(watch));
        return;
    }

    /* Behind a load balancer, a restored server can take the old one's place with no break. */
    if (++watch->renewals >= watch->options.renewals_max)
        watch_need_list(watch);

    /* The watch ended normally, so renew it at once. A pause would only delay the next event. */
    watch_disconnect(watch);
    retry_reset(&watch->retry);
    timer_after(&watch->retry.timer, 0);
}

static void watch_fail(KubeWatch *watch, int result, const Error *error, usec_t least_usec) {
    watch->retry_after = least_usec;
    watch_reconnect(watch, least_usec);
    watch_set_error(watch, result, error);
}

/* Lists again, because resuming the watch would get the same unreadable text. */
static void watch_fail_unreadable(KubeWatch *watch, int result, Error *error) {
    watch_need_list(watch);
    error_write_prefix(error, "%s", watch->message.description);
    watch_fail(watch, result == -EMSGSIZE ? result : -EREMOTEIO, error, 0);
}

static char *object_key(const json_t *object) {
    return xasprintf("%s/%s", strempty(json_string_at(object, "metadata.namespace")),
                     json_string_at(object, "metadata.name"));
}

static void watch_forget(KubeWatch *watch, const char *key) {
    _cleanup_free_ char *namespace = xstrdup(key);
    char *name = strchr(namespace, '/');

    if (json_object_del(watch->known, key) < 0 || !watch->options.deleted)
        return;

    *name++ = '\0';
    watch->options.deleted(*namespace ? namespace : NULL, name, watch->options.userdata);
}

static void watch_remember(KubeWatch *watch, json_t *object) {
    _cleanup_free_ char *key = object_key(object);
    const char *uid = strempty(json_string_at(object, "metadata.uid"));
    const char *former = json_string_value(json_object_get(watch->known, key));

    (void) json_object_del(watch->unlisted, key);
    if (former && !streq(former, uid)) {
        watch_forget(watch, key);
        if (watch_was_interrupted(watch))
            return;
    }

    json_object_set_new(watch->known, key, must(json_string(uid)));
    if (watch->options.updated)
        watch->options.updated(object, watch->options.userdata);
}

static int object_check(const json_t *object, bool named, Error *err) {
    if (isempty(json_string_at(object, "metadata.resourceVersion")) ||
        (named && isempty(json_string_at(object, "metadata.name"))))
        return error_set(err, -EBADMSG, "the answer holds an object with no name or version");
    return 0;
}

/* `version` is NULL for a resource that is not served. */
static void watch_finish_list(KubeWatch *watch, const char *version) {
    _cleanup_json_ json_t *vanished = TAKE_PTR(watch->unlisted);
    const json_t *uid;
    const char *key;

    json_object_foreach(vanished, key, uid) {
        watch_forget(watch, key);
        if (watch_was_interrupted(watch))
            return;
    }

    watch->served = version != NULL;
    watch_set_error(watch, 0, NULL);
    if (watch_was_interrupted(watch))
        return;

    string_set(&watch->version, version);
    watch->broken = false;
    watch->renewals = 0;
    watch_disconnect(watch);
    timer_after(&watch->retry.timer,
                version ? watch->options.delay_usec : backoff_jitter(watch->options.retry_most_usec));

    if (!TAKE_AND_SET(watch->synced, true) && watch->options.synced)
        watch->options.synced(watch->options.userdata);
}

static void watch_begin_list(KubeWatch *watch) {
    string_set(&watch->continue_token, NULL);
    watch->pages = 0;
    watch->list_began_at = clock_now(CLOCK_MONOTONIC);
    json_decref(watch->unlisted);
    watch->unlisted = must(json_copy(watch->known));
}

static void watch_handle_failure(KubeWatch *watch, const KubeReply *reply) {
    bool listing = !watch->version;

    /* A server that was restored from a backup has not reached our version, and never will. */
    bool expired = reply->result == -EIDRM || kube_status_cause(reply->body, "ResourceVersionTooLarge");

    /* The first page of a list sends neither a version nor a token, so nothing of ours can have expired. */
    bool resuming = !listing || watch->continue_token;

    if (listing && reply->result == -ENOENT) {
        watch_begin_list(watch);
        watch_finish_list(watch, NULL);
    } else if ((expired && resuming) || reply->result == -ENOENT) {
        watch_reconnect(watch, reply->retry_after_usec);
        watch_need_list(watch);
    } else if (kube_result_is_transient(reply->result) && reply->status != 401)
        watch_fail(watch, reply->result, &reply->error,
                   usec_add(reply->retry_after_usec, watch_draw_spread(watch)));
    else
        watch_fail(watch, reply->result, &reply->error, reply->retry_after_usec);
}

static void watch_handle_error_event(KubeWatch *watch, json_t *status) {
    json_int_t seconds = json_integer_value(json_at(status, "details.retryAfterSeconds"));
    KubeReply reply = {
        .body = status,
        .status = (unsigned) json_integer_value(json_at(status, "code")),
        .retry_after_usec = (usec_t) MIN(MAX(seconds, 0), HTTP_RETRY_AFTER_MAX_SEC) * USEC_PER_SEC,
    };

    reply.result = kube_status_to_result(reply.status, status, &reply.error);
    error_write_prefix(&reply.error, "%s", watch->message.description);
    watch_handle_failure(watch, &reply);
}

static int watch_handle_event(KubeWatch *watch, const json_t *event, Error *err) {
    const char *type = json_string_at(event, "type");
    json_t *object = json_at(event, "object");

    if (streq(type, "ERROR")) {
        watch_handle_error_event(watch, object);
        return 0;
    }

    int r = object_check(object, !streq(type, "BOOKMARK"), err);
    if (r < 0)
        return r;

    string_set(&watch->version, json_string_at(object, "metadata.resourceVersion"));
    retry_reset(&watch->retry);

    if (streq(type, "ADDED") || streq(type, "MODIFIED"))
        watch_remember(watch, object);
    else if (streq(type, "DELETED")) {
        _cleanup_free_ char *key = object_key(object);
        watch_forget(watch, key);
    }
    return 0;
}

static int watch_handle_item(KubeWatch *watch, json_t *object, Error *err) {
    int r = object_check(object, true, err);
    if (r >= 0)
        watch_remember(watch, object);
    return r;
}

static int watch_read_objects(KubeWatch *watch, Error *err) {
    _cleanup_(buffer_done) Buffer text = TAKE_STRUCT(watch->transfer->exchange->body);
    const char *data = text.data;
    size_t size = text.size;

    while (!watch_was_interrupted(watch)) {
        _cleanup_json_ json_t *object = NULL;

        int r = splitter_next(&watch->splitter, &data, &size, &object, err);
        if (r <= 0)
            return r;

        r = watch->version ? watch_handle_event(watch, object, err) : watch_handle_item(watch, object, err);
        if (r < 0)
            return r;
    }
    return 0;
}

static int watch_finish_page(KubeWatch *watch, Error *err) {
    _cleanup_json_ json_t *list = NULL;

    int r = splitter_envelope(&watch->splitter, &list, err);
    if (r >= 0)
        r = object_check(list, false, err);
    if (r < 0)
        return r;

    const char *token = json_string_at(list, "metadata.continue");
    if (isempty(token)) {
        string_set(&watch->continue_token, NULL);
        watch_finish_list(watch, json_string_at(list, "metadata.resourceVersion"));
        return 0;
    }

    if (++watch->pages >= watch->options.pages_max)
        return error_set(err, -EMSGSIZE, "the list is over the limit of %u pages", watch->options.pages_max);

    string_set(&watch->continue_token, token);
    watch_disconnect(watch);
    timer_after(&watch->retry.timer, 0);
    return 0;
}

static int watch_read(KubeWatch *watch, Error *err) {
    const HttpTransfer *transfer = watch->transfer;
    bool answered = transfer->exchange->status == 200;

    /* During a break etcd may have been restored from a backup. The server then accepts a version that it has
     * yet to reach, and says nothing until it has. So resuming only shows that the server is back. */
    if (answered && watch->version && watch->broken) {
        watch_disconnect(watch);
        watch_need_list(watch);
        timer_after(&watch->retry.timer, 0);
        return 0;
    }

    if (answered) {
        if (watch->version) {
            timer_after(&watch->silence, watch->options.silence_usec);
            watch_set_error(watch, 0, NULL);
        } else {
            timer_after(&watch->silence, watch->options.timeout_usec);
            watch->synced = false;
        }

        int r = watch_was_interrupted(watch) ? 0 : watch_read_objects(watch, err);
        if (r < 0)
            return r;
    }
    if (watch_was_interrupted(watch) || !transfer->finished)
        return 0;

    if (!answered || transfer->code != CURLE_OK) {
        _cleanup_(kube_reply_done) KubeReply reply = {};

        kube_client_read_reply(watch->client, &watch->message, transfer, &reply);
        if (reply.result >= 0)
            return error_set(err, -EBADMSG, "the server answered with status %u", reply.status);
        watch_handle_failure(watch, &reply);
    } else if (watch->version)
        watch_renew(watch);
    else
        return watch_finish_page(watch, err);
    return 0;
}

static void watch_leave(KubeWatch *watch) {
    watch->busy = false;
    if (watch->freed)
        kube_watch_free(watch);
}

static void watch_on_transfer(void *userdata) {
    KubeWatch *watch = userdata;
    Error error;

    watch->busy = true;
    int r = watch_read(watch, &error);
    if (r < 0)
        watch_fail_unreadable(watch, r, &error);
    watch_leave(watch);
}

static void watch_on_silence(void *userdata) {
    KubeWatch *watch = userdata;
    Error error;

    int r = http_exchange_result(watch->transfer->exchange, CURLE_OPERATION_TIMEDOUT, &error);
    error_write_prefix(&error, "%s", watch->message.description);
    kube_client_note_silence(watch->client, watch->transfer);

    watch->busy = true;
    watch_fail(watch, r, &error, 0);
    watch_leave(watch);
}

static int watch_build_message(KubeWatch *watch, Error *err) {
    /* Bookmarks come only when something has changed. So the server is asked to end the watch early, and one
     * that stays silent for longer is known to be dead. */
    watch->lifetime =
        MAX(backoff_jitter(watch->options.silence_usec / 10 * 9) / USEC_PER_SEC, 1U) * USEC_PER_SEC;
    _cleanup_free_ char *seconds = xasprintf("%" PRIu64, watch->lifetime / USEC_PER_SEC);
    const char *const query[] = {
        "watch", "true",           "resourceVersion", watch->version, "allowWatchBookmarks",
        "true",  "timeoutSeconds", seconds,           NULL,
    };
    const KubeCall call = {
        .resource = watch->options.resource,
        .namespace = watch->namespace,
        .label_selector = watch->label_selector,
        .field_selector = watch->field_selector,
        .metadata_only = watch->options.metadata_only,
        .limit = watch->version ? 0 : watch->options.page_size,
        .continue_token = watch->continue_token,
        .query = watch->version ? query : NULL,
    };

    kube_message_done(&watch->message);
    int r = kube_message_build(&call, &watch->message, err);
    watch->message.patient = true;
    return r;
}

static void watch_on_retry(void *userdata) {
    KubeWatch *watch = userdata;
    Error error;

    if (!watch->version && !watch->continue_token)
        watch_begin_list(watch);

    splitter_done(&watch->splitter);
    watch->splitter = (Splitter){
        .list = !watch->version,
        .size_max = KUBE_OBJECT_SIZE_MAX,
        .of_nodes = watch->options.resource == &kube_nodes,
    };
    watch->connected_at = clock_now(CLOCK_MONOTONIC);
    timer_after(&watch->silence, watch->options.timeout_usec);

    usec_t timeout = watch->version ? 0 : PAGE_TIMEOUT_FACTOR * watch->options.timeout_usec;

    watch->busy = true;
    int r = watch_build_message(watch, &error);
    if (r >= 0)
        r = kube_client_send(watch->client, &watch->message, timeout, watch_on_transfer, watch,
                             &watch->transfer, &error);
    if (r < 0)
        watch_fail(watch, r, &error, 0);
    watch_leave(watch);
}

KubeWatch *kube_watch_new(KubeClient *client, const KubeWatchOptions *options) {
    KubeWatch *watch = NEW(KubeWatch);
    KubeWatchOptions *own = &watch->options;

    *own = *options;
    own->namespace = watch->namespace = xstrdup(options->namespace);
    own->label_selector = watch->label_selector = xstrdup(options->label_selector);
    own->field_selector = watch->field_selector = xstrdup(options->field_selector);
    own->page_size = options->page_size ?: PAGE_SIZE_DEFAULT;
    own->pages_max = options->pages_max ?: KUBE_PAGES_MAX;
    own->renewals_max = options->renewals_max ?: RENEWALS_MAX_DEFAULT;
    own->timeout_usec = options->timeout_usec ?: KUBE_TIMEOUT_USEC;
    own->silence_usec = options->silence_usec ?: SILENCE_DEFAULT_USEC;
    own->retry_first_usec = options->retry_first_usec ?: RETRY_FIRST_DEFAULT_USEC;
    own->retry_most_usec = options->retry_most_usec ?: RETRY_MOST_DEFAULT_USEC;

    watch->client = client;
    watch->known = must(json_object());
    watch->served = true;
    watch->list_began_at = clock_now(CLOCK_MONOTONIC);
    timer_init(&watch->silence, kube_client_event(client), watch_on_silence, watch);
    retry_init(&watch->retry, kube_client_event(client), own->retry_first_usec, own->retry_most_usec,
               watch_on_retry, watch);
    timer_after(&watch->retry.timer, 0);
    return watch;
}

KubeWatch *kube_watch_free(KubeWatch *watch) {
    if (!watch)
        return NULL;

    watch_disconnect(watch);
    if (watch->busy) {
        watch->freed = true;
        return NULL;
    }

    timer_done(&watch->silence);
    retry_done(&watch->retry);
    splitter_done(&watch->splitter);
    kube_message_done(&watch->message);
    json_decref(watch->known);
    json_decref(watch->unlisted);
    free(watch->continue_token);
    free(watch->version);
    free(watch->namespace);
    free(watch->label_selector);
    free(watch->field_selector);
    free(watch);
    return NULL;
}

void kube_watch_relist(KubeWatch *watch) {
    watch_disconnect(watch);
    watch_need_list(watch);

    /* A server that is failing is not asked any sooner. */
    if (watch->result >= 0 || !timer_is_armed(&watch->retry.timer))
        timer_after(&watch->retry.timer, 0);
}

void kube_watch_restart(KubeWatch *watch) {
    watch->result = 0;
    watch->error.message[0] = '\0';
    watch->served = true;
    watch->broken = false;
    watch->list_began_at = clock_now(CLOCK_MONOTONIC);
    kube_watch_relist(watch);
}

bool kube_watch_covers(const KubeWatch *watch, usec_t since) {
    return watch->list_began_at >= since && !watch->broken && watch->served && watch->result >= 0;
}

usec_t kube_watch_listed_at(const KubeWatch *watch) {
    return watch->list_began_at;
}

usec_t kube_watch_retry_after(const KubeWatch *watch) {
    return watch->result < 0 ? watch->retry_after : 0;
}

void kube_watch_set_spread(KubeWatch *watch, usec_t spread) {
    watch->spread = spread;
}

bool kube_watch_is_synced(const KubeWatch *watch) {
    return watch->synced;
}

bool kube_watch_is_served(const KubeWatch *watch) {
    return watch->served;
}

int kube_watch_error(const KubeWatch *watch, Error *err) {
    return watch->result < 0 ? error_set(err, watch->result, "%s", watch->error.message) : 0;
}
