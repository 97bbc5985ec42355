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

typedef struct Prospect {
    Calendar calendar;
    bool never_opens;
} Prospect;

typedef LIST(Prospect) ProspectList;

/* Nodes share few calendars, so each is worked out once and kept in `known`. */
static bool calendar_never_opens(const Reconcile *reconcile, Calendar calendar, ProspectList *known) {
    LIST_FOREACH(prospect, *known)
        if (prospect->calendar.windows == calendar.windows && prospect->calendar.freezes == calendar.freezes)
            return prospect->never_opens;

    usec_t now = reconcile->now.wall;
    Span opening = calendar_next_opening(&reconcile->cluster->maintenance.spec, calendar, now);
    bool never_opens = opening.start > now + CALENDAR_HORIZON;

    *LIST_ADD(known) = (Prospect){ calendar, never_opens };
    return never_opens;
}

static Names nodes_never_open(const Reconcile *reconcile) {
    ProspectList known = {};
    Names names = {};

    /* Any window opens within a year, so only a freeze can keep a calendar closed. */
    LIST_FOREACH(node, reconcile->nodes)
        if (node->calendar.freezes && calendar_never_opens(reconcile, node->calendar, &known))
            names_add(&names, node->name);
    free(known.items);
    return names;
}

static void status_add_ready(MaintenanceStatus *status, const Reconcile *reconcile) {
    const char *fault = reconcile->cluster->maintenance.fault;
    Names closed = nodes_never_open(reconcile);

    if (fault) {
        status_add_condition(status, reconcile, "Ready", false, "InvalidSpec", fault);
    } else if (closed.n > 0) {
        _cleanup_free_ char *names = names_format(&closed);
        _cleanup_free_ char *message = xasprintf("The freezes let no work start within a year on %s.", names);

        status_add_condition(status, reconcile, "Ready", false, "NeverOpens", message);
    } else {
        status_add_condition(status, reconcile, "Ready", true, "Valid", "The policy is in force.");
    }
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

    status_add_ready(&status, reconcile);
    status_add_receivers(&status, reconcile);
    if (codec_equal(&maintenance_status_codec, &status, &policy->status))
        return;

    Write *write = write_list_add(list, WRITE_MAINTENANCE_STATUS, policy->metadata.name,
                                  policy->metadata.resource_version);
    *(write->maintenance_status = NEW(MaintenanceStatus)) = TAKE_STRUCT(status);
}
