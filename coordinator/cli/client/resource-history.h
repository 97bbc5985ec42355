/* Reads a resource together with its stored revisions, for `history` and `undo`. */
#pragma once

#include "coordinator/cli/client/cli.h"
#include "coordinator/cli/model/revisions.h"

typedef struct ResourceHistory {
    json_t *object; /* The resource as the API server sent it. */
    Resource resource;
    History history;
} ResourceHistory;

void resource_history_done(ResourceHistory *stored);

/* The ControllerRevisions of that resource, or with NULL of all, for history_decode(). */
int revisions_list(Cli *cli, const char *resource, json_t **ret, Error *err);

/* Fills a zeroed struct. Fails with -ENOENT if the resource does not exist, or has no revision. */
int resource_history_load(Cli *cli, const char *name, ResourceHistory *stored, Error *err);
