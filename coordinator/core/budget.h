/* Counts the nodes of each compartment by their phase, and holds back those that are beyond its ceiling. */
#pragma once

typedef struct Rollout Rollout;
typedef struct Target Target;

/* The first two go by the nodes' labels, and the others by the compartment that gave the place. */
typedef struct CompartmentCounts {
    unsigned completed;
    unsigned eligible; /* They have work and no place, and no gate is closed but those of admission. */
    unsigned used;     /* The places that count against the ceiling. */
    unsigned failed;   /* Of those, the places of failed and silent nodes. */
    unsigned lost;     /* Of those, the places of Nodes that were deleted while down, and have no target. */
    unsigned moving;
    unsigned waiting; /* Of those, the nodes that only wait for pods, or are giving their places back. */
    unsigned carried; /* Their places have yet to be moved into the batch that has taken them over. */
    unsigned active;  /* Admitted or working. */
    unsigned behind;  /* Of those, the nodes that hold up their batch by waiting for an earlier resource. */
} CompartmentCounts;

typedef struct RolloutCounts {
    unsigned selected;
    unsigned completed;
    unsigned lost;
    unsigned in_use;    /* use.c, and only under `sequencing: all`. */
    unsigned awaited;   /* The same: they have yet to say whether they are. */
    unsigned departing; /* They are no longer selected, and are still moving. */
} RolloutCounts;

void budget_count(Rollout *rollout);

/* For admit.c: counts a place in the compartment that the node's labels choose. */
void budget_take_place(Target *target);
