/* The promises about a policy's order, and the user who answers its waits. ZONE is the canary, and the
 * default compartment comes after it. */
#pragma once

#include "coordinator/writes.h"

typedef struct Machine Machine;

typedef struct OrderIntent {
    bool after;
    usec_t soak; /* Of ZONE. */
    bool manual;
    bool stops_all;
} OrderIntent;

/* What a coordinator could see when it decided on a status. */
typedef struct OrderView {
    usec_t time;
    OrderIntent policy;
    bool canaries_complete;
    bool all_complete;
    bool canary_is_down; /* One is unhealthy, and no visit is the reason. */
    unsigned tainted;    /* A bit for each machine that awaits the runtime. */
} OrderView;

/* What the checks remember of one resource. */
typedef struct OrderHistory {
    const char *revision;
    usec_t canaries_complete_at; /* For that revision, or 0. */
    bool all_were_complete;
    LIST(const char *) approved; /* The revisions. */
} OrderHistory;

OrderIntent order_draw(void);
void order_fill(Policy *policy, const OrderIntent *intent);

OrderView order_view_from(const Cluster *cluster, const Resource *resource);
void order_on_status(const Resource *resource, const ResourceStatus *next, const OrderView *view);

/* For a node that a status newly admits, after order_on_status(). */
void order_on_admission(const Resource *resource, const ResourceStatus *next, const Admission *admission,
                        const OrderView *view);

/* Remembers the real causes for which a soak may fail. */
void order_note_sickness(void);

/* Waits for a soak, and then takes one of its nodes, or a GPU of it, down for a while. */
bool canary_sickens(Machine *unused, unsigned resource);

bool user_approve(Machine *unused, unsigned resource);

/* Does what the statuses ask for: an approval, or an end to the wait for a compartment with no node. Returns
 * whether there was anything. */
bool user_answer_order(void);

/* Whether the node waits for a failure in another compartment. */
bool machine_is_behind_order(const Machine *machine, const Resource *resource);
