/* Decides whether signatures meet the requirements on one digest. It is given them one by one, so that the
 * search for them can end early. */
#pragma once

#include "agent/image/requirement.h"
#include "agent/image/signature.h"

/* How close a signature has come to meeting a requirement. A refusal explains the closest. */
typedef enum Verdict {
    VERDICT_UNSIGNED,
    VERDICT_ATTESTATION,
    VERDICT_KEYLESS,
    VERDICT_OTHER_KEY,
    VERDICT_UNVERIFIED, /* Another key or a changed payload: only a bundle names its key. */
    VERDICT_CHANGED,
    VERDICT_NOT_OF_IMAGE,
    VERDICT_OTHER_DIGEST,
    VERDICT_NO_NAME,
    VERDICT_OTHER_NAME,
    VERDICT_MET,
} Verdict;

typedef struct Standing {
    const Requirement *requirement;
    Verdict verdict;
    char *detail; /* The other digest or name. */
} Standing;

typedef struct Verification {
    const char *digest;
    LIST(Standing) standings;
    SignatureList accepted; /* Those that have met a requirement. */
} Verification;

/* Borrows both. */
Verification verification_start(const RequirementList *requirements, const char *digest);
void verification_done(Verification *verification);

void verification_add(Verification *verification, const Signature *signature);

/* Notes that the image has an attestation. That meets no requirement. */
void verification_add_attestation(Verification *verification);

/* Fails with IMAGE_UNSIGNED while a requirement is not met, and says why. */
int verification_check(const Verification *verification, Error *err);
