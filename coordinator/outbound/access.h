/* What it takes to reach an endpoint, with its Secrets read. No I/O. */
#pragma once

#include "common/api/endpoint.h"
#include "coordinator/named-values.h"

typedef struct Access {
    char *url;
    char *authorization; /* The header's value, or NULL. */
    char *authority;     /* These three are in PEM, or NULL. */
    char *certificate;
    char *key;
    StringList secrets; /* What no message may show. */
} Access;

void access_done(Access *access);

/* The error names the Secret and the key, and never a value. */
int access_resolve(const Endpoint *endpoint, const NamedValues *values, Access *ret, Error *err);

/* Makes a server's text fit to be shown: without the secrets, printable, on one line, and short. The caller
 * frees it. */
char *access_quote(const Access *access, const char *text, size_t size);
