#include "agent/cluster/link.h"

Link *link_new(KubeClient *client, const char *node_name, const char *directory) {
    Link *link = NEW(Link);

    *link = (Link){
        .client = client,
        .node_name = xstrdup(node_name),
        .directory = xstrdup(directory),
        .node = mirror_new(client, &kube_nodes, "metadata.name", node_name),
        .pods = mirror_new(client, &kube_pods, "spec.nodeName", node_name),
    };
    for (AddressKind kind = 0; kind < _ADDRESS_KIND_MAX; kind++)
        link->addresses[kind] = address_keeper_new(client, kind, directory);
    return link;
}

Link *link_free(Link *link) {
    if (!link)
        return NULL;

    mirror_free(link->pods);
    mirror_free(link->node);
    ARRAY_FOREACH(keeper, link->addresses)
        address_keeper_free(*keeper);
    assignment_client_free(link->assignment);
    free(link->directory);
    free(link->node_name);
    free(link);
    return NULL;
}

void link_start(Link *link, AssignmentPrepare *prepare, void (*changed)(void *userdata), void *userdata) {
    link->assignment = assignment_client_new(link->client, link->node_name, prepare, changed, userdata);
    ARRAY_FOREACH(keeper, link->addresses)
        address_keeper_start(*keeper);
}

void link_refresh_addresses(const Link *link) {
    ARRAY_FOREACH(keeper, link->addresses)
        address_keeper_refresh(*keeper);
}

int link_read_node(const Link *link, OwnNode *node, Error *err) {
    own_node_done(node);

    int r = mirror_check(link->node, err);
    if (r <= 0 || !mirror_object(link->node))
        return r;

    r = codec_decode(&own_node_codec, mirror_object(link->node), node, err);
    return r < 0 ? error_prefix(err, r, "reading the API server's answer") : 1;
}
