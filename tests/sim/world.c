/* A run: draw a fleet, let it roll out through faults, and see where it comes to rest. Then fix what is
 * broken, as a user would, and see it finish. */
#include "tests/sim/strikes.h"

/* Longer than any fault lasts, and than any timeout. */
#define REST (30 * USEC_PER_MINUTE)

/* Under windows, work may wait for up to an hour at each step. A soak lasts longer if the clock is set back.
 */
#define WINDOWS_FACTOR 12

/* No rollout here takes nearly as long, or as many events. */
#define PATIENCE (4 * USEC_PER_HOUR)
#define EVENTS_MAX 200000
#define ANSWERS_MAX 30

World world;

void world_on_activity(const char *node) {
    world.last_activity = now();
    world.fingerprint = world.fingerprint * 1099511628211 + now();
    faults_tempt(node);
}

/* Nodes that wait behind a stuck one also wait for the window, whenever that is closed. */
static bool status_only_follows_windows(const Object *former, const Object *object) {
    if (!former || object->gone || object->collection >= COLLECTION_POLICIES ||
        !maintenance_has_had_windows())
        return false;

    ResourceStatus status = object->resource.status;
    status.conditions = former->resource.status.conditions;
    return codec_equal(&resource_status_codec, &status, &former->resource.status) &&
           codec_identical(&codec_text_map, &object->resource.metadata.annotations,
                           &former->resource.metadata.annotations) &&
           object->resource.metadata.generation == former->resource.metadata.generation;
}

void world_on_stored(const Object *former, const Object *object) {
    FOR_MACHINES(machine) {
        watch_notify(&machine->agent.assignment_client.watch, object);
        watch_notify(&machine->agent.node_watch, object);
    }
    ARRAY_FOREACH(coordinator, world.coordinators)
        watch_notify(&coordinator->watches[object->collection], object);

    cluster_on_stored(object);
    mishaps_on_stored(former, object);
    if (object->collection == COLLECTION_ASSIGNMENTS && object->gone)
        ledger_on_assignment_gone(&former->assignment);
    budget_on_stored(former, object);
    limits_on_stored(object);
    taint_on_stored(former, object);
    trust_on_stored(former, object);
    health_on_stored(object);
    outcome_on_stored(object);
    workloads_on_stored(former, object);
    if (!status_only_follows_windows(former, object) && !report_only_shows_life(former, object))
        world_on_activity(collection_is_by_node(object->collection) ? object->name : NULL);
}

static usec_t time_allowed(usec_t time) {
    return maintenance_has_had_windows() || world.clock_has_jumped ? WINDOWS_FACTOR * time : time;
}

/* Returns whether every promise has held so far. */
static bool world_run_until_quiet(void) {
    usec_t start = world.last_activity = now();

    budget_check();
    for (unsigned events = 0; !violation_text() && timeline_step(world.last_activity + time_allowed(REST));
         events++) {
        budget_check();
        order_note_sickness();
        if (events > EVENTS_MAX || world.last_activity > start + time_allowed(PATIENCE))
            violation("the fleet comes to rest", "it is still writing after %s",
                      duration_format(now() - start).text);
    }
    return !violation_text();
}

static bool world_come_to_rest(void) {
    for (unsigned answers = 0; world_run_until_quiet(); answers++) {
        workloads_check_waits();
        if (!user_end_jobs() && !user_answer_order() && !maintenance_lengthen_windows())
            return true;
        if (answers > ANSWERS_MAX)
            violation("the fleet comes to rest", "it asks its user for the same thing again and again");
    }
    return false;
}

static void resource_create(void *userdata) {
    unsigned resource = (unsigned) ((ResourceIntent *) userdata - world.intents);

    resource_apply(resource, world.starts_as_skyhook ? KIND_SKYHOOK : KIND_NODEWRIGHT);
}

static void world_draw(void) {
    world.limits = (Limits){
        .retries = draw(3),
        .retry_delay = SECONDS(2),
        .stage_timeout = SECONDS(40),
        .boot_wait = SECONDS(20),
        .silence = SECONDS(120),
    };
    world.limits.reapply_on_reboot = one_in(8);
    world.settings = (FleetSettings){
        .runtime_taint = { (char *) API_GROUP, (char *) "runtime-required", (char *) "NoSchedule" },
        .reapply_on_reboot = world.limits.reapply_on_reboot,
        .legacy_cleanup_delay = SECONDS(60),
        .offer_timeout = SECONDS(30),
        .ready_timeout = SECONDS(90),
    };
    world.latency_most = 8U << draw(6);
    world.rest_most = 4000U >> draw(one_in(4) ? 7 : 2);
    trace("world", "%u retries%s", world.limits.retries,
          world.limits.reapply_on_reboot ? ", reapply on reboot" : "");

    workloads_draw();
    world.has_checks = faults_include("drift") || faults_include("verify") ||
                       faults_include("host that was right") || one_in(5);
    world.has_runtime_taint = faults_include("runtimeRequired") || one_in(5);
    world.nodes_join_tainted = world.has_runtime_taint && !one_in(3);
    for (unsigned n = 2 + draw(one_in(4) ? 4 : 2); n > 0; n--)
        machine_add();
    policy_draw(&world.policy);
    policy_apply();
    maintenance_draw();

    world.starts_as_skyhook = faults_include("Skyhook") || one_in(8);
    world.n_resources = one_in(world.has_runtime_taint || world.maintenance.limit.present ? 2 : 5) ? 2 : 1;
    for (unsigned r = 0; r < world.n_resources; r++) {
        intent_draw(&world.intents[r]);
        after(draw_time(1000, 8000), resource_create, &world.intents[r]);
    }
    coordinator_lead(&world.coordinators[0]);
}

