/* The Kubernetes events about a node. Each goes with the write that changes one of the Node's annotations,
 * and so is recorded once. */
#pragma once

#include "coordinator/core/rollout.h"
#include "coordinator/status/node-patch.h"

/* For a change of the node's status to `status`. */
void events_add_status(NodePatchBuilder *builder, const Rollout *rollout, const Target *target,
                       Status status);

/* For a change of the node's entries. A Node that goes from `complete` to `complete` has had a quick visit.
 */
void events_add_unseen_visit(NodePatchBuilder *builder, const Rollout *rollout, const Target *target);

/* For the pods that hold up the node's drain, and for what only its agent has seen. */
void events_add_reported(NodePatchBuilder *builder, const Rollout *rollout, const ResourceReport *report);

/* For the write that removes a resource's keys: the warning that the node was left cordoned, if that is new.
 */
void events_add_parting(NodePatchBuilder *builder, Kind kind, const ResourceReport *report);
