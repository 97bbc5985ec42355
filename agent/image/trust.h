/* containers-policy.json(5): which images the host trusts, and who must have signed them. */
#pragma once

#include "agent/image/requirement.h"
#include "agent/image/runtime-config.h"

typedef struct TrustPolicy {
    char *path; /* NULL if the host has no policy. */
    json_t *json;
    const char *root; /* The runtime's. */
} TrustPolicy;

/* Reads the policy that CRI-O would follow for a pod in that namespace. Fails with IMAGE_REFUSED if the file
 * is broken, or is configured and missing. */
int trust_policy_read(const RuntimeConfig *runtime, const char *namespace, TrustPolicy *ret, Error *err);
void trust_policy_done(TrustPolicy *policy);

/* Adds the signatures that the image needs to *requirements. Fails with IMAGE_INVALID if it cannot pass with
 * any that we verify, or with IMAGE_REFUSED if the file has no verdict. */
int trust_policy_check(const TrustPolicy *policy, const Reference *reference, RequirementList *requirements,
                       Error *err);

/* Returns whether any image could pass, and adds to *faults why a scope has no verdict. */
bool trust_policy_survey(const TrustPolicy *policy, StringList *faults);
