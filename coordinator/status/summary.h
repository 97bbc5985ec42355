/* The one word that sums up a node, or a whole resource. */
#pragma once

#include "coordinator/core/rollout.h"

/* In a resource that is paused or disabled, every node has that word, even one that is complete. */
Status target_status(const Reconcile *reconcile, const Rollout *rollout, const Target *target);

Status rollout_status(const Reconcile *reconcile, const Rollout *rollout);

/* Nodes have failed, and no other can go on until someone acts on that. A stopped compartment alone is not
 * enough, nor is a wait that ends with time or with an approval. */
bool rollout_has_stopped(const Reconcile *reconcile, const Rollout *rollout);
