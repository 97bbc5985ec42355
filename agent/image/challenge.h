/* The WWW-Authenticate header, as far as registries use it. */
#pragma once

#include "common/util/text.h"

typedef enum ChallengeScheme {
    CHALLENGE_NONE,
    CHALLENGE_BASIC,
    CHALLENGE_BEARER,
} ChallengeScheme;

typedef struct Challenge {
    ChallengeScheme scheme;
    StringMap parameters; /* With lowercase names. */
} Challenge;

/* Picks the best of the challenges that the header offers: Bearer before Basic. */
Challenge challenge_parse(const char *header);
void challenge_done(Challenge *challenge);
