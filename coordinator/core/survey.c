/* Joins the facts: which resources count, which nodes they select, and what each node has of each. */
#include "coordinator/core/pass.h"

static bool grant_has_ended(const Assignment *assignment) {
    return assignment->status.finished && assignment->status.serial >= assignment->spec.serial;
}

static void host_survey(const FleetFacts *facts, const Node *node, Host *host) {
    const Contact *contact = SORTED_FIND(facts->contacts, node->metadata.name);

    host->node = node;
    if (!contact || !streq(contact->assignment.spec.node_uid, node->metadata.uid))
        return;
    host->contact = contact;

    /* An agent that cannot read its record reports no entries, which does not make its host a fresh one. */
    const Report *report = &contact->assignment.status;
    if (!streq(report->node_uid, node->metadata.uid) || streq(report->wait.reason, WAIT_RECORD))
        return;
    host->report = report;
    host->idle = grant_has_ended(&contact->assignment);
}

static void slot_find_admission(const FleetFacts *facts, const Rollout *rollout, Slot *slot) {
    const Resource *origin = resource_origin(facts, rollout->resource);
    const Contact *contact = slot->host->contact;

    slot->listing = SORTED_FIND(origin->status.rollout.admissions, slot_node_name(slot));
    if (!slot->listing)
        return;

    slot->bereft = !contact || !streq(slot->listing->assignment_uid, contact->assignment.uid);
    if (!slot->bereft && contact->assignment.spec.serial <= slot->listing->serial)
        slot->admission = slot->listing;
}

/* Progress and places go by the resource's name, so a successor of that name takes them over. */
static void slot_find_parts(const Rollout *rollout, Slot *slot) {
    const Host *host = slot->host;

    for (Kind kind = 0; kind < _KIND_MAX; kind++)
        if (key_lookup(&host->node->metadata.annotations, kind, "cordon", rollout->name))
            slot->hold = true;
    if (!host->contact)
        return;

    const AssignmentSpec *spec = &host->contact->assignment.spec;
    LIST_FOREACH(place, spec->places)
        if (streq(place->resource, rollout->name))
            slot->place = place;
    if (!grant_has_ended(&host->contact->assignment) && spec->grant &&
        streq(spec->grant->resource, rollout->name))
        slot->grant = spec->grant;
    if (host->report)
        slot->report = report_find(host->report, rollout->name);
}

static bool request_is_pending(const Host *host, const char *resource) {
    LIST_FOREACH(request, host->contact->assignment.spec.requests)
        if (request->number > host->report->last_request && streq(request->resource, resource))
            return true;
    return false;
}

static bool revision_can_uninstall(const Revision *revision) {
    LIST_FOREACH(package, revision->packages)
        if (package->uninstall_enabled)
            return true;
    return false;
}

static PlanStatus slot_plan(const Rollout *rollout, const Slot *slot) {
    const Resource *resource = rollout->resource;

    /* What cannot be read is not taken for done. */
    if (resource->fault >= SPEC_BAD_PACKAGES)
        return rollout->removing && slot->entries->n == 0 ? PLAN_COMPLETE : PLAN_WORK;
    if (slot->edit.type == EDIT_MALFORMED &&
        (!rollout->removing || revision_can_uninstall(&resource->revision)))
        return PLAN_WORK;
    return plan_status(slot->entries, &resource->revision, rollout->removing);
}

static void slot_survey(const FleetFacts *facts, const Rollout *rollout, Slot *slot) {
    const Resource *resource = rollout->resource;
    Host *host = slot->host;

    slot->selected = resource->fault != SPEC_UNREADABLE &&
                     selector_matches(&resource->spec.nodes, &host->node->metadata.labels);
    slot_find_parts(rollout, slot);
    slot_find_admission(facts, rollout, slot);
    if (slot->admission)
        host->reserved = true;

    slot->entries = slot->report ? &slot->report->entries : &slot->estimate;
    if (!slot->selected)
        return;

    slot_inspect_annotation(rollout, slot);
    if (!host->report || slot->edit.type == EDIT_INHERITED || slot->edit.type == EDIT_BY_HAND) {
        LIST_FOREACH(package, slot->edit.state)
            *LIST_ADD(&slot->estimate) = (Entry){
                .name = xstrdup(package->name),
                .version = xstrdup(package->version),
                .stage = package->stage,
                .state = package->state,
            };
        slot->entries = &slot->estimate;
    }

    slot->judged = host->report && slot->edit.type == EDIT_NONE && !request_is_pending(host, rollout->name);
    slot->plan = slot_plan(rollout, slot);
    slot->awaits_boot = facts->settings->reapply_on_reboot && !rollout->removing && host->report &&
                        !streq(host->report->boot_id, host->node->boot_id);
}

static void rollout_survey(Pass *pass, Rollout *rollout) {
    const Resource *resource = rollout->resource;

    rollout->paused = key_is_true(&resource->metadata.annotations, resource->kind, "pause");
    rollout->disabled = key_is_true(&resource->metadata.annotations, resource->kind, "disable");
    rollout->removing = resource->metadata.deleted != 0;
    if (!isempty(resource->spec.policy)) {
        rollout->policy = SORTED_FIND(pass->facts->policies[resource->kind], resource->spec.policy);
        rollout->policy_missing = !rollout->policy || rollout->policy->fault;
    }
    rollout->grantable = rollout_is_grantable(pass, rollout);

    rollout->slots.items = xcalloc(pass->hosts.n + 1, sizeof(Slot));
    rollout->slots.n = pass->hosts.n;
    LIST_FOREACH(host, pass->hosts) {
        Slot *slot = rollout_slot(pass, rollout, host);

        slot->host = host;
        slot_survey(pass->facts, rollout, slot);
        rollout->selected += slot->selected;
    }
    rollout_divide(pass, rollout);
}

static int rollout_compare(const void *a, const void *b) {
    const Rollout *first = a, *second = b;
    int order = CMP(first->resource->spec.priority, second->resource->spec.priority);

    return order ? order : strcmp(first->name, second->name);
}

static bool resource_counts(const FleetFacts *facts, const Resource *resource) {
    if (resource->metadata.deleted && !resource_is_claimed(resource))
        return false;
    return resource->kind == KIND_NODEWRIGHT ||
           !SORTED_FIND(facts->resources[KIND_NODEWRIGHT], resource->metadata.name);
}

void pass_survey(Pass *pass) {
    const FleetFacts *facts = pass->facts;

    LIST_FOREACH(node, facts->nodes)
        host_survey(facts, node, LIST_ADD(&pass->hosts));

    for (Kind kind = 0; kind < _KIND_MAX; kind++)
        LIST_FOREACH(resource, facts->resources[kind])
            if (resource_counts(facts, resource))
                *LIST_ADD(&pass->rollouts) =
                    (Rollout){ .resource = resource, .name = resource->metadata.name };
    LIST_SORT(&pass->rollouts, rollout_compare);

    LIST_FOREACH(rollout, pass->rollouts)
        rollout_survey(pass, rollout);
}

void pass_done(Pass *pass) {
    LIST_FOREACH(rollout, pass->rollouts) {
        LIST_FOREACH(slot, rollout->slots) {
            edit_done(&slot->edit);
            entry_list_done(&slot->estimate);
        }
        free(rollout->slots.items);
        free(rollout->lanes.items);
        resource_status_done(&rollout->next);
    }
    free(pass->rollouts.items);

    LIST_FOREACH(host, pass->hosts) {
        if (host->next)
            assignment_spec_done(host->next);
        free(host->next);
    }
    free(pass->hosts.items);
    agenda_done(&pass->agenda);
}
