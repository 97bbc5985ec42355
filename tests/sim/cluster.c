/* The rest of Kubernetes: kubelets, the node controller, workloads and the garbage collector. */
#include "tests/sim/world.h"

const Object *machine_node(const Machine *machine) {
    return store_get(COLLECTION_NODES, machine->name);
}

bool node_has_hold(const Node *node, const char *resource) {
    LIST_FOREACH(annotation, node->metadata.annotations) {
        const char *holder = startswith(strchrnul(annotation->key, '/'), "/cordon_");

        if (holder && (!resource || streq(holder, resource)))
            return true;
    }
    return false;
}

static Object *node_register(const Machine *machine) {
    Object *draft = store_draft(COLLECTION_NODES, machine->name);

    FOR_RESOURCES(r)
    string_map_set(&draft->node.metadata.labels, resource_names[r], machine->selected[r] ? "yes" : NULL);
    string_map_set(&draft->node.metadata.labels, ZONE, machine->zoned ? "yes" : NULL);
    string_map_set(&draft->node.metadata.labels, CONTROL_PLANE, machine->control_plane ? "" : NULL);
    draft->node.gpus = world.workloads.present ? 8 : 0;
    if (world.workloads.present && machine->zoned)
        string_map_set(&draft->node.metadata.labels, "nvidia.com/gpu.clique", "rack");
    return draft;
}

static void kubelet_report(void *userdata) {
    Machine *machine = userdata;
    const Object *node = machine_node(machine);
    bool ready = machine->power != POWER_OFF && !machine->has_outage;

    if (machine->retired || (!node && machine->power == POWER_OFF))
        return;

    Object *draft = node ? store_edit(node) : node_register(machine);
    draft->node.ready = ready;
    taint_list_done(&draft->node.taints);
    if (node ? node_awaits_runtime(&node->node) : world.nodes_join_tainted)
        codec_copy(&taint_codec, LIST_ADD(&draft->node.taints), &world.settings.runtime_taint);
    if (ready || !node)
        string_set(&draft->node.boot_id, machine->boot_id);
    if (!ready)
        *LIST_ADD(&draft->node.taints) =
            (Taint){ .key = xstrdup("node.kubernetes.io/unreachable"), .effect = xstrdup("NoSchedule") };
    health_show(machine, &draft->node);
    store_commit(draft, "kubelet");
}

void kubelet_report_after(Machine *machine, usec_t delay) {
    alarm_set(&machine->kubelet, delay, kubelet_report, machine);
}

static void pods_leave(void *userdata) {
    Machine *machine = userdata;
    const Object *node = machine_node(machine);

    machine->has_pods = node && !node->node.unschedulable;
}

void pods_evict(Machine *machine) {
    if (alarm_is_set(&machine->pods_alarm) || now() < machine->pods_stay_until)
        return;

    health_on_eviction(machine);
    if (!fault_occurs(FAULT_DRAIN_BLOCKED, machine->name)) {
        alarm_set(&machine->pods_alarm, draw_time(10, 1000), pods_leave, machine);
        return;
    }

    /* Some then go of their own accord. */
    machine->pods_stay_until = now() + draw_time(5000, 100000);
    if (one_in(2))
        alarm_set(&machine->pods_alarm, time_until(machine->pods_stay_until), pods_leave, machine);
}

static bool owner_exists(const Object *object) {
    if (object->collection == COLLECTION_ASSIGNMENTS) {
        const Object *node = store_get(COLLECTION_NODES, object->name);

        return node && streq(node->node.metadata.uid, object->assignment.spec.node_uid);
    }

    for (Collection collection = 0; collection < COLLECTION_POLICIES; collection++)
        LIST_FOREACH(owner, *store_list(collection))
            if (streq((*owner)->resource.metadata.uid, object->revision.owner_uid))
                return true;
    return false;
}

static void garbage_collect(void *userdata) {
    for (Collection collection = COLLECTION_ASSIGNMENTS; collection <= COLLECTION_REVISIONS; collection++)
        for (size_t i = store_list(collection)->n; i > 0; i--)
            if (!owner_exists(store_list(collection)->items[i - 1]))
                store_delete(store_list(collection)->items[i - 1], "collector");
}

void cluster_on_stored(const Object *object) {
    if (object->collection == COLLECTION_PERMITS)
        return;

    bool orphans =
        object->collection < COLLECTION_ASSIGNMENTS ? object->gone : !object->gone && !owner_exists(object);

    if (orphans && !alarm_is_set(&world.collector))
        alarm_set(&world.collector, draw_time(10, 10000), garbage_collect, NULL);

    /* The scheduler is never slow to fill a node. */
    if (object->collection == COLLECTION_NODES && !object->gone && !object->node.unschedulable)
        world.machines[index_of(object->name)].has_pods = true;
}
