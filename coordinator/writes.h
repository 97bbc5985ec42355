/* The writes that the coordinator finds due.
 *
 * No write depends on another, and each is conditional on the version of its object that it was decided on.
 * So any of them may be made, in any order, or be lost: the next decision starts from what is stored. */
#pragma once

#include "common/api/grant-values.h"
#include "coordinator/cluster.h"
#include "coordinator/hold.h"

/* What `version` annotations say: the release of the upstream operator whose behaviour we offer, since tools
 * compare against that, and then our own. */
#define OPERATOR_VERSION "v0.22.0+" VERSION

typedef enum WriteType {
    WRITE_RESOURCE_STATUS,
    WRITE_RESOURCE_CLAIM,   /* Adds the finalizer and the version annotation. */
    WRITE_RESOURCE_RELEASE, /* Removes the finalizer. */
    WRITE_MAINTENANCE_STATUS,
    WRITE_LEDGER_CREATE,
    WRITE_LEDGER_UPDATE,
    WRITE_REVISION_CREATE,
    WRITE_REVISION_RENUMBER, /* Makes one that the spec has gone back to the newest. */
    WRITE_REVISION_DELETE,
    WRITE_ROLE_DELETE, /* Of VALUES_ROLE_NAME. */
    WRITE_POD_DELETE,  /* Of an IdlePod. */
    WRITE_ASSIGNMENT_CREATE,
    WRITE_ASSIGNMENT_UPDATE,
    WRITE_ASSIGNMENT_DELETE,
    WRITE_NODE_SPEC,    /* Adds the runtime-required taint, or keeps the annotations about it. */
    WRITE_NODE_UNTAINT, /* Removes that taint, and may set the lasting cordon. */
    WRITE_NODE_KEYS,    /* Annotations, labels and conditions. */
    _WRITE_TYPE_MAX,
} WriteType;

static inline bool write_type_is_for_node(WriteType type) {
    return type >= WRITE_ASSIGNMENT_CREATE;
}

/* In the maps, a NULL value removes the key. A condition with no status is removed. */
typedef struct NodePatch {
    StringMap annotations;
    StringMap labels;
    ConditionList conditions;
    bool set_taints;
    TaintList taints;
    bool cordon;
} NodePatch;

/* A Kubernetes event, to be recorded when the write that carries it is stored. */
typedef struct KubeEvent {
    const Resource *resource; /* What it is about: this, or else the write's node. */
    const char *reason;
    const char *action;
    bool warning;
    bool on_refusal; /* Recorded instead if the write is refused. */
    char *note;
} KubeEvent;

/* A write borrows from the cluster, and lasts only until that changes. */
typedef struct Write {
    WriteType type;
    const char *name;
    const char *version; /* The object's resourceVersion, or NULL if it is not to be compared. */
    bool routine;        /* Only says how far a rollout has come, so it can wait a moment. */
    bool urgent;         /* A node's work waits for it. */
    Passing passing;

    const Resource *resource;
    const Node *node;
    const Assignment *assignment;

    ResourceStatus *status;
    MaintenanceStatus *maintenance_status;
    AssignmentSpec *spec;
    GrantValues *values; /* To be sealed into the spec's content. */
    PermitList permits;
    NodePatch patch;
    int64_t revision_number;
    int64_t former_number;
    LIST(KubeEvent) events;
} Write;

typedef struct WriteList {
    LIST(Write) writes;
    usec_t wake; /* Monotonic: when time alone may change the list, or USEC_INFINITY. */

    /* The objects that the list covers. No write but those above is due to them. */
    StringList nodes;   /* The Nodes and assignments of these names. */
    bool has_resources; /* Everything else. */
} WriteList;

void write_list_done(WriteList *list);

/* The name and the version are borrowed. The result lasts until the next write is added. */
Write *write_list_add(WriteList *list, WriteType type, const char *name, const char *version);

KubeEvent *write_add_event(Write *write, const Resource *resource, const char *reason, const char *action,
                           bool warning, const char *format, ...) _printf_(6, 7);

void write_done(Write *write);
