/* The API server's storage. A version of an object never changes and lasts the whole run, so caches, however
 * far behind, only point to versions. They are structs: the JSON in between decides nothing. */
#pragma once

#include "coordinator/cluster.h"

typedef enum Collection {
    COLLECTION_NODEWRIGHTS = KIND_NODEWRIGHT,
    COLLECTION_SKYHOOKS = KIND_SKYHOOK,
    COLLECTION_POLICIES, /* Each stands for one of either group. */
    COLLECTION_MAINTENANCE,
    COLLECTION_NODES,
    COLLECTION_ASSIGNMENTS,
    COLLECTION_REVISIONS,
    COLLECTION_PERMITS,
    _COLLECTION_MAX,
} Collection;

static inline bool collection_is_by_node(Collection collection) {
    return collection == COLLECTION_NODES || collection == COLLECTION_ASSIGNMENTS;
}

/* The budget under which a node was let in, as the checks work it out. */
typedef struct Allowance {
    unsigned number; /* Rises with each admission and grant. */
    unsigned compartment;
    unsigned ceiling;
    int percent;    /* That the ceiling comes from, or BUDGET_UNSET. */
    unsigned known; /* A bit for each machine whose Node the coordinator had seen. */
    bool excused;   /* Nothing is promised of it. */
} Allowance;

typedef struct Object {
    Collection collection;
    unsigned version;
    char version_text[12];
    bool gone; /* It marks a deletion. */
    union {
        char *name;
        Resource resource; /* It owns its metadata and status, and borrows the rest from a manifest. */
        Policy policy;
        MaintenancePolicy maintenance;
        Node node;
        Assignment assignment;
        StoredRevision revision;
        struct {
            char *ledger_name;
            PermitLedger ledger;
        };
    };
    Allowance allowance; /* Of an assignment's grant. */
} Object;

typedef LIST(const Object *) ObjectList;

/* NULL if there is none. */
const Object *store_get(Collection collection, const char *name);
const ObjectList *store_list(Collection collection);
const ObjectList *store_history(Collection collection);
unsigned store_version(void);

/* Whether a write on this precondition may go ahead: 0, -ENOENT or -ESTALE. NULL matches any version. */
int store_check(const Object *object, const char *version);

/* These return a draft to fill in and commit. `writer` is for the trace. */
Object *store_draft(Collection collection, const char *name);
Object *store_edit(const Object *object);
Object *store_borrow(const Object *object); /* It owns nothing, so what is put in must last the run too. */
const Object *store_commit(Object *draft, const char *writer);
void store_delete(const Object *object, const char *writer);

void store_end(void);

/* describe.c: one line for the trace. The caller frees it. */
char *object_describe(const Object *object);
