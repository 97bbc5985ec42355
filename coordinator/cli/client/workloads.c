#include "coordinator/cli/client/workloads.h"

static const KubeResource budget_collection = { "policy/v1", "poddisruptionbudgets" };

static int workloads_on_pod(const char *type, const json_t *object, void *userdata, Error *err) {
    workloads_add_pod(userdata, object);
    return 0;
}

static int workloads_on_budget(const char *type, const json_t *object, void *userdata, Error *err) {
    return workloads_add_budget(userdata, object, err);
}

void workloads_load(Workloads *workloads, Cli *cli) {
    const KubeCall pods = { .resource = &kube_pods,
                            .field_selector =
                                "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed" };
    const KubeCall budgets = { .resource = &budget_collection };
    Error err;

    workloads->pods_known = true;
    if (workloads->nodes.n == 0)
        return;

    if (session_list_each(cli->session, &pods, workloads_on_pod, workloads, NULL, &err) < 0) {
        workloads->pods_known = false;
        workloads->warning =
            xasprintf("The price, and pods that would block a drain, are not shown: %s", err.message);
        return;
    }

    workloads->own_namespace = xstrdup(cli_namespace(cli));
    if (session_list_each(cli->session, &budgets, workloads_on_budget, workloads, NULL, &err) < 0)
        workloads->warning =
            xasprintf("Pods that a disruption budget would block are not shown: %s", err.message);
}
