/* What a grant's work needs besides its revision: which image each tag stands for, who must have signed it,
 * and the values of Secrets and ConfigMaps. The coordinator keeps this up to date without a new grant. */
#pragma once

#include "common/api/external-gate.h"
#include "common/api/health.h"

typedef struct ImageContent {
    char *package;
    char *digest;    /* The pin. NULL if there is none yet, or the package has a `containerSHA`. */
    StringList keys; /* In PEM. If there are any, one of them must have signed the image. */
} ImageContent;

DECLARE_CODEC(image_content, ImageContent)

/* Why a node whose drain only waits is to give its place back. */
typedef enum GiveWay {
    GIVE_WAY_NONE,
    GIVE_WAY_TO_OTHER_WORK,
    GIVE_WAY_IN_DEADLOCK,
} GiveWay;

DECLARE_ENUM(give_way, GiveWay)

typedef struct Content {
    char *revision;            /* Without it there are only values, for a Prefetch or for checks. */
    int64_t round;             /* As in RolloutState.image_round. */
    LIST(ImageContent) images; /* By package. */

    usec_t not_after; /* From then on, a visit that has disrupted nothing gives its place back. Or 0. */
    SelectorList protected_pods; /* Besides those of the revision. */
    GiveWay give_way;
    char *successor; /* A resource that may take the drained node over when this work is done, or NULL. */

    char *values_source;    /* A digest of the node's key and the objects' versions, and not of the values. */
    char *sealed_values;    /* See sealed-values.h. The coordinator does not keep this in its cache. */
    bool values_for_checks; /* They are for the revisions in AssignmentSpec.checks, and not for this one. */

    NodeHealthRules health;

    Clearance clearance;
} Content;

DECLARE_CODEC(content, Content)

/* An image that a node is to pull before its turn comes. */
typedef struct PrefetchImage {
    char *reference;
    char *version;
    char *digest; /* As in ImageContent, like the next. */
    StringList keys;
} PrefetchImage;

typedef struct Prefetch {
    char *revision; /* NULL if there is nothing to pull. */
    LIST(PrefetchImage) images;
} Prefetch;

DECLARE_CODEC(prefetch, Prefetch)

/* Never returns NULL: a package that is not listed has no pin and needs no signature. */
const ImageContent *content_find_image(const Content *content, const char *package);
