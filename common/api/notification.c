#include "common/api/notification.h"

static const char *const notice_type_names[_NOTICE_TYPE_MAX] = {
    [NOTICE_ROLLOUT_STARTED] = "RolloutStarted",   [NOTICE_NODE_FAILED] = "NodeFailed",
    [NOTICE_ROLLOUT_STOPPED] = "RolloutStopped",   [NOTICE_APPROVAL_NEEDED] = "ApprovalNeeded",
    [NOTICE_ROLLOUT_COMPLETE] = "RolloutComplete", [NOTICE_DRIFT_FOUND] = "DriftFound",
};
const Codec notice_type_codec = CODEC_ENUM(notice_type_names);
static const Codec notice_types_codec = CODEC_LIST(notice_type_codec);

static const char *const format_names[] = {
    [RECEIVER_CLOUD_EVENTS] = "CloudEvents",
    [RECEIVER_SLACK] = "Slack",
};
static const Codec format_codec = CODEC_ENUM(format_names);

static const Field receiver_fields[] = {
    FIELD(Receiver, name, "name", codec_string, FIELD_REQUIRED),
    FIELD(Receiver, format, "format", format_codec, FIELD_REQUIRED),
    ENDPOINT_FIELDS(Receiver),
    FIELD(Receiver, events, "events", notice_types_codec, 0),
    {},
};
const Codec receiver_codec = CODEC_STRUCT(Receiver, receiver_fields);
const Codec receiver_list_codec = CODEC_LIST(receiver_codec);

static const Field notice_fields[] = {
    FIELD(Notice, id, "id", codec_string, FIELD_REQUIRED),
    FIELD(Notice, type, "event", notice_type_codec, FIELD_REQUIRED),
    FIELD(Notice, time, "time", codec_timestamp, 0),
    FIELD(Notice, revision, "revision", codec_string, 0),
    FIELD(Notice, compartment, "compartment", codec_string, 0),
    FIELD(Notice, nodes, "nodes", codec_string_list, 0),
    FIELD(Notice, message, "message", codec_string, FIELD_REQUIRED),
    FIELD(Notice, receivers, "receivers", codec_string_list, 0),
    {},
};
const Codec notice_codec = CODEC_STRUCT(Notice, notice_fields);
static const Codec notices_codec = CODEC_LIST(notice_codec);

static const Field outbox_fields[] = {
    FIELD(Outbox, pending, "pending", notices_codec, 0),
    FIELD(Outbox, made, "made", codec_int64, 0),
    FIELD(Outbox, dropped, "dropped", codec_int64, 0),
    FIELD(Outbox, revision, "announced.revision", codec_string, 0),
    FIELD(Outbox, running, "announced.running", codec_bool, 0),
    FIELD(Outbox, failed, "announced.failed", codec_string_list, 0),
    FIELD(Outbox, drifted, "announced.drifted", codec_string_list, 0),
    FIELD(Outbox, stopped, "announced.stopped", codec_string_list, 0),
    FIELD(Outbox, unapproved, "announced.unapproved", codec_string_list, 0),
    {},
};
const Codec outbox_codec = CODEC_STRUCT(Outbox, outbox_fields);

const Receiver *receiver_list_find(const ReceiverList *list, const char *name) {
    LIST_FOREACH(receiver, *list)
        if (streq(receiver->name, name))
            return receiver;
    return NULL;
}

int receiver_validate(const Receiver *receiver, Error *err) {
    return endpoint_validate(&receiver->endpoint, err);
}

bool receiver_wants(const Receiver *receiver, NoticeType type) {
    LIST_FOREACH(event, receiver->events)
        if (*event == type)
            return true;
    return receiver->events.n == 0;
}
