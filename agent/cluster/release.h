/* Takes a resource's hold off the Node, and with the last hold the cordon, in one write. With no hold, or no
 * Node, there is nothing to write. It retries every failure by itself. */
#pragma once

#include "agent/cluster/cordon.h"
#include "common/api/report.h"
#include "common/kube/client.h"

typedef struct Release Release;

typedef struct ReleaseState {
    bool done; /* Final. */
    Wait wait; /* Set until it is done. */
} ReleaseState;

/* `changed` runs from the loop, never from within this function, and may free the release. */
Release *release_new(KubeClient *client, const char *node_name, const CordonClaim *claim,
                     const char *resource, void (*changed)(void *userdata), void *userdata);

/* Returns NULL. */
Release *release_free(Release *release);
DEFINE_CLEANUP(Release *, release_free);

const ReleaseState *release_state(const Release *release);
