/* The rules for who owns the Node's cordon. Each resource that needs the node cordoned has a hold, a
 * `cordon_<name>` annotation, that is written together with the cordon. Removing the last hold also removes
 * the cordon.
 *
 * Anyone can remove an annotation, so the holds that count are those of the claim, which is saved in the
 * record before they are written. A cordon is someone else's if it came with no hold, or if the API server
 * names another field manager for it. */
#pragma once

#include "agent/cluster/node.h"
#include "common/api/keys.h"

typedef struct CordonClaim {
    StringList holds; /* The annotations' keys. */

    /* The field manager of a cordon that already had holds, as those of the previous operator do. */
    char *inherited_from;
} CordonClaim;

DECLARE_CODEC(cordon_claim, CordonClaim)

/* How a Node differs from the cordon and holds that it should have. */
typedef enum CordonLapse {
    LAPSE_NONE,
    LAPSE_HOLD_REMOVED,
    LAPSE_LIFTED,
    LAPSE_REPLACED, /* The cordon has become someone else's, and still has holds of ours. */
} CordonLapse;

DECLARE_ENUM(cordon_lapse, CordonLapse)

#define CORDON_LIFTED_MESSAGE "Someone has uncordoned the node, and the drain waits until the cordon is back"

/* Returns the kind whose prefix the resource's hold has, on the Node or in the claim. The default is
 * NodeWright. */
Kind cordon_hold_kind(const OwnNode *node, const CordonClaim *claim, const char *resource);

bool cordon_is_foreign(const OwnNode *node, const CordonClaim *claim);

/* Adds the resource's hold, unless the cordon is someone else's. */
void cordon_claim_add(CordonClaim *claim, const OwnNode *node, Kind kind, const char *resource);

/* `holds` are those of the claim that the Node must have. */
CordonLapse cordon_find_lapse(const OwnNode *node, const CordonClaim *claim, const StringList *holds);

/* Both return the merge patch to send on the Node's version, or NULL if there is nothing to write. */
json_t *cordon_place_patch(const OwnNode *node, const CordonClaim *claim, const StringList *holds);
json_t *cordon_remove_patch(const OwnNode *node, const CordonClaim *claim, const char *resource);
