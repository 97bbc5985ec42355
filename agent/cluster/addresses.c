#include "agent/cluster/addresses.h"
#include "agent/message-ids.h"
#include "agent/settings.h"
#include "common/daemon/retry.h"
#include "common/kube/failover.h"

#define REFRESH_INTERVAL USEC_PER_HOUR
#define REFRESH_INTERVAL_LEAST (10 * USEC_PER_MINUTE)
#define RETRY_FIRST (2 * USEC_PER_SEC)
#define RETRY_MOST (5 * USEC_PER_MINUTE)

typedef struct AddressSource {
    const char *file;
    const KubeResource *resource;
    StringList (*find)(const json_t *object);
    const char *lack;
    const char *purpose;
} AddressSource;

static const AddressSource sources[_ADDRESS_KIND_MAX] = {
    [ADDRESSES_OF_SERVERS] = { ADDRESSES_NAME, &kube_endpoint_slices, kube_addresses_from_slice,
                               "the EndpointSlice default/kubernetes lists no ready address",
                               "own addresses, which the agent needs while kube-proxy is down" },
    [ADDRESSES_OF_SERVICE] = { "api-service", &kube_services, kube_addresses_from_service,
                               "the Service default/kubernetes has no address",
                               "Service, which steps find in their environment" },
};

struct AddressKeeper {
    KubeClient *client;
    const AddressSource *source;
    char *path;

    StringList addresses;
    bool has_read;
    usec_t read_at; /* 0 unless the last read has worked. */
    int result;
    Error error;

    KubeRequest *request;
    Retry retry; /* Its timer also schedules the hourly read. */
};

static int keeper_store(AddressKeeper *keeper, const KubeReply *reply, Error *err) {
    if (reply->result < 0)
        return error_set(err, reply->result, "%s", reply->error.message);

    /* A single server removes itself from the list while it restarts, so the known addresses are kept. */
    _cleanup_(string_list_done) StringList found = keeper->source->find(reply->body);
    if (found.n == 0)
        return error_set(err, -ENOENT, "%s", keeper->source->lack);
    codec_copy(&codec_string_list, &keeper->addresses, &found);
    keeper->has_read = true;

    _cleanup_(string_list_done) StringList saved = kube_addresses_load(keeper->path);
    return codec_equal(&codec_string_list, &saved, &found) ? 0
                                                           : kube_addresses_save(keeper->path, &found, err);
}

static void keeper_on_reply(const KubeReply *reply, void *userdata) {
    AddressKeeper *keeper = userdata;

    keeper->request = kube_request_free(keeper->request);
    keeper->result = keeper_store(keeper, reply, &keeper->error);
    if (keeper->result >= 0) {
        keeper->read_at = clock_now(CLOCK_MONOTONIC);
        retry_reset(&keeper->retry);
        timer_after(&keeper->retry.timer, backoff_jitter(REFRESH_INTERVAL));
        return;
    }

    /* The assignment client already reports an unreachable server. */
    if (keeper->retry.failures == 0 && !kube_result_is_transient(reply->result))
        log_message(LOG_WARNING, MESSAGE_ADDRESS_TROUBLE, "Cannot learn the API server's %s: %s",
                    keeper->source->purpose, keeper->error.message);
    keeper->read_at = 0;
    retry_later(&keeper->retry, reply->retry_after_usec);
}

static void keeper_read(void *userdata) {
    AddressKeeper *keeper = userdata;
    const KubeCall call = { .resource = keeper->source->resource,
                            .namespace = "default",
                            .name = "kubernetes" };

    keeper->request = kube_request_start(keeper->client, &call, keeper_on_reply, keeper);
}

void address_keeper_start(AddressKeeper *keeper) {
    if (!keeper->request)
        timer_after(&keeper->retry.timer, keeper->addresses.n > 0 ? backoff_jitter(REFRESH_INTERVAL) : 0);
}

void address_keeper_refresh(AddressKeeper *keeper) {
    if (keeper->read_at > 0 && clock_now(CLOCK_MONOTONIC) < keeper->read_at + REFRESH_INTERVAL_LEAST)
        return;
    if (!keeper->request)
        timer_after(&keeper->retry.timer, 0);
}

int address_keeper_get(const AddressKeeper *keeper, bool from_disk, const char **ret, Error *err) {
    if (keeper->addresses.n == 0 || !(from_disk || keeper->has_read))
        return error_set(err, keeper->result, "%s", keeper->error.message);

    *ret = keeper->addresses.items[0];
    return 0;
}

AddressKeeper *address_keeper_new(KubeClient *client, AddressKind kind, const char *directory) {
    AddressKeeper *keeper = NEW(AddressKeeper);

    *keeper = (AddressKeeper){ client, &sources[kind], xasprintf("%s/%s", directory, sources[kind].file) };
    keeper->addresses = kube_addresses_load(keeper->path);
    keeper->result = error_set(&keeper->error, -EAGAIN, "the API server's address has not been read yet");
    retry_init(&keeper->retry, kube_client_event(client), RETRY_FIRST, RETRY_MOST, keeper_read, keeper);
    return keeper;
}

AddressKeeper *address_keeper_free(AddressKeeper *keeper) {
    if (!keeper)
        return NULL;

    kube_request_free(keeper->request);
    retry_done(&keeper->retry);
    string_list_done(&keeper->addresses);
    free(keeper->path);
    free(keeper);
    return NULL;
}
