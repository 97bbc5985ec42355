/* Keeps the node's key, and opens the values that the coordinator seals to it. The key is on disk, so that a
 * node can finish after a reboot with the coordinator down. The values are only in memory. */
#pragma once

#include "common/api/assignment.h"
#include "common/api/sealed-values.h"

/* The owner sets `path`, and zeroes the rest. */
typedef struct Unsealer {
    const char *path;
    char *node_uid; /* Of the Node that the key was made for. */
    KeyPair key;
    bool saved;

    unsigned changes; /* Of the rest. */
    char *sealed;
    StringList revisions; /* Those that the values are for. */
    GrantValues values;
    char *error; /* Why they cannot be opened, or NULL. */
} Unsealer;

/* The form of the file, which has `node_uid` and `key`. */
extern const Codec key_file_codec;

void unsealer_done(Unsealer *unsealer);

/* Call this with each version of the assignment. */
void unsealer_update(Unsealer *unsealer, const AssignmentSpec *spec);

/* Returns NULL if the coordinator has sent no values for that revision, or they cannot be opened. With
 * no revision, any will do. */
const GrantValues *unsealer_values(const Unsealer *unsealer, const char *revision, Error *err);

/* Returns the pull secret's text, or NULL: as with the kubelet, a public image can be pulled without it. If
 * there should be one, *ret_fault says why there is none. The caller frees both. */
char *unsealer_pull_secret(const Unsealer *unsealer, const char *revision, const char *namespace,
                           char **ret_fault);
