/* What a drain does with each pod. The agent acts on these rules, and the plugin's `plan` predicts from
 * them. */
#pragma once

#include "common/api/blocker.h"
#include "common/api/revision.h"

typedef enum PodClass {
    POD_SKIPPED,   /* The drain leaves it running. */
    POD_LEAVING,   /* It is terminating already. */
    POD_UNMANAGED, /* It blocks the drain, because no controller would replace it. */
    POD_HAS_DATA,  /* It blocks the drain, as its emptyDir would be lost. */
    POD_REMOVABLE,
} PodClass;

/* A Slurm node's pod keeps its GPUs whether or not Slurm runs a job on them. */
typedef enum SlurmState {
    SLURM_NONE,
    SLURM_IDLE,
    SLURM_BUSY,
} SlurmState;

/* The fields of a pod that decide its class, and what its removal costs. */
typedef struct Pod {
    char *namespace;
    char *name;
    char *uid;
    StringMap labels;
    bool active; /* Running or Pending. */
    bool pending;
    bool ready;
    bool terminating;
    usec_t grace_end;      /* Of a terminating pod, on the API server's clock; 0 if it is unknown. */
    bool tolerates_cordon; /* By the name of the cordon's taint. */
    bool tolerates_all;    /* By a toleration with no key. */
    bool mirror;
    char *controller; /* Its UID; NULL if there is none. */
    bool daemon;
    bool empty_dir;
    usec_t started_at;  /* When the last of its running containers started, by its node's clock, or 0. */
    StringList claims;  /* Its PersistentVolumeClaims, as "namespace/name". */
    bool unschedulable; /* The scheduler has found no node for it. */

    unsigned gpus; /* A ResourceClaim counts as one. */
    char *gang;    /* The name, within its namespace, of the pods that run only together. Or NULL. */
    usec_t start;  /* When its kubelet took it up, or 0. */
    usec_t ends;   /* By when its time limit ends it, or 0. */
    SlurmState slurm;
} Pod;

typedef LIST(Pod) PodArray;

/* Accepts any JSON. A missing field counts as empty, and a pod with no phase counts as Pending. */
void pod_from_json(const json_t *json, Pod *ret);
void pod_done(Pod *pod);
void pod_array_done(PodArray *pods);

/* Whether the pod must end by itself before the drain begins, whatever its class. */
bool pod_is_protected(const Pod *pod, const Selector *protected_pods);

/* The same for the resource's selector and the MaintenancePolicy's. Fills in a blocker if the pod is
 * protected. */
bool pod_find_protection(const Pod *pod, const Selector *own, const SelectorList *shared, Blocker *ret);

PodClass pod_classify(const Pod *pod, const DrainConfig *config, const char *own_namespace);

/* Says why a pod holds up a drain. The caller releases the result. */
Blocker pod_blocker(const Pod *pod, Reason reason, const char *detail);
Blocker pod_blocker_for_class(const Pod *pod, PodClass pod_class); /* POD_UNMANAGED or POD_HAS_DATA. */
