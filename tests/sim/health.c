/* What can be wrong with a node after a visit, and the promises about its health, its volumes and its marks.
 *
 * The store's Nodes have only what the coordinator reads, so an annotation stands for `allocatable`. */
#include "agent/cluster/marks.h"
#include "tests/sim/strikes.h"

#define HEALTHY "no unhealthy node is uncordoned"
#define MARKS "the agent removes its own marks, and no others"

#define GPUS "sim/gpus"
#define QUARANTINE "quarantineHealthEvent"
#define SICK_TAINT "sim/sick"
#define FOREIGN_MARK "karpenter.sh/do-not-disrupt"

static bool machine_has_foreign_mark(const Machine *machine) {
    return index_of(machine->name) == 1;
}

void health_show(const Machine *machine, Node *node) {
    const Health *health = &machine->health;
    StringMap *annotations = &node->metadata.annotations;

    if (node->ready)
        string_map_set(annotations, GPUS, health->gpu == GPU_LOST ? "7" : "8");
    if (machine_has_foreign_mark(machine))
        string_map_set(annotations, FOREIGN_MARK, "true");

    node->quarantined = now() < health->quarantined_until;
    string_map_set(annotations, QUARANTINE, node->quarantined ? "fault" : NULL);
    if (now() < health->tainted_until)
        *LIST_ADD(&node->taints) = (Taint){ .key = xstrdup(SICK_TAINT), .effect = xstrdup("NoSchedule") };
}

void health_fill_own_node(const Node *node, OwnNode *own) {
    static Condition ready = { (char *) "Ready", (char *) "True" };
    static StringPair gpus[] = { { (char *) "nvidia.com/gpu", (char *) "7" },
                                 { (char *) "nvidia.com/gpu", (char *) "8" } };
    const char *count = string_map_get(&node->metadata.annotations, GPUS);

    own->taints = node->taints;
    own->boot_id = node->boot_id;
    own->conditions = (ConditionList){ &ready, node->ready };
    own->allocatable = (StringMap){ &gpus[streq(count, "8")], !!count };
}

static void health_publish(void *userdata) {
    Machine *machine = userdata;

    /* A kubelet that is about to report will show this too. */
    if (!alarm_is_set(&machine->kubelet) && machine_node(machine))
        kubelet_report_after(machine, 0);
}

/* Half of them outlast the timeout. */
static usec_t fault_duration(void) {
    return one_in(2) ? draw_time(500, 200000) : HEALTH_TIMEOUT_DEFAULT + draw_time(60000, 600000);
}

static bool fault_begin(Machine *machine, usec_t *until) {
    *until = now() + fault_duration();
    health_publish(machine);
    after(time_until(*until), health_publish, machine);
    return true;
}

bool health_quarantine(Machine *machine, unsigned resource) {
    return fault_begin(machine, &machine->health.quarantined_until);
}

void health_repair(void *userdata) {
    Machine *machine = userdata;

    if (machine->health.gpu != GPU_LOST)
        return;

    trace(machine->name, "has its GPU back");
    machine->health.gpu = GPU_REPAIRED;
    health_publish(machine);
}

void health_on_boot(Machine *machine) {
    Health *health = &machine->health;

    health->attached_until = 0;
    if (machine->boots <= 1)
        return;

    /* Only once, so that a baseline which is older than the cordon is never the lower one. */
    if (health->gpu == GPU_SOUND && fault_occurs(FAULT_GPU_LOST, machine->name)) {
        health->gpu = GPU_LOST;
        if (!one_in(3))
            after(fault_duration(), health_repair, machine);
    }
    if (health->disrupted && fault_occurs(FAULT_TAINT_APPEARS, machine->name)) {
        health->tainted_until = now() + fault_duration();
        after(time_until(health->tainted_until), health_publish, machine);
        health->taint_is_new = !health->was_tainted;
        health->was_tainted = true;
    }
}

void health_forget_visit(Machine *machine) {
    machine->health.in_visit = machine->health.disrupted = machine->health.taint_is_new = false;
}

void health_on_eviction(Machine *machine) {
    if (!fault_occurs(FAULT_VOLUME_SLOW, machine->name))
        return;

    machine->health.attached_until = now() + fault_duration();
    after(time_until(machine->health.attached_until), agent_wake, machine);
    agent_wake(machine);
}

