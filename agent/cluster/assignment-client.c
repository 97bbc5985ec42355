#include "agent/cluster/assignment-client.h"
#include "agent/core/reporter.h"
#include "agent/message-ids.h"
#include "common/daemon/loop.h"
#include "common/kube/watch.h"
#include "common/util/digest.h"

/* Idle agents reconnect to a restarted API server at random over this time, which is well within the timeout
 * of an offered grant. */
#define IDLE_SPREAD_USEC (10 * USEC_PER_SEC)

struct AssignmentClient {
    KubeClient *kube;
    char *node_name;
    AssignmentPrepare *prepare;
    void (*changed)(void *userdata);
    void *userdata;

    KubeWatch *watch;
    bool has_listed;
    Assignment assignment; /* Its name is NULL if there is none. */
    Digest digest;         /* Of the object that it was decoded from. */
    char *unknown_field;
    LogPageList pages;
    Wait wait;

    Reporter reporter;
    KubeRequest *write;
    usec_t written_at; /* When the last stored report was sent. */
    Timer next_offer;
};

const Assignment *assignment_client_get(const AssignmentClient *client) {
    return client->assignment.name ? &client->assignment : NULL;
}

usec_t assignment_client_confirmed_at(const AssignmentClient *client) {
    if (!kube_watch_is_synced(client->watch) || !kube_watch_covers(client->watch, 0) || client->wait.reason)
        return 0;
    return MAX(client->written_at, kube_watch_listed_at(client->watch));
}

const char *assignment_client_unknown_field(const AssignmentClient *client) {
    return client->assignment.name ? client->unknown_field : NULL;
}

const LogPageList *assignment_client_pages(const AssignmentClient *client) {
    return &client->pages;
}

const Wait *assignment_client_wait(const AssignmentClient *client) {
    return &client->wait;
}

bool assignment_client_is_connected(const AssignmentClient *client) {
    return client->has_listed && !client->wait.reason;
}

static void client_notify(void *userdata) {
    const AssignmentClient *client = userdata;

    client->changed(client->userdata);
}

static void client_fail(AssignmentClient *client, int result, const Error *err) {
    if (!client->wait.reason)
        log_message(LOG_WARNING, MESSAGE_OUT_OF_TOUCH, "Disconnected from the cluster: %s", err->message);
    wait_set(&client->wait, result == -EACCES ? REASON_FORBIDDEN : REASON_API_UNREACHABLE, "%s",
             err->message);
}

static void client_recover(AssignmentClient *client) {
    if (client->wait.reason)
        log_message(LOG_INFO, MESSAGE_IN_TOUCH, "Connected to the cluster again.");
    wait_done(&client->wait);
}

/* The version alone is not enough, because after a restore of etcd it can stand for other content. */
static Digest object_digest(const json_t *object) {
    _cleanup_json_ json_t *content = must(json_pack("[O? O? O?]", json_at(object, "metadata.resourceVersion"),
                                                    json_at(object, "spec"), json_at(object, "status")));

    return digest_of_json(content);
}

static bool client_has(const AssignmentClient *client, const json_t *object) {
    return client->assignment.name && streq(client->digest.text, object_digest(object).text);
}

/* Places and log queries do not affect the node's work, so a newer coordinator or plugin may add to them. */
static char *spec_find_unknown(const json_t *object) {
    _cleanup_json_ json_t *spec = json_copy(json_at(object, "spec"));

    json_object_del(spec, "places");
    json_object_del(spec, "logQueries");
    return codec_find_unknown(&assignment_spec_codec, spec);
}

static void client_store(AssignmentClient *client, const json_t *object) {
    const json_t *pages = json_at(object, "status.logPages");
    Error err;

    client->digest = object_digest(object);

    /* Pages that cannot be decoded count as missing, and so are written again. */
    log_page_list_done(&client->pages);
    if (pages)
        (void) codec_decode(&log_page_list_codec, pages, &client->pages, NULL);

    assignment_done(&client->assignment);
    int r = codec_decode(&assignment_codec, object, &client->assignment, &err);
    if (r < 0) {
        client_fail(client, error_prefix(&err, r, "this agent cannot read its NodeAssignment"), &err);
        return;
    }

    string_take(&client->unknown_field, spec_find_unknown(object));
    if (client->prepare)
        client->prepare(&client->assignment, client->userdata);
    client_recover(client);
}

static void client_on_updated(json_t *object, void *userdata) {
    AssignmentClient *client = userdata;
    bool listed = !kube_watch_is_synced(client->watch);

    if (reporter_take_echo(&client->reporter, json_string_at(object, "metadata.resourceVersion"), listed))
        return;
    if (listed && client_has(client, object))
        return;

    _cleanup_free_ char *former_boot_id = xstrdup(client->assignment.status.boot_id);
    client_store(client, object);
    reporter_on_changed(&client->reporter, former_boot_id, client->assignment.status.boot_id,
                        clock_now(CLOCK_MONOTONIC));
    client_notify(client);
}

