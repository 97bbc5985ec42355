#include "coordinator/core/assignment-edit.h"

AssignmentSpec *plan_edit(NodeInfo *node) {
    assert(node->cached);
    if (!node->plan) {
        node->plan = NEW(AssignmentSpec);
        codec_copy(&assignment_spec_codec, node->plan, node_spec(node));
    }
    return node->plan;
}

void plan_discard(NodeInfo *node) {
    if (!node->plan)
        return;
    assignment_spec_done(node->plan);
    free(TAKE_PTR(node->plan));
}

void plan_grant(NodeInfo *node, const Grant *grant) {
    AssignmentSpec *spec = plan_edit(node);

    /* After a restore of etcd, the agent's serial can be the higher one. */
    spec->serial = MAX(spec->serial, node->cached->assignment.status.serial) + 1;
    if (spec->grant)
        grant_done(spec->grant);
    free(spec->grant);
    spec->grant = grant ? NEW(Grant) : NULL;
    if (grant)
        codec_copy(&grant_codec, spec->grant, grant);
}

void plan_release(NodeInfo *node, Kind kind, const char *resource, const char *uid) {
    plan_grant(
        node,
        &(Grant){ .kind = kind, .resource = (char *) resource, .uid = (char *) uid, .mode = GRANT_REMOVE });
}

bool plan_raises_serial(const NodeInfo *node) {
    return node->plan && node->plan->serial != node_spec(node)->serial;
}

bool node_is_free(const Reconcile *reconcile, const NodeInfo *node) {
    LIST_FOREACH(rollout, reconcile->rollouts)
        if (rollout_target(reconcile, rollout, node)->state.phase == PHASE_ADMITTED)
            return false;
    return node->idle && !plan_raises_serial(node);
}
