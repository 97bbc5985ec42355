/* Holds the objects, and runs the coordinator and the agents until the rollout is complete. */
#include "coordinator/kube/objects.h"
#include "tests/replay/cores.h"

static struct {
    FleetSettings settings;
    Cluster cluster;
    Reconciler *reconciler;
    usec_t reconcile_at;
    json_t *resource;
    unsigned version;
    LIST(Machine) machines; /* By name. */
    CoresResult result;
} server;

static Moment moment_now(void) {
    return (Moment){ fleet.now, EPOCH + fleet.now };
}

static void check(int r, const Error *err) {
    if (r < 0) {
        (void) fprintf(stderr, "replay: %s\n", err->message);
        abort();
    }
}

static void object_touch(json_t *object) {
    json_put(object, "metadata.resourceVersion", json_sprintf("%u", ++server.version));
    if (!json_at(object, "metadata.uid"))
        json_put(object, "metadata.uid", json_sprintf("uid-%u", server.version));
    server.reconcile_at = fleet.now;
}

static void resource_store(void) {
    Error err;

    object_touch(server.resource);
    check(cluster_put_resource(&server.cluster, KIND_NODEWRIGHT, server.resource, &err), &err);
    reconciler_note_other(server.reconciler);
}

const Revision *server_revision(void) {
    return &server.cluster.resources[KIND_NODEWRIGHT].items->revision;
}

void server_patch_node(Machine *machine, json_t *patch) {
    Error err;

    json_merge_patch(machine->object, patch);
    json_decref(patch);
    object_touch(machine->object);
    own_node_done(&machine->own);
    check(codec_decode(&own_node_codec, machine->object, &machine->own, &err), &err);
    check(cluster_put_node(&server.cluster, machine->object, &err), &err);
    reconciler_note_node(server.reconciler, machine->node->name, true);

    if (machine->own.unschedulable != machine->node->cordoned)
        fleet_set_cordon(machine->node, machine->own.unschedulable);
    machine->wake_at = fleet.now;
}

static void assignment_store(Machine *machine) {
    Error err;

    object_touch(machine->assignment_object);
    assignment_done(&machine->assignment);
    check(codec_decode(&assignment_codec, machine->assignment_object, &machine->assignment, &err), &err);
    check(cluster_put_assignment(&server.cluster, machine->assignment_object, fleet.now, &err), &err);
    reconciler_note_node(server.reconciler, machine->node->name, true);
    machine->wake_at = fleet.now;
}

void server_store_report(Machine *machine, const Report *report) {
    const Report before = report_without_uses(&machine->assignment.status),
                 after = report_without_uses(report);

    if (codec_equal(&report_codec, report, &machine->assignment.status))
        return;

    server.result.use_writes += codec_equal(&report_codec, &before, &after);
    json_put(machine->assignment_object, "status", codec_encode(&report_codec, report));
    assignment_store(machine);
}

static Machine *machine_named(const char *name) {
    return &server.machines.items[strtoul(name + strlen("node-"), NULL, 10) - 1];
}

typedef struct Call {
    WriteType type;
    char *name;
    json_t *body;
} Call;

/* Labels and conditions of Nodes are only for show, and are left out. */
static void call_apply(const Call *call) {
    Error err;

    if (call->type == WRITE_RESOURCE_STATUS) {
        json_put(server.resource, "status", json_incref(json_at(call->body, "status")));
        resource_store();
    } else if (call->type == WRITE_RESOURCE_CLAIM) {
        json_merge_patch(server.resource, call->body);
        resource_store();
    } else if (call->type == WRITE_REVISION_CREATE) {
        object_touch(call->body);
        check(cluster_put_revision(&server.cluster, call->body, &err), &err);
        reconciler_note_other(server.reconciler);
    } else if (call->type == WRITE_ASSIGNMENT_CREATE || call->type == WRITE_ASSIGNMENT_UPDATE) {
        Machine *machine = machine_named(call->name);

        machine->assignment_object = machine->assignment_object ?: must(json_object());
        json_merge_patch(machine->assignment_object, call->body);
        assignment_store(machine);
    } else {
        assert(call->type == WRITE_NODE_KEYS);
    }
}

