/* The resource and the nodes that a command line of the form `NAME [NODE...]` names. */
#pragma once

#include "coordinator/cli/client/fleet.h"
#include "coordinator/core/rollout.h"

typedef struct NamedTargets {
    Fleet *fleet;
    FleetView view;
    const ResourceView *resource;
    const Rollout *rollout;
    LIST(const Target *) targets; /* By name. With no NODE, all that the resource selects. */
} NamedTargets;

void named_targets_done(NamedTargets *named);

/* Fills a zeroed struct. Fails with -ENOENT if there is no such resource, or if a NODE matches none of the
 * nodes that it selects. */
int named_targets_load(Cli *cli, NamedTargets *named, Error *err);
