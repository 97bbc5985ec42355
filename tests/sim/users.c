/* What users do to resources, policies and nodes, at any moment. */
#include "common/api/entry-edit.h"
#include "tests/sim/strikes.h"

/* NULL unless the resource is there and is not being deleted. */
static const Object *resource_to_edit(unsigned resource) {
    const Object *object = resource_in_force(resource);

    return object && !object->resource.metadata.deleted ? object : NULL;
}

bool intent_apply(unsigned resource) {
    const Object *object = resource_to_edit(resource);

    if (object)
        resource_apply(resource, object->resource.kind);
    return object;
}

static PackageIntent *package_draw(unsigned resource) {
    PackageIntent *package = &world.intents[resource].packages[draw(PACKAGES_MAX)];

    return package->present ? package : world.intents[resource].packages;
}

static bool edit_config(Machine *machine, unsigned resource) {
    PackageIntent *package = package_draw(resource);

    if (one_in(2))
        package->values[0] = 1 + (package->values[0] + draw(2)) % 3;
    else
        package->values[1] = (package->values[1] + 1 + draw(2)) % 3;
    return intent_apply(resource);
}

static bool edit_version(Machine *machine, unsigned resource) {
    PackageIntent *package = package_draw(resource);

    package->version = package->version > 1 && one_in(3) ? package->version - 1 : package->version + 1;
    return intent_apply(resource);
}

static bool edit_env(Machine *machine, unsigned resource) {
    package_draw(resource)->env++;
    return intent_apply(resource);
}

static bool add_or_drop_interrupt(Machine *machine, unsigned resource) {
    PackageIntent *package = package_draw(resource);

    if (package->interrupt != INTERRUPT_NONE)
        package->interrupt = INTERRUPT_NONE;
    else
        package->interrupt = one_in(2) ? INTERRUPT_REBOOT : INTERRUPT_SERVICE;
    return intent_apply(resource);
}

/* Admission keeps a package that can be uninstalled in the spec until it has been. */
static bool add_or_drop_package(Machine *machine, unsigned resource) {
    PackageIntent *package = &world.intents[resource].packages[1 + draw(PACKAGES_MAX - 1)];

    if (package->present && package->removable)
        return false;

    package->present = !package->present;
    return intent_apply(resource);
}

static bool uninstall_or_call_off(Machine *machine, unsigned resource) {
    const ResourceIntent *intent = &world.intents[resource];
    PackageIntent *package = package_draw(resource);

    if (package == intent->packages && (intent->packages[1].depends || intent->packages[2].depends))
        return false;

    package->removable = true;
    package->unwanted = !package->unwanted;
    return intent_apply(resource);
}

static bool set_or_drop_requirement(Machine *machine, unsigned resource) {
    world.intents[resource].runtime_required = !world.intents[resource].runtime_required;
    return intent_apply(resource);
}

static bool edit_budget(Machine *machine, unsigned resource) {
    if (!world.intents[resource].uses_policy) {
        world.intents[resource].budget = budget_draw(one_in(4));
        return intent_apply(resource);
    }

    ARRAY_FOREACH(budget, world.policy.budgets)
        *budget = budget_draw(one_in(4));
    policy_apply();
    return true;
}

static void policy_restore(void *userdata) {
    policy_apply();
}

static bool delete_policy(Machine *machine, unsigned resource) {
    const Object *policy = store_get(COLLECTION_POLICIES, POLICY);

    if (!policy || !world.intents[resource].uses_policy)
        return false;

    store_delete(policy, "user");
    after(draw_time(200, 60000), policy_restore, NULL);
    return true;
}

/* A label or an annotation that is "true" for a while. */
typedef struct Flag {
    Collection collection;
    const char *name;
    const char *key;
} Flag;

static void flag_set(const Flag *flag, const char *value) {
    const Object *object = store_get(flag->collection, flag->name);

    if (!object)
        return;

    Object *draft = store_edit(object);
    _cleanup_free_ char *key =
        key_new(flag->collection == COLLECTION_SKYHOOKS ? KIND_SKYHOOK : KIND_NODEWRIGHT, flag->key, NULL);

    trace("user", "%s %s on %s", value ? "sets" : "clears", flag->key, flag->name);
    string_map_set(flag->collection == COLLECTION_NODES ? &draft->node.metadata.labels
                                                        : &draft->resource.metadata.annotations,
                   key, value);
    store_commit(draft, "user");
}

static void flag_clear(void *userdata) {
    flag_set(userdata, NULL);
}

static bool flag_raise(const Object *object, const char *key) {
    if (!object)
        return false;

    Flag *flag = keep(sizeof(Flag), NULL);
    *flag = (Flag){ object->collection, object->name, key };
    flag_set(flag, "true");
    after(draw_time(100, 200000), flag_clear, flag);
    return true;
}

