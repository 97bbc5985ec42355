/* A client of the OCI distribution API, for one repository at one source. It answers Basic and Bearer
 * challenges with each of the node's credentials in turn, and again whenever a token has expired. A host that
 * the source redirects to may have a challenge of its own, and is shown only its own credentials. */
#pragma once

#include "agent/image/transfer.h"

/* Set the first three members, and leave the rest zero. */
typedef struct Registry {
    Source *source;
    const RuntimeConfig *runtime; /* These two are as in a Keyring. */
    const char *docker_config;

    usec_t retry_after; /* The longest wait that it has asked for. */
    bool absent;        /* The last request got HTTP 404 or 501, with any credential. */

    CURL *curl;
    bool answered;
    StringMap challenges;     /* By origin, the last WWW-Authenticate header. */
    StringMap authorizations; /* By origin, the Authorization header's value. */
    StringList secrets;       /* The secrets sent to it. An error message that quotes one is dropped. */
} Registry;

void registry_done(Registry *registry);

/* Requests "manifests/NAME", "blobs/DIGEST" or the like, and supplies the request's URL and headers. Succeeds
 * only with a status of 2xx; fault.h has the codes. Replaces what *reply holds. */
int registry_get(Registry *registry, const char *kind, const char *name, const TransferRequest *request,
                 TransferReply *reply, Error *err);
