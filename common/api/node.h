/* What a rollout reads of a Node. */
#pragma once

#include "common/api/keys.h"
#include "common/api/metadata.h"

typedef struct Taint {
    char *key;
    char *value;
    char *effect;
    char *time_added;
} Taint;

DECLARE_CODEC(taint, Taint)

typedef LIST(Taint) TaintList;

DECLARE_CODEC(taint_list, TaintList)

/* Reads "key=value:effect" or "key:effect". Fails with -EINVAL. */
int taint_parse(const char *s, Taint *ret, Error *err);

/* False for PreferNoSchedule, which is only a hint to the scheduler. */
static inline bool taint_repels_pods(const Taint *taint) {
    return !streq(taint->effect, "PreferNoSchedule");
}

/* The key without its prefix. */
const char *taint_key_name(const Taint *taint);

typedef struct Toleration {
    char *key;
    char *test; /* "Exists", or else the values must be equal. */
    char *value;
    char *effect;
} Toleration;

DECLARE_CODEC(toleration, Toleration)

bool toleration_matches(const Toleration *toleration, const Taint *taint);

/* This condition marks a Node that will keep the runtime-required taint until someone acts. */
#define CONDITION_TAINT_HELD API_GROUP "/RuntimeRequiredTaintHeld"
#define TAINT_HELD_UNCLAIMED "NoRequiredResource"

/* The conditions by which Kubernetes lets any system tell of its maintenance. */
typedef enum Lifecycle {
    LIFECYCLE_PLANNED,
    LIFECYCLE_IN_PROGRESS,
    LIFECYCLE_DRAINING,
    LIFECYCLE_DRAINED,
    _LIFECYCLE_MAX,
} Lifecycle;

DECLARE_ENUM(lifecycle, Lifecycle)

typedef struct Node {
    Metadata metadata;
    bool unschedulable;
    TaintList taints;
    char *boot_id;
    ConditionList conditions;
    bool ready;
    bool quarantined; /* By NVSentinel. */
    unsigned gpus;    /* Allocatable. */
} Node;

DECLARE_CODEC(node, Node)

/* Keeps only the annotations and conditions under our two prefixes, and the Lifecycle conditions, since a
 * fleet has many Nodes. */
int node_decode(const json_t *json, Node *ret, Error *err);

/* Whether the Node with this metadata is in NVSentinel's quarantine, which any uncordon would cancel. */
bool node_is_quarantined(const StringMap *labels, const StringMap *annotations);

/* How far the GPU Operator is with an upgrade of the node's driver. NULL if none has begun, or it is done. */
const char *node_driver_upgrade_state(const Node *node);

bool node_is_control_plane(const Node *node);

/* The value of "<group>/<name>_<resource>", or of "<group>/<name>" if `resource` is NULL. The map must be in
 * order. */
const char *key_lookup(const StringMap *map, Kind kind, const char *name, const char *resource);
