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

typedef struct Content {
    char *revision;            /* NULL if there is no content. */
    int64_t round;             /* As in RolloutState.image_round. */
    LIST(ImageContent) images; /* By package. */

    usec_t not_after; /* From then on, a visit that has disrupted nothing gives its place back. Or 0. */
    SelectorList protected_pods; /* Besides those of the revision. */

    char *values_source; /* A digest of the node's key and the objects' versions, and not of the values. */
    char *sealed_values; /* See sealed-values.h. The coordinator does not keep this in its cache. */

    NodeHealthRules health;

    Clearance clearance;
} Content;

DECLARE_CODEC(content, Content)

/* Never returns NULL: a package that is not listed has no pin and needs no signature. */
const ImageContent *content_find_image(const Content *content, const char *package);
