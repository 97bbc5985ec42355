#include "coordinator/cli/model/eta.h"

usec_t node_work_start(const NodeView *node) {
    if (!node->granted || !node->progress)
        return 0;
    return node->progress->work_end ? 0 : node->progress->work_start;
}

/* How long the node took to complete the current revision, or 0 if that is not known. */
static usec_t node_work_duration(const ResourceView *resource, const NodeView *node) {
    const ResourceReport *progress = node->progress;

    if (!node->complete || !progress)
        return 0;
    if (!streq(progress->revision, resource->resource->revision_name))
        return 0;
    if (progress->work_start == 0 || progress->work_end <= progress->work_start)
        return 0;
    return progress->work_end - progress->work_start;
}

/* With `compartment` NULL, this covers all nodes. Returns 0 if no duration is known. */
static usec_t median_duration(const ResourceView *resource, const CompartmentView *compartment) {
    LIST(usec_t) durations = {};

    LIST_FOREACH(node, resource->nodes) {
        if (compartment && node->compartment != compartment)
            continue;

        usec_t duration = node_work_duration(resource, node);
        if (duration > 0)
            *LIST_ADD(&durations) = duration;
    }

    usec_t median = usec_median(durations.items, durations.n);
    free(durations.items);
    return median;
}

bool node_needs_only_time(const NodeView *node) {
    if (reason_is_routine(node->cause))
        return true;
    if (!node->moving)
        return false;

    /* A node at work waits briefly for its agent at the start, and for its kubelet at the end. */
    return node->cause == REASON_AGENT || node->cause == REASON_NODE_NOT_READY;
}

/* How many more batches the compartment needs for `queued` nodes, if every node succeeds. */
static unsigned batches_left(const CompartmentView *compartment, unsigned queued) {
    BatchState state = compartment->status->state;
    unsigned size = compartment->status->batch.open ? compartment->status->batch.size : 0;
    unsigned done = compartment->completed + compartment->moving, batches = 0;

    for (; queued > 0; batches++) {
        if (size > 0)
            batch_state_score(&state, &compartment->pace,
                              &(Score){ .succeeded = size, .all_completed = done });
        size = MIN(MAX(batch_capacity(&compartment->pace, &state), 1U), queued);
        queued -= size;
        done += size;
    }
    return batches;
}

static usec_t compartment_time_left(const ResourceView *resource, const CompartmentView *compartment,
                                    usec_t overall_median, usec_t wall) {
    usec_t each = median_duration(resource, compartment) ?: overall_median, current_batch = 0;
    unsigned queued = 0;

    LIST_FOREACH(node, resource->nodes) {
        if (node->compartment != compartment || node->cause == REASON_NONE)
            continue;
        if (each == 0 || !node_needs_only_time(node))
            return USEC_INFINITY;

        usec_t start = node_work_start(node) ?: wall, spent = wall > start ? wall - start : 0;
        if (!node->moving)
            queued++;
        else if (node->cause != REASON_NODE_NOT_READY && spent < each)
            current_batch = MAX(current_batch, each - spent);
    }
    return current_batch + batches_left(compartment, queued) * each;
}

usec_t resource_time_left(const ResourceView *resource, usec_t wall) {
    if (resource->cause != REASON_NONE)
        return USEC_INFINITY;

    usec_t overall_median = median_duration(resource, NULL), left = 0;
    LIST_FOREACH(compartment, resource->compartments) {
        usec_t own = compartment_time_left(resource, compartment, overall_median, wall);

        left = MAX(left, own);
    }
    return resource->closes_at > 0 && usec_add(wall, left) > resource->closes_at ? USEC_INFINITY : left;
}

Ending resource_ending(const ResourceView *resource) {
    const ResourceStatus *stored = &resource->resource->status;

    if (stored->observed_generation != resource->resource->metadata.generation)
        return ENDING_NONE;
    if (!streq(stored->status, status_to_string(resource->status)))
        return ENDING_NONE;
    if (resource->status == STATUS_COMPLETE)
        return ENDING_COMPLETE;
    return resource->status == STATUS_ERRORING && resource->stopped ? ENDING_STOPPED : ENDING_NONE;
}
