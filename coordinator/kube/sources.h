/* What is listed and watched to fill a Cluster, and how each object is stored in it. The coordinator's
 * informers and the plugin share this table, so that both judge the same objects. */
#pragma once

#include "common/kube/call.h"
#include "coordinator/migrate/detect.h"
#include "coordinator/writes.h"

typedef enum SourceType {
    SOURCE_RESOURCES,
    SOURCE_POLICIES,
    SOURCE_MAINTENANCE,
    SOURCE_NODES,
    SOURCE_ASSIGNMENTS,
    SOURCE_REVISIONS,
    SOURCE_CONFIG_MAPS,
    SOURCE_SECRETS,
    SOURCE_ROLE,
    SOURCE_PREDECESSOR_LEASE,
    SOURCE_PREDECESSOR_WEBHOOKS,
    SOURCE_PREDECESSOR_PODS,
} SourceType;

/* Whether its objects are named after their nodes. */
static inline bool source_type_is_per_node(SourceType type) {
    return type == SOURCE_NODES || type == SOURCE_ASSIGNMENTS;
}

static inline bool source_type_has_values(SourceType type) {
    return type == SOURCE_CONFIG_MAPS || type == SOURCE_SECRETS;
}

typedef struct ClusterSource {
    SourceType type;
    const KubeResource *collection;
    Kind kind;        /* Of resources and policies. */
    bool namespaced;  /* In the coordinator's namespace. Only the leader reads these. */
    bool predecessor; /* Its objects are signs of the previous operator. */
    const char *label_selector;
    const char *field_selector;
} ClusterSource;

#define CLUSTER_SOURCES 16

/* A reader that lists one source at a time must keep this order. */
extern const ClusterSource cluster_sources[CLUSTER_SOURCES];

/* Stores a version of an object, in `cluster` or in `predecessor`. Returns as cluster_put_node() does. */
int cluster_source_put(const ClusterSource *source, Cluster *cluster, Predecessor *predecessor,
                       const json_t *object, Moment now, Error *err);

/* `namespace` is NULL if the object had none. */
void cluster_source_drop(const ClusterSource *source, Cluster *cluster, Predecessor *predecessor,
                         const char *namespace, const char *name);
