/* The first phase joins the objects: which resources count, which nodes they select, and what each node has
 * of each. This is nearly all of the work for a node, so it is kept until the node or a spec changes. */
#pragma once

#include "common/api/state-annotation.h"
#include "common/plan/plan.h"
#include "coordinator/core/node-info.h"

typedef struct Reconcile Reconcile;

typedef struct Observation {
    const Place *place;
    const Grant *grant; /* One for this resource that is offered or unfinished. */
    const ResourceReport *report;
    const UseQuery *use_query;
    const NodeUse *use; /* The answer to that, or NULL. */
    const Taint *taint; /* The first that is not tolerated. */
    char *matches; /* For each compartment of the policy, 'y' if it selects the node. NULL if none does. */
    StateAnnotation annotation;
    EntryList entries; /* Borrowed from the report, unless `estimated`. */
    PlanStatus plan;
    uint8_t outdated;       /* With PLAN_COMPLETE: the Changes that no stage has acted on, in any package. */
    bool estimated;         /* The entries come from the annotation. */
    bool report_is_current; /* No request or edit is about to change the reported entries. */
    bool selected;
    bool drains;   /* Its work needs a drain. */
    bool is_new;   /* The node has never had workloads, so the default budget does not hold it back. */
    bool has_hold; /* The Node has this resource's cordon hold. */

    /* These repeat the report, which most steps then need not touch. In a large fleet that is most of their
     * time. */
    bool agent_holds_place;
    bool has_erroring_entry;
    bool has_blockers;
    bool has_checks;

    bool prefetches;  /* The images of the present revision. */
    bool awaits_boot; /* Packages are reapplied on reboot, and the report and the Node are of different boots.
                       */

    /* These come from the resource's status, and are looked up in every reconcile. */
    bool assignment_lost;       /* The listed assignment is gone, and the record of the place with it. */
    const Admission *listing;   /* The node's item in the status's admissions. */
    const Admission *admission; /* The same, if it has yet to yield its grant. */
} Observation;

void observe_cluster(Reconcile *reconcile);
void observations_done(Reconcile *reconcile);

/* The cluster's lists move their items when they grow. This finds the objects of an unchanged node again. */
void node_relink(NodeInfo *node, const Cluster *cluster);
