/* The credentials that this node has for one image, in the order to try them: the installation's pull secret,
 * the files of the kubelet, CRI-O and containerd, and the kubelet's credential provider plugins. Each of
 * those is consulted only when the ones before it have not helped. Nothing is cached, so no token that has
 * expired is reused. */
#pragma once

#include "agent/image/credential.h"
#include "agent/image/runtime-config.h"
#include "common/util/clock.h"

typedef struct Keyring {
    const RuntimeConfig *runtime;
    const char *docker_config; /* The pull secret's text, or NULL. */
    const char *name;          /* HOST/REPOSITORY */
    usec_t plugin_timeout;

    /* A broken file or plugin does not stop the search. Its error is kept here, and shown if no credential
     * works. */
    StringList faults;

    CredentialList found;
    size_t n_returned;
    unsigned n_consulted;
} Keyring;

void keyring_done(Keyring *keyring);

/* The result is valid until the next call. NULL follows the last one. */
const Credential *keyring_next(Keyring *keyring);

/* For a keyring with no name: puts all that the node has into `found`. No plugin is run, so what stands for
 * one has only a pattern and an origin. */
void keyring_list_all(Keyring *keyring);