static void coordinator_run(void) {
    WriteList list = reconciler_run(server.reconciler, &server.cluster, moment_now(), (Room){ 1024, 1024 });
    LIST(Call) calls = {};

    /* The writes borrow from the cluster, which the first of them changes. */
    LIST_FOREACH(write, list.writes) {
        Call *call = LIST_ADD(&calls);

        *call = (Call){ write->type, xstrdup(write->name) };
        (void) write_to_call(write, "nodewright", &call->body);
    }
    server.reconcile_at = list.wake;
    write_list_done(&list);

    LIST_FOREACH(call, calls) {
        call_apply(call);
        free(call->name);
        json_decref(call->body);
    }
    free(calls.items);
}

static json_t *node_object(const FleetNode *node) {
    json_t *object = must(json_pack(
        "{s{ss ss} s{s{ss} s{ss} s[{ss ss}]}}", "metadata", "name", node->name, "creationTimestamp",
        timestamp_format(USEC_PER_HOUR * (node->age + 1)).text, "status", "allocatable", "nvidia.com/gpu",
        "8", "nodeInfo", "bootID", "old", "conditions", "type", "Ready", "status", "True"));

    if (fleet.rack_size > 0)
        json_put(
            object, "metadata.labels",
            must(json_pack("{so}", "nvidia.com/gpu.clique",
                           json_sprintf("rack-%zu", (size_t) (node - fleet.nodes.items) / fleet.rack_size))));
    return object;
}

static void server_start(const char *prefer_idle_for) {
    Error err;

    server.settings =
        (FleetSettings){ .offer_timeout = USEC_PER_MINUTE, .ready_timeout = 15 * USEC_PER_MINUTE };
    check(taint_parse(API_GROUP "=runtime-required:NoSchedule", &server.settings.runtime_taint, &err), &err);
    server.cluster.settings = &server.settings;
    server.reconciler = reconciler_new();

    LIST_FOREACH(node, fleet.nodes)
        (void) LIST_ADD(&server.machines);
    LIST_FOREACH(node, fleet.nodes) {
        Machine *machine = machine_named(node->name);

        machine_init(machine, node);
        server_patch_node(machine, node_object(node));
    }

    server.resource = must(json_pack(
        "{s{ss si} s{s{s{ss ss s{ss}}} s{si} s{s{ss}} ss*}}", "metadata", "name", RESOURCE, "generation", 1,
        "spec", "packages", "kernel", "image", "registry.example/kernel", "version", "1.0.0", "interrupt",
        "type", "reboot", "interruptionBudget", "count", fleet.budget, "podNonInterruptLabels", "matchLabels",
        PROTECTED_LABEL, "true", "preferIdleFor", prefer_idle_for));
    resource_store();
}

/* Runs all that is due, and returns when more is. */
static usec_t server_step(void) {
    usec_t next = USEC_INFINITY;

    if (server.reconcile_at <= fleet.now)
        coordinator_run();
    LIST_FOREACH(machine, server.machines)
        machine_run(machine);

    LIST_FOREACH(machine, server.machines)
        next = MIN(next, machine->boots_at ?: machine->node->pods_changed ? fleet.now : machine->wake_at);
    return MAX(MIN(next, server.reconcile_at), fleet.now);
}

CoresResult rollout_through_cores(const char *prefer_idle_for) {
    server_start(prefer_idle_for);

    for (;;) {
        usec_t next = server_step();

        if (streq(json_string_at(server.resource, "status.status"), "complete"))
            break;
        if (next > fleet.now)
            fleet_advance(next);
    }

    LIST_FOREACH(machine, server.machines)
        server.result.reported_gpu_hours +=
            visit_cost_gpu_hours(&machine->assignment.status.resources.items->cost, EPOCH + fleet.now);
    return server.result;
}
