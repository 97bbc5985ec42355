/* A resource's stored revisions: how they differ, and the patch that restores one. */
#pragma once

#include "common/api/resource.h"
#include "coordinator/cli/model/forecast.h"

typedef struct PastRevision {
    char *name;
    int64_t number;
    usec_t created;
    Revision revision;
    bool current; /* It is what the spec has. */
    bool former;  /* The same revision comes again later, under a higher number. */
} PastRevision;

/* The oldest revision comes first. */
typedef LIST(PastRevision) History;

DECLARE_CODEC(history, History)

/* Picks the ControllerRevisions that the resource owns from a list. Fails with -EBADMSG if one is not valid.
 */
int history_decode(const json_t *objects, const Resource *resource, History *ret, Error *err);

/* The number 0 stands for the latest revision that is not current. Fails with -ENOENT if there is none. */
int history_find(const History *history, int64_t number, const PastRevision **ret, Error *err);

/* Returns one phrase for each package or other field that differs. It shows no values except versions. */
StringList revision_changes(const Revision *from, const Revision *to);

/* Returns the merge patch that restores `target`. Fields that do not differ stay as the user wrote them. */
json_t *undo_patch(const json_t *live, const Revision *target);

/* Adds a note for each installed package that the change removes from the spec. */
void forecast_note_leftovers(Forecast *forecast, const Resource *before, const Resource *after);
