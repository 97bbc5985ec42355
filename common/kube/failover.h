/* Fails over to the API server's own addresses when the configured one is unreachable, as that of the
 * `kubernetes` Service is while kube-proxy is down. The certificate must still have the configured name, so
 * the connection is the one that kube-proxy would have made, and nothing new is trusted.
 *
 * A client stays with an address that works. While none does, every second attempt goes to the configured
 * one. */
#pragma once

#include "common/kube/wire.h"

#define KUBE_ADDRESSES_MAX 16

typedef struct Failover {
    char *address;  /* "host:port" to connect to, or NULL for the configured address. */
    unsigned turn;  /* Selects the next address from the file. */
    Error cause;    /* Why the configured address last failed. */
    bool exhausted; /* One of the server's own addresses has failed too since it was last reached. */
} Failover;

void failover_done(Failover *failover);

/* Chooses the address for the next call from the result of this one. While no address works, it also gives
 * each reply the same error, so that the outage is logged once. */
void failover_learn(Failover *failover, const KubeConfig *config, const KubeMessage *message,
                    const HttpExchange *exchange, CURLcode code, KubeReply *reply);

/* Goes back to the configured address if this exchange used the present one, whose server has stopped
 * answering. */
void failover_abandon(Failover *failover, const HttpExchange *exchange);

/* The ready addresses in an EndpointSlice, as "host:port", sorted. The caller releases the list. */
StringList kube_addresses_from_slice(const json_t *slice);

/* That of a Service, if it has one. */
StringList kube_addresses_from_service(const json_t *service);

/* The file has one address on each line. An unreadable file gives an empty list. */
StringList kube_addresses_load(const char *path);
int kube_addresses_save(const char *path, const StringList *addresses, Error *err);
