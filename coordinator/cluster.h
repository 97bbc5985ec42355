/* The cached state of the cluster: everything that the coordinator's decisions depend on.
 *
 * Each kind of object may lag behind the API server by its own amount, but never goes back in time. All were
 * listed when this coordinator began to lead. Nodes and assignments are never behind the admissions: see
 * cluster_may_trail_admissions(). */
#pragma once

#include "common/api/assignment.h"
#include "common/api/maintenance.h"
#include "common/api/resource.h"
#include "common/util/sorted.h"
#include "common/util/value-pool.h"
#include "coordinator/answers.h"
#include "coordinator/deliveries.h"
#include "coordinator/named-values.h"
#include "coordinator/permits.h"
#include "coordinator/signature-rules.h"

typedef struct FleetSettings {
    Taint runtime_taint;
    bool reapply_on_reboot;
    const char *image_pull_secret;
    SignatureRules signature_rules;
    bool requires_signatures; /* Whether there are any. The plugin knows only this of them. */
    usec_t legacy_cleanup_delay;
    usec_t offer_timeout; /* For an agent to accept a grant. */
    usec_t ready_timeout; /* For a Node to be Ready once its agent is done. */
} FleetSettings;

/* An assignment, and when its agent was last heard from. */
typedef struct CachedAssignment {
    Assignment assignment;
    usec_t heard; /* Monotonic: when the report or the serial last changed. */
    char *fault;  /* Why the object could be read only in part, or NULL. */
} CachedAssignment;

/* What is kept of a ControllerRevision. */
typedef struct StoredRevision {
    char *name;
    char *owner_uid;
    int64_t number;
    EntryList configs;              /* As revision_configs() returns. */
    StringList value_paths;         /* See named-values.h. */
    StringList checked_value_paths; /* Those that the packages with `verify` name. */
} StoredRevision;

/* A ConfigMap of our namespace. It may hold the configuration that the previous operator last applied. */
typedef struct AppliedConfig {
    char *name;
    StringMap digests; /* As in Entry.config. */
} AppliedConfig;

/* A stage pod of the previous operator in which nothing runs, and which nobody else will delete. It must go,
 * because the kubelet would start its stage again beside ours: after a failure, and after each boot. */
typedef struct IdlePod {
    char *name;
    char *resource_version;
    char *node;
} IdlePod;

typedef LIST(IdlePod) IdlePodList;

/* A Role that version 0.1.0 left. It lets every agent read the Secrets that any package names. */
#define VALUES_ROLE_NAME "nodewright-agent-values"

/* The lists are in order of name. */
typedef struct Cluster {
    const FleetSettings *settings;

    LIST(Resource) resources[_KIND_MAX];
    LIST(Policy) policies[_KIND_MAX];
    MaintenancePolicy maintenance; /* Zeroed if there is none. */
    LIST(Node) nodes;
    LIST(CachedAssignment) assignments;
    LIST(StoredRevision) revisions;
    PermitLedger ledger;
    NamedValues values;
    char *values_role_version; /* NULL if there is no such Role. */
    ValuePool pool;            /* Holds all that the Nodes and the assignments point to. */
    bool keeps_history;        /* For the plugin. Otherwise the cache drops what no decision needs. */

    /* What the leader knows of its own connection to the API server. */
    char *write_error;        /* Why the server keeps refusing one of our writes, or NULL. */
    StringMap untaint_errors; /* By node, why its taint cannot be removed. These hold up no rollout. */
    usec_t listening_since;   /* Monotonic. Before this, we may have missed an agent's report. */

    /* What the leader has heard from gates and receivers. */
    Answers answers;
    Deliveries deliveries;

    /* The previous operator. predecessor_report() sets all but the first of these. */
    LIST(AppliedConfig) applied_configs;
    char *predecessor;          /* The evidence that it is still installed, or NULL. */
    StringMap predecessor_pods; /* By node, one of its pods that runs a stage or may still start one. */
    IdlePodList idle_pods; /* The next few to delete. Their contents are borrowed from the Predecessor. */
} Cluster;

void cluster_done(Cluster *cluster);

/* Another controller manages the same nodes, so we grant nothing and write nothing to Nodes. */
static inline bool cluster_has_other_owner(const Cluster *cluster) {
    return cluster->predecessor;
}

/* What cluster_put_node() returns for a heartbeat: see cluster_has_same_node(). */
#define CLUSTER_UNCHANGED 1

/* These store an object as the API server sent it, in place of any of that name. They fail only if its
 * metadata is unreadable. */
int cluster_put_resource(Cluster *cluster, Kind kind, const json_t *object, Error *err);
int cluster_put_policy(Cluster *cluster, Kind kind, const json_t *object, Error *err);
int cluster_put_maintenance(Cluster *cluster, const json_t *object, Error *err);
int cluster_put_node(Cluster *cluster, const json_t *object, Error *err);
int cluster_put_assignment(Cluster *cluster, const json_t *object, usec_t now, Error *err);
int cluster_put_revision(Cluster *cluster, const json_t *object, Error *err);
int cluster_put_config_map(Cluster *cluster, const json_t *object, Error *err);

/* Whether the cached Node of that name differs from this one in nothing but its resourceVersion. */
bool cluster_has_same_node(const Cluster *cluster, const Node *node);

/* The value of CachedAssignment.heard for a version of an assignment that arrives now. */
usec_t cluster_heard_at(const Cluster *cluster, const Assignment *assignment, usec_t now);

void cluster_drop_resource(Cluster *cluster, Kind kind, const char *name);
void cluster_drop_policy(Cluster *cluster, Kind kind, const char *name);
void cluster_drop_node(Cluster *cluster, const char *name);
void cluster_drop_assignment(Cluster *cluster, const char *name);
void cluster_drop_revision(Cluster *cluster, const char *name);
void cluster_drop_config_map(Cluster *cluster, const char *name);

/* Whether a status has an admission, or the ledger a permit, whose Node or assignment is not cached. That
 * object may be deleted, or it may be so new that only another leader has seen it. Taking it for deleted
 * would free its place, so after a true result Nodes and assignments must be listed again before the next
 * decision.
 *
 * The same goes for the Nodes that a status lists as soaking.
 *
 * One list settles the question. So `checked`, which starts empty, remembers the admissions already seen. */
bool cluster_may_trail_admissions(const Cluster *cluster, StringList *checked);

/* Sets `values.wanted` to what the revisions, the policy and the settings name. Returns whether any of it is
 * new. */
bool cluster_want_values(Cluster *cluster);

/* Each package's name, version, image and configuration, as an entry would record them. */
EntryList revision_configs(const Revision *revision);
