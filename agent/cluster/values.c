#include "agent/cluster/values.h"
#include "agent/cluster/reply.h"
#include "agent/message-ids.h"
#include "common/daemon/retry.h"
#include "common/util/file.h"

#define CACHE_DELAY_DEFAULT_USEC (3 * USEC_PER_SEC)
#define CACHE_SIZE_MAX ((size_t) 4 * 1024 * 1024)

struct Values {
    KubeClient *client;
    char *node_name;
    char *cache_path;
    void (*changed)(void *userdata);
    void *userdata;

    ValuesState state;
    KubeRequest *request;
    Retry retry;
    Timer cache_delay;
    bool refused; /* The last failure was not transient, so the cache must not hide it. */
};

static void values_save(const Values *values) {
    ClusterValues kept = values->state.values;
    _cleanup_json_ json_t *old = NULL;
    Error error;

    /* The version changes with each heartbeat of the Node, and would cost a disk write each time. */
    kept.node.resource_version = kept.node.boot_id = NULL;
    kept.node.taints.n = kept.node.conditions.n = kept.node.volumes.n = 0;

    _cleanup_json_ json_t *json = codec_encode(&cluster_values_codec, &kept);
    if (json_parse_file(values->cache_path, CACHE_SIZE_MAX, &old, NULL) >= 0 && json_equal(old, json))
        return;

    if (json_write_file(values->cache_path, json, &error) < 0)
        log_message(LOG_WARNING, MESSAGE_FILE_TROUBLE,
                    "Steps will not be able to start while the API server is unreachable: %s", error.message);
}

static bool values_load(Values *values) {
    _cleanup_(cluster_values_done) ClusterValues kept = {};
    _cleanup_json_ json_t *json = NULL;

    if (json_parse_file(values->cache_path, CACHE_SIZE_MAX, &json, NULL) < 0)
        return false;
    if (codec_decode(&cluster_values_codec, json, &kept, NULL) < 0)
        return false;

    /* The cache may have been copied with another host's disk. */
    if (!streq(kept.node.name, values->node_name))
        return false;

    codec_copy(&cluster_values_codec, &values->state.values, &kept);
    values->state.cached = true;
    return true;
}

static void values_finish(Values *values) {
    values->request = kube_request_free(values->request);
    retry_reset(&values->retry);
    timer_at(&values->cache_delay, USEC_INFINITY);

    values->state.ready = true;
    wait_done(&values->state.wait);
    values->changed(values->userdata);
}

static bool values_fall_back(Values *values) {
    if (values->refused)
        return false;

    /* The server still has time to answer. */
    if (timer_is_armed(&values->cache_delay))
        return false;
    if (!values_load(values))
        return false;

    values_finish(values);
    return true;
}

static void values_on_cache_delay(void *userdata) {
    (void) values_fall_back(userdata);
}

static void values_fail(Values *values, int result, const Error *error, usec_t least_usec) {
    Reason reason = result == -ENOENT ? REASON_VALUE_MISSING : cluster_failure_reason(result);
    _cleanup_free_ char *message = xasprintf("Cannot prepare the environment of steps: %s", error->message);

    values->refused = !kube_result_is_transient(result);
    if (values_fall_back(values))
        return;

    retry_later(&values->retry, least_usec);
    if (cluster_wait_update(&values->state.wait, reason, message))
        values->changed(values->userdata);
}

static int values_decode_service(ClusterValues *result, const KubeReply *reply, Error *err) {
    if (reply->result < 0)
        return error_set(err, reply->result, "%s", reply->error.message);

    const json_t *service = reply->body;
    const char *host = json_string_at(service, "spec.clusterIP");
    json_int_t port = json_integer_value(json_at(json_array_get(json_at(service, "spec.ports"), 0), "port"));

    if (isempty(host) || port <= 0)
        return error_set(err, -ENOENT, "the Service default/kubernetes has no address");

    string_set(&result->service_host, host);
    result->service_port = (unsigned) port;
    return 0;
}

static void values_on_service(const KubeReply *reply, void *userdata) {
    Values *values = userdata;
    Error error;

    values->request = kube_request_free(values->request);

    int r = values_decode_service(&values->state.values, reply, &error);
    if (r < 0) {
        values_fail(values, r, &error, reply->retry_after_usec);
        return;
    }

    values_save(values);
    values_finish(values);
}

static void values_on_node(const KubeReply *reply, void *userdata) {
    const KubeCall call = { .resource = &kube_services, .namespace = "default", .name = "kubernetes" };
    Values *values = userdata;
    Error error;

    values->request = kube_request_free(values->request);

    int r = cluster_reply_decode(reply, &own_node_codec, &values->state.values.node, &error);
    if (r < 0)
        values_fail(values, r, &error, reply->retry_after_usec);
    else
        values->request = kube_request_start(values->client, &call, values_on_service, values);
}

static void values_begin(void *userdata) {
    Values *values = userdata;
    const KubeCall call = { .resource = &kube_nodes, .name = values->node_name };

    values->request = kube_request_start(values->client, &call, values_on_node, values);
}

Values *values_new(KubeClient *client, const ValuesOptions *options) {
    Values *values = NEW(Values);

    *values = (Values){
        .client = client,
        .node_name = xstrdup(options->node_name),
        .cache_path = xasprintf("%s/cluster-values.json", options->cache_directory),
        .changed = options->changed,
        .userdata = options->userdata,
    };
    wait_set(&values->state.wait, REASON_API_CALL, "Reading the environment of steps from the API server");

    retry_init(&values->retry, kube_client_event(client), CLUSTER_RETRY_FIRST_USEC, CLUSTER_RETRY_MOST_USEC,
               values_begin, values);
    timer_init(&values->cache_delay, kube_client_event(client), values_on_cache_delay, values);
    timer_after(&values->cache_delay, options->cache_delay_usec ?: CACHE_DELAY_DEFAULT_USEC);
    values_begin(values);
    return values;
}

Values *values_free(Values *values) {
    if (!values)
        return NULL;

    kube_request_free(values->request);
    retry_done(&values->retry);
    timer_done(&values->cache_delay);
    wait_done(&values->state.wait);
    cluster_values_done(&values->state.values);
    free(values->node_name);
    free(values->cache_path);
    free(values);
    return NULL;
}

const ValuesState *values_state(const Values *values) {
    return &values->state;
}