static bool pause_resource(Machine *machine, unsigned resource) {
    return flag_raise(resource_in_force(resource), "pause");
}

static bool disable_resource(Machine *machine, unsigned resource) {
    return flag_raise(resource_in_force(resource), "disable");
}

static bool ignore_node(Machine *machine, unsigned resource) {
    return flag_raise(machine_node(machine), "ignore");
}

bool user_reset_batches(unsigned resource) {
    const Object *object = resource_in_force(resource);

    if (!object || object->resource.status.compartments.n == 0)
        return false;

    Object *draft = store_edit(object);
    LIST_FOREACH(compartment_status, draft->resource.status.compartments)
        batch_state_done(&compartment_status->state);
    world.retries[resource]++;
    store_commit(draft, "user");
    return true;
}

static bool reset_batches(Machine *machine, unsigned resource) {
    return user_reset_batches(resource);
}

static bool wipe_status(Machine *machine, unsigned resource) {
    const Object *object = resource_in_force(resource);

    if (!object)
        return false;

    Object *draft = store_edit(object);
    resource_status_done(&draft->resource.status);
    store_commit(draft, "user");
    return true;
}

static bool reset_by_annotation(Machine *machine, unsigned resource) {
    const Object *node = machine_node(machine), *object = resource_in_force(resource);

    if (!node || !object)
        return false;

    _cleanup_free_ char *key = key_new(object->resource.kind, "nodeState", object->name);
    if (!string_map_get(&node->node.metadata.annotations, key))
        return false;

    Object *draft = store_edit(node);
    string_map_set(&draft->node.metadata.annotations, key, NULL);
    machine->ledgers[resource].resets++;
    store_commit(draft, "user");
    return true;
}

static bool reset_request(Machine *machine, unsigned resource, const char *package) {
    const Object *object = store_get(COLLECTION_ASSIGNMENTS, machine->name);

    if (!object)
        return false;

    Object *draft = store_edit(object);
    int64_t last = draft->assignment.status.last_request;

    LIST_FOREACH(request, draft->assignment.spec.requests)
        last = MAX(last, request->number);
    *LIST_ADD(&draft->assignment.spec.requests) =
        (Request){ last + 1, REQUEST_RESET, xstrdup(resource_names[resource]), .package = xstrdup(package) };
    machine->ledgers[resource].resets++;
    store_commit(draft, "user");
    return true;
}

static bool reset_by_request(Machine *machine, unsigned resource) {
    return reset_request(machine, resource, NULL);
}

static bool reset_package(Machine *machine, unsigned resource) {
    return reset_request(machine, resource,
                         package_names[package_draw(resource) - world.intents[resource].packages]);
}

/* The entry of a package whose reboot is under way, as the plugin would read it. */
static const Entry *entry_in_reboot(const Machine *machine, const Assignment *assignment, unsigned resource) {
    const ResourceReport *report = report_find(&assignment->status, resource_names[resource]);

    if (!report || machine->power == POWER_ON || !wait_is(&assignment->status.wait, REASON_REBOOTING) ||
        assignment->spec.requests.n > 0 || world.limits.reapply_on_reboot)
        return NULL;

    /* Not promised: a host with a new disk takes the user's word for what it has. */
    if (faults_include("reimaged") || faults_include("forgets"))
        return NULL;

    LIST_FOREACH(entry, report->entries)
        if (entry->stage == STAGE_INTERRUPT && entry_awaits_interrupt(entry))
            return entry;
    return NULL;
}

static bool rerun_on_rebooting_node(unsigned resource) {
    FOR_MACHINES(machine) {
        const Object *object = store_get(COLLECTION_ASSIGNMENTS, machine->name);
        const Entry *entry = object ? entry_in_reboot(machine, &object->assignment, resource) : NULL;

        if (!entry)
            continue;

        Object *draft = store_edit(object);
        Request *request = LIST_ADD(&draft->assignment.spec.requests);

        *request = (Request){ draft->assignment.status.last_request + 1, REQUEST_SET_STATE,
                              xstrdup(resource_names[resource]) };
        request_add_edit(
            request, entry, NULL,
            &(PackageState){ .name = entry->name, .version = entry->version, .stage = STAGE_CONFIG });
        machine->ledgers[resource].reruns++;
        store_commit(draft, "user");
        return true;
    }
    return false;
}

/* An act that waits for its moment, which it would seldom meet at random. */
typedef struct Poll {
    bool (*try)(unsigned resource);
    unsigned resource;
    unsigned tries_left;
} Poll;

static void poll_on_alarm(void *userdata) {
    Poll *poll = userdata;

    if (!poll->try(poll->resource) && poll->tries_left-- > 0)
        after(draw_time(100, 400), poll_on_alarm, poll);
}

