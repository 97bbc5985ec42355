/* The annotations that tell other systems of a visit: Karpenter and the cluster autoscaler must leave the
 * node alone, and Slinky gets a reason to drain its Slurm node with.
 *
 * A mark that is there already is someone else's. Those that the agent adds are listed in ANNOTATION_MARKS by
 * the same write, so that even an agent that has lost its record removes exactly those. */
#pragma once

#include "agent/cluster/node.h"

#define ANNOTATION_MARKS API_GROUP "/marks"

/* Both add to a merge patch for the Node's version, which may be NULL, and return it. They return NULL if
 * there is still nothing to write. */
json_t *marks_add(json_t *patch, const OwnNode *node, const char *resource);
json_t *marks_remove(json_t *patch, const OwnNode *node);
