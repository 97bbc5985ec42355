#include "coordinator/core/reconcile.h"
#include "coordinator/core/admit.h"
#include "coordinator/core/assignment-edit.h"
#include "coordinator/core/assignment.h"
#include "coordinator/core/give-way.h"
#include "coordinator/core/outage.h"
#include "coordinator/core/pins.h"

static void reconcile_clear_results(Reconcile *reconcile) {
    LIST_FOREACH(node, reconcile->nodes)
        plan_discard(node);
    LIST_FOREACH(rollout, reconcile->rollouts) {
        batches_done(&rollout->batches);
        inquiry_done(&rollout->inquiry);
        rollout->counts = (RolloutCounts){};
        free(TAKE_STRUCT(rollout->openings).items);
    }
    limits_done(&reconcile->limits);
    permit_list_done(&reconcile->new_permits);
}

usec_t reconcile_run(Reconcile *reconcile, const Cluster *cluster, Moment now) {
    usec_t wake = USEC_INFINITY;

    reconcile_clear_results(reconcile);
    reconcile->cluster = cluster;
    reconcile->now = now;
    observe_cluster(reconcile);

    /* The resources go in order, because a gate may wait for an earlier one to be complete. */
    LIST_FOREACH(rollout, reconcile->rollouts) {
        compartments_divide(rollout);
        batches_load(reconcile, rollout);
        outages_find_losses(reconcile, rollout);
        wake = usec_min(wake, gates_check(reconcile, rollout));
        wake = usec_min(wake, phases_decide(reconcile, rollout));
        pins_decide(reconcile->cluster, rollout);
        wake = usec_min(wake, order_decide(reconcile, rollout));
        budget_count(rollout);
        rollout->stop = rollout_find_stop(rollout);
        wake = usec_min(wake, uses_decide(reconcile, rollout));
        wake = usec_min(wake, openings_find(reconcile, rollout));
        wake = usec_min(wake, gates_check_admission(reconcile, rollout));
        uses_count(rollout);
        wake = usec_min(wake, inquiry_decide(reconcile, rollout));
    }

    /* All resources are counted before any admits, so that a limit can span them. */
    limits_count(reconcile);
    give_way_decide(reconcile);
    wake = usec_min(wake, admit_nodes(reconcile));
    wake = usec_min(wake, assignments_plan(reconcile));
    limits_list_fillers(reconcile);
    return wake;
}

void reconcile_done(Reconcile *reconcile) {
    reconcile_clear_results(reconcile);
    observations_done(reconcile);
}
