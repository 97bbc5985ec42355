#include "coordinator/metrics/page.h"
#include "coordinator/metrics/render.h"
#include "tests/unit/coordinator/world.h"

#define TUNE "{nodewright_name=\"tune\""
#define PACKAGE TUNE ",package_name=\"tool\",package_version=\"1.0.0\""
#define LEGACY_LANE TUNE ",policy_name=\"legacy\",compartment_name=\"__default__\",strategy=\"fixed\"}"
#define APPLY TUNE ",package_name=\"tool\",stage=\"apply\",result=\"succeeded\""

static Durations durations;
static char *page;

static const char *scrape(bool legacy) {
    durations_prune(&durations, &world.cluster);
    string_take(&page,
                metrics_render(&(Scrape){ true, true, &world.cluster, &durations, world.now, legacy }));
    return page;
}

/* -1 if there is no such series. */
static double value_of(const char *series) {
    _cleanup_free_ char *start = xasprintf("\n%s ", series);
    const char *found = strstr(scrape(true), start);

    return found ? strtod(found + strlen(start), NULL) : -1;
}

#define assert_value(series, value) ck_assert_double_eq(value_of(series), (value))

static void start_tuning(unsigned nodes) {
    world_start(nodes);
    world_add_resource(KIND_NODEWRIGHT, "tune", "'interruptionBudget':{'count':2}," TOOL);
    world_settle();
}

static void report_timing(const char *node, TimingType type, const char *package, usec_t duration) {
    Report report = node_report(node);
    int64_t number = (int64_t) report.timings.n + 1;

    *LIST_ADD(&report.timings) =
        (Timing){ number, type, xstrdup("tune"), xstrdup(package), STAGE_APPLY, .duration = duration };
    int64_t mark = durations_last_timing(&world.cluster, node);
    node_put_report(node, &report);
    world_settle();
    durations_observe(&durations, &world.cluster, node, mark);
}

TEST(a_rollout_is_counted_by_status_package_compartment_and_reason) {
    start_tuning(5);
    _cleanup_free_ char *first = xstrdup(world_working()->items[0]);
    node_succeed(first);
    world_settle();

    assert_value("nodewright_status" TUNE ",status=\"in_progress\"}", 1);
    assert_value("nodewright_status" TUNE ",status=\"complete\"}", 0);
    assert_value("nodewright_node_target_count" TUNE "}", 5);
    assert_value("nodewright_node_status_count" TUNE ",status=\"complete\"}", 1);
    assert_value("nodewright_node_status_count" TUNE ",status=\"in_progress\"}", 2);
    assert_value("nodewright_node_status_count" TUNE ",status=\"waiting\"}", 2);
    assert_value("nodewright_node_status_count" TUNE ",status=\"unknown\"}", 0);
    assert_value("nodewright_package_state_count" PACKAGE ",state=\"complete\"}", 1);
    assert_value("nodewright_package_state_count" PACKAGE ",state=\"skipped\"}", 0);
    assert_value("nodewright_package_stage_count" PACKAGE ",stage=\"post-interrupt\"}", 1);
    assert_value("nodewright_package_stage_count" PACKAGE ",stage=\"uninstall-interrupt\"}", 0);
    assert_value("nodewright_rollout_matched_nodes" LEGACY_LANE, 5);
    assert_value("nodewright_rollout_ceiling" LEGACY_LANE, 2);
    assert_value("nodewright_rollout_in_progress" LEGACY_LANE, 2);
    assert_value("nodewright_rollout_completed" LEGACY_LANE, 1);
    assert_value("nodewright_rollout_progress_percent" LEGACY_LANE, 20);
    assert_value("nodewright_rollout_current_batch" LEGACY_LANE, 1);
    assert_value("nodewright_waiting_nodes" TUNE ",reason=\"WaitingForBatch\"}", 2);
}

TEST(a_stop_shows_under_the_names_of_its_policy) {
#define LANE TUNE ",policy_name=\"slow\",compartment_name=\"__default__\",strategy=\"linear\"}"
    world_start(4);
    world_add_policy("slow", "'default':{'budget':{'count':2},'strategy':{'linear':{'failureThreshold':1}}}");
    world_add_resource(KIND_NODEWRIGHT, "tune", "'deploymentPolicy':'slow'," TOOL);
    world_settle();
    assert_value("nodewright_rollout_should_stop" LANE, 0);

    _cleanup_free_ char *first = xstrdup(world_working()->items[0]);
    node_fail(first);
    world_settle();
    assert_value("nodewright_rollout_should_stop" LANE, 1);
    assert_value("nodewright_rollout_consecutive_failures" LANE, 1);
    assert_value("nodewright_package_state_count" PACKAGE ",state=\"erroring\"}", 1);
}

TEST(only_the_version_in_the_spec_has_series) {
    start_tuning(1);
    world_finish();
    world_patch(SHELF_NODEWRIGHTS, "tune", "{'spec':{'packages':{'tool':{'version':'2.0.0'}}}}");
    world_settle();

    ck_assert_ptr_null(strstr(scrape(true), "package_version=\"1.0.0\""));
    assert_value("nodewright_package_state_count" TUNE
                 ",package_name=\"tool\",package_version=\"2.0.0\",state=\"complete\"}",
                 0);
}