/* A fix under the same tag reaches only a resource that is retried, or has yet to pin the tag. */
static bool push_would_arrive(const Defect *defect) {
    FOR_RESOURCES(r) {
        bool failed = false;

        FOR_MACHINES(machine) {
            const Progress *progress = record_find(&machine->record, resource_names[r]);
            const Task *task = progress ? progress_find_task(progress, package_names[defect->package]) : NULL;

            failed |= task && task->retry.failure && !machine->lost;
        }

        const Object *object = resource_in_force(r);
        if (!failed && object &&
            rollout_state_find_pin(&object->resource.status.rollout, package_names[defect->package]))
            return false;
    }
    return true;
}

/* A step that fails is as often the package's fault as the host's. Its author pushes a fix under the same
 * tag. */
static void defect_fix(Defect *defect) {
    bool pushable = defect->type == DEFECT_FAILS && !stage_is_interrupt(defect->stage);

    if (!pushable || !push_would_arrive(defect) || (defect->fixed_in == 0 && one_in(2)))
        defect->type = DEFECT_NONE;
    else if (defect->fixed_in == 0)
        defect->fixed_in = ++world.repositories[defect->package].pushes;
}

static bool resource_needs_reset(const ResourceStatus *status) {
    LIST_FOREACH(compartment, status->compartments)
        if (compartment->state.should_stop)
            return true;
    return !streq(status->status, "complete") || condition_find(&status->conditions, "NodesFailed");
}

/* All that the manual asks of a user: fix the cause, delete the Nodes that are gone, reset the batches. */
static void world_recover(void) {
    trace("user", "recovers what has not finished");
    defect_fix(&world.defect);
    maintenance_recover();
    FOR_MACHINES(machine) {
        machine->forgetful = false;
        health_repair(machine);
        checks_recover(machine);
        if (machine->lost)
            user_retire_machine(machine);
    }

    FOR_RESOURCES(r) {
        const Object *object = resource_in_force(r);

        if (object && resource_needs_reset(&object->resource.status))
            user_reset_batches(r);
    }
}

/* Not promised: a host that has lost its record twice fails when it is next given work, even if that is only
 * after the user has fixed it. */
static bool world_has_unreported_failure(void) {
    FOR_MACHINES(machine)
    if (machine->record.records_lost > 1)
        return true;
    return false;
}

/* A pin that the registry has dropped fails the first node that needs it, which may be after the recovery. */
static bool world_has_met_dropped_pin(void) {
    FOR_MACHINES(machine)
    LIST_FOREACH(progress, machine->record.resources)
        LIST_FOREACH(task, progress->tasks)
            if (task->retry.failure && failure_is(task->retry.failure, REASON_PIN_UNUSABLE) && !machine->lost)
                return true;
    return false;
}

/* Not promised: a coordinator may see the reset before the deletion of a dead canary, which then fails the
 * new soak. */
static bool world_has_lost_canary(void) {
    FOR_MACHINES(machine)
    if (machine->lost && !machine->retired && machine->zoned)
        return world.policy.order.soak > 0;
    return false;
}

static bool world_recover_and_rest(void) {
    world_recover();
    return world_come_to_rest();
}

static void world_play(void) {
    do
        if (!world_come_to_rest())
            return;
    while (faults_strike());

    faults_end();
    trace("world", "is at rest");
    outcome_check(false);
    outbound_check_at_rest();
    if (!violation_text() && one_in(2) && places_delete_dead_nodes() && world_come_to_rest())
        places_check_losses();
    if (violation_text())
        return;

    for (unsigned resets = 1U + world_has_unreported_failure() + world_has_lost_canary(); resets > 0;
         resets--)
        if (!world_recover_and_rest())
            return;
    FOR_RESOURCES(r)
    if (world_has_met_dropped_pin() && !world_recover_and_rest())
        return;
    outcome_check(true);
}

static void world_end(void) {
    FOR_MACHINES(machine) {
        agent_stop(machine);
        record_done(&machine->record);
        free(machine->units.items);
        check_unit_forget(machine);
        ARRAY_FOREACH(requirement, machine->requirements)
            free(requirement->rested.items);
    }
    ARRAY_FOREACH(coordinator, world.coordinators) {
        coordinator->leading = false;
        coordinator_stop(coordinator);
    }
    ARRAY_FOREACH(history, world.orders)
        free(history->approved.items);
    free(world.manifests.items);
    free(world.maintenance_history.items);
    string_list_done(&world.outbound.received);
    store_end();
    timeline_end();
}

uint64_t world_run(uint64_t seed, unsigned compare_every) {
    world = (World){};
    violation_forget();
    draw_seed(seed);
    world.shadowed = one_in(compare_every);
    faults_begin(seed);
    world_draw();
    world_play();
    world_end();
    return world.fingerprint;
}
