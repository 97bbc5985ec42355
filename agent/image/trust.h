/* containers-policy.json(5): which images the host trusts. We check no signatures, so an image that needs one
 * is refused. */
#pragma once

#include "agent/image/runtime-config.h"
#include "common/api/reference.h"

/* Both are NULL if the host has no policy. */
typedef struct TrustPolicy {
    char *path;
    json_t *json;
} TrustPolicy;

/* Reads the policy that CRI-O would follow for a pod in that namespace. Fails with IMAGE_REFUSED if the file
 * is broken, or is configured and missing. */
int trust_policy_read(const RuntimeConfig *runtime, const char *namespace, TrustPolicy *ret, Error *err);
void trust_policy_done(TrustPolicy *policy);

/* Fails with IMAGE_INVALID, or with IMAGE_REFUSED if the file has no verdict. */
int trust_policy_check(const TrustPolicy *policy, const Reference *reference, Error *err);

/* Whether there is any image that would pass. */
bool trust_policy_accepts_some(const TrustPolicy *policy);
