/* What a drain does with each pod. */
#pragma once

#include "common/api/revision.h"

typedef enum PodFate {
    POD_SKIPPED,
    POD_LEAVING,   /* It is terminating already. */
    POD_UNMANAGED, /* It blocks the drain, as nothing would bring it back. */
    POD_HAS_DATA,  /* It blocks the drain, as its emptyDir would be lost. */
    POD_REMOVABLE,
} PodFate;

/* The facts that decide it. */
typedef struct Pod {
    char *namespace;
    char *name;
    char *uid;
    StringMap labels;
    bool active; /* Running or Pending. */
    bool terminating;
    bool tolerates_cordon;
    bool mirror;
    bool controlled;
    bool daemon;
    bool empty_dir;
} Pod;

/* Takes any JSON: what is missing counts as empty, except that a pod with no phase yet is Pending. */
void pod_from_json(const json_t *json, Pod *ret);
void pod_done(Pod *pod);

/* Whether it must end by itself before the drain begins, whatever its fate would be. */
bool pod_is_protected(const Pod *pod, const Selector *protected_pods);

PodFate pod_fate(const Pod *pod, const DrainConfig *config, const char *own_namespace);
