/* A NodeAssignment: the only channel between the coordinator and a node's agent. It is named after the node.
 * docs/architecture.md describes the protocol. */
#pragma once

#include "common/api/content.h"
#include "common/api/keys.h"
#include "common/api/logs.h"
#include "common/api/report.h"

/* A node's share of a compartment's ceiling. Only the coordinator reads it. */
typedef struct Place {
    char *resource;
    char *uid;
    char *compartment;
    int64_t batch;   /* The ID of the batch in which the node's outcome counts. */
    unsigned order;  /* SKYHOOK_NODE_ORDER */
    char *silent_at; /* A digest of the report after which the node was found silent. */
    bool settled;    /* Released, and the Node has been Ready since. It stays until its batch is scored. */
    bool repair;   /* The node was out of service already: not yet Ready again, or taken over in mid-work. */
    bool no_drain; /* The node is not drained under this place, so the limits do not count it. */
    bool if_idle;  /* As in Grant. */
    char *failure; /* The reason why the node counts as failed. It is only for display. */
} Place;

DECLARE_CODEC(place, Place)

typedef enum GrantMode {
    GRANT_RUN,
    GRANT_FINISH, /* Running stages end by themselves, and none starts. */
    GRANT_PAUSE,  /* Running stages are stopped, and none starts. */
    GRANT_REMOVE, /* The resource is being deleted: run its uninstalls, then release the place. */
} GrantMode;

DECLARE_ENUM(grant_mode, GrantMode)

/* Permission to work on one resource. AssignmentSpec.serial identifies it. */
typedef struct Grant {
    Kind kind;
    char *resource;
    char *uid;
    char *package_uid; /* For SKYHOOK_RESOURCE_ID: the UID of a Skyhook that the resource replaced. */
    int64_t generation;
    char *revision; /* NULL only with GRANT_REMOVE: release the place and run nothing. */
    GrantMode mode;
    char *compartment;
    unsigned order;  /* SKYHOOK_NODE_ORDER */
    bool deselected; /* The agent releases its place, unless it has begun a stage since it took it. */
    bool no_drain;   /* The agent does what needs no drain, and gives its place back if more is left. */
    bool if_idle; /* The node was chosen for being idle. If its drain finds a job, it gives its place back. */
} Grant;

DECLARE_CODEC(grant, Grant)

static inline const char *grant_package_uid(const Grant *grant) {
    return grant->package_uid ? grant->package_uid : grant->uid;
}

typedef enum RequestType {
    REQUEST_RETRY,     /* Resets the attempts of failed packages. */
    REQUEST_RESET,     /* Removes entries: all, or those of `package`, or of its `version`. */
    REQUEST_SET_STATE, /* Stores `entries` over those of the same name and version. */
    REQUEST_ADOPT,     /* Stores the previous operator's `entries`, unless the agent has its own. */
    REQUEST_REAPPLY,   /* Has `version` of `package` applied again, whatever the flags of its steps say. */
} RequestType;

DECLARE_ENUM(request_type, RequestType)

/* An edit of the agent's record, made exactly once. It starts no work by itself. */
typedef struct Request {
    int64_t number;
    RequestType type;
    char *resource;
    char *package;
    char *version;
    EntryList entries;

    /* With REQUEST_SET_STATE: the packages whose edit neither adds an interrupt nor skips one. They keep the
     * debt that is in the agent's record, because the node may have done the interrupt since the sender read
     * its report. */
    StringList keep_debts;

    /* With REQUEST_ADOPT: these name the interrupt markers on the host. */
    char *package_uid;
    int64_t generation;

    char *source; /* A digest of the Node annotation that the coordinator made this from. */
} Request;

DECLARE_CODEC(request, Request)

typedef struct AssignmentSpec {
    char *node_uid;
    LIST(Place) places;
    int64_t serial; /* Increases whenever `grant` changes or is withdrawn. */
    Grant *grant;
    Content content;
    UseQueryList use_queries; /* By resource. */
    Prefetch prefetch;
    CheckRequestList checks;
    StringMap checks_asked;   /* By resource, an ID that the plugin changes to have the checks run now. */
    NodeHealthRules *soak;    /* If set, the node soaks, and its agent reports whether it keeps to these. */
    LIST(Request) requests;   /* In ascending order of number. */
    LogQueryList log_queries; /* Oldest first. The coordinator only preserves them. */
} AssignmentSpec;

DECLARE_CODEC(assignment_spec, AssignmentSpec)

Place *assignment_find_place(const AssignmentSpec *spec, const char *resource);
void assignment_drop_place(AssignmentSpec *spec, const char *resource);

/* Gives the request the next number, and takes it over. */
void assignment_add_request(AssignmentSpec *spec, const Report *report, Request *request);

typedef struct Assignment {
    char *name;
    char *uid;
    char *resource_version;
    AssignmentSpec spec;
    Report status;
} Assignment;

DECLARE_CODEC(assignment, Assignment)

/* No grant is offered or unfinished. */
bool assignment_grant_has_ended(const Assignment *assignment);

/* The ID under which the checks of that resource have been asked for, or NULL if the agent has answered. */
const char *assignment_awaits_checks(const Assignment *assignment, const char *resource);

/* Whether the agent has yet to do a request for that resource, or with NULL for any. */
bool assignment_awaits_request(const Assignment *assignment, const char *resource);
