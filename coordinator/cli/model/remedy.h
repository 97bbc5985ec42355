/* What `why` suggests for a cause: advice, and commands that can be pasted into a shell as they are.
 *
 * The main advice for a cause is its remedy in reasons.def. A cause may also have an adviser, in the table in
 * remedy.c, which adds commands and further advice. Nothing here does I/O. */
#pragma once

#include "coordinator/cli/model/causes.h"
#include "coordinator/migrate/detect.h"

typedef enum AdviceRole {
    ADVICE_LOOK,    /* Its commands change nothing. */
    ADVICE_FIX,     /* The commands of all such advice, run in order, resolve the cause. */
    ADVICE_INSTEAD, /* It is an alternative to the fix. */
} AdviceRole;

typedef struct Advice {
    AdviceRole role;
    char *text;
    StringList commands;
} Advice;

typedef LIST(Advice) Remedy;

DECLARE_CODEC(remedy, Remedy)

/* What the user asked about, and which cluster the commands are for. */
typedef struct AdviceContext {
    const ResourceView *resource;
    const NodeView *only; /* Set if the user asked about one node. */
    const char *namespace;
    const char *kubectl_flags; /* From connection_flags_for_kubectl(). */
    const char *plugin_flags;  /* From connection_flags_for_plugin(). */
    const Predecessor *predecessor;
    usec_t wall;
    bool can_undo; /* An earlier revision is stored. */
} AdviceContext;

Remedy remedy_find(const AdviceContext *context, const CauseGroup *group);

/* Whether the advice for this cause is just to wait for the rollout. Several causes share that advice. */
bool remedy_is_to_wait(Reason cause);
