/* The ledger of permits: one ConfigMap, so that two leaders cannot both give away the last room of a limit.
 * docs/architecture.md describes the protocol. */
#pragma once

#include "common/util/codec.h"

#define PERMITS_NAME "nodewright-permits"

/* With the longest names that Nodes can have, this many still fit into a ConfigMap. */
#define PERMITS_MAX 3000

/* Lets a node be drained. Like an admission, it is used up when the assignment's serial changes. */
typedef struct Permit {
    char *node;
    char *assignment_uid;
    int64_t serial;
} Permit;

typedef LIST(Permit) PermitList;

DECLARE_CODEC(permit_list, PermitList)

typedef struct PermitLedger {
    char *resource_version; /* NULL if there is no such ConfigMap. */
    PermitList permits;     /* By node. */
} PermitLedger;

DECLARE_CODEC(permit_ledger, PermitLedger)

/* An item that is not a permit is skipped, and so is dropped by the next write. */
PermitLedger permit_ledger_from_config_map(const json_t *object);

/* The ConfigMap's `data`. */
json_t *permits_to_data(const PermitList *permits);
