/* Where the API server is and how to prove who we are. Files are named here and read for each request, so
 * whatever replaces them takes effect with no restart. */
#pragma once

#include "common/util/codec.h"

#define KUBE_SERVICE_ACCOUNT_DIRECTORY "/var/run/secrets/kubernetes.io/serviceaccount"

/* Text that is given in place, or else read from a file. Both are NULL if there is none. */
typedef struct KubeMaterial {
    char *data;
    char *file;
} KubeMaterial;

typedef enum KubeInteraction {
    KUBE_INTERACT_IF_AVAILABLE,
    KUBE_INTERACT_NEVER,
    KUBE_INTERACT_ALWAYS,
} KubeInteraction;

/* A program that prints credentials: a user's `exec`. */
typedef struct KubeExec {
    char *api_version;
    char *command; /* A path, or a name to look for on PATH. */
    StringList arguments;
    StringMap environment;
    char *install_hint;
    KubeInteraction interaction;
    bool wants_cluster;
    json_t *extension; /* The cluster's `extensions` entry for the program. */
} KubeExec;

typedef struct KubeConfig {
    char *server;          /* "https://host:port", with no slash at its end. */
    char *tls_server_name; /* The name that the server's certificate must have, if not the host's. */
    char *proxy_url;       /* NULL follows the environment's https_proxy and no_proxy. */
    char *addresses_file;  /* If set, it lists other addresses of the same server: see failover.h. */
    char *namespace;       /* The pod's or the context's; NULL if there is none. */
    bool multiplex;        /* As in HttpRequest. */

    KubeMaterial authority; /* PEM. With none, the system's authorities are trusted. */
    KubeMaterial token;
    KubeMaterial certificate; /* PEM */
    KubeMaterial key;         /* PEM */

    /* Only from kube_config_choose(). */
    bool unverified;
    StringList headers; /* For a password and for impersonation. */
    KubeExec *exec;     /* The caller runs it, and stores its credentials in the members above. */
} KubeConfig;

DECLARE_CODEC(kube_config, KubeConfig);

/* Reads the named context of a kubeconfig, or with NULL its current one. Fails with -EOPNOTSUPP if that needs
 * a credential plugin, a password, impersonation or unverified TLS. */
int kube_config_from_file(const char *path, const char *context, KubeConfig *ret, Error *err);

/* A pod's own credentials, from its service account's folder. Fails with -ENOENT outside a pod. */
int kube_config_in_cluster(const char *directory, KubeConfig *ret, Error *err);

/* Takes the first of: `path`, the files of $KUBECONFIG, the pod's credentials, ~/.kube/config. `path` and
 * `context` may be NULL. Fails with -ENOENT if there is none. */
int kube_config_load(const char *path, const char *context, KubeConfig *ret, Error *err);

/* What a user's flags say. All of it may be NULL. */
typedef struct KubeChoice {
    const char *path;
    const char *context;
    const char *cluster;
    const char *user;
    const json_t *cluster_settings; /* These override the kubeconfig's, and have the same keys. */
    const json_t *user_settings;
} KubeChoice;

/* Chooses as kubectl does, for a program that a user runs. It reads `path`, else the files of $KUBECONFIG,
 * else ~/.kube/config, and uses the pod's credentials if they name no server. It accepts all that kubectl
 * accepts, except for the `auth-provider`s that kubectl has dropped. */
int kube_config_choose(const KubeChoice *choice, KubeConfig *ret, Error *err);

/* The contexts in the same files. */
int kube_config_list_contexts(const char *path, StringList *ret, Error *err);