static void client_on_deleted(const char *namespace, const char *name, void *userdata) {
    AssignmentClient *client = userdata;

    assignment_done(&client->assignment);
    client_notify(client);
}

static void client_on_synced(void *userdata) {
    AssignmentClient *client = userdata;

    if (!TAKE_AND_SET(client->has_listed, true))
        client_notify(client);
}

static void client_on_error_changed(void *userdata) {
    AssignmentClient *client = userdata;
    Error err;

    int r = kube_watch_error(client->watch, &err);
    if (r < 0)
        client_fail(client, r, &err);
    else {
        client_recover(client);
        reporter_on_reconnected(&client->reporter);
    }
    client_notify(client);
}

static void client_on_written(const KubeReply *reply, void *userdata) {
    AssignmentClient *client = userdata;
    const ReportReply outcome = {
        .result = reply->result,
        .version = json_string_at(reply->body, "metadata.resourceVersion"),
        .retry_after_usec = reply->retry_after_usec,
    };

    client->write = kube_request_free(client->write);
    if (reply->result >= 0)
        client->written_at = client->reporter.sent_at;

    ReplyAction action = reporter_on_reply(&client->reporter, &outcome, client->assignment.resource_version,
                                           clock_now(CLOCK_MONOTONIC));
    if (action == REPLY_STORE)
        client_store(client, reply->body);
    else if (action == REPLY_FAIL)
        client_fail(client, reply->result, &reply->error);
    else if (action == REPLY_RELIST)
        kube_watch_relist(client->watch);
    client_notify(client);
}

static void client_write(AssignmentClient *client) {
    const Reporter *reporter = &client->reporter;

    json_t *status = codec_encode(&report_codec, &reporter->report);
    if (reporter->pages.n > 0)
        json_put(status, "logPages", codec_encode(&log_page_list_codec, &reporter->pages));

    _cleanup_json_ json_t *patch =
        must(json_pack("[{ssssso}]", "op", "add", "path", "/status", "value", status));
    const KubeCall call = {
        .verb = KUBE_PATCH_JSON,
        .resource = &assignment_collection,
        .name = client->node_name,
        .subresource = "status",
        .body = patch,
        .if_version = reporter->version,
    };
    assert(!client->write);
    client->write = kube_request_start(client->kube, &call, client_on_written, client);
}

void assignment_client_offer_report(AssignmentClient *client, const Report *report, const LogPageList *pages,
                                    bool urgent, bool alive) {
    const ReportOffer offer = {
        .assignment = &client->assignment,
        .stored_pages = &client->pages,
        .report = report,
        .pages = pages,
        .urgent = urgent,
        .alive = alive,
    };
    usec_t offer_at;

    assert(assignment_client_get(client));
    kube_watch_set_spread(client->watch, report->finished ? IDLE_SPREAD_USEC : 0);
    if (reporter_offer(&client->reporter, &offer, clock_now(CLOCK_MONOTONIC), &offer_at))
        client_write(client);
    timer_at(&client->next_offer, offer_at);
}

AssignmentClient *assignment_client_new(KubeClient *kube, const char *node_name, AssignmentPrepare *prepare,
                                        void (*changed)(void *userdata), void *userdata) {
    _cleanup_free_ char *selector = xasprintf("metadata.name=%s", node_name);
    AssignmentClient *client = NEW(AssignmentClient);

    *client = (AssignmentClient){
        .kube = kube,
        .node_name = xstrdup(node_name),
        .prepare = prepare,
        .changed = changed,
        .userdata = userdata,
    };
    reporter_init(&client->reporter, backoff_jitter, clock_now(CLOCK_MONOTONIC));
    timer_init(&client->next_offer, kube_client_event(kube), client_notify, client);

    const KubeWatchOptions options = {
        .resource = &assignment_collection,
        .field_selector = selector,
        .updated = client_on_updated,
        .deleted = client_on_deleted,
        .synced = client_on_synced,
        .error_changed = client_on_error_changed,
        .userdata = client,
    };
    client->watch = kube_watch_new(kube, &options);
    return client;
}

AssignmentClient *assignment_client_free(AssignmentClient *client) {
    if (!client)
        return NULL;

    kube_request_free(client->write);
    kube_watch_free(client->watch);
    timer_done(&client->next_offer);
    reporter_done(&client->reporter);
    assignment_done(&client->assignment);
    log_page_list_done(&client->pages);
    wait_done(&client->wait);
    free(client->unknown_field);
    free(client->node_name);
    free(client);
    return NULL;
}
