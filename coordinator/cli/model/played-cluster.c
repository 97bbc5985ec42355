#include "coordinator/cli/model/played-cluster.h"

/* Gives the list an array of its own, with the same items. */
#define LIST_DETACH(list) ((list)->items = list_duplicate((list)->items, (list)->n, sizeof(*(list)->items)))

static CachedAssignment assignment_for(const Cluster *original, const Node *node, usec_t monotonic) {
    const CachedAssignment *known = SORTED_FIND(original->assignments, node->metadata.name);
    char *uid = node->metadata.uid;
    CachedAssignment copy = { .heard = monotonic };
    const Assignment assumed = {
        .name = node->metadata.name,
        .uid = uid,
        .spec.node_uid = uid,
        .status = { .node_uid = uid,
                    .boot_id = node->boot_id,
                    .agent_version = (char *) ASSUMED_AGENT,
                    .protocol = AGENT_PROTOCOL,
                    .finished = true },
    };

    if (known && !streq(known->assignment.spec.node_uid, uid))
        known = NULL;
    if (known)
        copy = (CachedAssignment){ .heard = known->heard, .fault = known->fault };
    codec_copy(&assignment_codec, &copy.assignment, known ? &known->assignment : &assumed);
    return copy;
}

/* Nobody knows what the checks will say, so they are taken to spare no node its drain or its interrupt. */
static void revision_detach_checks(Revision *revision) {
    LIST_DETACH(&revision->packages);
    LIST_FOREACH(package, revision->packages)
        if (package->verify) {
            package->verify = memcpy(NEW(Verify), package->verify, sizeof(Verify));
            package->verify->before_work = false;
        }
}

Cluster played_cluster_new(const Cluster *original, usec_t monotonic) {
    Cluster cluster = *original;

    /* Nobody knows what the gates will say, so they are taken to be open. */
    cluster.maintenance.spec.gates = (ExternalGateList){};

    for (Kind kind = 0; kind < _KIND_MAX; kind++) {
        LIST_DETACH(&cluster.resources[kind]);
        LIST_FOREACH(resource, cluster.resources[kind]) {
            const Resource borrowed = *resource;

            resource->status = (ResourceStatus){};
            resource->metadata.finalizers = (StringList){};
            codec_copy(&resource_status_codec, &resource->status, &borrowed.status);
            codec_copy(&codec_string_list, &resource->metadata.finalizers, &borrowed.metadata.finalizers);
            revision_detach_checks(&resource->revision);
        }
    }

    cluster.assignments = (__typeof__(cluster.assignments)){};
    cluster.ledger = (PermitLedger){};
    cluster.revisions = (__typeof__(cluster.revisions)){};
    LIST_DETACH(&cluster.nodes);
    LIST_FOREACH(node, cluster.nodes) {
        LIST_DETACH(&node->metadata.annotations);
        *LIST_ADD(&cluster.assignments) = assignment_for(original, node, monotonic);
    }
    return cluster;
}

void played_cluster_done(Cluster *cluster) {
    for (Kind kind = 0; kind < _KIND_MAX; kind++) {
        LIST_FOREACH(resource, cluster->resources[kind]) {
            resource_status_done(&resource->status);
            string_list_done(&resource->metadata.finalizers);
            LIST_FOREACH(package, resource->revision.packages)
                free(package->verify);
            free(resource->revision.packages.items);
        }
        free(cluster->resources[kind].items);
    }
    LIST_FOREACH(node, cluster->nodes)
        free(node->metadata.annotations.items);
    LIST_FOREACH(cached, cluster->assignments)
        assignment_done(&cached->assignment);
    free(cluster->nodes.items);
    free(cluster->assignments.items);
    free(cluster->revisions.items);
}

static Resource *played_resource(Cluster *cluster, const Rollout *rollout) {
    return must(SORTED_FIND(cluster->resources[rollout->resource->kind], rollout->name));
}

void played_cluster_allow(Cluster *cluster, const Rollout *rollout) {
    Resource *resource = played_resource(cluster, rollout);

    string_list_add_unique(&resource->metadata.finalizers, kind_finalizer(resource->kind));
    if (resource->revision_name)
        SORTED_INSERT(&cluster->revisions, resource->revision_name)->name = resource->revision_name;
}

void played_cluster_store(Cluster *cluster, const Rollout *rollout) {
    ResourceStatus *status = &played_resource(cluster, rollout)->status;

    resource_status_done(status);
    codec_copy(&rollout_state_codec, &status->rollout, &rollout->batches.state);
    admission_list_done(&status->rollout.admissions);
    LIST_FOREACH(compartment, rollout->batches.compartments)
        codec_copy(&compartment_status_codec, LIST_ADD(&status->compartments), &compartment->status);
}

void played_cluster_approve(Cluster *cluster, const Rollout *rollout, const char *compartment) {
    RolloutState *state = &played_resource(cluster, rollout)->status.rollout;

    string_map_set(&state->approvals, compartment, state->revision);
}