static bool poll_start(bool (*try)(unsigned resource), unsigned resource) {
    Poll *poll = keep(sizeof(Poll), NULL);

    *poll = (Poll){ try, resource, 1000 };
    poll_on_alarm(poll);
    return true;
}

static bool rerun_in_reboot(Machine *machine, unsigned resource) {
    return poll_start(rerun_on_rebooting_node, resource);
}

/* Its agent has finished, and its Node has not been Ready since the reboot. */
static bool machine_awaits_kubelet(const Machine *machine, unsigned resource) {
    const Object *object = store_get(COLLECTION_ASSIGNMENTS, machine->name);

    if (!object || machine->budget_uses[resource].rebooted_from == 0)
        return false;
    return assignment_grant_has_ended(&object->assignment);
}

static bool edit_if_kubelet_is_awaited(unsigned resource) {
    FOR_MACHINES(machine)
    if (machine_awaits_kubelet(machine, resource))
        return edit_version(machine, resource);
    return false;
}

static bool break_kubelet_if_rebooting(unsigned resource) {
    FOR_MACHINES(machine) {
        if (machine->power == POWER_ON || machine->budget_uses[resource].rebooted_from == 0)
            continue;

        trace(machine->name, "will boot with a broken kubelet");
        machine->kubelet_down_until = now() + draw_time(60000, 300000);
        return poll_start(edit_if_kubelet_is_awaited, resource);
    }
    return false;
}

static bool edit_after_broken_kubelet(Machine *machine, unsigned resource) {
    return poll_start(break_kubelet_if_rebooting, resource);
}

/* The newest node goes last, so only an edit gives the others work while it has its place. */
static bool edit_if_newest_node_works(unsigned resource) {
    Machine *newest = &world.machines[world.n_machines - 1];
    const Progress *progress = record_find(&newest->record, resource_names[resource]);

    return progress && progress->holds_place && edit_version(newest, resource);
}

static bool edit_during_newest_node(Machine *machine, unsigned resource) {
    return poll_start(edit_if_newest_node_works, resource);
}

static void resource_create_again(void *userdata) {
    unsigned resource = (unsigned) ((ResourceIntent *) userdata - world.intents);

    if (!resource_in_force(resource))
        resource_apply(resource, KIND_NODEWRIGHT);
}

/* The Skyhook goes first, or it would come back into force. */
static bool resource_delete(unsigned resource, bool by_force) {
    const Object *object =
        store_get(COLLECTION_SKYHOOKS, resource_names[resource]) ?: resource_in_force(resource);

    if (!object || (object->resource.metadata.deleted && !by_force))
        return false;

    if (by_force || object->resource.metadata.finalizers.n == 0)
        store_delete(object, "user");
    else {
        Object *draft = store_edit(object);

        draft->resource.metadata.deleted = EPOCH + now();
        draft->resource.metadata.generation++;
        world.retries[resource]++; /* A deletion retries the failed nodes. */
        store_commit(draft, "user");
    }
    if (!one_in(4))
        after(draw_time(50, 120000), resource_create_again, &world.intents[resource]);
    return true;
}

static bool delete_resource(Machine *machine, unsigned resource) {
    return resource_delete(resource, false);
}

static bool strip_finalizer(Machine *machine, unsigned resource) {
    return resource_delete(resource, true);
}

static bool replace_skyhook(Machine *machine, unsigned resource) {
    const Object *object = resource_to_edit(resource);

    if (!object || object->resource.kind != KIND_SKYHOOK)
        return false;

    resource_apply(resource, KIND_NODEWRIGHT);
    return true;
}

static bool delete_assignment(Machine *machine, unsigned resource) {
    const Object *object = store_get(COLLECTION_ASSIGNMENTS, machine->name);

    if (object)
        store_delete(object, "user");
    return object;
}

static bool label_toggle(Machine *machine, const char *key, bool *value) {
    const Object *node = machine_node(machine);

    if (!node)
        return false;

    Object *draft = store_edit(node);
    *value = !*value;
    string_map_set(&draft->node.metadata.labels, key, *value ? "yes" : NULL);
    store_commit(draft, "user");
    return true;
}

static bool select_or_deselect(Machine *machine, unsigned resource) {
    return label_toggle(machine, resource_names[resource], &machine->selected[resource]);
}

static bool change_compartment(Machine *machine, unsigned resource) {
    machine->was_relabelled = true;
    return label_toggle(machine, ZONE, &machine->zoned);
}

static bool record_claims_all_holds(const Record *record, const Node *node) {
    LIST_FOREACH(annotation, node->metadata.annotations)
        if (cordon_hold_resource(annotation->key) &&
            !string_list_contains(&record->cordon.holds, annotation->key))
            return false;
    return true;
}

/* Not promised: a cordon beside a hold that the record does not know, or in place of one that was taken for
 * ours in that way, cannot be told from ours. */
