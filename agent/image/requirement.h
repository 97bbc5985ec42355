/* Who must have signed an image, and under which name. A requirement comes from the host's policy (trust.h)
 * or from the installation's rules. */
#pragma once

#include "common/api/reference.h"
#include "common/util/json.h"
#include "common/util/public-key.h"
#include "common/util/text.h"

#define REQUIREMENT_KEYS_MAX 64

/* What the name in a signature must be. */
typedef enum IdentityMatch {
    IDENTITY_ANY,
    IDENTITY_REPOSITORY, /* That repository, with or without a tag or digest. */
    IDENTITY_VERSIONED,  /* That repository, with some tag or digest. */
    IDENTITY_EXACT,      /* That repository, with that tag or digest. */
} IdentityMatch;

typedef struct Requirement {
    char *origin;          /* For messages: who requires it. */
    LIST(EVP_PKEY *) keys; /* One of them must have signed. */
    IdentityMatch match;
    char *identity;
} Requirement;

/* All of them must be met. */
typedef LIST(Requirement) RequirementList;

void requirement_list_done(RequirementList *requirements);

/* Adds the installation's requirement, if there are any keys. Fails with IMAGE_REFUSED. */
int requirements_add_keys(RequirementList *requirements, const StringList *keys, Error *err);

/* Adds a policy's `sigstoreSigned`, as it applies to `image`. Its key files are read below `root`. Fails with
 * IMAGE_INVALID if we cannot check it, and with IMAGE_REFUSED if it or a key is broken. */
int requirements_add_sigstore(RequirementList *requirements, const json_t *json, const char *origin,
                              const char *root, const Reference *image, Error *err);

/* `name` is the one that was signed, or NULL for a bundle, which signs none. */
bool requirement_accepts_name(const Requirement *requirement, const char *name);
