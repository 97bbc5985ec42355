/* All that the agent follows in the cluster. Its jobs share it. */
#pragma once

#include "agent/cluster/addresses.h"
#include "agent/cluster/assignment-client.h"
#include "agent/cluster/mirror.h"
#include "agent/cluster/node.h"

typedef struct Link {
    KubeClient *client;
    char *node_name;
    char *directory; /* Of what is kept on disk. */

    AssignmentClient *assignment; /* NULL until link_start(). */
    AddressKeeper *addresses[_ADDRESS_KIND_MAX];
    Mirror *node;
    Mirror *pods;
    unsigned cordon_breaks; /* The record's count, as of the last drain. */
} Link;

/* Borrows the client. Until link_start(), only jobs use it. */
Link *link_new(KubeClient *client, const char *node_name, const char *directory);

/* Cancel the jobs first. Returns NULL. */
Link *link_free(Link *link);
DEFINE_CLEANUP(Link *, link_free);

/* The arguments are those of assignment_client_new(). */
void link_start(Link *link, AssignmentPrepare *prepare, void (*changed)(void *userdata), void *userdata);

/* The agent calls this before it starts on a grant. */
void link_refresh_addresses(const Link *link);

/* Decodes the Node that its mirror shows, after freeing *node. Returns as mirror_check() does. A Node that
 * does not exist is left zeroed. */
int link_read_node(const Link *link, OwnNode *node, Error *err);
