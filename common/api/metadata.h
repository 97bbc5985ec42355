/* The part of every object's `metadata` that we read. */
#pragma once

#include "common/util/clock.h"
#include "common/util/codec.h"

typedef struct Metadata {
    char *name;
    char *uid;
    char *resource_version;
    int64_t generation;
    usec_t created;
    usec_t deleted; /* 0 unless the object is being deleted. */
    StringMap labels;
    StringMap annotations;
    StringList finalizers;
} Metadata;

DECLARE_CODEC(metadata, Metadata)

typedef struct Condition {
    char *type;
    char *status;
    char *reason;
    char *message;
    int64_t observed_generation;
    usec_t last_transition;
} Condition;

DECLARE_CODEC(condition, Condition)

typedef LIST(Condition) ConditionList;

DECLARE_CODEC(condition_list, ConditionList)

Condition *condition_find(const ConditionList *conditions, const char *type);
