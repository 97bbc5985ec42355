#include "common/plan/plan.h"
#include "tests/sim/world.h"

#define IN_ORDER "a compartment starts only when those before it are complete and have soaked"

static OrderHistory *history_of(const Resource *resource) {
    return &world.orders[resource->kind * RESOURCES_MAX + index_of(resource->metadata.name)];
}

OrderIntent order_draw(void) {
    return (OrderIntent){ !one_in(4), one_in(3) ? 0 : SECONDS(20 + draw(100)), one_in(2), one_in(2) };
}

void order_fill(Policy *policy, const OrderIntent *intent) {
    if (intent->after)
        string_list_add(&policy->fallback.after, ZONE);
    if (intent->soak > 0)
        policy->compartments.items->soak = intent->soak;
    policy->fallback.approval = intent->manual ? APPROVAL_MANUAL : APPROVAL_AUTOMATIC;
    policy->stop_scope = intent->stops_all ? STOP_SCOPE_ROLLOUT : STOP_SCOPE_COMPARTMENT;
}

static bool assignment_is_complete(const CachedAssignment *cached, const Resource *resource) {
    if (!cached || !cached->assignment.status.node_uid)
        return false;

    const ResourceReport *report = report_find(&cached->assignment.status, resource->metadata.name);
    if (report && report->holds_place)
        return false;
    return plan_status(report ? &report->entries : &(EntryList){}, &resource->revision, false) ==
           PLAN_COMPLETE;
}

OrderView order_view_from(const Cluster *cluster, const Resource *resource) {
    const Policy *policy = SORTED_FIND(cluster->policies[resource->kind], resource->spec.policy);
    OrderView view = { .time = now(), .all_complete = true };
    unsigned canaries = 0, complete = 0;

    if (!policy || policy->compartments.n == 0)
        return (OrderView){};

    view.policy = (OrderIntent){ policy->fallback.after.n > 0, policy->compartments.items->soak,
                                 policy->fallback.approval == APPROVAL_MANUAL,
                                 policy->stop_scope == STOP_SCOPE_ROLLOUT };
    LIST_FOREACH(node, cluster->nodes) {
        const CachedAssignment *cached = SORTED_FIND(cluster->assignments, node->metadata.name);
        const StringMap *labels = &node->metadata.labels;

        if (!string_map_get(labels, resource->metadata.name) || string_map_get(labels, API_GROUP "/ignore"))
            continue;

        bool done = assignment_is_complete(cached, resource);
        view.tainted |= (unsigned) node_awaits_runtime(node) << index_of(node->metadata.name);
        view.all_complete &= done;
        if (!string_map_get(labels, ZONE))
            continue;

        canaries++;
        complete += done;
        if (done && cached->assignment.spec.places.n == 0)
            view.canary_is_down |= !node->ready || node->quarantined || cached->assignment.status.soak_faults;
    }
    view.canaries_complete = canaries > 0 && complete == canaries;
    return view;
}

static bool canaries_have_passed(const ResourceStatus *status) {
    const CompartmentStatus *zone = SORTED_FIND(status->compartments, ZONE);

    return zone && zone->soak.passed;
}

void order_on_status(const Resource *resource, const ResourceStatus *next, const OrderView *view) {
    OrderHistory *history = history_of(resource);

    if (!streq(TAKE_AND_SET(history->revision, resource->revision_name), resource->revision_name))
        *history = (OrderHistory){ resource->revision_name, .approved = history->approved };
    if (view->canaries_complete && !history->canaries_complete_at)
        history->canaries_complete_at = view->time;
    history->all_were_complete |= view->canaries_complete && view->all_complete;

    const CompartmentStatus *zone = SORTED_FIND(next->compartments, ZONE);
    if (zone && zone->soak.failed)
        reached("a canary fails its soak");

    bool passes = canaries_have_passed(next) && !canaries_have_passed(&resource->status);
    if (!passes || view->policy.soak == 0 || view->all_complete || resource->metadata.deleted)
        return;
    reached("a soak ends");
    if (view->canary_is_down)
        violation("no soak ends while a canary is unhealthy", "that of %s does", resource->metadata.name);
}

static void stop_scope_check(const ResourceStatus *next, const Admission *admission) {
    LIST_FOREACH(other, next->compartments)
        if (other->state.should_stop && other->completed < other->matched)
            violation("under stopScope Rollout a stop admits nobody", "%s is admitted while %s is stopped",
                      admission->node, other->name);
}

static void approval_check(const Resource *resource, const ResourceStatus *next, const Admission *admission,
                           const OrderView *view) {
    const CompartmentStatus *own = must(SORTED_FIND(next->compartments, admission->compartment));

    LIST_FOREACH(revision, history_of(resource)->approved)
        if (streq(*revision, resource->revision_name)) {
            reached("a node is admitted on an approval");
            return;
        }

    bool is_new = view->tainted >> index_of(admission->node) & 1;
    if (!is_new || !own->soak.passed)
        violation("no node is admitted without an approval of its revision", "%s is admitted to %s",
                  admission->node, resource->metadata.name);
}

