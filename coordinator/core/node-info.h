/* A node: its Node and its assignment, joined. */
#pragma once

#include "common/plan/calendar.h"
#include "coordinator/cluster.h"
#include "coordinator/hold.h"

/* Why a node that may still be in service counts against the limits. */
typedef enum Claim {
    CLAIM_ADMISSION = 1 << 0, /* It is admitted for a disruptive visit. */
    CLAIM_PERMIT = 1 << 1,    /* It has a permit that has yet to yield its grant. */
    CLAIM_PLACE = 1 << 2,     /* It holds a place that drains. */
    CLAIM_LEAVING = 1 << 3,   /* It did, and its assignment has yet to say whether it still does. */
    CLAIM_PLAN = 1 << 4,      /* It is to have room, if need be that of a drain which only waits. */
} Claim;

typedef struct NodeInfo {
    char *name;

    /* observe.c */
    const Node *object;
    const char *object_name; /* Only its address is used, to find an unchanged Node without reading it. */
    const CachedAssignment *cached; /* NULL until there is an assignment for this very Node. */
    const Report *report;           /* NULL unless the agent has sent one that can be used. */
    const char *orphaned_hold;      /* The name in a cordon hold whose resource is gone. */
    const char *clique;             /* The NVLink domain of its GPUs, or NULL. */
    bool draining;                  /* Its drain has found pods to evict. */
    bool has_orphans;               /* That hold, or a place or a grant of a resource that is gone. */
    bool idle;                      /* It has a report, and no grant is offered or unfinished. */
    bool back;                      /* Its Node is Ready in the boot that its agent last reported. */
    bool ignored;
    bool control_plane;
    bool in_driver_upgrade;
    bool is_new;     /* It still has the runtime-required taint, and has never had workloads. */
    uint64_t limits; /* A bit for each of Reconcile.limits that counts it. */
    Calendar calendar;

    /* limits.c and permit.c */
    uint8_t claims;
    bool only_waits; /* It is out of service only for a drain that could give way. */
    bool wants_permit;

    /* assignment.c */
    AssignmentSpec *plan; /* NULL unless something has been edited. */

    /* These belong to the caller of reconcile_run(), which zeroes them when it observes the node. */
    bool changed; /* The Node or the assignment has changed, so the pointers above may dangle. */
    bool queued;
    bool held;
    bool at_work;
    uint8_t queue_priority;
    uint64_t queue_signature;
    Hold hold; /* Only this is kept. */
} NodeInfo;

static inline const AssignmentSpec *node_spec(const NodeInfo *node) {
    return &node->cached->assignment.spec;
}

/* As after a reboot under someone else's cordon, or one that the kubelet has not survived. */
static inline bool node_is_away(const NodeInfo *node) {
    return node->report && !node->back;
}
