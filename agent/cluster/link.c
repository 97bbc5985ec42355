#include "agent/cluster/link.h"
#include "agent/core/backlog.h"
#include "agent/message-ids.h"
#include "common/daemon/retry.h"
#include "common/kube/watch.h"
#include "common/util/digest.h"

#define REPORTS_PER_SILENCE 4

/* An agent in a crash loop must come to count as silent, so a new process first proves that it lasts. This is
 * longer than the unit's WatchdogSec=. */
#define FIRST_BEAT_DELAY (4 * USEC_PER_MINUTE)

#define RETRY_FIRST (USEC_PER_SEC / 2)
#define RETRY_MOST (15 * USEC_PER_SEC)

/* Over which idle agents come back to an API server that has restarted. Well within an offer's timeout. */
#define IDLE_SPREAD (10 * USEC_PER_SEC)

struct Link {
    KubeClient *client;
    char *node_name;
    LinkPrepare *prepare;
    void (*changed)(void *userdata);
    void *userdata;

    KubeWatch *watch;
    bool has_listed;
    Assignment assignment; /* Its name is NULL if there is none. */
    Digest stored;         /* Of the object that it was read from. */
    LogPageList pages;     /* In its status. */
    StringList echoes;     /* Versions that our writes returned, and that the watch has yet to bring. */
    Wait wait;

    KubeRequest *write;
    char *write_version; /* The precondition of the last write. */
    Report written;
    LogPageList written_pages;
    bool write_is_heard;     /* It changes the report. One that changes only the pages is no sign of life. */
    bool written_is_current; /* Nobody has changed the object since. */
    usec_t started_at;
    usec_t written_at;
    unsigned overwrites; /* Of the report by someone else, each soon after the last. */
    usec_t overwritten_at;
    Backlog backlog;
    Timer due;
    Retry retry;
};

const Assignment *link_assignment(const Link *link) {
    return link->assignment.name ? &link->assignment : NULL;
}

const LogPageList *link_pages(const Link *link) {
    return &link->pages;
}

const Wait *link_wait(const Link *link) {
    return &link->wait;
}

bool link_is_up(const Link *link) {
    return link->has_listed && !link->wait.reason;
}

static void link_notify(void *userdata) {
    const Link *link = userdata;

    link->changed(link->userdata);
}

static void link_fail(Link *link, int result, const Error *err) {
    if (!link->wait.reason)
        log_message(LOG_WARNING, MESSAGE_OUT_OF_TOUCH, "Out of touch with the cluster: %s", err->message);
    wait_set(&link->wait, result == -EACCES ? WAIT_FORBIDDEN : WAIT_API_SERVER, "%s", err->message);
}

static void link_recover(Link *link) {
    if (link->wait.reason)
        log_message(LOG_INFO, MESSAGE_IN_TOUCH, "In touch with the cluster again.");
    wait_done(&link->wait);
}

/* Not by the version alone, which after a restore of etcd can stand for other content. */
static Digest object_digest(const json_t *object) {
    _cleanup_json_ json_t *content = must(json_pack("[O? O? O?]", json_at(object, "metadata.resourceVersion"),
                                                    json_at(object, "spec"), json_at(object, "status")));

    return digest_of_json(content);
}

static bool link_has(const Link *link, const json_t *object) {
    return link->assignment.name && streq(link->stored.text, object_digest(object).text);
}

static void link_store(Link *link, const json_t *object) {
    Error err;

    link->stored = object_digest(object);
    assignment_done(&link->assignment);
    link->written_is_current = false;

    /* Pages that cannot be read are simply written anew. */
    const json_t *pages = json_at(object, "status.logPages");
    log_page_list_done(&link->pages);
    if (pages)
        (void) codec_decode(&log_page_list_codec, pages, &link->pages, NULL);

    int r = codec_decode(&assignment_codec, object, &link->assignment, &err);
    if (r < 0)
        link_fail(link, error_prefix(&err, r, "this agent cannot read its NodeAssignment"), &err);
    else {
        link->prepare(&link->assignment, link->userdata);
        link_recover(link);
    }
}

/* Two hosts with one NODE_NAME would otherwise answer each other's reports as fast as the server can. */
static void link_give_way(Link *link) {
    usec_t now = clock_now(CLOCK_MONOTONIC);

    if (now - TAKE_AND_SET(link->overwritten_at, now) > 2 * RETRY_MOST)
        link->overwrites = 0;
    if (link->overwrites++ > 0)
        timer_after(&link->retry.timer, backoff_delay(RETRY_FIRST, RETRY_MOST, link->overwrites));
}

static void link_on_updated(json_t *object, void *userdata) {
    Link *link = userdata;
    bool listed = !kube_watch_is_synced(link->watch);

    if (!listed && string_list_remove(&link->echoes, json_string_at(object, "metadata.resourceVersion")))
        return;

    string_list_done(&link->echoes);
    if (listed && link_has(link, object))
        return;

    _cleanup_(report_done) Report former = TAKE_STRUCT(link->assignment.status);
    retry_reset(&link->retry);
    link_store(link, object);

    /* While a write is on its way, this may be its echo. */
    const Report *stored = &link->assignment.status;
    if (!link->write && former.boot_id && stored->boot_id && !streq(stored->boot_id, former.boot_id))
        link_give_way(link);
    link_notify(link);
}

static void link_on_deleted(const char *namespace, const char *name, void *userdata) {
    Link *link = userdata;

    assignment_done(&link->assignment);
    link_notify(link);
}

