/* Keeps the API server's addresses on disk. They are read every hour, since a managed control plane replaces
 * its servers. A watch would cost the API server more, for each node. */
#pragma once

#include "common/kube/client.h"

typedef enum AddressKind {
    ADDRESSES_OF_SERVERS, /* In case a step breaks kube-proxy or the container runtime. */
    ADDRESSES_OF_SERVICE, /* For the environment of steps. */
    _ADDRESS_KIND_MAX,
} AddressKind;

typedef struct AddressKeeper AddressKeeper;

/* It reads nothing until it is started. */
AddressKeeper *address_keeper_new(KubeClient *client, AddressKind kind, const char *directory);
AddressKeeper *address_keeper_free(AddressKeeper *keeper);

/* Reads the addresses at once if none are known, and otherwise within the hour. */
void address_keeper_start(AddressKeeper *keeper);

/* Reads them now, unless it has just done so. */
void address_keeper_refresh(AddressKeeper *keeper);

/* The first address, as "host:port" or "[host]:port". With `from_disk` it may be one that an earlier agent
 * has saved. An error is that of the last read, as in a KubeReply, or -EAGAIN before there has been one. */
int address_keeper_get(const AddressKeeper *keeper, bool from_disk, const char **ret, Error *err);
