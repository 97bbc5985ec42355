/* The nodes whose writes are to be worked out again. That takes far longer than deciding on a node, so it is
 * done only when the result for the node has changed, and only when there is room to send the writes. */
#pragma once

#include "coordinator/core/rollout.h"

typedef enum Priority {
    PRIORITY_NORMAL,
    PRIORITY_URGENT, /* The node's work waits for its writes. */
    _PRIORITY_MAX,
} Priority;

/* Whether a node is queued, and its priority, are kept in its NodeInfo. */
typedef struct NodeQueue {
    size_t length[_PRIORITY_MAX];
    size_t cursor[_PRIORITY_MAX]; /* The nodes are taken round-robin, so that none is passed over for ever. */
    size_t at_work;               /* The nodes, queued or not, that are on their way through a place. */
} NodeQueue;

/* After a reconcile: adds the nodes that are new or have changed, those with a new result, and those with a
 * write to their assignment due. */
void node_queue_refill(NodeQueue *queue, Reconcile *reconcile);

/* These read nothing of the cluster, so they are safe while the last result's pointers into it dangle. */
void node_queue_add(NodeQueue *queue, NodeInfo *node);
void node_queue_remove(NodeQueue *queue, NodeInfo *node);

/* Removes and returns the next node of that priority, or NULL. */
NodeInfo *node_queue_pop(NodeQueue *queue, const Reconcile *reconcile, Priority priority);