static void link_on_synced(void *userdata) {
    Link *link = userdata;

    if (!TAKE_AND_SET(link->has_listed, true))
        link_notify(link);
}

static void link_on_error_changed(void *userdata) {
    Link *link = userdata;
    Error err;

    int r = kube_watch_error(link->watch, &err);
    if (r < 0)
        link_fail(link, r, &err);
    else {
        link_recover(link);
        retry_reset(&link->retry);
    }
    link_notify(link);
}

static void link_on_written(const KubeReply *reply, void *userdata) {
    Link *link = userdata;
    bool overtaken = !streq(link->assignment.resource_version, link->write_version);

    link->write = kube_request_free(link->write);
    if (reply->result >= 0) {
        if (link->write_is_heard)
            link->written_at = clock_now(CLOCK_MONOTONIC);
        backlog_done(&link->backlog);
        retry_reset(&link->retry);

        if (!overtaken) {
            link_store(link, reply->body);
            string_list_add_unique(&link->echoes, strempty(link->assignment.resource_version));
        }
        link->written_is_current =
            streq(link->assignment.resource_version, json_string_at(reply->body, "metadata.resourceVersion"));
    } else if (!overtaken) {
        /* A conflict is routine, and the watch brings its cause. If that keeps failing to come, look for it.
         */
        if (reply->result != -ESTALE && reply->result != -ENOENT)
            link_fail(link, reply->result, &reply->error);
        else if (link->retry.failures > 0)
            kube_watch_relist(link->watch);
        retry_later(&link->retry, reply->retry_after_usec);
    }
    link_notify(link);
}

static void link_write(Link *link, const Report *report, int64_t beat, const LogPageList *pages) {
    codec_copy(&log_page_list_codec, &link->written_pages, pages);
    codec_copy(&report_codec, &link->written, report);
    link->written.beat = beat;
    link->written_is_current = false;
    string_set(&link->write_version, link->assignment.resource_version);

    json_t *status = codec_encode(&report_codec, &link->written);
    if (pages->n > 0)
        json_put(status, "logPages", codec_encode(&log_page_list_codec, pages));

    _cleanup_json_ json_t *patch =
        must(json_pack("[{ssssso}]", "op", "add", "path", "/status", "value", status));
    const KubeCall call = {
        .verb = KUBE_PATCH_JSON,
        .resource = &assignment_collection,
        .name = link->node_name,
        .subresource = "status",
        .body = patch,
        .if_version = link->write_version,
    };
    link->write = kube_request_start(link->client, &call, link_on_written, link);
}

static usec_t link_next_beat(const Link *link, usec_t interval) {
    if (link->written_at > 0)
        return link->written_at + interval;
    return link->started_at + MIN(interval, FIRST_BEAT_DELAY);
}

void link_offer_report(Link *link, const Report *report, const LogPageList *pages, bool urgent, bool alive) {
    usec_t now = clock_now(CLOCK_MONOTONIC), due = USEC_INFINITY;

    kube_watch_set_spread(link->watch, report->finished ? IDLE_SPREAD : 0);
    if (link->write || timer_is_armed(&link->retry.timer))
        return;

    /* An older CRD drops the fields that it does not know, which must not make us write for ever. */
    bool news = !codec_equal(&report_codec, report,
                             link->written_is_current ? &link->written : &link->assignment.status);
    if (!news)
        backlog_done(&link->backlog);

    if (news)
        due = urgent ? now : backlog_due(&link->backlog, report, now);
    else if (alive && report->node_uid && !report->finished)
        due = link_next_beat(link, report->due_after / REPORTS_PER_SILENCE);

    timer_at(&link->due, due > now ? due : USEC_INFINITY);
    if (due > now && codec_equal(&log_page_list_codec, pages,
                                 link->written_is_current ? &link->written_pages : &link->pages))
        return;

    bool beats = due <= now && !news;
    link->write_is_heard = news || beats;
    link_write(link, report, report->beat + beats, pages);
}

Link *link_new(KubeClient *client, const char *node_name, LinkPrepare *prepare,
               void (*changed)(void *userdata), void *userdata) {
    _cleanup_free_ char *selector = xasprintf("metadata.name=%s", node_name);
    Link *link = NEW(Link);

    *link = (Link){
        .client = client,
        .node_name = xstrdup(node_name),
        .prepare = prepare,
        .changed = changed,
        .userdata = userdata,
        .started_at = clock_now(CLOCK_MONOTONIC),
    };
    timer_init(&link->due, kube_client_event(client), link_notify, link);
    retry_init(&link->retry, kube_client_event(client), RETRY_FIRST, RETRY_MOST, link_notify, link);

    const KubeWatchOptions options = {
        .resource = &assignment_collection,
        .field_selector = selector,
        .updated = link_on_updated,
        .deleted = link_on_deleted,
        .synced = link_on_synced,
        .error_changed = link_on_error_changed,
        .userdata = link,
    };
    link->watch = kube_watch_new(client, &options);
    return link;
}

Link *link_free(Link *link) {
    if (!link)
        return NULL;

    kube_request_free(link->write);
    kube_watch_free(link->watch);
    timer_done(&link->due);
    retry_done(&link->retry);
    assignment_done(&link->assignment);
    log_page_list_done(&link->pages);
    report_done(&link->written);
    backlog_done(&link->backlog);
    log_page_list_done(&link->written_pages);
    string_list_done(&link->echoes);
    wait_done(&link->wait);
    free(link->write_version);
    free(link->node_name);
    free(link);
    return NULL;
}
