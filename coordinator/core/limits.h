/* The limits, which span all resources. This phase counts the unavailable nodes in each domain of each limit.
 * Admissions only forecast the room. It is given away by permits: see permit.h. */
#pragma once

#include "coordinator/core/node-info.h"

typedef struct Reconcile Reconcile;

/* The ways to count a domain's unavailable nodes. They start from those that are out of service. */
typedef enum Count {
    COUNT_DOWN,     /* Only those. */
    COUNT_HELD,     /* And those with CLAIM_PLACE or CLAIM_PERMIT. */
    COUNT_STORED,   /* COUNT_HELD, and those with CLAIM_LEAVING. */
    COUNT_EXPECTED, /* COUNT_HELD, and those with CLAIM_ADMISSION. */
    COUNT_PLANNED,  /* COUNT_EXPECTED less the drains that only wait, and those with CLAIM_PLAN. */
    _COUNT_MAX,
} Count;

typedef LIST(const NodeInfo *) NodeRefs;

typedef struct Domain {
    const char *name; /* Empty for the nodes that lack the label, and under a limit that has none. */
    unsigned nodes;
    unsigned moving;  /* Those with a claim that will end by itself. */
    unsigned waiting; /* Of those, the drains that only wait. */
    unsigned failed;  /* Those that keep their claim because they have failed. */
    unsigned unavailable[_COUNT_MAX];
    NodeRefs fillers; /* Those of COUNT_EXPECTED, by name. */
} Domain;

typedef struct LimitUse {
    const Limit *limit;

    /* The control plane's limit is also applied with no regard for cordons. Its nodes are often cordoned for
     * good, and they serve the cluster all the same. */
    bool ignores_cordons;

    LIST(Domain) domains; /* By name. */
    unsigned moving;
    unsigned waiting;
    unsigned disrupted[_COUNT_MAX]; /* The domains with an unavailable node. */
    unsigned failed_domains;
    bool awaited;     /* By nodes that go together, and need more room than there is yet. */
    NodeRefs fillers; /* Of all domains. */
} LimitUse;

/* The policy's limits, and then the control plane's. A node's `limits` has a bit for each. */
typedef LIST(LimitUse) LimitUses;

/* What keeps a node from becoming unavailable. */
typedef struct FullLimit {
    const LimitUse *use;  /* NULL if there is room. */
    const Domain *domain; /* NULL if it is the domains that are too many. */
} FullLimit;

uint64_t limits_selecting(const MaintenanceSpec *spec, const NodeInfo *node);

/* The node's permit, if it has yet to yield its grant. */
const Permit *node_pending_permit(const Cluster *cluster, const NodeInfo *node);

/* Sets each node's `claims`, and the result's `limits`. */
void limits_count(Reconcile *reconcile);

/* Sets the `fillers`, once the last claim has been made. */
void limits_list_fillers(Reconcile *reconcile);
void limits_done(LimitUses *uses);

/* A node that is out of service already costs nothing, and so always has room. */
FullLimit limits_find_full(const Reconcile *reconcile, const NodeInfo *node, Count count);

/* The same, for a visit that is yet to be admitted. */
FullLimit limits_find_full_for_admission(const Reconcile *reconcile, const NodeInfo *node, Count count);

/* Whether some of what fills it will end by itself, and waits for no pod. */
bool full_limit_has_visits(const FullLimit *full);

/* The first sets `awaited`. The second asks it of the node's limits. */
void limits_await(const Reconcile *reconcile, const FullLimit *full);
bool limits_are_awaited(const Reconcile *reconcile, const NodeInfo *node);

/* Whether failed nodes alone leave no room for the node, whichever others come back. */
bool limits_are_filled_by_failures(const Reconcile *reconcile, const NodeInfo *node);

/* Adds a claim to the node, and counts it. The second undoes that. */
void limits_claim(const Reconcile *reconcile, NodeInfo *node, Claim claim);
void limits_unclaim(const Reconcile *reconcile, NodeInfo *node, Claim claim);

/* How many nodes of the domain may be unavailable. */
unsigned limit_bound(const LimitUse *use, const Domain *domain);
