#include "agent/doctor/doctor.h"
#include "common/api/assignment.h"
#include "common/kube/failover.h"

#define SECTION "API server"
#define CALL_TIMEOUT (5 * USEC_PER_SEC)

/* Makes the agent's first call. `direct` is NULL for the configured address. */
static KubeReply server_ask(const KubeConfig *config, const char *node_name, const char *direct) {
    const KubeCall call = { .resource = &assignment_collection, .name = node_name, .metadata_only = true };
    _cleanup_(http_exchange_freep) HttpExchange *exchange = NULL;
    _cleanup_(kube_message_done) KubeMessage message = {};
    KubeReply reply = {};

    reply.result = kube_message_build(&call, &message, &reply.error);
    if (reply.result >= 0)
        reply.result = kube_message_to_exchange(&message, config, "nodewright-agent", CALL_TIMEOUT, &exchange,
                                                &reply.error);
    if (reply.result < 0)
        return reply;

    if (direct)
        http_exchange_divert(exchange, direct);
    kube_reply_from_exchange(&message, exchange, curl_easy_perform(exchange->curl), &reply);

    /* A node that no resource selects has no assignment. One whose CRD is missing has no name in the
     * Status. */
    if (reply.result == -ENOENT && json_string_at(reply.body, "details.name"))
        reply.result = 0;
    return reply;
}

/* Returns whether the address works. */
static bool check_address(Checkup *checkup, const KubeConfig *config, const char *node_name,
                          const char *direct) {
    _cleanup_(kube_reply_done) KubeReply reply = server_ask(config, node_name, direct);
    const char *kind = direct ? "its own address" : "the configured address";

    if (reply.result < 0)
        checkup_add(checkup, SECTION, CHECKUP_WARNING, "%s %s fails: %s", kind, direct ?: config->server,
                    reply.error.message);
    else
        checkup_add(checkup, SECTION, CHECKUP_OK, "%s %s answers, and accepts the token", kind,
                    direct ?: config->server);
    return reply.result >= 0;
}

static void check_addresses(Checkup *checkup, const KubeConfig *config, const char *node_name) {
    _cleanup_(string_list_done) StringList addresses = kube_addresses_load(ADDRESSES_FILE);

    bool reached = check_address(checkup, config, node_name, NULL);
    LIST_FOREACH(address, addresses)
        reached |= check_address(checkup, config, node_name, *address);

    if (addresses.n == 0)
        checkup_add(
            checkup, SECTION, CHECKUP_WARNING,
            "its own addresses are not known, so the agent has nothing to fall back on; it reads them from "
            "the EndpointSlice default/kubernetes");
    if (!reached)
        checkup_add(checkup, SECTION, CHECKUP_FAULT,
                    "no address works, so the agent can neither report nor get work");
}

void doctor_check_cluster(Checkup *checkup, const Settings *settings) {
    _cleanup_(kube_config_done) KubeConfig config = {};
    Error err;

    if (!settings->kubeconfig && !settings->node_name) {
        checkup_add(checkup, SECTION, CHECKUP_WARNING,
                    "none is set in " SETTINGS_FILE ", so only `apply` works here");
        return;
    }
    if (!settings->kubeconfig || !settings->node_name) {
        checkup_add(checkup, SECTION, CHECKUP_FAULT,
                    "NODE_NAME and KUBECONFIG must both be set in " SETTINGS_FILE);
        return;
    }
    if (kube_config_from_file(settings->kubeconfig, NULL, &config, &err) < 0) {
        checkup_add(checkup, SECTION, CHECKUP_FAULT, "%s", err.message);
        return;
    }

    /* Whether the first token still works matters only until the agent has its own. */
    KubeConfig own = config;
    if (access(TOKEN_FILE, F_OK) == 0) {
        own.token = (KubeMaterial){ .file = (char *) TOKEN_FILE };
        own.certificate = own.key = (KubeMaterial){};
    } else
        checkup_add(checkup, SECTION, CHECKUP_FAULT,
                    "the agent has no token for the Node %s; trying the first token", settings->node_name);
    check_addresses(checkup, &own, settings->node_name);
}