void order_on_admission(const Resource *resource, const ResourceStatus *next, const Admission *admission,
                        const OrderView *view) {
    const OrderHistory *history = history_of(resource);

    if (view->policy.stops_all)
        stop_scope_check(next, admission);
    if (resource->metadata.deleted || !streq(admission->compartment, COMPARTMENT_DEFAULT))
        return;
    if (view->policy.manual)
        approval_check(resource, next, admission, view);

    /* A restore brings back what had been proved for a revision that the checks have since forgotten. */
    if (!view->policy.after || world.was_restored)
        return;

    /* Not promised: a soak is timed on the leaders' wall clocks. */
    bool timed = !history->all_were_complete && !faults_include("clock");
    if (!history->canaries_complete_at)
        violation(IN_ORDER, "%s is admitted to %s before the canaries", admission->node,
                  resource->metadata.name);
    else if (timed && !resource_is_urgent(resource->metadata.name) &&
             view->time < history->canaries_complete_at + view->policy.soak)
        violation(IN_ORDER, "%s is admitted to %s in the soak", admission->node, resource->metadata.name);
    else
        reached("a node is admitted after the canaries");
}

static bool machine_is_sick(const Machine *machine, const Node *node) {
    if (!node->ready || node->quarantined || !streq(node->boot_id, machine->boot_id))
        return true;
    return machine->health.gpu == GPU_LOST || now() < machine->health.tainted_until;
}

void order_note_sickness(void) {
    if (world.policy.order.soak == 0)
        return;

    FOR_MACHINES(machine) {
        const Object *node = machine_node(machine);

        for (unsigned r = 0; node && r < RESOURCES_MAX; r++) {
            const Progress *progress = record_find(&machine->record, resource_names[r]);

            if (!progress || !progress->holds_place)
                machine->was_sick[r] |= machine_is_sick(machine, &node->node);
        }
    }
}

typedef struct Ambush {
    unsigned resource;
    unsigned tries_left;
} Ambush;

static void ambush_on_alarm(void *userdata) {
    Ambush *ambush = userdata;
    const Object *object = resource_in_force(ambush->resource);
    const CompartmentStatus *zone = object ? SORTED_FIND(object->resource.status.compartments, ZONE) : NULL;

    if (!zone || zone->soak.nodes.n == 0) {
        if (ambush->tries_left-- > 0)
            after(draw_time(1000, 20000), ambush_on_alarm, ambush);
        return;
    }

    Machine *machine = &world.machines[index_of(zone->soak.nodes.items->node)];
    if (one_in(3) && machine->health.gpu == GPU_SOUND && !alarm_is_set(&machine->kubelet)) {
        trace(machine->name, "loses a GPU");
        machine->health.gpu = GPU_LOST;
        kubelet_report_after(machine, 0);
        after(draw_time(1000, 300000), health_repair, machine);
        return;
    }

    machine_cut_power(machine);
    if (!machine->lost)
        alarm_set(&machine->power_alarm, draw_time(30000, 300000), machine_boot, machine);
}

bool canary_sickens(Machine *unused, unsigned resource) {
    Ambush *ambush = keep(sizeof(Ambush), NULL);

    *ambush = (Ambush){ resource, 40 };
    ambush_on_alarm(ambush);
    return world.policy.order.soak > 0;
}

bool user_approve(Machine *unused, unsigned resource) {
    const Object *object = resource_in_force(resource);

    if (!object || !world.policy.order.manual)
        return false;

    Object *draft = store_edit(object);
    string_map_set(&draft->resource.status.rollout.approvals, COMPARTMENT_DEFAULT,
                   object->resource.revision_name);
    *LIST_ADD(&history_of(&object->resource)->approved) = object->resource.revision_name;
    store_commit(draft, "user");
    return true;
}

static bool resource_waits_for(const Resource *resource, const char *text) {
    const Condition *waiting = condition_find(&resource->status.conditions, "Waiting");

    return waiting && strstr(waiting->message, text);
}

bool user_answer_order(void) {
    FOR_RESOURCES(r) {
        const Object *object = resource_in_force(r);

        if (object && resource_waits_for(&object->resource, "needs an approval") &&
            !string_map_get(&object->resource.status.rollout.approvals, COMPARTMENT_DEFAULT))
            return user_approve(NULL, r);
        if (object && resource_waits_for(&object->resource, "which has no node") &&
            world.policy.order.after) {
            reached("a rollout comes to rest behind a compartment with no node");
            world.policy.order.after = false;
            policy_apply();
            return true;
        }
    }
    return false;
}

static bool machine_is_left_down(const Machine *machine) {
    LIST_FOREACH(progress, machine->record.resources)
        if (progress->holds_place &&
            (machine->lost || progress->health.failure || progress_first_failure(progress)))
            return true;
    return false;
}

bool machine_is_behind_order(const Machine *machine, const Resource *resource) {
    const ConditionList *conditions = &resource->status.conditions;
    const CompartmentStatus *zone = SORTED_FIND(resource->status.compartments, ZONE);
    const OrderIntent *intent = &world.policy.order;

    if (!zone)
        return false;
    if (intent->stops_all &&
        (condition_find(conditions, "RolloutStopped") || condition_find(conditions, "BudgetExhausted")))
        return true;

    /* A canary that another resource has left down holds the soak. */
    FOR_MACHINES(canary) {
        _cleanup_free_ char *text = xasprintf("the soak, in which %s is unhealthy", canary->name);

        if (resource_waits_for(resource, text) && machine_is_left_down(canary))
            return true;
    }

    /* The nodes of that compartment have their own check. */
    bool unfinished = zone->completed < zone->matched || zone->outages.n > 0 || zone->soak.failed;
    return intent->after && !machine->zoned && unfinished &&
           resource_waits_for(resource, "waiting for compartment " ZONE);
}
