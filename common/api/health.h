/* What a node must show after a disruptive visit, as the MaintenancePolicy and a resource set it, and what it
 * showed before. common/plan/health.h compares the two. */
#pragma once

#include "common/api/node.h"
#include "common/api/selector.h"

#define HEALTH_TIMEOUT_DEFAULT (10 * USEC_PER_MINUTE)
#define VOLUME_TIMEOUT_DEFAULT (5 * USEC_PER_MINUTE)
#define HEALTH_TIMEOUT_MAX (24 * USEC_PER_HOUR)
#define HEALTH_ITEMS_MAX 32

/* With "true" on a Node, an administrator accepts it as it is. The agent removes it with the cordon. */
#define ANNOTATION_ACCEPT_HEALTH API_GROUP "/acceptHealth"

typedef enum AllocatableRule {
    ALLOCATABLE_UNSET, /* The policy decides, or else it is as ALLOCATABLE_UNCHANGED. */
    ALLOCATABLE_UNCHANGED,
    ALLOCATABLE_IGNORE,
} AllocatableRule;

DECLARE_ENUM(allocatable_rule, AllocatableRule)

typedef struct ConditionRule {
    char *type;
    char *status;
    Selector nodes;
} ConditionRule;

DECLARE_CODEC(condition_rule, ConditionRule)

/* The node must have such a pod, and each that it has must be Ready. */
typedef struct PodRule {
    char *namespace;
    Selector pods;
    Selector nodes;
} PodRule;

DECLARE_CODEC(pod_rule, PodRule)

/* A zeroed one has the defaults. */
typedef struct HealthRules {
    usec_t timeout;
    usec_t volume_timeout;
    AllocatableRule allocatable;
    LIST(ConditionRule) conditions;
    LIST(PodRule) pods;
} HealthRules;

DECLARE_CODEC(health_rules, HealthRules)

/* Checks what decoding does not. Fails with -EBADMSG, naming the field under `spec.health`. */
int health_rules_validate(const HealthRules *rules, Error *err);

/* The rules for one node, as its agent gets them. */
typedef struct NodeHealthRules {
    HealthRules rules;   /* Only those whose `nodes` select it. */
    char *runtime_taint; /* The key of the runtime-required taint, unless that is the default. */
} NodeHealthRules;

DECLARE_CODEC(node_health_rules, NodeHealthRules)

typedef struct Amount {
    char *name;
    int64_t count;
} Amount;

typedef LIST(Amount) AmountList; /* By name. */

DECLARE_CODEC(amount_list, AmountList)

/* What a node had before a visit. */
typedef struct HealthBaseline {
    bool is_new;          /* It had the runtime-required taint, and so nothing to compare with. */
    AmountList resources; /* The extended resources in `allocatable`. */
    AmountList devices;   /* In its ResourceSlices, by driver. */
    StringList taints;    /* As "key:effect". */
} HealthBaseline;

DECLARE_CODEC(health_baseline, HealthBaseline)
