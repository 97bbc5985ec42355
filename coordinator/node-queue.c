#include "coordinator/node-queue.h"
#include "coordinator/core/assignment-edit.h"
#include "coordinator/core/successor.h"
#include "coordinator/gates/runtime-taint.h"
#include "coordinator/housekeeping/checks.h"
#include "coordinator/housekeeping/content.h"
#include "coordinator/housekeeping/places.h"
#include "coordinator/housekeeping/requests.h"
#include "coordinator/migrate/skyhook.h"
#include "coordinator/status/summary.h"

/* FNV-1a, a word at a time. */
#define SIGNATURE_START UINT64_C(0xcbf29ce484222325)

static uint64_t signature_add(uint64_t signature, unsigned value) {
    return (signature ^ value) * UINT64_C(0x100000001b3);
}

static uint64_t signature_add_text(uint64_t signature, const char *text) {
    for (const char *c = strempty(text); *c; c++)
        signature = signature_add(signature, (unsigned char) *c);
    return signature_add(signature, 0);
}

/* These signatures cover all that a node's writes depend on, apart from its own objects and the specs. This
 * one counts only for nodes that have a grant, a prefetch or checks. */
static uint64_t content_signature(const Reconcile *reconcile, uint64_t signature) {
    signature = signature_add(signature, reconcile->cluster->values.changes);

    LIST_FOREACH(revision, reconcile->cluster->revisions)
        signature = signature_add_text(signature, revision->name);

    LIST_FOREACH(rollout, reconcile->rollouts) {
        const RolloutState *stored = &rollout->resource->status.rollout;

        signature = signature_add_text(signature, stored->revision);
        signature = signature_add(signature, (unsigned) stored->image_round);
        signature = signature_add(signature, rollout->urgent);
        LIST_FOREACH(opening, rollout->openings)
            signature = signature_add(signature, (unsigned) (opening->deadline / USEC_PER_SEC));
        LIST_FOREACH(pin, stored->images)
            signature = signature_add_text(signature_add(signature, (unsigned) pin->round), pin->digest);
    }
    return signature;
}

static uint64_t fleet_signature(const Reconcile *reconcile) {
    uint64_t signature = signature_add(SIGNATURE_START, cluster_has_other_owner(reconcile->cluster));

    LIST_FOREACH(rollout, reconcile->rollouts) {
        signature = signature_add(signature, rollout->disabled);
        if (revision_has_checks(&rollout->resource->revision))
            signature = signature_add(signature, rollout_bars_checks(rollout) | rollout->grantable << 1);
        signature = signature_add(signature, skyhook_keys_expiry(reconcile, rollout) <= reconcile->now.wall);
    }
    return signature;
}

static uint64_t node_signature(const Reconcile *reconcile, const NodeInfo *node, uint64_t signature) {
    LIST_FOREACH(rollout, reconcile->rollouts) {
        const Target *target = rollout_target(reconcile, rollout, node);

        signature = signature_add(signature, target->state.phase);
        signature = signature_add(signature, target->seen.grant ? target->clearance : CLEARANCE_NEEDLESS);
        signature = signature_add(signature, target->state.complete | target->state.released << 1 |
                                                 target->soaking << 2 | target->use.wanted << 3 |
                                                 target->is_next << 4 | target->give_way << 5);
        if (target->seen.grant)
            signature = signature_add_text(signature, node_find_successor(reconcile, rollout, node));
        signature = signature_add(signature, target_status(reconcile, rollout, target));
    }
    return signature_add(signature, !!SORTED_FIND(reconcile->cluster->untaint_errors, node->name));
}

static bool node_has_assignment_write(const Reconcile *reconcile, const NodeInfo *node) {
    if (node->plan && !codec_identical(&assignment_spec_codec, node->plan, node_spec(node)))
        return true;
    if (node_has_place_to_retire(reconcile, node))
        return true;

    LIST_FOREACH(rollout, reconcile->rollouts)
        if (edit_is_due(reconcile->cluster, rollout, rollout_target(reconcile, rollout, node)))
            return true;
    return false;
}

static Priority node_priority(const Reconcile *reconcile, const NodeInfo *node) {
    if (!node->cached || plan_raises_serial(node))
        return PRIORITY_URGENT;

    LIST_FOREACH(rollout, reconcile->rollouts) {
        const Target *target = rollout_target(reconcile, rollout, node);

        if (target_awaits_pin(rollout, target) || target->clearance == CLEARANCE_GRANTED)
            return PRIORITY_URGENT;
    }
    return node_needs_taint_for(reconcile, node) ? PRIORITY_URGENT : PRIORITY_NORMAL;
}

static bool node_is_at_work(const Reconcile *reconcile, const NodeInfo *node) {
    LIST_FOREACH(rollout, reconcile->rollouts)
        if (phase_is_moving(rollout_target(reconcile, rollout, node)->state.phase))
            return true;
    return false;
}

void node_queue_remove(NodeQueue *queue, NodeInfo *node) {
    if (!TAKE_AND_SET(node->queued, false))
        return;

    assert(queue->length[node->queue_priority] > 0);
    queue->length[node->queue_priority]--;
}

void node_queue_add(NodeQueue *queue, NodeInfo *node) {
    assert(!node->changed);

    if (!TAKE_AND_SET(node->queued, true))
        queue->length[node->queue_priority]++;
}

void node_queue_refill(NodeQueue *queue, Reconcile *reconcile) {
    uint64_t fleet = fleet_signature(reconcile), with_content = content_signature(reconcile, fleet);

    /* The reconcile may have removed nodes, so all are counted again. */
    memset(queue->length, 0, sizeof(queue->length));
    queue->at_work = 0;
    LIST_FOREACH(node, reconcile->nodes) {
        bool was_queued = TAKE_AND_SET(node->queued, false);

        /* A write that is no longer due changes the signature, so that it is taken back. */
        bool has_write = node_has_assignment_write(reconcile, node);
        bool is_bare = node->idle && !node_spec(node)->prefetch.revision && node_spec(node)->checks.n == 0;
        uint64_t signature =
            node_signature(reconcile, node, signature_add(is_bare ? fleet : with_content, has_write));
        bool changed = TAKE_AND_SET(node->queue_signature, signature) != signature;

        node->queue_priority = node_priority(reconcile, node);
        node->at_work = node_is_at_work(reconcile, node);
        queue->at_work += node->at_work;
        if (was_queued || changed || has_write)
            node_queue_add(queue, node);
    }
}

NodeInfo *node_queue_pop(NodeQueue *queue, const Reconcile *reconcile, Priority priority) {
    size_t *cursor = &queue->cursor[priority];

    while (queue->length[priority] > 0) {
        *cursor = *cursor < reconcile->nodes.n ? *cursor : 0;

        NodeInfo *node = &reconcile->nodes.items[(*cursor)++];
        if (node->queued && node->queue_priority == priority) {
            node_queue_remove(queue, node);
            return node;
        }
    }
    return NULL;
}
