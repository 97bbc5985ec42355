/* Where a server listens, spelled as Go programs spell it: ":8443", "127.0.0.1:8443" or "[::1]:8443". */
#pragma once

#include <netinet/in.h>

#include "common/util/error.h"

typedef struct ListenAddress {
    const char *text; /* NULL for nowhere. */
    bool everywhere;  /* It names no host, so it stands for both families. */
    union {
        struct sockaddr any;
        struct sockaddr_in in;
        struct sockaddr_in6 in6;
    };
} ListenAddress;

/* Borrows the text. "0" is nowhere. Fails with -EINVAL. */
int listen_address_parse(const char *text, ListenAddress *ret);

/* Returns a socket that listens and does not block. */
int listen_address_open(const ListenAddress *address, Error *err);
