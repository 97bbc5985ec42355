/* A resource's `status`. The coordinator recomputes it in each reconcile, except for `rollout`, the batch
 * state and the node order. Those it reads back, so they survive its restarts. */
#pragma once

#include "common/api/external-gate.h"
#include "common/api/metadata.h"
#include "common/api/node-state.h"
#include "common/api/notification.h"

/* In the order in which the Ready condition lists them. */
typedef enum Status {
    STATUS_COMPLETE,
    STATUS_IN_PROGRESS,
    STATUS_BLOCKED,
    STATUS_ERRORING,
    STATUS_WAITING,
    STATUS_PAUSED,
    STATUS_DISABLED,
    STATUS_UNKNOWN,
    _STATUS_MAX,
} Status;

DECLARE_ENUM(status, Status)

/* Users replace this to reset a compartment. */
typedef struct BatchState {
    int current_batch;
    int completed_nodes;
    int failed_nodes;
    int last_batch_size;
    bool last_batch_failed;
    int consecutive_failures;
    bool should_stop;
    char *marker; /* Matches the fields above only if the coordinator wrote them. */
} BatchState;

DECLARE_CODEC(batch_state, BatchState)

/* A node that is out of service for this resource's work. If its Node is deleted, this is the only trace of
 * it. */
typedef struct Outage {
    char *node;
    char *node_uid;
    int64_t batch; /* The ID of the batch in which its outcome counts. */
    bool lost;     /* The Node has been deleted, which is a failure. */
} Outage;

typedef LIST(Outage) OutageList;

DECLARE_CODEC(outage_list, OutageList)

/* A compartment's latest batch. Its members are the nodes whose places carry its ID. */
typedef struct Batch {
    int64_t id;
    bool open;        /* Not scored yet. */
    unsigned size;    /* How many nodes have joined it. */
    int64_t reset_id; /* Nodes that failed in a batch with a lower ID get a retry. */
    char *cause;      /* What failed in the last failed batch. */
    bool drained;     /* With `beforeWork`: a node that was drained for this revision has succeeded. */

    /* Nodes that count as failed but may still finish. When they all complete, a stop is lifted. */
    StringList awaited;

    /* By name, the members that it took over from the batch before, since they only waited for pods. */
    StringList carried;
} Batch;

/* Clears `cause` and `awaited`. */
void batch_forget_failures(Batch *batch);

/* A node that has completed the revision, and whose health is watched until its compartment has passed. */
typedef struct SoakingNode {
    char *node;
    char *node_uid;
    usec_t unhealthy_since; /* 0 while it is healthy. */
    char *failure;          /* What was wrong with it for too long. It stays until a reset. */
} SoakingNode;

DECLARE_CODEC(soaking_node, SoakingNode)

/* How far a compartment has proved the present revision. */
typedef struct Soak {
    usec_t start; /* 0 until all of its nodes are complete. */
    bool passed;  /* It has been complete and has soaked. Nodes that join it later do not undo that. */
    bool failed;
    LIST(SoakingNode) nodes; /* By node. */
} Soak;

DECLARE_CODEC(soak, Soak)

typedef struct CompartmentStatus {
    char *name;
    int matched;
    int ceiling;
    int in_progress;
    int completed;
    int progress_percent;
    BatchState state;
    Batch batch;
    OutageList outages; /* By node. */
    Soak soak;
} CompartmentStatus;

DECLARE_CODEC(compartment_status, CompartmentStatus)

/* A node that has been given a place. The admission is used up when the assignment's serial changes, so it
 * yields at most one grant, whichever leader writes it and however late. */
typedef struct Admission {
    char *node;
    char *assignment_uid;
    int64_t serial;
    char *compartment;
    unsigned order;
    bool if_idle; /* As in Grant. */
} Admission;

DECLARE_CODEC(admission, Admission)

typedef LIST(Admission) AdmissionList;

DECLARE_CODEC(admission_list, AdmissionList)

/* Whether each of `wanted` is in `list`, which is in order of node. */
bool admissions_include(const AdmissionList *list, const AdmissionList *wanted);

typedef struct ConfigUpdate {
    char *package;
    StringList keys;
} ConfigUpdate;

typedef LIST(ConfigUpdate) ConfigUpdateList;

DECLARE_CODEC(config_update_list, ConfigUpdateList)

/* The digest that a package's tag stands for, for one revision. */
typedef struct ImagePin {
    char *package;
    char *digest;
    int64_t round;  /* A pin of another round than the rollout's only remembers what the tag stood for. */
    char *node;     /* The one that resolved the tag. */
    char *previous; /* The digest of an earlier round, if the tag has moved since. */
} ImagePin;

DECLARE_CODEC(image_pin, ImagePin)

typedef LIST(ImagePin) ImagePinList;

DECLARE_CODEC(image_pin_list, ImagePinList)

typedef struct RolloutState {
    usec_t first_seen; /* 0 until a coordinator has seen the resource. */
    char *revision;    /* The name of the last valid revision. */
    usec_t revised_at; /* When a coordinator first saw that, or 0. */
    bool removing;
    char *package_uid; /* Of the Skyhook that this resource replaced. */
    int64_t last_batch_id;
    AdmissionList admissions; /* By node. */
    int64_t image_round;      /* Rises when the tags are to be resolved again. */
    ImagePinList images;      /* By package. */
    StringMap approvals;      /* By compartment, the revision that is approved. Users write these. */

    /* As the previous operator left them, for nodes that are adopted later. */
    int64_t inherited_generation;
    ConfigUpdateList inherited_updates;
} RolloutState;

DECLARE_CODEC(rollout_state, RolloutState)

/* The package's pin in the present round, or NULL. */
const ImagePin *rollout_state_find_pin(const RolloutState *state, const char *package);

typedef struct NamedNodeState {
    char *node;
    NodeState state;
} NamedNodeState;

typedef struct ResourceStatus {
    char *status;
    int64_t observed_generation;
    char *complete_nodes;
    int nodes_in_progress;
    int nodes_failed;
    char *package_list;
    StringList *installed_packages; /* NULL in a status that the previous operator wrote. */
    ConditionList conditions;

    /* These four are by node name. */
    StringMap node_status;
    LIST(NamedNodeState) node_state;
    StringMap node_boot_ids;
    StringMap node_priority;

    int node_order_offset;
    ConfigUpdateList config_updates;
    LIST(CompartmentStatus) compartments;
    RolloutState rollout;
    ClosedGates closed_gates;
    Outbox outbox;
} ResourceStatus;

DECLARE_CODEC(resource_status, ResourceStatus)

/* The SKYHOOK_NODE_ORDER that `nodePriority` and its offset imply for a node. It comes last if it is not
 * listed. */
unsigned status_node_order(const ResourceStatus *status, const char *node);
