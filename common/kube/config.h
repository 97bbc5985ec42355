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

typedef struct KubeConfig {
    char *server;          /* "https://host:port", with no slash at its end. */
    char *tls_server_name; /* The name that the server's certificate must have, if not the host's. */
    char *proxy_url;       /* NULL follows the environment's https_proxy and no_proxy. */
    char *namespace;       /* The pod's or the context's; NULL if there is none. */

    KubeMaterial authority; /* PEM. With none, the system's authorities are trusted. */
    KubeMaterial token;
    KubeMaterial certificate; /* PEM */
    KubeMaterial key;         /* PEM */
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
