#include "coordinator/status/maintenance-status.h"
#include "common/plan/calendar.h"
#include "coordinator/status/message.h"
#include "coordinator/status/outbox.h"

static void status_add_condition(MaintenanceStatus *status, const Reconcile *reconcile, const char *type,
                                 bool holds, const char *reason, const char *message) {
    const MaintenancePolicy *policy = &reconcile->cluster->maintenance;
    const Condition *former = condition_find(&policy->status.conditions, type);
    const char *word = holds ? "True" : "False";

    *LIST_ADD(&status->conditions) = (Condition){
        .type = xstrdup(type),
        .status = xstrdup(word),
        .reason = xstrdup(reason),
        .message = xstrdup(message),
        .observed_generation = policy->metadata.generation,
        .last_transition = former && streq(former->status, word) ? former->last_transition
                                                                 : usec_whole_seconds(reconcile->now.wall),
    };
}

static void status_add_receivers(MaintenanceStatus *status, const Reconcile *reconcile) {
    _cleanup_(message_groups_done) MessageGroups groups = {};

    status->failing_receivers = receivers_find_failing(reconcile->cluster);
    LIST_FOREACH(failure, status->failing_receivers)
        message_groups_add(&groups, failure->key, failure->value);

    _cleanup_free_ char *message = message_groups_format(&groups);
    if (message)
        status_add_condition(status, reconcile, "NotificationsFailing", true, "ReceiverFailed", message);
}

void maintenance_status_write(WriteList *list, const Reconcile *reconcile) {
    const MaintenancePolicy *policy = &reconcile->cluster->maintenance;
    _cleanup_(maintenance_status_done) MaintenanceStatus status = { policy->metadata.generation };

    if (!policy->metadata.name)
        return;

    status_add_condition(&status, reconcile, "Ready", !policy->fault, policy->fault ? "InvalidSpec" : "Valid",
                         policy->fault ?: "The policy is in force.");
    status_add_receivers(&status, reconcile);
    if (codec_equal(&maintenance_status_codec, &status, &policy->status))
        return;

    Write *write = write_list_add(list, WRITE_MAINTENANCE_STATUS, policy->metadata.name,
                                  policy->metadata.resource_version);
    *(write->maintenance_status = NEW(MaintenanceStatus)) = TAKE_STRUCT(status);
}
