/* Helpers that fill in a Decision. */
#include "agent/core/decider.h"

#define WAIT_MESSAGE_MAX 1024

void decision_done(Decision *decision) {
    free(decision->action.package);
    interrupt_done(&decision->action.interrupt);
    string_list_done(&decision->needs.images);
    string_list_done(&decision->needs.values);
    string_list_done(&decision->needs.stopped_units);
    string_list_done(&decision->needs.paused_units);
    string_list_done(&decision->needs.holds);
    string_list_done(&decision->needs.survey.claims);
    string_list_done(&decision->needs.survey.controllers);
    prefetch_done(&decision->needs.prefetch);
    node_use_list_done(&decision->uses);
    free(decision->needs.drain_resource);
    free(decision->needs.uncordon);
    wait_done(&decision->wait);

    LIST_FOREACH(event, decision->events) {
        free(event->resource);
        free(event->package);
        string_list_done(&event->others);
        free(event->message);
        free(event->boot_before);
    }
    free(decision->events.items);
    *decision = (Decision){};
}

void decider_wait_for(Decider *decider, const Wait *wait) {
    Wait *all = &decider->decision->wait;
    const char *message = strempty(wait->message);

    if (!wait->reason)
        return;

    if (!all->reason) {
        string_set(&all->reason, wait->reason);
        string_set(&all->message, message);
        return;
    }

    /* The first sign of trouble is shown ahead of routine waits. */
    if (wait_is_routine(all) && !wait_is_routine(wait)) {
        string_set(&all->reason, wait->reason);
        string_take(&all->message, xasprintf("%s; %s", message, all->message));
        return;
    }

    if (!strstr(all->message, message) && strlen(all->message) < WAIT_MESSAGE_MAX)
        string_append(&all->message, "; %s", message);
}

void decider_wait(Decider *decider, Reason reason, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    _cleanup_(wait_done) Wait wait = { xstrdup(reason_name(reason)), xvasprintf(format, arguments) };
    va_end(arguments);

    decider_wait_for(decider, &wait);
}

void decider_wake_at(Decider *decider, usec_t time) {
    decider->decision->wake_at = MIN(decider->decision->wake_at, time);
}

Event *decider_event(Decider *decider, EventType type, const Progress *progress, const char *package,
                     Stage stage, const char *format, ...) {
    Event *event = LIST_ADD(&decider->decision->events);
    va_list arguments;

    va_start(arguments, format);
    *event = (Event){
        .type = type,
        .resource = progress ? xstrdup(progress->name) : NULL,
        .package = xstrdup(package),
        .stage = stage,
        .message = xvasprintf(format, arguments),
    };
    va_end(arguments);

    if (progress && !package)
        event->others = progress_pending_packages(progress);
    return event;
}

bool decider_has_lasted(Decider *decider, usec_t since, usec_t duration) {
    usec_t wall = decider->facts->wall, end = usec_add(since, duration);

    if (wall >= end || wall < since)
        return true;
    decider_wake_at(decider, usec_add(decider->facts->now, end - wall));
    return false;
}
