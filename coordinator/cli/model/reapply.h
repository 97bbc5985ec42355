/* Chooses the packages that `reapply` has applied again, and works out what that costs. */
#pragma once

#include "common/plan/inputs.h"
#include "coordinator/core/rollout.h"

typedef struct ReapplyItem {
    const Target *target;
    const Package *package;
    Changes changes;     /* 0 if it is not outdated. */
    const char *refusal; /* Why the node cannot be asked, or NULL. */
    unsigned turn;       /* Of its compartment. */
} ReapplyItem;

/* It borrows from the rollout. */
typedef struct Reapply {
    const Rollout *rollout;
    const Cluster *cluster;
    const Package *only; /* NULL for all packages. */
    bool forced;         /* That package is taken even where it is not outdated. */

    LIST(Stepless) stepless; /* For each package of the spec. */
    LIST(unsigned) turns;    /* For each compartment. */
    LIST(ReapplyItem) items;
    unsigned nodes; /* Those that are to be asked, and how many of them their work then drains and reboots. */
    unsigned drained;
    unsigned rebooted;
    unsigned underway; /* The packages that are left out because a node is to apply them already. */
} Reapply;

void reapply_done(Reapply *reapply);

/* `package` may be NULL. Fails if the resource can have no such work, or has no such package to apply. */
int reapply_begin(const Cluster *cluster, const Rollout *rollout, const char *package, bool forced,
                  Reapply *ret, Error *err);

void reapply_add_node(Reapply *reapply, const Target *target);

/* It borrows from the item. */
Request reapply_request(const Reapply *reapply, const ReapplyItem *item);
