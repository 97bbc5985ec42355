/* Decides as fleet_decide() does, at the cost of what has changed rather than of the whole fleet.
 *
 * It keeps the last pass, and is told what has changed in the facts since. A node's change is judged alone,
 * and moves the compartments' counts. The fleet is summed up only when those counts show that a batch can
 * move, when a resource changes, and else at leisure, for the status. Like fleet_decide() it does no I/O. */
#pragma once

#include "coordinator/core/decide.h"

typedef struct Follower Follower;

Follower *follower_new(void);

/* Returns NULL. */
Follower *follower_free(Follower *follower);
DEFINE_CLEANUP(Follower *, follower_free);

/* The Node or the assignment of this name was added, changed or removed. Without `news`, only its writes are
 * wanted again: nothing but a resourceVersion has changed, if that. */
void follower_note_node(Follower *follower, const char *name, bool news);

/* Some other fact has changed, or the writes to the resources are wanted again. */
void follower_note_other(Follower *follower);

/* A batch has moved, and its status has not come back. Until it does, any node's change costs a sum. */
bool follower_awaits_status(const Follower *follower);

/* How many more writes for nodes are wanted: those that are `pressing`, and the others. */
typedef struct Room {
    size_t pressing;
    size_t other;
} Room;

/* Stops taking further nodes as the room runs out. The rest keep their turn, and the agenda's `wake` is now
 * if there was room for one of them. */
Agenda follower_decide(Follower *follower, const FleetFacts *facts, Moment now, Room room);
