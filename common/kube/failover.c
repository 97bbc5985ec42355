#include <arpa/inet.h>

#include "common/kube/failover.h"
#include "common/util/file.h"

#define FILE_SIZE_MAX ((size_t) 4096)
#define ADDRESS_CHARACTERS "0123456789abcdefABCDEF.:[]"

void failover_done(Failover *failover) {
    free(failover->address);
    *failover = (Failover){};
}

/* Calls that were sent together fail together. Only the first failure should change the address. */
static bool failover_is_current_for(const Failover *failover, const HttpExchange *exchange) {
    return streq(failover->address, exchange->diverted ? exchange->peer : NULL);
}

static void failover_take_next(Failover *failover, const KubeConfig *config, const HttpExchange *failed) {
    _cleanup_(string_list_done) StringList addresses = kube_addresses_load(config->addresses_file);

    (void) string_list_remove(&addresses, failed->peer);
    if (addresses.n == 0)
        return;

    /* Every host has the same list, so each starts at a random position to spread the load. */
    if (failover->turn == 0)
        failover->turn = (unsigned) backoff_jitter(USEC_PER_SEC);
    string_set(&failover->address, addresses.items[failover->turn++ % addresses.n]);
}

void failover_abandon(Failover *failover, const HttpExchange *exchange) {
    if (failover_is_current_for(failover, exchange))
        string_set(&failover->address, NULL);
}

/* No load balancer steers us away from an unhealthy server here. Only a failed read counts against the
 * server, because a write can also fail in a webhook. */
static bool reply_shows_a_broken_server(const KubeMessage *message, const KubeReply *reply) {
    return kube_result_is_uncertain(reply->result) && streq(message->method, "GET");
}

void failover_learn(Failover *failover, const KubeConfig *config, const KubeMessage *message,
                    const HttpExchange *exchange, CURLcode code, KubeReply *reply) {
    if (exchange->sent) {
        failover->exhausted = false;
        if (reply_shows_a_broken_server(message, reply))
            failover_abandon(failover, exchange);
        return;
    }

    if (exchange->diverted) {
        failover->exhausted = true;
        failover_abandon(failover, exchange);
    } else {
        (void) http_exchange_result(exchange, code, &failover->cause);
        if (failover_is_current_for(failover, exchange))
            failover_take_next(failover, config, exchange);
    }

    if (failover->exhausted)
        error_write(&reply->error, "%s: %s; the API server's own addresses fail too", message->description,
                    failover->cause.message);
}

static void addresses_add(StringList *addresses, const char *host, json_int_t port) {
    struct in6_addr parsed;

    if (!host || addresses->n >= KUBE_ADDRESSES_MAX)
        return;
    if (port < 1 || port > UINT16_MAX)
        return;

    if (inet_pton(AF_INET, host, &parsed) == 1)
        string_list_addf(addresses, "%s:%d", host, (int) port);
    else if (inet_pton(AF_INET6, host, &parsed) == 1)
        string_list_addf(addresses, "[%s]:%d", host, (int) port);
}

StringList kube_addresses_from_slice(const json_t *slice) {
    StringList addresses = {};
    const json_t *item;
    json_int_t port = 0;
    size_t i;

    json_array_foreach(json_at(slice, "ports"), i, item)
        if (port == 0 || streq(json_string_at(item, "name"), "https"))
            port = json_integer_value(json_at(item, "port"));

    /* Kubernetes defines only the first address of an endpoint, and an endpoint with no `ready` condition is
     * ready. */
    json_array_foreach(json_at(slice, "endpoints"), i, item)
        if (!json_is_false(json_at(item, "conditions.ready")))
            addresses_add(&addresses, json_string_value(json_array_get(json_at(item, "addresses"), 0)), port);

    string_list_sort(&addresses);
    return addresses;
}

StringList kube_addresses_from_service(const json_t *service) {
    StringList addresses = {};

    addresses_add(&addresses, json_string_at(service, "spec.clusterIP"),
                  json_integer_value(json_at(json_array_get(json_at(service, "spec.ports"), 0), "port")));
    return addresses;
}

StringList kube_addresses_load(const char *path) {
    _cleanup_free_ char *text = NULL;
    StringList addresses = {};

    if (!path || file_read(path, FILE_SIZE_MAX, &text, NULL, NULL) < 0)
        return addresses;

    for (char *rest = text, *line; (line = strsep(&rest, "\r\n"));)
        if (*line && !line[strspn(line, ADDRESS_CHARACTERS)] && addresses.n < KUBE_ADDRESSES_MAX)
            string_list_add(&addresses, line);
    return addresses;
}

int kube_addresses_save(const char *path, const StringList *addresses, Error *err) {
    _cleanup_free_ char *text = string_list_join(addresses, "\n");

    string_append(&text, "\n");
    return file_replace(path, text, strlen(text), 0600, err);
}
