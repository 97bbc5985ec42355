/* Builds a resource's next status, with the stored one beside it for the times of its conditions. */
#pragma once

#include "coordinator/writes.h"

#define CONDITION_WAITING "Waiting"
#define CONDITION_WRITE_REFUSED "WriteRefused"

typedef struct StatusBuilder {
    const Resource *resource;
    usec_t wall;
    ResourceStatus status;
} StatusBuilder;

void status_builder_done(StatusBuilder *builder);

void status_set_condition(StatusBuilder *builder, const char *type, bool holds, const char *reason,
                          const char *message);
void status_set_condition_unknown(StatusBuilder *builder, const char *type, const char *reason,
                                  const char *message);

/* For the types that are also written with the API group as a prefix. */
void status_set_condition_twice(StatusBuilder *builder, const char *type, bool holds, const char *reason,
                                const char *message);

/* Sets Ready, and the record of the last transition. */
void status_set_ready(StatusBuilder *builder, Status word, bool ready, const char *message);

/* Adds a write with its events, and takes the status over, unless that is the stored one. `same_batches` says
 * that no grant waits for the write. */
void status_add_write(WriteList *list, StatusBuilder *builder, bool same_batches);
