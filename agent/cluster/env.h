/* The environment that a container would have had from the kubelet: the API service's variables, then the
 * package's `env` by the rules of Kubernetes. No message holds a secret value. */
#pragma once

#include "agent/cluster/node.h"
#include "common/api/package.h"

/* The cluster's objects that an environment can refer to. With no cluster, any of them may be missing. */
typedef struct ClusterValues {
    OwnNode node;
    char *namespace;
    char *service_host; /* Of the `kubernetes` Service. */
    unsigned service_port;
    StringMap config_maps; /* "name/key" to the value. */
    StringMap secrets;     /* "name/key" to the value in base64. */
} ClusterValues;

DECLARE_CODEC(cluster_values, ClusterValues)

typedef struct ResolvedEnv {
    StringMap variables;
    StringList secrets; /* The values that came from Secrets, for masking. None is empty. */
} ResolvedEnv;

void resolved_env_done(ResolvedEnv *env);

/* `package` may be NULL. An error names the variable:
 *   -ENOKEY      a Secret, ConfigMap or key that is not optional is missing
 *   -ENODATA     a field or a resource of the Node is not known
 *   -EOPNOTSUPP  a field means nothing without a pod
 *   -EINVAL      a name or a value is one that no environment can hold */
int env_resolve(const Package *package, const ClusterValues *values, ResolvedEnv *ret, Error *err);
