#include "coordinator/cli/connection.h"

#define REQUEST_TIMEOUT_USEC USEC_PER_MINUTE

const Flag flag_namespace = {
    "namespace",
    'n',
    FLAG_STRING,
    "NAME",
    "The operator's namespace, which is otherwise looked for",
    .completion = COMPLETE_NAMESPACE,
};
static const Flag flag_kubeconfig = {
    "kubeconfig",
    0,
    FLAG_STRING,
    "FILE",
    "Read this file, not $KUBECONFIG or ~/.kube/config",
    .completion = COMPLETE_FILE,
};
static const Flag flag_context = {
    "context", 0, FLAG_STRING, "NAME", "The kubeconfig's context", .completion = COMPLETE_CONTEXT,
};

const Flag *const connection_flags[] = { &flag_kubeconfig, &flag_context, NULL };

int connection_open(const CommandLine *line, Session **ret, Error *err) {
    _cleanup_(kube_config_done) KubeConfig config = {};

    int r =
        kube_config_load(flag_string(line, &flag_kubeconfig), flag_string(line, &flag_context), &config, err);
    if (r < 0)
        return r;

    *ret = session_new(&config, REQUEST_TIMEOUT_USEC);
    return 0;
}
