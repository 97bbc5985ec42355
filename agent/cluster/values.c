#include "agent/cluster/values.h"
#include "agent/cluster/reply.h"
#include "agent/message-ids.h"
#include "common/daemon/retry.h"
#include "common/util/file.h"

#define CACHE_DELAY_DEFAULT_USEC (3 * USEC_PER_SEC)
#define CACHE_SIZE_MAX ((size_t) 4 * 1024 * 1024)

struct Values {
    Link *link;
    char *cache_path;
    void (*changed)(void *userdata);
    void *userdata;

    ValuesState state;
    MirrorReader *node;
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

static bool values_read_cache(const Values *values, ClusterValues *ret) {
    _cleanup_json_ json_t *json = NULL;

    return json_parse_file(values->cache_path, CACHE_SIZE_MAX, &json, NULL) >= 0 &&
           codec_decode(&cluster_values_codec, json, ret, NULL) >= 0;
}

static bool values_load(Values *values) {
    _cleanup_(cluster_values_done) ClusterValues kept = {};

    /* The cache may have been copied with another host's disk. */
    if (!values_read_cache(values, &kept) || !streq(kept.node.name, values->link->node_name))
        return false;

    codec_copy(&cluster_values_codec, &values->state.values, &kept);
    values->state.cached = true;
    return true;
}

static void values_finish(Values *values) {
    values->node = mirror_reader_free(values->node);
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

static void values_fail(Values *values, int result, const Error *error) {
    Reason reason = result == -ENOENT ? REASON_VALUE_MISSING : cluster_failure_reason(result);
    _cleanup_free_ char *message = xasprintf("Cannot prepare the environment of steps: %s", error->message);

    values->node = mirror_reader_free(values->node);
    values->refused = result != -EAGAIN && !kube_result_is_transient(result);
    if (values_fall_back(values))
        return;

    retry_later(&values->retry, mirror_retry_after(values->link->node));
    if (cluster_wait_update(&values->state.wait, reason, message))
        values->changed(values->userdata);
}

/* From "host:port" or "[host]:port". */
static void cluster_values_set_service(ClusterValues *values, const char *address) {
    const char *host = address + (*address == '['), *colon = strrchr(address, ':');
    size_t length = colon ? (size_t) (colon - host) : strlen(host);

    string_take(&values->service_host, xstrndup(host, MIN(length, strcspn(host, "]"))));
    values->service_port = colon ? (unsigned) strtoul(colon + 1, NULL, 10) : 0;
}

static int values_read_service(Values *values, Error *err) {
    AddressKeeper *keeper = values->link->addresses[ADDRESSES_OF_SERVICE];
    _cleanup_(cluster_values_done) ClusterValues kept = {};
    const char *address;

    /* The disk may come from another cluster, unless this very Node has used it before. */
    int r = address_keeper_get(keeper, false, &address, err);
    if (r < 0 && values_read_cache(values, &kept) && streq(kept.node.uid, values->state.values.node.uid))
        r = address_keeper_get(keeper, true, &address, err);
    if (r < 0) {
        address_keeper_refresh(keeper);
        return r;
    }

    cluster_values_set_service(&values->state.values, address);
    return 0;
}

static void values_on_node(void *userdata) {
    Values *values = userdata;
    OwnNode *node = &values->state.values.node;
    Error error;

    int r = link_read_node(values->link, node, &error);
    if (r == 0)
        return;
    if (r > 0 && !node->name)
        r = error_set(&error, -ENOENT, "there is no Node %s", values->link->node_name);
    if (r > 0)
        r = values_read_service(values, &error);
    if (r < 0) {
        values_fail(values, r, &error);
        return;
    }

    values_save(values);
    values_finish(values);
}

static void values_begin(void *userdata) {
    Values *values = userdata;
    const MirrorOptions options = { .since = mirror_recently(),
                                    .changed = values_on_node,
                                    .userdata = values };

    values->node = mirror_reader_new(values->link->node, &options);
}

Values *values_new(Link *link, const ValuesOptions *options) {
    sd_event *event = kube_client_event(link->client);
    Values *values = NEW(Values);

    *values = (Values){
        .link = link,
        .cache_path = xasprintf("%s/cluster-values.json", link->directory),
        .changed = options->changed,
        .userdata = options->userdata,
    };
    wait_set(&values->state.wait, REASON_API_CALL, "Reading the environment of steps from the API server");

    retry_init(&values->retry, event, CLUSTER_RETRY_FIRST_USEC, CLUSTER_RETRY_MOST_USEC, values_begin,
               values);
    timer_init(&values->cache_delay, event, values_on_cache_delay, values);
    timer_after(&values->cache_delay, options->cache_delay_usec ?: CACHE_DELAY_DEFAULT_USEC);
    values_begin(values);
    return values;
}

Values *values_free(Values *values) {
    if (!values)
        return NULL;

    mirror_reader_free(values->node);
    retry_done(&values->retry);
    timer_done(&values->cache_delay);
    wait_done(&values->state.wait);
    cluster_values_done(&values->state.values);
    free(values->cache_path);
    free(values);
    return NULL;
}

const ValuesState *values_state(const Values *values) {
    return &values->state;
}
