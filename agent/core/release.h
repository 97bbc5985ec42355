/* The last write of a visit, which removes a resource's hold, and with the last hold the cordon and the
 * marks.
 *
 * The core has judged the node's health from watches, which can lag. So the Node is judged again as it was
 * read for this write, and the write is conditional on that version. */
#pragma once

#include "agent/core/record.h"
#include "common/plan/health.h"

/* What that write needs of the record. */
typedef struct Release {
    char *resource;
    CordonClaim claim;
    Visit visit;
    NodeHealthRules rules;
    char *boot_id;
    bool judged;       /* The core has found the node healthy in that boot. */
    bool keeps_cordon; /* Only the hold goes. */
    bool is_last;      /* No other resource needs the node cordoned. */
} Release;

Release release_from_record(const Record *record, const char *resource);
void release_done(Release *release);

/* Returns false if the patch would lift the cordon of a node that may be unhealthy. Otherwise *ret is the
 * merge patch, or NULL if there is nothing to write. */
bool release_patch(const Release *release, const OwnNode *node, json_t **ret);

/* Says what keeps the node cordoned after this visit, or returns NULL. The caller frees it. */
char *visit_find_faults(const Visit *visit, HealthFacts facts, const HealthStandard *standard);
