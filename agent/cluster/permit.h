/* Do the facts still allow a grant's work to disrupt this node? */
#pragma once

#include "agent/cluster/node.h"
#include "common/api/assignment.h"

/* Of a NodeWright or a Skyhook. */
typedef struct PermitResource {
    char *uid;
    char *deletion_time;
    StringMap annotations;
} PermitResource;

DECLARE_CODEC(permit_resource, PermitResource)

/* What does not exist is zeroed. */
typedef struct PermitFacts {
    int64_t serial; /* The NodeAssignment's. */
    PermitResource resource;
    OwnNode node;
} PermitFacts;

/* Sets *why if they do not. */
bool permit_holds(const PermitFacts *facts, const Grant *grant, int64_t serial, const char *node_uid,
                  Wait *why);
