#include "coordinator/edge/outbox.h"
#include "common/util/log.h"
#include "coordinator/core/wording.h"
#include "coordinator/edge/objects.h"

#define IN_FLIGHT_MAX 128 /* Of each type of write. */
#define EVENTS_IN_FLIGHT_MAX 1024
#define ROUTINE_INTERVAL USEC_PER_SEC
#define ECHO_TIMEOUT (5 * USEC_PER_SEC)
#define RETRY_FIRST (250 * USEC_PER_MSEC)
#define RETRY_MOST (30 * USEC_PER_SEC)

/* Events about objects that have no namespace are kept in this one. */
#define EVENT_NAMESPACE "default"

/* The latest attempt at one type of write to one object. */
typedef struct Parcel {
    Outbox *outbox;
    WriteType type;
    bool creates;
    bool due;
    char *version;
    KubeRequest *request;
    json_t *events[2]; /* To record on success, and on refusal. */
    usec_t sent_at;
    usec_t not_before;
    unsigned failures;
    char *refusal;
} Parcel;

typedef struct ParcelItem {
    char *key;
    Parcel *parcel;
} ParcelItem;

typedef struct Posting {
    KubeRequest *request; /* NULL once it has ended. */
} Posting;

struct Outbox {
    KubeClient *client;
    const char *namespace;
    const char *identity;
    void (*callback)(void *userdata);
    void *userdata;

    LIST(ParcelItem) parcels; /* By key. */
    unsigned in_flight[_WRITE_TYPE_MAX];
    Posting postings[EVENTS_IN_FLIGHT_MAX];
};

static void posting_on_reply(const KubeReply *reply, void *userdata) {
    Posting *posting = userdata;

    if (reply->result < 0)
        log_warning("An event is lost: %s", reply->error.message);
    posting->request = kube_request_free(posting->request);
}

/* An event is worth one try. The log has it in any case. */
static void event_record(Outbox *outbox, const json_t *event) {
    const KubeCall call = { KUBE_CREATE, &kube_events, EVENT_NAMESPACE, .body = event };

    log_struct(streq(json_string_at(event, "type"), "Warning") ? LOG_WARNING : LOG_INFO, NULL, "%s %s: %s",
               json_string_at(event, "regarding.kind"), json_string_at(event, "regarding.name"),
               json_string_at(event, "note"));

    ARRAY_FOREACH(posting, outbox->postings)
        if (!posting->request) {
            posting->request = kube_request_start(outbox->client, &call, posting_on_reply, posting);
            return;
        }
}

static void events_record(Outbox *outbox, const json_t *events) {
    const json_t *event;
    size_t i;

    json_array_foreach(events, i, event)
        event_record(outbox, event);
}

static void events_add_cause(json_t *events, const char *cause) {
    json_t *event;
    size_t i;

    json_array_foreach(events, i, event) {
        _cleanup_free_ char *note = xasprintf("%s %s", json_string_at(event, "note"), cause);

        json_put(event, "note", json_text(note));
    }
}

static void parcel_fail(Parcel *parcel, const KubeReply *reply, usec_t now) {
    if (parcel->failures++ == 0)
        log_warning("%s", reply->error.message);

    parcel->not_before = now + MAX(backoff_jitter(backoff_delay(RETRY_FIRST, RETRY_MOST, parcel->failures)),
                                   reply->retry_after_usec);
    if (kube_result_is_transient(reply->result) || parcel->refusal)
        return;

    parcel->refusal = excerpt_of(reply->error.message);
    events_add_cause(parcel->events[true], parcel->refusal);
    events_record(parcel->outbox, parcel->events[true]);
}

static void parcel_on_reply(const KubeReply *reply, void *userdata) {
    Parcel *parcel = userdata;
    Outbox *outbox = parcel->outbox;
    usec_t now = clock_now(CLOCK_MONOTONIC);
    int r = reply->result;

    parcel->request = kube_request_free(parcel->request);
    outbox->in_flight[parcel->type]--;
    if (r >= 0)
        events_record(outbox, parcel->events[false]);

    /* Either way the object has moved on, and the watch will say how. */
    if (r >= 0 || r == -ESTALE || r == -EEXIST || (r == -ENOENT && !parcel->creates)) {
        parcel->failures = 0;
        parcel->not_before = now + ECHO_TIMEOUT;
        string_set(&parcel->refusal, NULL);
    } else {
        parcel_fail(parcel, reply, now);
    }
    outbox->callback(outbox->userdata);
}

static void parcel_item_done(ParcelItem *item) {
    Parcel *parcel = item->parcel;

    kube_request_free(parcel->request);
    ARRAY_FOREACH(events, parcel->events)
        json_decref(*events);
    free(parcel->version);
    free(parcel->refusal);
    free(parcel);
    free(item->key);
}

