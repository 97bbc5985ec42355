/* A copy of the cluster in which a forecast plays the API server, the agents and the kubelets. The edits of a
 * node mark it as changed for the next reconcile, and end the life of its observations. */
#pragma once

#include "coordinator/core/rollout.h"

/* The agent's version in the report that a node with no assignment is taken to send. */
#define ASSUMED_AGENT "assumed"

/* The copy borrows from the original. No resource is grantable in it until played_cluster_allow(). */
Cluster played_cluster_new(const Cluster *original, usec_t monotonic);
void played_cluster_done(Cluster *cluster);

/* Stores the prerequisites of the resource. */
void played_cluster_allow(Cluster *cluster, const Rollout *rollout);

/* Stores the rollout's batches in its status, with no admissions. */
void played_cluster_store(Cluster *cluster, const Rollout *rollout);

/* The node's agent is idle, and its Node is Ready in the boot that the agent reports. */
void played_node_rest(Cluster *cluster, NodeInfo *node);

/* The node is at rest with its work still to do, and needs a new admission. */
void played_node_give_back(Cluster *cluster, const Rollout *rollout, NodeInfo *node);

/* The node is at rest, and holds a place in its compartment's open batch. */
void played_node_hold_place(Cluster *cluster, const Rollout *rollout, const Target *target);

/* The node has given that place back. Unless `entries` is NULL, it reports those. */
void played_node_finish(Cluster *cluster, const Rollout *rollout, const Target *target,
                        const EntryList *entries);

void played_node_drop_place(Cluster *cluster, const Rollout *rollout, NodeInfo *node);

/* Sets whether the node counts against the limits for its place. */
void played_node_take_room(Cluster *cluster, const Rollout *rollout, const Target *target, bool takes);

void played_node_note_visit(Cluster *cluster, const Rollout *rollout, NodeInfo *node, Span visit);
void played_cluster_approve(Cluster *cluster, const Rollout *rollout, const char *compartment);

/* The node's agent has been asked for its use, and has given this answer alone. It is taken over. */
void played_node_set_use(Cluster *cluster, NodeInfo *node, NodeUse use);