void health_on_reboot_request(Machine *machine, const Progress *progress, const OwnNode *seen) {
    bool kubelet_runs = seen && own_node_health(seen).ready && streq(seen->boot_id, machine->boot_id);

    machine->health.disrupted |= machine->health.in_visit;
    if (now() >= machine->health.attached_until || !kubelet_runs)
        return;

    reached("a reboot gives up on a volume");
    if (!progress->volumes_overdue)
        violation("a reboot waits for volumes", "%s reboots with one attached", machine->name);
}

void health_on_stored(const Object *object) {
    if (object->collection != COLLECTION_NODES)
        return;

    Machine *machine = &world.machines[index_of(object->name)];
    if (object->gone || !object->node.unschedulable)
        health_forget_visit(machine);
    if (!object->gone)
        machine->health.was_new |= node_awaits_runtime(&object->node);
}

static bool node_has_all_gpus(const Node *node) {
    return streq(string_map_get(&node->metadata.annotations, GPUS), "8");
}

static void uncordon_check(const Machine *machine, const Node *node, const char *boot_id) {
    const Health *health = &machine->health;

    if (node->quarantined)
        violation(HEALTHY, "%s is quarantined", machine->name);
    if (!health->disrupted)
        return;

    if (!node->ready || !streq(node->boot_id, boot_id))
        violation(HEALTHY, "%s is not Ready in its boot", machine->name);
    if (health->had_all_gpus && !node_has_all_gpus(node))
        violation(HEALTHY, "%s has lost a GPU", machine->name);
    LIST_FOREACH(taint, node->taints)
        if (health->taint_is_new && streq(taint->key, SICK_TAINT))
            violation(HEALTHY, "%s has a new taint", machine->name);
}

void health_on_node_write(Machine *machine, const Node *before, const Node *after, const char *boot_id) {
    Health *health = &machine->health;

    if (machine_has_foreign_mark(machine) && !string_map_get(&after->metadata.annotations, FOREIGN_MARK))
        violation(MARKS, "%s has removed someone else's", machine->name);

    if (before->unschedulable && !after->unschedulable) {
        uncordon_check(machine, before, boot_id);
        health->was_new = false;
    }

    if (!before->unschedulable && after->unschedulable) {
        health->in_visit = true;

        /* A cordon can arrive after its host has lost the record, and the baseline with it. */
        health->had_all_gpus = node_has_all_gpus(before) && !health->was_new && machine->record.machine_id;
    }
}

void health_on_save(Machine *machine, const Record *former) {
    LIST_FOREACH(progress, machine->record.resources) {
        const Progress *old = record_find(former, progress->name);

        if (progress->health.abandoned) {
            reached("an unhealthy node is let go with its cordon");
            machine->health.left_cordoned = true;
        }
        if (progress->health.failure) {
            reached("a node fails for its health");
            machine->has_failed[index_of(progress->name)] = true;
        }
        if (old && old->health.failure && !former->grant && !progress->holds_place)
            reached("an unhealthy node recovers, and finishes with no grant");
    }
}

void health_check_at_rest(const Machine *machine, const Node *node, bool recovered) {
    if (machine->lost)
        return;

    LIST_FOREACH(progress, machine->record.resources)
        if (progress->health.failure && machine->health.gpu != GPU_LOST &&
            store_get(COLLECTION_ASSIGNMENTS, machine->name))
            violation("a node that recovers finishes by itself", "%s is still unhealthy for %s",
                      machine->name, progress->name);
    if (!recovered)
        return;

    if (!node->unschedulable && string_map_get(&node->metadata.annotations, ANNOTATION_MARKS) &&
        !machine->health.had_foreign_cordon)
        violation(MARKS, "%s still has its own", machine->name);
    for (Lifecycle lifecycle = 0; lifecycle < _LIFECYCLE_MAX; lifecycle++)
        if (condition_find(&node->conditions, lifecycle_to_string(lifecycle)))
            violation("a node shows its true state", "%s still has %s", machine->name,
                      lifecycle_to_string(lifecycle));
}