TEST(the_legacy_names_are_a_setting) {
    start_tuning(3);

    assert_value("skyhook_node_target_count{skyhook_name=\"tune\"}", 3);
    ck_assert_ptr_null(strstr(scrape(true), "skyhook_waiting_nodes"));
    ck_assert_ptr_null(strstr(scrape(false), "skyhook"));
}

TEST(a_resource_takes_its_series_with_it) {
    start_tuning(1);
    scrape(true);
    report_timing("n000", TIMING_REBOOT, "tool", USEC_PER_SEC);
    assert_value("nodewright_reboot_duration_seconds_count" TUNE ",result=\"succeeded\"}", 1);

    cluster_drop_resource(&world.cluster, KIND_NODEWRIGHT, "tune");
    ck_assert_ptr_null(strstr(scrape(true), "tune"));
}

TEST(a_timing_is_counted_once) {
    start_tuning(1);
    scrape(true);
    report_timing("n000", TIMING_STAGE, "tool", 5 * USEC_PER_SEC);
    scrape(true);
    report_timing("n000", TIMING_STAGE, "tool", 5500 * USEC_PER_MSEC);
    report_timing("n000", TIMING_STAGE, "tool", 5 * USEC_PER_HOUR);

    assert_value("nodewright_stage_duration_seconds_count" APPLY "}", 3);
    assert_value("nodewright_stage_duration_seconds_sum" APPLY "}", 18010.5);
    assert_value("nodewright_stage_duration_seconds_bucket" APPLY ",le=\"1\"}", 0);
    assert_value("nodewright_stage_duration_seconds_bucket" APPLY ",le=\"5\"}", 1);
    assert_value("nodewright_stage_duration_seconds_bucket" APPLY ",le=\"14400\"}", 2);
    assert_value("nodewright_stage_duration_seconds_bucket" APPLY ",le=\"+Inf\"}", 3);
}

TEST(a_new_leader_counts_only_what_is_new) {
    start_tuning(1);
    report_timing("n000", TIMING_STAGE, "tool", USEC_PER_SEC);
    assert_value("nodewright_stage_duration_seconds_count" APPLY "}", 1);

    durations_done(&durations);
    durations_observe(&durations, &world.cluster, "n000", durations_last_timing(&(Cluster){}, "n000"));
    assert_value("nodewright_stage_duration_seconds_count" APPLY "}", -1);
    report_timing("n000", TIMING_STAGE, "tool", USEC_PER_SEC);
    assert_value("nodewright_stage_duration_seconds_count" APPLY "}", 1);
}

TEST(timings_that_come_again_in_a_new_assignment_are_not_counted_again) {
    start_tuning(1);
    report_timing("n000", TIMING_STAGE, "tool", USEC_PER_SEC);

    Assignment *assignment = &world.cluster.assignments.items[0].assignment;
    Report report = TAKE_STRUCT(assignment->status);
    int64_t mark = durations_last_timing(&world.cluster, "n000");
    assignment->status = report;
    durations_observe(&durations, &world.cluster, "n000", mark);
    assert_value("nodewright_stage_duration_seconds_count" APPLY "}", 1);
}

TEST(a_node_cannot_make_up_a_package) {
    start_tuning(1);
    scrape(true);
    report_timing("n000", TIMING_STAGE, "stranger", USEC_PER_SEC);
    report_timing("n000", TIMING_STAGE, NULL, USEC_PER_SEC);

    ck_assert_ptr_null(strstr(scrape(true), "duration"));
}

TEST(a_label_value_stays_text) {
    _cleanup_(buffer_done) Buffer text = {};

    page_add(&text, "a_", &(Family){ "b", "gauge", "C." }, "", LABELS({ "d", "\"} 1\n\\\x1b\xff é" }), NULL,
             2);
    ck_assert_str_eq(text.data,
                     "# HELP a_b C.\n# TYPE a_b gauge\na_b{d=\"\\\"} 1\\\\x0a\\\\\\\\x1b\\\\xff é\"} 2\n");
}

TEST(the_cost_is_the_sum_of_the_agents_accounts_and_a_gang_counts_once) {
    start_tuning(2);
    for (unsigned i = 0; i < 2; i++) {
        Report report = node_report(node_name(i));
        VisitCost *cost = &report.resources.items[0].cost;

        *cost = (VisitCost){ USEC_PER_HOUR, 2, world.now.wall - USEC_PER_MINUTE, .evicted_gpus = 3 };
        string_list_add(&cost->evicted_jobs, "ns/gang");
        node_put_report(node_name(i), &report);
    }
    world_settle();

    assert_value("nodewright_rollout_lost_gpu_seconds" TUNE "}", 2 * (3600 + 2 * 60 + 3 * 40 * 60));
    assert_value("nodewright_rollout_interrupted_jobs" TUNE "}", 1);
}
