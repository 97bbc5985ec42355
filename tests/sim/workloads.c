/* The jobs that run on the nodes, and the promises about them. A node has one job at a time. */
#include "coordinator/core/use.h"
#include "coordinator/status/view.h"
#include "tests/sim/world.h"

#define NAMESPACE "jobs"
#define GOES_PAST "a drain that only waits keeps no other work waiting"

static void job_set(Machine *machine, JobKind kind) {
    static StringPair protected = { (char *) PROTECTED_LABEL, (char *) "yes" };
    Workload *workload = &machine->workload;

    workload->kind = kind;
    alarm_cancel(&workload->alarm);
    (void) snprintf(workload->name, sizeof(workload->name), "job%u", ++world.workloads.started);
    workload->pod = (Pod){
        .namespace = (char *) NAMESPACE,
        .name = workload->name,
        .uid = workload->name,
        .labels = kind >= JOB_KIND_PROTECTED ? (StringMap){ &protected, 1 } : (StringMap){},
        .active = true,
        .controller = (char *) "controller",
        .gpus = 1 + draw(8),
        .start = kind != JOB_KIND_ENDLESS && one_in(4) ? EPOCH - LONG_JOB : EPOCH + now(),
        .gang = one_in(2) ? (char *) "gang" : NULL,
    };
    trace(machine->name, "runs %s",
          kind == JOB_KIND_NONE        ? "no job"
          : kind == JOB_KIND_EVICTABLE ? "a job"
                                       : "a protected job");
    agent_wake(machine);
}

static void job_end(void *userdata) {
    job_set(userdata, JOB_KIND_NONE);
}

/* A drain must be able to end within a window. */
static usec_t job_draw_length(void) {
    return draw_time(1000, maintenance_has_had_windows() ? 10000 : 400000);
}

static void job_come(void *userdata) {
    Machine *machine = userdata;
    const Object *node = machine_node(machine);

    if (!node || node->node.unschedulable || machine->workload.kind != JOB_KIND_NONE)
        return;

    JobKind kind = 1 + draw(maintenance_has_had_windows() ? JOB_KIND_ENDLESS : JOB_KIND_HELD);
    job_set(machine, kind);
    if (kind <= JOB_KIND_PROTECTED)
        alarm_set(&machine->workload.alarm, job_draw_length(), job_end, machine);
}

void workloads_draw(void) {
    Workloads *workloads = &world.workloads;

    if (!one_in(3))
        return;

    workloads->present = true;
    workloads->left = draw(12);
    workloads->crossed = one_in(4);
    workloads->urgent = one_in(4);
    trace("world", "has jobs%s%s", workloads->crossed ? ", and budgets that cross" : "",
          workloads->urgent ? ", and r1 is urgent" : "");
}

bool resource_is_urgent(const char *name) {
    return world.workloads.urgent && index_of(name) == 1;
}

static void node_follow(Machine *machine, bool cordoned, bool was_cordoned) {
    Workload *workload = &machine->workload;

    if (workload->kind == JOB_KIND_ENDLESS && cordoned != was_cordoned)
        alarm_set(&workload->alarm, cordoned ? job_draw_length() : USEC_INFINITY, job_end, machine);
    if (cordoned)
        return;

    workload->stranded = false;
    if (workload->kind == JOB_KIND_NONE && world.workloads.left > 0 && one_in(2)) {
        world.workloads.left--;
        alarm_set(&workload->alarm, draw_time(1, 20000), job_come, machine);
    }
}

static void uses_check(const Machine *machine, const Report *former, const Report *report) {
    if (codec_equal(&node_use_list_codec, &former->uses, &report->uses) || report->uses.n == 0)
        return;

    LIST_FOREACH(use, report->uses)
        if (!node_uses_find(&former->uses, use->resource))
            return;

    if (report->uses.n == former->uses.n && !world.clock_has_jumped && !world.restoring &&
        report->uses_time < former->uses_time + USEC_PER_MINUTE && report->uses_time > former->uses_time)
        violation("a node reports its use at most once a minute", "%s does so sooner", machine->name);
}

void workloads_on_stored(const Object *former, const Object *object) {
    if (!world.workloads.present || object->gone)
        return;

    if (object->collection == COLLECTION_MAINTENANCE && maintenance_has_had_windows())
        (void) user_end_jobs();
    if (!collection_is_by_node(object->collection))
        return;

    Machine *machine = &world.machines[index_of(object->name)];
    bool existed = former && !former->gone;
    if (object->collection == COLLECTION_NODES)
        node_follow(machine, object->node.unschedulable, existed && former->node.unschedulable);
    else if (existed)
        uses_check(machine, &former->assignment.status, &object->assignment.status);
}

