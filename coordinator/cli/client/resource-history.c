#include "coordinator/cli/client/resource-history.h"

void resource_history_done(ResourceHistory *stored) {
    json_decref(stored->object);
    resource_done(&stored->resource);
    history_done(&stored->history);
}

int revisions_list(Cli *cli, const char *resource, json_t **ret, Error *err) {
    _cleanup_free_ char *selector = xasprintf(API_GROUP "/name%s%s", resource ? "=" : "", strempty(resource));
    const KubeCall call = { KUBE_GET, &kube_controller_revisions, cli_namespace(cli),
                            .label_selector = selector };

    return session_list(cli->session, &call, ret, NULL, err);
}

int resource_history_load(Cli *cli, const char *name, ResourceHistory *stored, Error *err) {
    _cleanup_json_ json_t *objects = NULL;

    int r = cli_get_resource(cli, name, &stored->resource, &stored->object, err);
    if (r < 0)
        return r;

    r = revisions_list(cli, stored->resource.metadata.name, &objects, err);
    if (r < 0)
        return r;

    r = history_decode(objects, &stored->resource, &stored->history, err);
    if (r < 0)
        return r;

    if (stored->history.n == 0)
        return error_set(
            err, -ENOENT,
            "the namespace %s has no revision of %s: either the coordinator has stored none yet, "
            "or it runs in another namespace, which you can give with --namespace",
            cli_namespace(cli), stored->resource.metadata.name);
    return 0;
}
