/* What the stages ahead of a node do about the edits of a package that it has. */
#pragma once

#include "common/plan/inputs.h"
#include "coordinator/cluster.h"

/* The stages for which the package has no steps. If no agent has seen its image, it is taken to have all. */
Stepless cluster_find_stepless(const Cluster *cluster, const Package *package);

typedef struct EditEffect {
    Changes missed;     /* What no stage will have acted on in the end. */
    bool empty_upgrade; /* It gets `upgrade`, which has no steps, and no `apply` follows. */
} EditEffect;

EditEffect edit_effect_find(const EntryList *entries, const Package *package, Stepless stepless);

/* Why the node runs `apply` for a package that it has, as a sentence. NULL if it does not. The caller frees
 * it. */
char *edit_describe_reapply(const EntryList *entries, const Package *package);
