/* One try at getting a package image into the store (store.h). Whether and when to try again is the caller's
 * decision. Several pulls may run at once on one store, and any may be killed at any point. */
#pragma once

#include <systemd/sd-event.h>

#include "common/util/clock.h"
#include "common/util/codec.h"

typedef struct PullRequest {
    const char *reference;     /* "image:version" or "image@sha256:...". */
    const char *store;         /* Made if it is missing. */
    const char *docker_config; /* The text of the installation's pull secret, or NULL. */
    const char *namespace;     /* The installation's, which may have a signature policy of its own. */
    const char *host_root;     /* Where the host's configuration is read from; NULL means "/". */

    /* These three apply only to a reference with a tag, by which the policy still judges the image. */
    const char *digest; /* What the tag is pinned to. If this is NULL, the tag is resolved. */

    /* A stored image that stands in for the tag, if no source resolves it. The result then has a message. */
    const char *fallback_digest;

    /* If set, the pin is not trusted. An image that declares another version than this one is refused, unless
     * the image that the tag now stands for declares the same. */
    const char *pinned_version;

    StringList keys; /* In PEM. If there are any, one of them must have signed the image. */

    /* For a caller that runs nothing: if there is no image for this host's architecture, another will do. */
    bool any_architecture;
} PullRequest;

typedef enum PullFault {
    PULL_FAULT_NONE,
    PULL_FAULT_TRANSIENT,  /* The network, 429, 5xx, a full disk: waiting may be enough. */
    PULL_FAULT_REFUSED,    /* Not found, or unauthorized: someone may yet fix it. */
    PULL_FAULT_UNSIGNED,   /* It lacks a signature that it needs, which someone may yet add. */
    PULL_FAULT_INVALID,    /* The image itself is unusable, or the host's policy forbids it. */
    PULL_FAULT_NO_VERDICT, /* The signature policy could not be checked. */
    PULL_FAULT_BAD_PIN,    /* The tag stands for another image, and the pinned one is gone or not trusted. */
} PullFault;
DECLARE_ENUM(pull_fault, PullFault)

typedef struct PullResult {
    PullFault fault;
    char *digest;          /* With no fault: "sha256:...", which names the tree in the store. */
    bool artifact;         /* With no fault: it is an OCI artifact package, not an image. */
    bool uninstall_barred; /* Of an artifact: its config says that it cannot be uninstalled. */
    char *message;         /* Of a fault, or of why the fallback was used. Printable, and free of secrets. */
    usec_t retry_after;    /* What the registry asked for, or 0. */
} PullResult;
DECLARE_CODEC(pull_result, PullResult)

typedef struct Pull Pull;

/* Called once, from the loop. The result is borrowed. The callback may free the pull. */
typedef void PullCallback(const PullResult *result, void *userdata);

/* Pulls in a child (host/child.h). The request is not needed after the call. Running past
 * `timeout` gives no verdict, and the next try goes on from the bytes that have arrived. */
int pull_start(sd_event *event, const PullRequest *request, usec_t timeout, PullCallback *callback,
               void *userdata, Pull **ret, Error *err);

/* Stops a pull that still runs. Returns NULL. */
Pull *pull_free(Pull *pull);
DEFINE_CLEANUP(Pull *, pull_free)

/* The internal verb `pull`, which is the child's side. Returns the exit status. */
int pull_main(void);

/* Pulls in this process, and blocks. Release the result with pull_result_done(). */
PullResult image_pull(const PullRequest *request);
