/* Judges whether a node is fit for service, from what Kubernetes shows of it. This does no I/O. */
#pragma once

#include "common/api/health.h"
#include "common/api/pod.h"

/* What a ResourceSlice adds to a node's devices. */
typedef struct DeviceSlice {
    char *name;
    char *driver;
    char *pool;
    int64_t generation; /* Of the pool. */
    size_t devices;
} DeviceSlice;

typedef LIST(DeviceSlice) DeviceSliceList;

/* Accepts any JSON, and each version of the API. */
void device_slice_from_json(const json_t *json, DeviceSlice *ret);
void device_slice_done(DeviceSlice *slice);

/* A node as Kubernetes shows it. All of it is borrowed. A check is skipped if what it needs is NULL. */
typedef struct HealthFacts {
    bool ready;
    const char *boot_id; /* The boot that the kubelet's status is about. */
    bool quarantined;
    bool accepted; /* By ANNOTATION_ACCEPT_HEALTH. It then needs only to be Ready and not quarantined. */
    const TaintList *taints;
    const StringMap *allocatable;
    const ConditionList *conditions;
    const DeviceSliceList *slices;
    const PodArray *pods; /* Those on the node. */
} HealthFacts;

/* What the node is held to. */
typedef struct HealthStandard {
    const NodeHealthRules *rules;
    const HealthBaseline *baseline; /* NULL if there is none. */
    const char *boot_id;            /* The host's present boot. */
    usec_t booted_at;               /* On the host's wall clock, or 0 if that is unknown. */
} HealthStandard;

/* The caller releases the result. */
HealthBaseline health_baseline_take(const HealthFacts *facts, const NodeHealthRules *rules);

/* Whether the judgement needs HealthFacts.slices. */
bool health_counts_devices(const HealthStandard *standard);

/* Says what is wrong, in text that is safe to show, or returns NULL for a healthy node. The caller frees it.
 */
char *health_find_faults(const HealthFacts *facts, const HealthStandard *standard);
