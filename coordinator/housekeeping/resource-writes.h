/* Stores a resource's prerequisites, and removes them when nothing needs them. */
#pragma once

#include "coordinator/core/rollout.h"
#include "coordinator/writes.h"

void values_role_write_deletion(WriteList *list, const Cluster *cluster);
void revisions_write(WriteList *list, const Cluster *cluster, const Rollout *rollout);

/* Adds or removes the finalizer. Returns whether a write is due. */
bool finalizer_write(WriteList *list, const Cluster *cluster, const Rollout *rollout);