static Assignment *played_assignment(Cluster *cluster, NodeInfo *node) {
    CachedAssignment *cached = must(SORTED_FIND(cluster->assignments, node->name));

    node->changed = true;
    return &cached->assignment;
}

void played_node_set_use(Cluster *cluster, NodeInfo *node, NodeUse use) {
    Assignment *assignment = played_assignment(cluster, node);

    use_query_list_done(&assignment->spec.use_queries);
    node_use_list_done(&assignment->status.uses);
    LIST_ADD(&assignment->spec.use_queries)->resource = xstrdup(use.resource);
    *LIST_ADD(&assignment->status.uses) = use;
}

void played_node_rest(Cluster *cluster, NodeInfo *node) {
    Assignment *assignment = played_assignment(cluster, node);
    Node *object = must(SORTED_FIND(cluster->nodes, node->name));
    Report *report = &assignment->status;

    report->finished = true;
    report->drained = false;
    report->serial = MAX(report->serial, assignment->spec.serial);
    string_set(&report->boot_id, object->boot_id);
    object->ready = true;
}

/* The agent has accepted a grant of the resource, and so has dropped its earlier failures. */
static ResourceReport *played_report(Cluster *cluster, const Rollout *rollout, NodeInfo *node) {
    Report *report = &played_assignment(cluster, node)->status;
    ResourceReport *part = report_find(report, rollout->name) ?: LIST_ADD(&report->resources);

    string_set(&part->name, rollout->name);
    string_set(&part->uid, rollout->resource->metadata.uid);
    LIST_FOREACH(failure, part->failures)
        failure_done(failure);
    part->failures.n = 0;
    part->lingers = part->resting = false;
    return part;
}

static Place *played_place(Cluster *cluster, const Rollout *rollout, const Target *target) {
    AssignmentSpec *spec = &played_assignment(cluster, target->node)->spec;

    played_node_drop_place(cluster, rollout, target->node);

    Place *place = LIST_ADD(&spec->places);
    place->resource = xstrdup(rollout->name);
    place->compartment = xstrdup(target->budget_owner->status.name);
    place->batch = target->budget_owner->status.batch.id;
    return place;
}

void played_node_hold_place(Cluster *cluster, const Rollout *rollout, const Target *target) {
    played_node_rest(cluster, target->node);
    played_place(cluster, rollout, target)->no_drain = !target->seen.drains;
    played_report(cluster, rollout, target->node)->holds_place = true;
}

static void played_node_lift_hold(Cluster *cluster, const Rollout *rollout, const NodeInfo *node) {
    Node *object = must(SORTED_FIND(cluster->nodes, node->name));
    StringMap *annotations = &object->metadata.annotations;

    for (size_t i = annotations->n; i > 0; i--)
        if (streq(cordon_hold_resource(annotations->items[i - 1].key), rollout->name)) {
            LIST_REMOVE(annotations, &annotations->items[i - 1]);
            object->unschedulable = false;
        }
}

void played_node_give_back(Cluster *cluster, const Rollout *rollout, NodeInfo *node) {
    played_node_rest(cluster, node);
    played_node_lift_hold(cluster, rollout, node);
    played_node_drop_place(cluster, rollout, node);
    played_report(cluster, rollout, node)->holds_place = false;
}

void played_node_take_room(Cluster *cluster, const Rollout *rollout, const Target *target, bool takes) {
    Place *place = assignment_find_place(&played_assignment(cluster, target->node)->spec, rollout->name);

    if (place)
        place->no_drain = !takes;
    if (target->seen.has_hold && !takes)
        ((Node *) must(SORTED_FIND(cluster->nodes, target->node->name)))->unschedulable = false;
}

void played_node_note_visit(Cluster *cluster, const Rollout *rollout, NodeInfo *node, Span visit) {
    ResourceReport *report = played_report(cluster, rollout, node);

    string_set(&report->revision, rollout->resource->revision_name);
    report->work_start = visit.start;
    report->work_end = visit.end;
}

void played_node_finish(Cluster *cluster, const Rollout *rollout, const Target *target,
                        const EntryList *entries) {
    Assignment *assignment = played_assignment(cluster, target->node);
    ResourceReport *report = played_report(cluster, rollout, target->node);

    played_node_rest(cluster, target->node);
    played_node_lift_hold(cluster, rollout, target->node);
    played_place(cluster, rollout, target)->settled = true;
    LIST_FOREACH(request, assignment->spec.requests)
        assignment->status.last_request = MAX(assignment->status.last_request, request->number);

    report->holds_place = report->returned = false;
    if (entries)
        codec_copy(&entry_list_codec, &report->entries, entries);
}

void played_node_drop_place(Cluster *cluster, const Rollout *rollout, NodeInfo *node) {
    assignment_drop_place(&played_assignment(cluster, node)->spec, rollout->name);
}
