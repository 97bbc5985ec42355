/* The MaintenancePolicy: the cluster's rules for maintenance, which hold for every resource. */
#pragma once

#include "common/api/external-gate.h"
#include "common/api/health.h"
#include "common/api/notification.h"
#include "common/api/policy.h"
#include "common/util/time-zone.h"

#define MAINTENANCE_KIND "MaintenancePolicy"
#define MAINTENANCE_NAME "default"

/* The most items in each list of the spec. So a set of them fits into a RuleSet. */
#define MAINTENANCE_ITEMS_MAX 32
typedef uint32_t RuleSet;

#define LIMIT_CONTROL_PLANE "control-plane"

typedef struct Limit {
    char *name;
    Selector *nodes; /* NULL for all nodes, or under LIMIT_CONTROL_PLANE for those of the control plane. */
    Budget max_unavailable; /* For each domain. Both members may be BUDGET_UNSET. */
    char *topology_key;
    unsigned max_domains; /* 0 if there is no bound. */
} Limit;

/* As in `struct tm`. */
typedef enum Weekday {
    SUNDAY,
    MONDAY,
    TUESDAY,
    WEDNESDAY,
    THURSDAY,
    FRIDAY,
    SATURDAY
} Weekday;

#define WEEK_LAST (-1)
#define WINDOW_DURATION_MAX (31 * 24 * USEC_PER_HOUR)

typedef struct Window {
    char *name;
    Selector nodes;
    LIST(Weekday) days; /* Empty for every day. */
    LIST(int) weeks;    /* Which of the month's days of that name, from 1, or WEEK_LAST. Empty for all. */
    unsigned start;     /* Seconds after midnight. */
    usec_t duration;
    TimeZone zone;
} Window;

typedef struct Freeze {
    char *name;
    Selector nodes;
    usec_t from;
    usec_t until;
} Freeze;

typedef struct MaintenanceSpec {
    LIST(Limit) limits;
    LIST(Window) windows;
    LIST(Freeze) freezes;
    SelectorList protected_pods;
    HealthRules health;
    ExternalGateList gates;
    ReceiverList receivers;
} MaintenanceSpec;

DECLARE_CODEC(maintenance_spec, MaintenanceSpec)

typedef struct MaintenanceStatus {
    int64_t observed_generation;
    ConditionList conditions;
    StringMap failing_receivers; /* By name, why the last attempt failed. */
} MaintenanceStatus;

DECLARE_CODEC(maintenance_status, MaintenanceStatus)

/* A zeroed one stands for a cluster that has none. */
typedef struct MaintenancePolicy {
    Metadata metadata;
    MaintenanceSpec spec;
    MaintenanceStatus status;
    char *fault; /* Why the spec cannot be used, or NULL. */
} MaintenancePolicy;

DECLARE_CODEC(maintenance_policy, MaintenancePolicy)

extern const Codec count_or_percent_codec, time_of_day_codec;

/* Fails only if the metadata is unreadable: a bad spec is left empty, with a `fault`. */
int maintenance_policy_decode(const json_t *json, MaintenancePolicy *ret, Error *err);
