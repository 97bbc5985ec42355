/* The fleet as people and metrics see it: how far each node has come, and the one thing that it waits for. It
 * is read from the same reconcile that the coordinator acts on, and does no I/O. */
#pragma once

#include "coordinator/core/batch.h"
#include "coordinator/status/cost.h"
#include "coordinator/writes.h"

typedef struct CompartmentView {
    const char *name;
    const CompartmentStatus *status; /* For its batch and batch state. The counts are the ones below. */
    Pace pace;                       /* With the number of nodes, and the ceiling. */
    unsigned completed;
    unsigned moving; /* Admitted, at work, or on their way back into service. */
    unsigned failed;
    bool stopped;
    bool exhausted;
    bool lacks_approval;
} CompartmentView;

typedef struct NodeView {
    const char *name;
    const Node *node; /* An empty one, if it has been deleted. */
    const CompartmentView
        *compartment; /* The one that its place counts against, or else that of its labels. */
    const EntryList *entries;
    Status status;
    bool selected; /* If not, it still has a place or a cordon of the resource's. */
    bool complete;
    bool holds_place;
    bool moving;
    bool failed; /* Or silent. */
    bool silent;
    bool outdated; /* Some package was installed from other inputs. */
    bool granted;  /* It has a grant for this resource that is offered or unfinished. */

    Reason cause;         /* REASON_NONE if nothing is left to do. */
    char *message;        /* May quote users' text as it is. NULL with REASON_NONE. */
    BlockerList blockers; /* The pods that hold up its drain, or would. */
    usec_t until;         /* The wall time at which the wait ends by itself, or 0. */

    /* The details. Each is NULL where there is none. */
    const char *subject;            /* The reason's detail, such as another resource, a package or a pod. */
    const Taint *taint;             /* The first that is not tolerated. */
    const Report *report;           /* Its `wait` is about this resource only if `granted`. */
    const ResourceReport *progress; /* This resource's part of that. */
    const NodeUse *use;             /* What it runs, while it waits for its turn. */
    const Failure *failure;         /* The first, if the node has failed. */
} NodeView;

typedef struct ResourceView {
    const char *name;
    const Resource *resource;
    const RolloutState *state;
    Status status;
    bool all_paused;
    bool stopped; /* See rollout_has_stopped(). */
    unsigned selected;
    unsigned completed;
    RolloutCost cost;
    Reason cause; /* What holds up the resource as a whole, or REASON_NONE. */
    char *message;
    usec_t closes_at; /* When a window or a freeze next holds back a node that has yet to start, or 0. */
    LIST(CompartmentView) compartments; /* By name. */
    LIST(NodeView) nodes;               /* By name: those that are selected or hold a place. */
} ResourceView;

/* A view borrows from the cluster, and lasts only until that changes. */
typedef struct FleetView {
    LIST(ResourceView) resources; /* In the order in which they run. A replaced Skyhook is not among them. */
    struct Reconcile *reconcile;
} FleetView;

FleetView fleet_explain(const Cluster *cluster, Moment now);
void fleet_view_done(FleetView *view);

/* For the plugin, if no coordinator leads. Whatever waits for a decision then waits for a coordinator. */
void fleet_view_note_no_coordinator(FleetView *view, const char *message);

const ResourceView *fleet_view_find(const FleetView *view, const char *resource);

/* The cause that a pod which holds up a drain amounts to. */
Reason blocker_cause(const Blocker *blocker);
