/* What the leader knows of the receivers of notifications. The edge writes this, and the statuses follow. */
#pragma once

#include "common/api/notification.h"

/* There is one for each receiver that this leader has tried. */
typedef struct Delivery {
    char *receiver;
    char *failure;    /* Of the last attempt, or NULL. */
    StringList taken; /* The IDs of notices that need not be sent again, and that an outbox still has. */
} Delivery;

typedef LIST(Delivery) Deliveries; /* By receiver. */

typedef struct Cluster Cluster;
typedef struct Resource Resource;

void deliveries_done(Deliveries *deliveries);
bool deliveries_have(const Deliveries *deliveries, const char *receiver, const Notice *notice);

/* Notes how an attempt has ended. `taken` is the notice's ID, or NULL if it is to be sent again. */
void deliveries_put(Deliveries *deliveries, const char *receiver, const char *taken, const char *failure);

/* Forgets the receivers that the policy no longer has, and the notices that the outboxes no longer have. */
void deliveries_tidy(Cluster *cluster);

typedef struct DueNotice {
    const Resource *resource;
    const Notice *notice; /* NULL if there is none. */
} DueNotice;

/* The oldest stored notice that the receiver has yet to take. */
DueNotice deliveries_find_due(const Cluster *cluster, const char *receiver);