bool report_only_shows_life(const Object *former, const Object *object) {
    if (object->collection != COLLECTION_ASSIGNMENTS || !former || former->gone || object->gone)
        return false;

    Assignment next = object->assignment;
    next.resource_version = former->assignment.resource_version;
    next.status.beat = former->assignment.status.beat;
    return world.machines[index_of(object->name)].workload.kind == JOB_KIND_HELD &&
           next.status.beat != object->assignment.status.beat &&
           codec_identical(&assignment_codec, &next, &former->assignment);
}

/* A deadlock is found only through an agent's own record of what it has evicted. */
static bool machine_uses_up_budgets(const Machine *machine) {
    bool knows = false;

    LIST_FOREACH(progress, machine->record.resources)
        knows |= progress->yielding.evicted_controllers.n > 0;
    return knows && machine->workload.stranded && machine->has_pods && machine->record.grant &&
           !machine->lost;
}

/* Two drains that hold each other up, and have both begun a stage, need their user. */
static bool machine_may_give_way(const Machine *machine) {
    return machine->record.grant &&
           record_find(&machine->record, machine->record.grant->resource)->returnable;
}

/* Each node has two pods that can run nowhere else. The budget of the second is used up while another node's
 * first is missing. Returns whether the drain is held up. */
static bool crossed_drain_waits(Machine *machine, DrainFacts *drain, bool was_refused) {
    static Blocker refusal = { (char *) NAMESPACE, (char *) "second", (char *) "PodDisruptionBudget" };
    static EvictionListPod first = { (char *) "first", (char *) NAMESPACE "/first", (char *) "pinned",
                                     .removed = true };
    static const EvictionList evicted = { { &first, 1 }, 1 };
    bool refused = false;

    FOR_MACHINES(other)
    refused |= other != machine && machine_uses_up_budgets(other) &&
               (machine_may_give_way(machine) || machine_may_give_way(other));

    drain->found_pods = true;
    if (!was_refused && !TAKE_AND_SET(machine->workload.stranded, true)) {
        drain->eviction_list = &evicted;
        return true;
    }
    if (refused)
        drain->blockers = (BlockerList){ &refusal, 1 };
    return refused;
}

bool workloads_hold_drain(Machine *machine, DrainFacts *drain, bool if_idle, bool was_refused) {
    static Blocker protected = { (char *) NAMESPACE, (char *) "job", (char *) "NonInterruptPod" };
    Workload *workload = &machine->workload;

    drain->listed = true;
    drain->blockers = (BlockerList){};
    drain->gpus = workload->kind != JOB_KIND_NONE ? workload->pod.gpus : 0;
    drain->found_job = if_idle && workload->kind != JOB_KIND_NONE;
    if (drain->found_job)
        reached("a job comes to a node that was chosen for being idle");
    if (workload->kind >= JOB_KIND_PROTECTED)
        drain->blockers = (BlockerList){ &protected, 1 };
    if (drain->found_job || drain->blockers.n > 0)
        return true;

    if (world.workloads.crossed && machine->has_pods && crossed_drain_waits(machine, drain, was_refused))
        return true;
    if (workload->kind != JOB_KIND_NONE)
        job_end(machine);
    drain->gpus = 0;
    return false;
}

const PodArray *workloads_pods(Machine *machine) {
    static const Pod second = { (char *) NAMESPACE, (char *) "second", .active = true,
                                .controller = (char *) "pinned" };
    Workload *workload = &machine->workload;
    PodArray *pods = &workload->pods;

    *pods = (PodArray){ workload->listed };
    if (workload->kind != JOB_KIND_NONE)
        workload->listed[pods->n++] = workload->pod;
    if (world.workloads.crossed && machine->has_pods)
        workload->listed[pods->n++] = second;
    return pods;
}

const PodArray *workloads_unplaced(const Machine *machine) {
    static Pod first = { (char *) NAMESPACE };
    static const PodArray pods[] = { {}, { &first, 1 } };

    return &pods[machine->workload.stranded];
}

void workloads_on_write(const Write *write, const Cluster *cluster, usec_t wall) {
    const Grant *grant = write->spec ? write->spec->grant : NULL;

    if (write->spec && write->spec->prefetch.images.n > 0)
        reached("a node pulls ahead of its turn");
    if (!grant || grant->mode != GRANT_RUN || grant->no_drain ||
        write->spec->serial == write->assignment->spec.serial)
        return;

    /* Only an admission gives a place to a node that has none. */
    const ResourceReport *report = report_find(&write->assignment->status, grant->resource);
    if (assignment_find_place(&write->assignment->spec, grant->resource) || (report && report->holds_place) ||
        node_has_hold(SORTED_FIND(cluster->nodes, write->name), grant->resource))
        return;

    const Resource *resource = must(SORTED_FIND(cluster->resources[grant->kind], grant->resource));
    usec_t since = resource->status.rollout.revised_at;
    if (resource->spec.prefer_idle_for == 0 || resource_is_urgent(grant->resource) ||
        wall >= since + resource->spec.prefer_idle_for)
        return;

    reached("a node goes while only idle ones may");
    if (!grant->if_idle)
        violation("no job is evicted while only idle nodes are taken", "%s is granted that", write->name);
}

