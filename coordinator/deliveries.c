#include "coordinator/cluster.h"

static void delivery_done(Delivery *delivery) {
    free(delivery->receiver);
    free(delivery->failure);
    string_list_done(&delivery->taken);
}

void deliveries_done(Deliveries *deliveries) {
    LIST_FOREACH(delivery, *deliveries)
        delivery_done(delivery);
    free(TAKE_STRUCT(*deliveries).items);
}

bool deliveries_have(const Deliveries *deliveries, const char *receiver, const Notice *notice) {
    const Delivery *delivery = SORTED_FIND(*deliveries, receiver);

    return delivery && string_list_contains(&delivery->taken, notice->id);
}

void deliveries_put(Deliveries *deliveries, const char *receiver, const char *taken, const char *failure) {
    Delivery *delivery = SORTED_FIND(*deliveries, receiver) ?: SORTED_INSERT(deliveries, receiver);

    string_set(&delivery->receiver, receiver);
    string_set(&delivery->failure, failure);
    if (taken)
        string_list_add_unique(&delivery->taken, taken);
}

static bool cluster_has_notice(const Cluster *cluster, const char *id) {
    ARRAY_FOREACH(resources, cluster->resources)
        LIST_FOREACH(resource, *resources)
            LIST_FOREACH(notice, resource->status.outbox.pending)
                if (streq(notice->id, id))
                    return true;
    return false;
}

void deliveries_tidy(Cluster *cluster) {
    const MaintenancePolicy *policy = &cluster->maintenance;

    for (size_t i = cluster->deliveries.n; i > 0; i--) {
        Delivery *delivery = &cluster->deliveries.items[i - 1];

        for (size_t j = delivery->taken.n; j > 0; j--)
            if (!cluster_has_notice(cluster, delivery->taken.items[j - 1])) {
                free(delivery->taken.items[j - 1]);
                LIST_REMOVE(&delivery->taken, &delivery->taken.items[j - 1]);
            }

        if (!policy->fault && !receiver_list_find(&policy->spec.receivers, delivery->receiver)) {
            delivery_done(delivery);
            LIST_REMOVE(&cluster->deliveries, delivery);
        }
    }
}

static const Notice *outbox_find_due(const Outbox *outbox, const Cluster *cluster, const char *receiver) {
    LIST_FOREACH(notice, outbox->pending)
        if (string_list_contains(&notice->receivers, receiver) &&
            !deliveries_have(&cluster->deliveries, receiver, notice))
            return notice;
    return NULL;
}

DueNotice deliveries_find_due(const Cluster *cluster, const char *receiver) {
    DueNotice due = {};

    for (Kind kind = 0; kind < _KIND_MAX; kind++)
        LIST_FOREACH(resource, cluster->resources[kind]) {
            const Notice *notice = outbox_find_due(&resource->status.outbox, cluster, receiver);

            if (notice && (!due.notice || notice->time < due.notice->time))
                due = (DueNotice){ resource, notice };
        }
    return due;
}
