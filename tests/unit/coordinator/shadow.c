#include <inttypes.h>

#include "tests/unit/coordinator/shadow.h"

void shadow_done(Shadow *shadow) {
    follower_free(shadow->follower);
    string_map_done(&shadow->due);
    free(shadow->others);
    free(shadow->fault);
    *shadow = (Shadow){};
}

void shadow_note(Shadow *shadow, const char *name) {
    shadow->summed = false;
    if (shadow->follower && name)
        follower_note_node(shadow->follower, name, true);
    else if (shadow->follower)
        follower_note_other(shadow->follower);
}

static bool patches_are_equal(const NodePatch *a, const NodePatch *b) {
    return codec_equal(&codec_string_map, &a->annotations, &b->annotations) &&
           codec_equal(&codec_string_map, &a->labels, &b->labels) &&
           codec_equal(&condition_list_codec, &a->conditions, &b->conditions) &&
           codec_equal(&taint_list_codec, &a->taints, &b->taints) && a->cordon == b->cordon;
}

static bool agenda_has(const Agenda *agenda, const Write *write) {
    LIST_FOREACH(other, agenda->writes)
        if (other->type == write->type && other->resource == write->resource &&
            streq(other->name, write->name))
            return streq(other->version, write->version) && other->notices.n == write->notices.n &&
                   other->node == write->node && other->assignment == write->assignment &&
                   (!write->status || codec_equal(&resource_status_codec, other->status, write->status)) &&
                   (!write->spec || codec_equal(&assignment_spec_codec, other->spec, write->spec)) &&
                   patches_are_equal(&other->patch, &write->patch);
    return false;
}

static char *types_due(const Agenda *agenda, const char *node) {
    unsigned types = 0;

    LIST_FOREACH(write, agenda->writes)
        if (write_type_is_for_node(write->type) && streq(write->name, node))
            types |= 1U << write->type;
    return xasprintf("%x", types);
}

static size_t status_admitted(const ResourceStatus *status) {
    return (size_t) status->node_order_offset + status->node_priority.n;
}

static bool write_moves_batch(const Write *write) {
    if (!write->status)
        return false;

    bool more = status_admitted(write->status) > status_admitted(&write->resource->status);
    LIST_FOREACH(compartment, write->status->compartments) {
        const CompartmentStatus *old = SORTED_FIND(write->resource->status.compartments, compartment->name);

        if (!old || old->batch.open != compartment->batch.open ||
            (more && old->batch.size != compartment->batch.size))
            return true;
    }
    return false;
}

static char *part_check(Shadow *shadow, const Agenda *part, const Agenda *whole) {
    LIST_FOREACH(write, part->writes)
        if (!agenda_has(whole, write))
            return xasprintf("the follower has another write of type %d to %s", write->type, write->name);

    LIST_FOREACH(write, whole->writes)
        if (!write_type_is_for_node(write->type) &&
            (part->has_resources || (write_moves_batch(write) && !shadow->summed)) &&
            !agenda_has(part, write))
            return xasprintf("the follower lacks the write of type %d to %s", write->type, write->name);
    shadow->summed = shadow->summed || part->has_resources;

    LIST_FOREACH(node, part->nodes) {
        _cleanup_free_ char *types = types_due(part, *node);

        string_map_set(&shadow->due, *node, types);
    }
    return NULL;
}

static char *node_check(const Shadow *shadow, const Agenda *whole, const char *node) {
    _cleanup_free_ char *types = types_due(whole, node);

    return streq(types, string_map_get(&shadow->due, node))
               ? NULL
               : xasprintf("the follower has writes of the types %s for %s, not %s",
                           strempty(string_map_get(&shadow->due, node)), node, types);
}

const char *shadow_check(Shadow *shadow, const FleetFacts *facts, Moment now, const Agenda *whole) {
    _cleanup_free_ char *others =
        xasprintf("%s %s %zu %" PRIu64, strempty(facts->predecessor), strempty(facts->write_error),
                  facts->predecessor_pods.n, facts->listening_since);
    usec_t wake = 0;
    char *fault = NULL;

    if (!shadow->follower)
        shadow->follower = follower_new();
    if (!streq(shadow->others, others))
        follower_note_other(shadow->follower);
    string_set(&shadow->others, others);

    /* With little room, so that nodes wait their turn. */
    while (!fault && wake <= now.monotonic) {
        _cleanup_(agenda_done) Agenda part = follower_decide(
            shadow->follower, facts, now, (Room){ 1 + facts->nodes.n / 4, 1 + facts->nodes.n / 4 });

        fault = part_check(shadow, &part, whole);
        wake = part.wake;
    }

    LIST_FOREACH(node, facts->nodes)
        fault = fault ? fault : node_check(shadow, whole, node->metadata.name);
    LIST_FOREACH(contact, facts->contacts)
        fault = fault ? fault : node_check(shadow, whole, contact->assignment.name);
    if (!fault && wake > whole->wake)
        fault = xstrdup("the follower would sleep through a deadline");

    string_take(&shadow->fault, fault);
    return fault;
}
