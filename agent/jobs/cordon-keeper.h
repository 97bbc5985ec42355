/* JOB_CORDON watches the Node while it is cordoned for us, and sends the patches that restore the cordon. The
 * decision says what to send. This job only spaces the writes, so that a fight with another controller stays
 * cheap. */
#pragma once

#include "agent/cluster/link.h"

typedef struct CordonKeeper CordonKeeper;

/* `changed` runs from the event loop when the Node or the wait has changed, and when a pause has ended. */
CordonKeeper *cordon_keeper_new(Link *link, void (*changed)(void *userdata), void *userdata);

/* Returns NULL. */
CordonKeeper *cordon_keeper_free(CordonKeeper *keeper);
DEFINE_CLEANUP(CordonKeeper *, cordon_keeper_free);

/* The Node, no older than the writes from before the keeper was created. NULL until it is known, or if it is
 * gone. */
const OwnNode *cordon_keeper_node(const CordonKeeper *keeper);

/* Set while the API server refuses the watch, or has refused the last write. */
const Wait *cordon_keeper_wait(const CordonKeeper *keeper);

/* Sends the patch with the version of cordon_keeper_node() as its precondition, or drops it if the last write
 * was too recent. NULL means that there is nothing to write. */
void cordon_keeper_offer(CordonKeeper *keeper, const json_t *patch);
