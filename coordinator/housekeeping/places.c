#include "coordinator/housekeeping/places.h"

typedef enum PlaceFate {
    PLACE_STAYS,
    PLACE_SETTLES,
    PLACE_ENDS,
} PlaceFate;

static PlaceFate target_place_fate(const Target *target) {
    const Place *place = target->seen.place;

    if (target->state.phase != PHASE_DONE || !place || target->node->cached->fault)
        return PLACE_STAYS;
    if (target_is_being_carried(target) || !compartment_is_stored(target->budget_owner))
        return PLACE_STAYS;

    const Batch *batch = &target->budget_owner->status.batch;
    bool scored = place->batch == batch->id ? !batch->open : place->batch < batch->id;
    if (scored || !target->budget_owner->pace.strategy || target_has_returned_place(target))
        return PLACE_ENDS;

    /* While the rest of its batch is at work, the node may go down for another reason. `settled` keeps that
     * from being counted as ours. */
    return place->settled ? PLACE_STAYS : PLACE_SETTLES;
}

bool node_has_place_to_retire(const Reconcile *reconcile, const NodeInfo *node) {
    LIST_FOREACH(rollout, reconcile->rollouts)
        if (target_place_fate(rollout_target(reconcile, rollout, node)) != PLACE_STAYS)
            return true;
    return false;
}

void places_retire(const Reconcile *reconcile, const NodeInfo *node, AssignmentSpec *spec) {
    LIST_FOREACH(rollout, reconcile->rollouts) {
        PlaceFate fate = target_place_fate(rollout_target(reconcile, rollout, node));
        Place *place = assignment_find_place(spec, rollout->name);

        if (fate == PLACE_ENDS)
            assignment_drop_place(spec, rollout->name);
        else if (fate == PLACE_SETTLES && place)
            place->settled = true;
    }
}
