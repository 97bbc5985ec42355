/* The plugin's copy of the cluster: listed once, and then watched if the verb follows changes.
 *
 * It differs from the leader's cache in two ways. The plugin times no agent, so a node counts as silent only
 * once its place says so. And revisions are left out, so no node looks ready for a grant: it waits for its
 * batch until the coordinator has really admitted it. */
#pragma once

#include "coordinator/cli/client/cli.h"
#include "coordinator/migrate/detect.h"
#include "coordinator/status/view.h"

typedef struct Fleet {
    Cluster cluster; /* The caller may change it, unless it calls fleet_refresh(). */
    const char *namespace;
    Predecessor predecessor;
    struct FleetReader *reader;
} Fleet;

/* Borrows from `cli`. It succeeds even if the user may not read the coordinator's Lease or the objects of the
 * previous operator. */
int fleet_load(Cli *cli, Fleet **ret, Error *err);

/* Lists only the resources, the assignments and the Nodes' metadata. That tells which nodes a resource
 * selects and what they have of it, but not what they wait for. */
int fleet_load_reports(Cli *cli, Fleet **ret, Error *err);

Fleet *fleet_free(Fleet *fleet);
DEFINE_CLEANUP(Fleet *, fleet_free);

#define FLEET_WARNED 1

/* Applies changes for a moment. If the watch breaks it loads the fleet again until `deadline`
 * (CLOCK_MONOTONIC), since a pipeline that waits for hours must survive a restart of the API server. Returns
 * FLEET_WARNED if it has printed a warning about that. */
int fleet_refresh(Cli *cli, Fleet **fleet, usec_t deadline, Error *err);

Moment fleet_now(void);

/* Explains the fleet as it is now, and finds one resource in it. Fails with -ENOENT; `view` is set even then.
 */
int fleet_view_resource(Fleet *fleet, const char *name, FleetView *view, const ResourceView **ret,
                        Error *err);
