/* What the agent says of its node's jobs, and what it does when its drain only waits. */
#include "tests/unit/agent/specs.h"
#include "tests/unit/agent/world.h"

static EvictionListPod evicted = {
    (char *) "uid", (char *) "ns/first", (char *) "owner", (char *) "ns/gang", 2, true
};
static const EvictionList eviction_list = { { &evicted, 1 }, 1 };

static World *world_blocked_by(Reason reason, const EvictionList *list) {
    World *world = world_new();

    world->gpus = "8";
    world->gpus_in_use = 3;
    world->pods_stay = true;
    world->blocker = (Blocker){ (char *) "ns", (char *) "pod", (char *) reason_name(reason) };
    world->eviction_list = list;
    world_grant(world, SPEC(PACKAGE("a", REBOOT)));
    return world;
}

static void world_ask_for_place(World *world, GiveWay give_way) {
    AssignmentSpec *spec = &world->assignment.spec;

    string_set(&spec->content.revision, spec->grant->revision);
    spec->content.give_way = give_way;
    world_run(world);
}

static const struct {
    Reason reason;
    bool has_evicted;
    bool strands;
    usec_t patience;
} patiences[] = {
    { REASON_PROTECTED_POD },
    { REASON_UNMANAGED_POD },
    { REASON_DISRUPTION_BUDGET, false, false, 30 * USEC_PER_SEC },
    { REASON_DISRUPTION_BUDGET, true, false, 5 * USEC_PER_MINUTE },
    { REASON_DISRUPTION_BUDGET, true, true, 30 * USEC_PER_SEC },
};

TEST_EACH(a_drain_says_that_it_only_waits_once_its_patience_is_over, patiences) {
    static Pod pending = { (char *) "ns" };
    World *world = world_blocked_by(patiences[_i].reason, patiences[_i].has_evicted ? &eviction_list : NULL);

    world->survey.unplaced = &(PodArray){ &pending, patiences[_i].strands };
    if (patiences[_i].patience > 0) {
        world_run_for(world, patiences[_i].patience - USEC_PER_SEC);
        ck_assert(!world_report(world)->only_waits);
        world_run_for(world, USEC_PER_SEC);
    }
    ck_assert(world_report(world)->only_waits && world->cordoned);
    ck_assert_uint_eq(world_report(world)->stranded.n, patiences[_i].strands);
}

TEST(a_drain_that_only_waits_gives_its_place_back_when_it_is_asked) {
    World *world = world_blocked_by(REASON_PROTECTED_POD, NULL);

    world_ask_for_place(world, GIVE_WAY_TO_OTHER_WORK);
    assert_trace(world, "drain uncordon");
    assert_complete(world);
    ck_assert(world_report(world)->returned && !world_report(world)->only_waits &&
              !world_report(world)->resting);
}

TEST(a_drain_whose_job_has_ended_goes_on_although_it_was_asked) {
    World *world = world_blocked_by(REASON_PROTECTED_POD, NULL);

    world->pods_stay = false;
    world->held = "a:apply";
    world_run(world);
    world_ask_for_place(world, GIVE_WAY_TO_OTHER_WORK);

    /* Nor does the drain before the reboot give way. */
    world->pods_stay = true;
    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run_for(world, USEC_PER_MINUTE);
    ck_assert(world->cordoned && world_report(world)->holds_place && !world_report(world)->only_waits);
}

TEST(after_a_deadlock_the_node_rests_for_minutes) {
    World *world = world_blocked_by(REASON_DISRUPTION_BUDGET, NULL);

    world_run_for(world, 30 * USEC_PER_SEC);
    world_ask_for_place(world, GIVE_WAY_IN_DEADLOCK);
    assert_complete(world);
    world_run_for(world, 2 * USEC_PER_MINUTE - USEC_PER_SEC);
    ck_assert(world_report(world)->resting);
    world_run_for(world, USEC_PER_MINUTE + USEC_PER_SEC);
    ck_assert(!world_report(world)->resting);
    ck_assert_uint_eq(world_report(world)->deadlocks, 1);
}

TEST(a_node_that_was_chosen_for_being_idle_and_has_a_job_gives_its_place_back_unasked) {
    World *world = world_blocked_by(REASON_PROTECTED_POD, NULL);

    world->assignment.spec.grant->if_idle = true;
    world->assignment.spec.serial++;
    world_run(world);
    assert_complete(world);
    ck_assert(world_report(world)->returned);
}

TEST(the_cost_is_the_idle_gpus_under_the_cordon_and_40_minutes_for_each_evicted_one) {
    World *world = world_blocked_by(REASON_PROTECTED_POD, &eviction_list);

    world->now += 2 * USEC_PER_HOUR;
    world_ask_for_place(world, GIVE_WAY_TO_OTHER_WORK);

    const VisitCost *cost = &world_report(world)->cost;
    ck_assert_double_eq_tol(visit_cost_gpu_hours(cost, 1000 * USEC_PER_HOUR), 5 * 2 + 2 * 40 / 60.0, 0.001);
    ck_assert_str_eq(cost->evicted_jobs.items[0], "ns/gang");
}

TEST(use_is_reported_at_once_then_at_most_once_a_minute_and_only_while_it_is_asked_for) {
    static Pod job = { (char *) "ns", (char *) "job", .active = true, .controller = (char *) "owner",
                       .gpus = 4 };
    World *world = world_new();
    const NodeUseList *uses = &world->assignment.status.uses;
    PodArray pods = { &job, 1 };

    world->survey.pods = &pods;
    *LIST_ADD(&world->assignment.spec.use_queries) = (UseQuery){ xstrdup(WORLD_RESOURCE) };
    world_run(world);
    ck_assert_uint_eq(uses->items[0].gpus, 4);

    pods.n = 0;
    world_run_for(world, USEC_PER_MINUTE - USEC_PER_SEC);
    ck_assert_uint_eq(uses->items[0].gpus, 4);
    world_run_for(world, USEC_PER_SEC);
    ck_assert_uint_eq(uses->items[0].gpus, 0);

    unsigned changes = world->changes;
    world_run_for(world, USEC_PER_HOUR);
    ck_assert_uint_eq(world->changes, changes);

    use_query_list_done(&world->assignment.spec.use_queries);
    world_run(world);
    ck_assert_uint_eq(uses->n, 0);
}

TEST(a_drain_still_looks_for_its_stranded_pods_after_a_pause) {
    static Pod pending = { (char *) "ns" };
    World *world = world_blocked_by(REASON_DISRUPTION_BUDGET, &eviction_list);

    world->survey.unplaced = &(PodArray){ &pending, 1 };
    world->eviction_list = NULL;
    world_offer(world, GRANT_PAUSE);
    world_offer(world, GRANT_RUN);
    world_run_for(world, 30 * USEC_PER_SEC);
    ck_assert_uint_eq(world_report(world)->stranded.n, 1);
}
