/* Estimates the time that a rollout has left, and tells whether it has ended. Nothing here does I/O. */
#pragma once

#include "coordinator/status/view.h"

/* When the node started on its current grant, by its own wall clock. 0 if it is not at work. */
usec_t node_work_start(const NodeView *node);

/* Whether the node's cause is routine, or is one that every node passes through as it starts or finishes. */
bool node_needs_only_time(const NodeView *node);

/* Simulates the remaining batches, each as long as the median node took for this revision. Returns
 * USEC_INFINITY until a node has finished, while any node waits for more than time, and if a window would
 * close first. */
usec_t resource_time_left(const ResourceView *resource, usec_t wall);

typedef enum Ending {
    ENDING_NONE,
    ENDING_COMPLETE,
    ENDING_STOPPED, /* Nodes have failed, and no other can go on. */
} Ending;

/* An ending counts only if the coordinator has stored it for the current generation, and the nodes still
 * agree with it. A stored status may be older than a retry, an edit or a new node. */
Ending resource_ending(const ResourceView *resource);
