/* Which nodes go first, and which go together. The aim is the fewest GPU-hours lost, and the earliest finish.
 */
#pragma once

#include "coordinator/core/rollout.h"

typedef LIST(Target *) TargetList;

/* Nodes that are best admitted at once. */
typedef struct Group {
    Target **members;
    size_t n;
    Occupancy occupancy; /* What they count as. */
} Group;

typedef LIST(Group) GroupList;

/* Sorts the candidates, and returns their groups, which point into that list. A clique forms a group only if
 * it has no more than `most` nodes. The caller frees the items. */
GroupList candidates_sort(TargetList *targets, unsigned most);

/* Of nodes whose drains only wait, those that should keep their places come first. */
void waiting_sort(TargetList *waiting);

/* Oldest Node first. */
int target_compare_age(const Target *a, const Target *b);
