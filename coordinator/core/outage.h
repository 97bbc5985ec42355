/* A cloud deletes the Node of a host that does not boot, and the assignment goes with it. So the status lists
 * the nodes that are down under a resource's work. One whose Node vanishes from there is lost: it has failed,
 * and like any failed node it keeps its place until the batches are reset. */
#pragma once

#include "coordinator/core/rollout.h"

/* Leaves in each compartment's status only the outages that are lost, and are not yet written off. */
void outages_find_losses(const Reconcile *reconcile, Rollout *rollout);

/* Adds the nodes that are down now to `statuses`, which has a copy of each compartment's status. */
void rollout_list_outages(const Rollout *rollout, CompartmentStatus *statuses);

/* Whether the node's Node is a new one with the name of a lost one. */
bool node_replaces_lost_node(const Rollout *rollout, const NodeInfo *node);

/* Whether the node's host has booted with the resource's present work, and has the record of it. */
bool target_has_returned(const Rollout *rollout, const Target *target);

/* An autoscaler marks a node, ends its machine, and only then deletes the Node. */
bool node_is_being_removed(const Node *node);
