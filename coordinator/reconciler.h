/* Turns changes in the cluster into the writes that are due. It does no I/O.
 *
 * It runs the core's reconcile, which always decides for the whole fleet. So it paces that in a large fleet,
 * and builds the resources' statuses only when a batch moves or a moment has passed. In between, it works out
 * the writes of the queued nodes from the last result. */
#pragma once

#include "coordinator/writes.h"

typedef struct Reconciler Reconciler;

Reconciler *reconciler_new(void);

/* Returns NULL. */
Reconciler *reconciler_free(Reconciler *reconciler);
DEFINE_CLEANUP(Reconciler *, reconciler_free);

/* The Node or the assignment of this name was added, changed or removed. If not `changed`, only the node's
 * writes are wanted again: its objects are the very same, but for the Node's resourceVersion. */
void reconciler_note_node(Reconciler *reconciler, const char *name, bool changed);

/* Something else in the cluster has changed, or the writes to the resources are wanted again. */
void reconciler_note_other(Reconciler *reconciler);

/* The gates have answered this question. */
void reconciler_note_answer(Reconciler *reconciler, const Question *question);

/* What to ask the gates now, or NULL. For after a run, and valid until the next. */
const Question *reconciler_next_question(const Reconciler *reconciler, usec_t now);

/* How many more nodes' writes are wanted: urgent ones, and the others. */
typedef struct Room {
    size_t urgent;
    size_t other;
    bool holds; /* Writes that only show a passing state may be held back. */
} Room;

/* Takes nodes from the queue until the room runs out. The list's `wake` is now if there was room for more. */
WriteList reconciler_run(Reconciler *reconciler, const Cluster *cluster, Moment now, Room room);
