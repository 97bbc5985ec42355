/* The MaintenancePolicy's `notifications`, and the outbox in each resource's status that they are sent from.
 */
#pragma once

#include "common/api/endpoint.h"
#include "common/util/clock.h"

typedef enum NoticeType {
    NOTICE_ROLLOUT_STARTED,
    NOTICE_NODE_FAILED,
    NOTICE_ROLLOUT_STOPPED,
    NOTICE_APPROVAL_NEEDED,
    NOTICE_ROLLOUT_COMPLETE,
    NOTICE_DRIFT_FOUND,
    _NOTICE_TYPE_MAX,
} NoticeType;

DECLARE_ENUM(notice_type, NoticeType)

typedef enum ReceiverFormat {
    RECEIVER_CLOUD_EVENTS,
    RECEIVER_SLACK,
} ReceiverFormat;

typedef struct Receiver {
    char *name;
    ReceiverFormat format;
    Endpoint endpoint;
    LIST(NoticeType) events; /* Empty for all. */
} Receiver;

DECLARE_CODEC(receiver, Receiver)

typedef LIST(Receiver) ReceiverList;

DECLARE_CODEC(receiver_list, ReceiverList)

const Receiver *receiver_list_find(const ReceiverList *list, const char *name);
int receiver_validate(const Receiver *receiver, Error *err);
bool receiver_wants(const Receiver *receiver, NoticeType type);

/* One notification. Only `receivers` ever changes. */
typedef struct Notice {
    char *id;
    NoticeType type;
    usec_t time;
    char *revision;
    char *compartment;
    StringList nodes;
    char *message;
    StringList receivers; /* Those that wanted it when it was made, and have yet to take it. */
} Notice;

DECLARE_CODEC(notice, Notice)

typedef struct Outbox {
    LIST(Notice) pending; /* Oldest first. */
    int64_t made;         /* How many notices there have been. */
    int64_t dropped;      /* How many of them were pushed out by later ones. */

    /* What is no longer news. This is kept with no receiver too, so that a new one hears only what is new. */
    char *revision;    /* The last that has started to roll out, or has been complete. */
    bool running;      /* That rollout is not complete yet. */
    StringList failed; /* Nodes, like the next. */
    StringList drifted;
    StringList stopped; /* Compartments, like the next. */
    StringList unapproved;
} Outbox;

DECLARE_CODEC(outbox, Outbox)
