/* A pod that holds up a drain. */
#pragma once

#include "common/api/reason.h"
#include "common/util/codec.h"

#define BLOCKERS_MAX 32

typedef struct Blocker {
    char *namespace;
    char *name;
    char *reason;
    char *detail;
} Blocker;

typedef LIST(Blocker) BlockerList;

DECLARE_CODEC(blocker_list, BlockerList)

static inline bool blocker_is(const Blocker *blocker, Reason reason) {
    return reason_is_named(reason, blocker->reason);
}