static char *write_key(const Write *write) {
    return xasprintf("%02d %d %s", write->type, write->resource ? (int) write->resource->kind : 0,
                     write->name);
}

static void admissions_log(const Write *write) {
    LIST_FOREACH(admission, write->status->rollout.admissions)
        if (!SORTED_FIND(write->resource->status.rollout.admissions, admission->node))
            log_debug("Admitting %s to %s, in compartment %s.", admission->node, write->name,
                      admission->compartment);
}

static void parcel_start(Outbox *outbox, const Write *write, const char *key, Moment now) {
    _cleanup_json_ json_t *body = NULL;
    ParcelItem *item = SORTED_FIND(outbox->parcels, key);
    KubeCall call = write_to_call(write, outbox->namespace, &body);

    if (!item) {
        item = SORTED_INSERT(&outbox->parcels, key);
        *item = (ParcelItem){ xstrdup(key), NEW(Parcel) };
        *item->parcel = (Parcel){ outbox, write->type, .due = true };
    }

    Parcel *parcel = item->parcel;
    ARRAY_FOREACH(events, parcel->events) {
        json_decref(*events);
        *events = must(json_array());
    }
    LIST_FOREACH(notice, write->notices)
        json_array_append_new(parcel->events[notice->on_refusal],
                              notice_to_event(notice, write, outbox->identity, now.wall));

    log_debug("Writing %s %s%s.", call.resource->plural, write->name, call.subresource ? " (status)" : "");
    if (write->status)
        admissions_log(write);

    string_set(&parcel->version, write->version);
    parcel->creates = call.verb == KUBE_CREATE;
    parcel->sent_at = now.monotonic;
    parcel->request = kube_request_start(outbox->client, &call, parcel_on_reply, parcel);
    outbox->in_flight[write->type]++;
}

static usec_t parcel_ready_at(const Parcel *parcel, const Write *write) {
    usec_t at = parcel->failures > 0 || streq(parcel->version, write->version) ? parcel->not_before : 0;

    if (parcel->request)
        return USEC_INFINITY;
    return write->routine ? MAX(at, parcel->sent_at + ROUTINE_INTERVAL) : at;
}

static bool parcel_is_needed(const Parcel *parcel, usec_t now) {
    return parcel->due || parcel->request ||
           (parcel->type == WRITE_RESOURCE_STATUS && now < parcel->sent_at + ROUTINE_INTERVAL);
}

/* Returns whether a refusal went with them. */
static bool parcels_prune(Outbox *outbox, usec_t now) {
    bool cleared = false;
    size_t kept = 0;

    LIST_FOREACH(item, outbox->parcels) {
        Parcel *parcel = item->parcel;

        if (!parcel->due && parcel->refusal) {
            string_set(&parcel->refusal, NULL);
            cleared = true;
        }
        if (parcel_is_needed(parcel, now))
            outbox->parcels.items[kept++] = *item;
        else
            parcel_item_done(item);
    }
    outbox->parcels.n = kept;
    return cleared;
}

usec_t outbox_send(Outbox *outbox, const Agenda *agenda, Moment now) {
    usec_t wake = USEC_INFINITY;

    LIST_FOREACH(item, outbox->parcels)
        item->parcel->due = false;

    LIST_FOREACH(write, agenda->writes) {
        _cleanup_free_ char *key = write_key(write);
        const ParcelItem *item = SORTED_FIND(outbox->parcels, key);
        usec_t at = item ? parcel_ready_at(item->parcel, write) : 0;

        if (item)
            item->parcel->due = true;
        if (at > now.monotonic)
            wake = MIN(wake, at);
        else if (outbox->in_flight[write->type] < IN_FLIGHT_MAX)
            parcel_start(outbox, write, key, now);
    }
    return parcels_prune(outbox, now.monotonic) ? now.monotonic : wake;
}

const char *outbox_error(const Outbox *outbox) {
    LIST_FOREACH(item, outbox->parcels)
        if (item->parcel->refusal)
            return item->parcel->refusal;
    return NULL;
}

Outbox *outbox_new(KubeClient *client, const char *namespace, const char *identity,
                   void (*callback)(void *userdata), void *userdata) {
    Outbox *outbox = NEW(Outbox);

    *outbox = (Outbox){ client, namespace, identity, callback, userdata };
    return outbox;
}

Outbox *outbox_free(Outbox *outbox) {
    if (!outbox)
        return NULL;

    LIST_FOREACH(item, outbox->parcels)
        parcel_item_done(item);
    free(outbox->parcels.items);
    ARRAY_FOREACH(posting, outbox->postings)
        kube_request_free(posting->request);
    free(outbox);
    return NULL;
}
