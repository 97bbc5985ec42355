/* What the jobs for a revision, an image and an environment work on: the check while there is one, and
 * otherwise the grant. */
#pragma once

#include "agent/core/record.h"

/* All of it is borrowed from the record. */
typedef struct Subject {
    const char *resource;
    const char *uid;
    const char *revision_name;

    /* These are set only for a package. */
    const Package *package;
    const Task *task;   /* May be NULL. */
    const char *digest; /* The image that it must run from, or NULL if its tag is to be resolved. */
    const StringList *keys;
    Stage stage; /* The first that may run. */
} Subject;

/* `package` may be NULL. */
Subject record_subject(const Record *record, const char *package);