static bool cordon_or_uncordon(Machine *machine, unsigned resource) {
    const Object *node = machine_node(machine);
    const Record *record = &machine->record;

    if (!node)
        return false;

    bool cordons = !node->node.unschedulable;
    Object *draft = store_edit(node);
    draft->node.unschedulable = cordons;
    string_map_set(&draft->node.metadata.annotations, CORDONED_BY, cordons ? "user" : NULL);
    machine->foreign_cordon =
        cordons && record_claims_all_holds(record, &node->node) && !record->cordon.inherited_from;
    machine->cordon_forgotten = false;
    if (!cordons)
        machine->cordon_lost_at = now();
    store_commit(draft, "user");
    return true;
}

/* Both go for a hold that the record has, wherever that is: at random they would seldom find one. */
static Machine *machine_with_claim(Machine *preferred) {
    if (preferred->record.cordon.holds.n > 0)
        return preferred;

    FOR_MACHINES(machine)
    if (machine->record.cordon.holds.n > 0)
        return machine;
    return NULL;
}

static bool lift_our_cordon(Machine *machine, unsigned resource) {
    machine = machine_with_claim(machine);
    return machine && cordon_or_uncordon(machine, resource);
}

static bool remove_holds(Machine *machine, unsigned resource) {
    machine = machine_with_claim(machine);
    const Object *node = machine ? machine_node(machine) : NULL;

    if (!node)
        return false;

    Object *draft = store_edit(node);
    LIST_FOREACH(key, machine->record.cordon.holds)
        string_map_set(&draft->node.metadata.annotations, *key, NULL);
    store_commit(draft, "user");
    return true;
}

static bool register_again(Machine *machine, unsigned resource) {
    const Object *node = machine_node(machine);

    if (!node)
        return false;

    machine->foreign_cordon = false;
    machine->cordon_lost_at = now();
    store_delete(node, "user");
    kubelet_report_after(machine, draw_time(10, 20000));
    return true;
}

void user_retire_machine(Machine *machine) {
    const Object *node = machine_node(machine);

    machine->lost = machine->retired = true;
    machine_cut_power(machine);
    alarm_cancel(&machine->power_alarm);
    if (node)
        store_delete(node, "user");
}

static bool delete_node(Machine *machine, unsigned resource) {
    user_retire_machine(machine);
    return true;
}

static bool add_node(Machine *machine, unsigned resource) {
    return world.n_machines < MACHINES_MAX && machine_add();
}

static bool clone_node(Machine *machine, unsigned resource) {
    if (world.n_machines == MACHINES_MAX)
        return false;

    codec_copy(&record_codec, &machine_add()->record, &machine->record);
    return true;
}

static bool reimage_node(Machine *machine, unsigned resource) {
    machine_cut_power(machine);
    machine_reimage(machine);
    return true;
}

const Strike user_acts[] = {
    { "a configMap is edited", edit_config },
    { "a version is changed", edit_version },
    { "a package breaks a kubelet, and is then edited", edit_after_broken_kubelet },
    { "an edit arrives while the newest node works", edit_during_newest_node },
    { "an env is edited", edit_env },
    { "an interrupt is added or withdrawn", add_or_drop_interrupt },
    { "a package is added or dropped", add_or_drop_package },
    { "an uninstall is asked for or called off", uninstall_or_call_off },
    { "runtimeRequired is set or dropped", set_or_drop_requirement },
    { "a budget is changed", edit_budget },
    { "the policy is deleted", delete_policy },
    { "a resource is paused", pause_resource },
    { "a resource is disabled", disable_resource },
    { "a node is ignored", ignore_node },
    { "the batches are reset", reset_batches },
    { "a status is wiped", wipe_status },
    { "a node is reset by its annotation", reset_by_annotation },
    { "a node is reset by a request", reset_by_request },
    { "one package is reset on a node", reset_package },
    { "config is rerun during a reboot", rerun_in_reboot },
    { "a resource is deleted", delete_resource },
    { "a resource is deleted past its finalizer", strip_finalizer },
    { "a NodeWright replaces a Skyhook", replace_skyhook },
    { "an assignment is deleted", delete_assignment },
    { "a node is selected or deselected", select_or_deselect },
    { "a node changes its compartment", change_compartment },
    { "a node is cordoned or uncordoned by hand", cordon_or_uncordon },
    { "a cordon of ours is lifted", lift_our_cordon },
    { "the holds on a cordon are removed", remove_holds },
    { "a Node is registered again", register_again },
    { "a node is deleted", delete_node },
    { "a node is added", add_node },
    { "a node is cloned", clone_node },
    { "a node is reimaged", reimage_node },
    { "a revision is approved early, under an ordered policy", user_approve },
    { "a canary goes down in its soak, under an ordered policy", canary_sickens },
    {},
};
