/* A DeploymentPolicy: how a fleet is divided, how fast each part goes, and when failures stop it. */
#pragma once

#include "common/api/metadata.h"
#include "common/api/selector.h"

#define COMPARTMENT_DEFAULT "__default__"
#define COMPARTMENTS_MAX 1000
#define AFTER_MAX 100
#define BUDGET_UNSET (-1)

typedef struct Budget {
    int count;
    int percent;
} Budget;

DECLARE_CODEC(budget, Budget)

/* From the safest to the least safe. */
typedef enum StrategyType {
    STRATEGY_FIXED,
    STRATEGY_LINEAR,
    STRATEGY_EXPONENTIAL,
    STRATEGY_NONE,
} StrategyType;

typedef struct Strategy {
    unsigned initial_batch;
    unsigned batch_threshold;
    unsigned failure_threshold; /* With 0, failures never stop the rollout. */
    unsigned safety_limit;
    unsigned delta;
    unsigned growth_factor;
} Strategy;

DECLARE_CODEC(strategy, Strategy)

typedef enum Approval {
    APPROVAL_AUTOMATIC,
    APPROVAL_MANUAL,
} Approval;

typedef enum StopScope {
    STOP_SCOPE_COMPARTMENT,
    STOP_SCOPE_ROLLOUT,
} StopScope;

typedef struct CompartmentSpec {
    char *name; /* NULL in the default compartment. */
    Selector selector;
    Budget budget;
    Strategy *strategies[STRATEGY_NONE]; /* At most one is set. */
    StringList after;                    /* Other compartments of the policy. They form no cycle. */
    usec_t soak;
    Approval approval;
} CompartmentSpec;

StrategyType compartment_strategy_type(const CompartmentSpec *compartment);

typedef struct Policy {
    Metadata metadata;
    CompartmentSpec fallback;
    LIST(CompartmentSpec) compartments;
    bool reset_on_completion;
    StopScope stop_scope;
    char *fault; /* Why the spec cannot be used, or NULL. */
} Policy;

DECLARE_CODEC(policy, Policy)

/* Fails only if the metadata is unreadable: a bad spec is left empty, with a `fault`. */
int policy_decode(const json_t *json, Policy *ret, Error *err);
