/* What `kubectl apply` would make of a file, worked out with no API server. */
#pragma once

#include "common/api/resource.h"

#define LAST_APPLIED "kubectl.kubernetes.io/last-applied-configuration"

/* A NodeWright, a Skyhook or a DeploymentPolicy of a file. */
typedef struct Proposal {
    Kind kind; /* For a policy: the kind whose group it is in. */
    bool is_policy;
    const char *name;
    json_t *object;
} Proposal;

typedef LIST(Proposal) ProposalList;

void proposals_done(ProposalList *proposals);

/* Adds the documents that are ours, also from inside Lists, and passes over the other groups'. Fails with
 * -EBADMSG. */
int proposals_read(ProposalList *proposals, const json_t *documents, Error *err);

const KubeResource *proposal_collection(const Proposal *proposal);
const char *proposal_kind_name(const Proposal *proposal);

/* The object as it was last given to `kubectl apply`, or NULL. */
json_t *object_last_applied(const json_t *object);

/* The merge patch that kubectl would send: the file, and the removal of what the last one had and this has
 * not. So whatever was set in another way stays, such as a pause. `live` is NULL for a new object. */
json_t *proposal_patch(const Proposal *proposal, const json_t *live);
