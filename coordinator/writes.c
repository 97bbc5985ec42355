#include "coordinator/writes.h"

Write *write_list_add(WriteList *list, WriteType type, const char *name, const char *version) {
    Write *write = LIST_ADD(&list->writes);

    *write = (Write){ .type = type, .name = name, .version = version };
    return write;
}

KubeEvent *write_add_event(Write *write, const Resource *resource, const char *reason, const char *action,
                           bool warning, const char *format, ...) {
    KubeEvent *event = LIST_ADD(&write->events);
    va_list arguments;

    va_start(arguments, format);
    *event = (KubeEvent){ resource, reason, action, warning, .note = xvasprintf(format, arguments) };
    va_end(arguments);
    return event;
}

static void node_patch_done(NodePatch *patch) {
    string_map_done(&patch->annotations);
    string_map_done(&patch->labels);
    condition_list_done(&patch->conditions);
    taint_list_done(&patch->taints);
}

void write_done(Write *write) {
    if (write->status)
        resource_status_done(write->status);
    free(write->status);
    if (write->maintenance_status)
        maintenance_status_done(write->maintenance_status);
    free(write->maintenance_status);
    if (write->spec)
        assignment_spec_done(write->spec);
    free(write->spec);
    if (write->values)
        grant_values_done(write->values);
    free(write->values);
    permit_list_done(&write->permits);
    node_patch_done(&write->patch);
    LIST_FOREACH(event, write->events)
        free(event->note);
    free(write->events.items);
}

void write_list_done(WriteList *list) {
    LIST_FOREACH(write, list->writes)
        write_done(write);
    free(list->writes.items);
    string_list_done(&list->nodes);
    *list = (WriteList){};
}
