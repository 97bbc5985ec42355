/* Whose cordon is it? Each resource that needs the node cordoned has a hold, a `cordon_<name>` annotation,
 * that is written together with the cordon. The last hold to go lifts it. A cordon with no hold is someone
 * else's, and stays so. */
#pragma once

#include "agent/cluster/node.h"
#include "common/api/keys.h"

/* Both return the merge patch to send on the Node's version, or NULL if there is nothing to write. */
json_t *cordon_place_patch(const OwnNode *node, Kind kind, const char *resource);
json_t *cordon_release_patch(const OwnNode *node, const char *resource);
