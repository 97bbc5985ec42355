/* Judges whether a write of a Node's keys only shows a state that the node is passing through. */
#pragma once

#include "coordinator/core/rollout.h"
#include "coordinator/status/node-patch.h"

Passing node_patch_passing(const NodePatchBuilder *builder, const Reconcile *reconcile, const NodeInfo *node);
