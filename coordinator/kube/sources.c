#include "coordinator/kube/sources.h"

static const KubeResource validating_webhooks = { "admissionregistration.k8s.io/v1",
                                                  "validatingwebhookconfigurations" };
static const KubeResource mutating_webhooks = { "admissionregistration.k8s.io/v1",
                                                "mutatingwebhookconfigurations" };

/* Resources come before assignments, so that a place is never older than the status that it is judged by. */
const ClusterSource cluster_sources[CLUSTER_SOURCES] = {
    { SOURCE_RESOURCES, &resource_collections[KIND_NODEWRIGHT], KIND_NODEWRIGHT },
    { SOURCE_RESOURCES, &resource_collections[KIND_SKYHOOK], KIND_SKYHOOK },
    { SOURCE_POLICIES, &policy_collections[KIND_NODEWRIGHT], KIND_NODEWRIGHT },
    { SOURCE_POLICIES, &policy_collections[KIND_SKYHOOK], KIND_SKYHOOK },
    { SOURCE_MAINTENANCE, &maintenance_collection, .field_selector = "metadata.name=" MAINTENANCE_NAME },
    { SOURCE_NODES, &kube_nodes },
    { SOURCE_ASSIGNMENTS, &assignment_collection },

    { SOURCE_REVISIONS, &kube_controller_revisions, .namespaced = true, .label_selector = API_GROUP "/name" },
    { SOURCE_CONFIG_MAPS, &kube_config_maps, .namespaced = true },
    { SOURCE_SECRETS, &kube_secrets, .namespaced = true, .field_selector = "type!=helm.sh/release.v1" },
    { SOURCE_ROLE, &kube_roles, .namespaced = true, .field_selector = "metadata.name=" VALUES_ROLE_NAME },

    { SOURCE_PREDECESSOR_LEASE, &kube_leases, .predecessor = true,
      .field_selector = "metadata.name=" PREDECESSOR_LEASE_NAME },
    { SOURCE_PREDECESSOR_WEBHOOKS, &validating_webhooks, .predecessor = true },
    { SOURCE_PREDECESSOR_WEBHOOKS, &mutating_webhooks, .predecessor = true },
    { SOURCE_PREDECESSOR_PODS, &kube_pods, .predecessor = true,
      .label_selector = PREDECESSOR_POD_SELECTOR(API_GROUP) },
    { SOURCE_PREDECESSOR_PODS, &kube_pods, .predecessor = true,
      .label_selector = PREDECESSOR_POD_SELECTOR(API_GROUP_LEGACY) },
};

/* See Sighting.key. NULL for a source that is not about the previous operator. */
static char *sighting_key(const ClusterSource *source, const char *namespace, const char *name) {
    const char *plural = source->collection->plural;

    if (!source->predecessor)
        return NULL;
    if (!namespace)
        return xasprintf("%s/%s", plural, name);

    /* A pod may match both selectors, and leave one of them alone. */
    if (source->label_selector)
        return xasprintf("%s/%s/%s %s", plural, namespace, name, source->label_selector);
    return xasprintf("%s/%s/%s", plural, namespace, name);
}

int cluster_source_put(const ClusterSource *source, Cluster *cluster, Predecessor *predecessor,
                       const json_t *object, Moment now, Error *err) {
    _cleanup_free_ char *key = sighting_key(source, json_string_at(object, "metadata.namespace"),
                                            strempty(json_string_at(object, "metadata.name")));

    switch (source->type) {
    case SOURCE_RESOURCES:
        return cluster_put_resource(cluster, source->kind, object, err);
    case SOURCE_POLICIES:
        return cluster_put_policy(cluster, source->kind, object, err);
    case SOURCE_MAINTENANCE:
        return cluster_put_maintenance(cluster, object, err);
    case SOURCE_NODES:
        return cluster_put_node(cluster, object, err);
    case SOURCE_ASSIGNMENTS:
        return cluster_put_assignment(cluster, object, now.monotonic, err);
    case SOURCE_REVISIONS:
        return cluster_put_revision(cluster, object, err);
    case SOURCE_CONFIG_MAPS:
        return cluster_put_config_map(cluster, object, err);
    case SOURCE_SECRETS:
        named_values_put(&cluster->values, VALUES_OF_SECRETS, object);
        break;
    case SOURCE_ROLE:
        string_set(&cluster->values_role_version, json_string_at(object, "metadata.resourceVersion"));
        break;
    case SOURCE_PREDECESSOR_LEASE:
        predecessor_see_lease(predecessor, key, object, now.wall);
        break;
    case SOURCE_PREDECESSOR_WEBHOOKS:
        predecessor_see_webhooks(predecessor, key, object);
        break;
    case SOURCE_PREDECESSOR_PODS:
        predecessor_see_pod(predecessor, key, object);
        break;
    }
    return 0;
}

void cluster_source_drop(const ClusterSource *source, Cluster *cluster, Predecessor *predecessor,
                         const char *namespace, const char *name) {
    _cleanup_free_ char *key = sighting_key(source, namespace, name);

    switch (source->type) {
    case SOURCE_RESOURCES:
        cluster_drop_resource(cluster, source->kind, name);
        break;
    case SOURCE_POLICIES:
        cluster_drop_policy(cluster, source->kind, name);
        break;
    case SOURCE_MAINTENANCE:
        maintenance_policy_done(&cluster->maintenance);
        break;
    case SOURCE_NODES:
        cluster_drop_node(cluster, name);
        break;
    case SOURCE_ASSIGNMENTS:
        cluster_drop_assignment(cluster, name);
        break;
    case SOURCE_REVISIONS:
        cluster_drop_revision(cluster, name);
        break;
    case SOURCE_CONFIG_MAPS:
        cluster_drop_config_map(cluster, name);
        break;
    case SOURCE_SECRETS:
        named_values_drop(&cluster->values, VALUES_OF_SECRETS, name);
        break;
    case SOURCE_ROLE:
        string_set(&cluster->values_role_version, NULL);
        break;
    case SOURCE_PREDECESSOR_LEASE:
    case SOURCE_PREDECESSOR_WEBHOOKS:
    case SOURCE_PREDECESSOR_PODS:
        predecessor_forget(predecessor, key);
        break;
    }
}
