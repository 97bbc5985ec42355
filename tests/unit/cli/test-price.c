#include "coordinator/cli/model/price.h"
#include "tests/unit/coordinator/jobs.h"

TEST(the_gpus_of_a_job_that_is_leaving_count_as_idle_on_a_node_that_would_wait) {
    _cleanup_(workloads_done) Workloads workloads = { .pods_known = true };
    const char *const pods[] = { PROTECTED("stays", 2), JOB("leaves", 4) };

    start_gpu_nodes(1);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_BY(1));
    for (Shelf shelf = 0; shelf < _SHELF_MAX; shelf++)
        world_refresh(shelf);

    workloads_add_node(&workloads, "n000");
    ARRAY_FOREACH(text, pods)
        pod_from_json(test_json("%s", *text), LIST_ADD(&workloads.nodes.items[0].pods));
    workloads.nodes.items[0].pods.items[1].terminating = true;

    _cleanup_(forecast_list_done) ForecastList forecasts =
        fleet_forecast(&world.cluster, &workloads, world.now, USEC_PER_HOUR);
    _cleanup_(node_blocker_list_done) NodeBlockerList blockers =
        blockers_find(&workloads, forecasts.items, &world.cluster.resources[KIND_NODEWRIGHT].items->revision);
    _cleanup_(price_done) Price price = price_find(&workloads, &world.cluster, forecasts.items, &blockers);

    ck_assert_uint_eq(price.waiting.n, 1);
    ck_assert_uint_eq(price.idle_gpus, 6);
    ck_assert_uint_eq(price.jobs.n, 0);
    ck_assert_double_eq_tol(price.visit_hours, 8, 0.001);
}