void workloads_on_save(const Machine *machine, const Record *former, const Decision *decision) {
    LIST_FOREACH(event, decision->events) {
        const Progress *old = event->resource ? record_find(former, event->resource) : NULL;

        bool gave_way = event->type == EVENT_PLACE_RETURNED && old->yielding.only_waits;
        bool lingered = event->type == EVENT_COMPLETE && old && old->linger_start > 0;

        if (gave_way && old->content.give_way == GIVE_WAY_IN_DEADLOCK)
            reached("a drain gives way in a deadlock");
        else if (gave_way)
            reached("a drain that only waits gives way");

        if (lingered && machine->record.grant)
            reached("a drained node is handed over");
        else if (lingered)
            reached("a node lingers in vain");
    }
}

/* Whether all that is out of service, or has a place, is a drain that waits for a job. */
static bool fleet_only_waits(void) {
    FOR_MACHINES(machine) {
        const Object *node = machine_node(machine),
                     *object = store_get(COLLECTION_ASSIGNMENTS, machine->name);

        if (machine->lost || !node || !object || !node->node.ready)
            return false;
        if (node->node.unschedulable && !node_has_hold(&node->node, NULL))
            return false;

        LIST_FOREACH(place, object->assignment.spec.places) {
            const Progress *progress = record_find(&machine->record, place->resource);

            if (!place->settled && (place->repair || !progress || !progress->returnable ||
                                    !record_has_grant_for(&machine->record, place->resource)))
                return false;
        }
    }
    return true;
}

/* An urgent resource may be held by its compartments' order or by a gate, which shows only on a free node. */
static bool resource_must_pass(const ResourceView *resource, const char *other) {
    /* A stop may keep it from the node anyway. */
    LIST_FOREACH(compartment, resource->resource->status.compartments)
        if (compartment->state.should_stop)
            return false;

    if (resource_is_urgent(resource->name))
        return !resource->resource->spec.policy && !world.outbound.present;

    /* A deletion has no place in the order of resources. */
    const Object *busy = resource_in_force(index_of(other));
    return !resource_is_urgent(other) && !resource->resource->metadata.deleted && busy &&
           !busy->resource.metadata.deleted;
}

static void waits_check(const Cluster *cluster) {
    _cleanup_(fleet_view_done) FleetView view = fleet_explain(cluster, (Moment){ now(), EPOCH + now() });

    LIST_FOREACH(resource, view.resources)
        LIST_FOREACH(node, resource->nodes) {
            bool is_queued =
                node->cause == REASON_BATCH || node->cause == REASON_PLACE || node->cause == REASON_LIMIT;
            bool is_idle = workloads_pods(&world.machines[index_of(node->name)])->n == 0;

            if ((is_queued && is_idle) ||
                (node->cause == REASON_BUSY && resource_must_pass(resource, node->subject)))
                violation(GOES_PAST, "for %s, %s is %s", resource->name, node->name, node->message);
            if (node->cause == REASON_IN_USE)
                reached("a node that is in use comes to rest with no place");
            if (node->cause == REASON_IN_USE && node->until > EPOCH + now() + 24 * USEC_PER_HOUR)
                reached("a node waits for a long job in service");
        }
}

/* Beside a long job a node gets no cordon for weeks, and a window may be too short for one to be of use. */
static bool job_needs_user(const Workload *workload) {
    if (workload->kind != JOB_KIND_ENDLESS)
        return workload->kind == JOB_KIND_HELD;
    return maintenance_has_had_windows() || world.clock_has_jumped ||
           EPOCH + now() >= workload->pod.start + LONG_JOB;
}

bool user_end_jobs(void) {
    bool any = false;

    FOR_MACHINES(machine)
    if (job_needs_user(&machine->workload)) {
        job_end(machine);
        any = true;
    }
    return any;
}

void workloads_check_waits(void) {
    bool holds = false;

    FOR_MACHINES(machine)
    holds |= machine->workload.kind == JOB_KIND_HELD;
    if (!holds || world.clock_has_jumped || !fleet_only_waits())
        return;

    ARRAY_FOREACH(coordinator, world.coordinators)
        if (coordinator->leading)
            waits_check(&coordinator->cache.cluster);
}

void workloads_check_at_rest(const Machine *machine) {
    const Object *object = store_get(COLLECTION_ASSIGNMENTS, machine->name);
    const Assignment *assignment = object ? &object->assignment : &(Assignment){};

    if (assignment->spec.use_queries.n + assignment->status.uses.n > 0 || assignment->spec.prefetch.revision)
        violation("a node with no work ahead reports no use", "%s is still asked, or answers", machine->name);
}
