#include "coordinator/outbound/notifier.h"
#include "common/util/digest.h"
#include "common/util/log.h"
#include "coordinator/outbound/receiver-protocol.h"

#define RETRY_FIRST USEC_PER_SEC
#define RETRY_MAX USEC_PER_MINUTE

/* Slack takes about one message a second. */
#define SLACK_INTERVAL USEC_PER_SEC

/* The sending to one receiver. */
typedef struct Channel {
    Notifier *notifier;
    char *receiver;
    Digest settings; /* Of its part of the policy, and of its Secrets' versions. */
    ReceiverFormat format;

    unsigned failures; /* In a row. */
    usec_t not_before;
    char *gone; /* Why it is sent nothing more, or NULL. */

    OutboundCall *call; /* NULL unless a notice is on its way. */
    char *notice_id;
    DueNotice due; /* Valid only while the call starts. */
} Channel;

struct Notifier {
    HttpPool *pool;
    sd_event *event;
    Reconciler *reconciler;
    void (*callback)(void *userdata);
    void *userdata;

    Cluster *cluster;
    LIST(Channel *) channels;
    Tallies tallies;
};

static void channel_free(Channel *channel) {
    outbound_call_free(channel->call);
    free(channel->receiver);
    free(channel->gone);
    free(channel->notice_id);
    free(channel);
}

static void channel_record(Channel *channel, const char *id, CallOutcome outcome, const char *failure) {
    Notifier *notifier = channel->notifier;
    Deliveries *deliveries = &notifier->cluster->deliveries;
    const Delivery *last = SORTED_FIND(*deliveries, channel->receiver);

    if (failure && !(last && last->failure))
        log_warning("Notifying %s: %s", channel->receiver, failure);

    tallies_count(&notifier->tallies, channel->receiver, outcome);
    deliveries_put(deliveries, channel->receiver, outcome == OUTCOME_ERROR ? NULL : id, failure);
    reconciler_note_other(notifier->reconciler);
    notifier->callback(notifier->userdata);
}

static void channel_on_reply(const OutboundReply *reply, const Access *access, void *userdata) {
    Channel *channel = userdata;
    _cleanup_free_ char *failure = NULL;
    CallOutcome outcome = receiver_judge(channel->format, reply, access, &failure);
    usec_t pause = MAX(reply->retry_after, channel->format == RECEIVER_SLACK ? SLACK_INTERVAL : 0);

    channel->failures = outcome == OUTCOME_ERROR ? channel->failures + 1 : 0;
    if (channel->failures > 0)
        pause = MAX(pause, backoff_delay(RETRY_FIRST, RETRY_MAX, channel->failures));
    channel->not_before = clock_now(CLOCK_MONOTONIC) + pause;
    if (receiver_is_gone(reply))
        string_set(&channel->gone, failure);

    channel->call = outbound_call_free(channel->call);
    channel_record(channel, channel->notice_id, outcome, failure);
}

static OutboundRequest channel_build(const Access *access, void *userdata) {
    const Channel *channel = userdata;

    return receiver_request(channel->format, access->url, channel->due.resource, channel->due.notice);
}

static Digest receiver_settings(const Receiver *receiver, const NamedValues *values) {
    _cleanup_free_ char *text = xstrdup(digest_of_value(&receiver_codec, receiver).text);

    for (EndpointSecret which = 0; which < _ENDPOINT_SECRET_MAX; which++) {
        _cleanup_free_ char *path = endpoint_secret_path(&receiver->endpoint, which);
        const NamedValue *value = path ? SORTED_FIND(values->found, path) : NULL;

        string_append(&text, " %s", value ? strempty(value->version) : "-");
    }
    return digest_of_string(text);
}

static Channel *channel_ensure(Notifier *notifier, const char *receiver) {
    LIST_FOREACH(channel, notifier->channels)
        if (streq((*channel)->receiver, receiver))
            return *channel;

    Channel *channel = *LIST_ADD(&notifier->channels) = NEW(Channel);
    *channel = (Channel){ notifier, xstrdup(receiver) };
    return channel;
}

/* A receiver that has been corrected is tried at once. */
static void channel_follow_settings(Channel *channel, const Receiver *receiver) {
    Digest settings = receiver_settings(receiver, &channel->notifier->cluster->values);

    if (streq(settings.text, channel->settings.text))
        return;

    channel->settings = settings;
    channel->format = receiver->format;
    channel->failures = 0;
    channel->not_before = 0;
    string_set(&channel->gone, NULL);
}

static usec_t receiver_serve(Notifier *notifier, const Receiver *receiver, usec_t now) {
    const Cluster *cluster = notifier->cluster;
    DueNotice due = deliveries_find_due(cluster, receiver->name);
    Channel *channel = due.notice ? channel_ensure(notifier, receiver->name) : NULL;

    if (!channel || channel->call)
        return USEC_INFINITY;

    channel_follow_settings(channel, receiver);
    if (channel->gone) {
        channel_record(channel, due.notice->id, OUTCOME_NO, channel->gone);
        return USEC_INFINITY;
    }
    if (now < channel->not_before)
        return channel->not_before;

    string_set(&channel->notice_id, due.notice->id);
    channel->due = due;
    channel->call =
        outbound_call_start(notifier->pool, notifier->event, &receiver->endpoint, &cluster->values,
                            &(OutboundHandler){ channel_build, channel_on_reply, channel });
    channel->due = (DueNotice){};
    return USEC_INFINITY;
}

usec_t notifier_run(Notifier *notifier, Cluster *cluster, usec_t now) {
    const ReceiverList *receivers = &cluster->maintenance.spec.receivers;
    usec_t wake = USEC_INFINITY;

    notifier->cluster = cluster;
    deliveries_tidy(cluster);
    for (size_t i = notifier->channels.n; i > 0; i--) {
        Channel **channel = &notifier->channels.items[i - 1];

        if (!receiver_list_find(receivers, (*channel)->receiver)) {
            channel_free(*channel);
            LIST_REMOVE(&notifier->channels, channel);
        }
    }

    LIST_FOREACH(receiver, *receivers)
        wake = usec_min(wake, receiver_serve(notifier, receiver, now));
    return wake;
}

const Tallies *notifier_tallies(const Notifier *notifier) {
    return &notifier->tallies;
}

Notifier *notifier_new(HttpPool *pool, sd_event *event, Reconciler *reconciler,
                       void (*callback)(void *userdata), void *userdata) {
    Notifier *notifier = NEW(Notifier);

    *notifier = (Notifier){ pool, event, reconciler, callback, userdata };
    return notifier;
}

Notifier *notifier_free(Notifier *notifier) {
    if (!notifier)
        return NULL;

    LIST_FOREACH(channel, notifier->channels)
        channel_free(*channel);
    free(notifier->channels.items);
    tallies_done(&notifier->tallies);
    free(notifier);
    return NULL;
}
