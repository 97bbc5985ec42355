#include "common/kube/config.h"
#include "common/util/digest.h"
#include "common/util/file.h"
#include "common/util/yaml.h"

static const Field material_fields[] = {
    FIELD(KubeMaterial, data, "data", codec_string, 0),
    FIELD(KubeMaterial, file, "file", codec_string, 0),
    {},
};
static const Codec material_codec = CODEC_STRUCT(KubeMaterial, material_fields);

static const Field config_fields[] = {
    FIELD(KubeConfig, server, "server", codec_string, FIELD_REQUIRED),
    FIELD(KubeConfig, tls_server_name, "tlsServerName", codec_string, 0),
    FIELD(KubeConfig, proxy_url, "proxyURL", codec_string, 0),
    FIELD(KubeConfig, namespace, "namespace", codec_string, 0),
    FIELD(KubeConfig, authority, "authority", material_codec, 0),
    FIELD(KubeConfig, token, "token", material_codec, 0),
    FIELD(KubeConfig, certificate, "certificate", material_codec, 0),
    FIELD(KubeConfig, key, "key", material_codec, 0),
    {},
};
const Codec kube_config_codec = CODEC_STRUCT(KubeConfig, config_fields);

/* Of several kubeconfigs, the first to define something wins. */
typedef struct Source {
    char *directory; /* Absolute. The files that it names are relative to this. */
    json_t *document;
} Source;

typedef LIST(Source) Sources;

/* A cluster, a user or a context. */
typedef struct Section {
    const json_t *json;
    const char *directory;
} Section;

static void sources_done(Sources *sources) {
    LIST_FOREACH(source, *sources) {
        free(source->directory);
        json_decref(source->document);
    }
    free(sources->items);
}

static int sources_add(Sources *sources, const char *path, Error *err) {
    _cleanup_json_ json_t *documents = NULL;

    int r = yaml_parse_file(path, &documents, err);
    if (r < 0)
        return r;

    json_t *document = json_array_get(documents, 0);
    if (document && !json_is_object(document))
        return error_set(err, -EBADMSG, "%s is not a kubeconfig", path);

    _cleanup_free_ char *current = path[0] == '/' ? xstrdup("") : realpath(".", NULL);
    if (!current)
        return error_errno(err, "finding the folder of %s", path);

    char *directory = xasprintf("%s%s%s", current, *current ? "/" : "", path);
    *strrchr(directory, '/') = '\0';
    *LIST_ADD(sources) = (Source){ .directory = directory, .document = json_incref(document) };
    return 0;
}

static int sources_find(const Sources *sources, const char *kind, const char *name, Section *ret,
                        Error *err) {
    _cleanup_free_ char *plural = xasprintf("%ss", kind);
    const json_t *entry;
    size_t i;

    LIST_FOREACH(source, *sources)
        json_array_foreach(json_object_get(source->document, plural), i, entry)
            if (name && streq(json_string_at(entry, "name"), name)) {
                *ret = (Section){ .json = json_object_get(entry, kind), .directory = source->directory };
                return 0;
            }
    return error_set(err, -EBADMSG, "there is no %s \"%s\"", kind, strempty(name));
}

/* As for kubectl, an empty string is the same as none. */
static const char *text_of(const json_t *json, const char *key) {
    const char *text = json_string_value(json_object_get(json, key));

    return isempty(text) ? NULL : text;
}

static char *section_path(const Section *section, const char *key) {
    const char *path = text_of(section->json, key);

    return !path || path[0] == '/' ? xstrdup(path) : xasprintf("%s/%s", section->directory, path);
}

static int section_read_pem(const Section *section, const char *key, KubeMaterial *material, Error *err) {
    _cleanup_free_ char *data_key = xasprintf("%s-data", key);
    const char *data = text_of(section->json, data_key);

    if (!data)
        material->file = section_path(section, key);
    else if (base64_decode(data, &material->data, NULL) < 0)
        return error_set(err, -EBADMSG, "%s is not base64", data_key);
    return 0;
}

static int config_read_cluster(KubeConfig *config, const Section *cluster, Error *err) {
    const char *server = text_of(cluster->json, "server");

    if (!server)
        return error_set(err, -EBADMSG, "it has no server");
    if (json_is_true(json_object_get(cluster->json, "insecure-skip-tls-verify")))
        return error_set(err, -EOPNOTSUPP,
                         "insecure-skip-tls-verify is not supported; give a certificate-authority");

    config->server = xasprintf("%s%s", strstr(server, "://") ? "" : "https://", server);
    if (!startswith(config->server, "https://") && !startswith(config->server, "http://"))
        return error_set(err, -EBADMSG, "its server, %s, is not an https:// or http:// address", server);
    while (endswith(config->server, "/"))
        config->server[strlen(config->server) - 1] = '\0';

    config->tls_server_name = xstrdup(text_of(cluster->json, "tls-server-name"));
    config->proxy_url = xstrdup(text_of(cluster->json, "proxy-url"));
    return section_read_pem(cluster, "certificate-authority", &config->authority, err);
}

static bool material_is_set(const KubeMaterial *material) {
    return material->data || material->file;
}

static int config_read_user(KubeConfig *config, const Section *user, Error *err) {
    static const char *const unsupported[] = { "exec", "auth-provider", "username",  "password",
                                               "as",   "as-uid",        "as-groups", "as-user-extra" };

    ARRAY_FOREACH(key, unsupported) {
        const json_t *value = json_object_get(user->json, *key);

        if (json_string_length(value) + json_array_size(value) + json_object_size(value) > 0)
            return error_set(err, -EOPNOTSUPP,
                             "\"%s\" is not supported; use a token, a tokenFile or a client certificate",
                             *key);
    }

    /* Of the two, the file is the one that gets renewed. */
    config->token.file = section_path(user, "tokenFile");
    if (!config->token.file)
        config->token.data = xstrdup(text_of(user->json, "token"));

    int r = section_read_pem(user, "client-certificate", &config->certificate, err);
    if (r >= 0)
        r = section_read_pem(user, "client-key", &config->key, err);
    if (r >= 0 && material_is_set(&config->certificate) != material_is_set(&config->key))
        return error_set(err, -EBADMSG, "client-certificate and client-key must be given together");
    return r;
}

static int config_from_sources(const Sources *sources, const char *name, KubeConfig *ret, Error *err) {
    _cleanup_(kube_config_done) KubeConfig config = {};
    Section context, cluster, user = {};

    LIST_FOREACH(source, *sources)
        if (isempty(name))
            name = text_of(source->document, "current-context");
    if (isempty(name))
        return error_set(err, -EBADMSG, "current-context is not set");

    int r = sources_find(sources, "context", name, &context, err);
    if (r < 0)
        return r;

    const char *cluster_name = text_of(context.json, "cluster"), *user_name = text_of(context.json, "user");
    r = sources_find(sources, "cluster", cluster_name, &cluster, err);
    if (r >= 0 && user_name)
        r = sources_find(sources, "user", user_name, &user, err);
    if (r < 0)
        return error_prefix(err, r, "context \"%s\"", name);

    r = config_read_cluster(&config, &cluster, err);
    if (r < 0)
        return error_prefix(err, r, "cluster \"%s\"", cluster_name);

    r = config_read_user(&config, &user, err);
    if (r < 0)
        return error_prefix(err, r, "user \"%s\"", user_name);

    config.namespace = xstrdup(text_of(context.json, "namespace"));
    *ret = TAKE_STRUCT(config);
    return 0;
}

int kube_config_from_file(const char *path, const char *context, KubeConfig *ret, Error *err) {
    _cleanup_(sources_done) Sources sources = {};

    int r = sources_add(&sources, path, err);
    if (r < 0)
        return r;

    r = config_from_sources(&sources, context, ret, err);
    return r < 0 ? error_prefix(err, r, "%s", path) : 0;
}

static int config_from_path_list(const char *list, const char *context, KubeConfig *ret, Error *err) {
    _cleanup_(sources_done) Sources sources = {};
    _cleanup_free_ char *paths = xstrdup(list);
    char *rest = NULL;

    for (char *path = strtok_r(paths, ":", &rest); path; path = strtok_r(NULL, ":", &rest)) {
        int r = sources_add(&sources, path, err);
        if (r < 0 && r != -ENOENT)
            return r;
    }
    if (sources.n == 0)
        return error_set(err, -ENOENT, "KUBECONFIG=%s names no file that exists", list);

    int r = config_from_sources(&sources, context, ret, err);
    return r < 0 ? error_prefix(err, r, "%s", list) : 0;
}

int kube_config_in_cluster(const char *directory, KubeConfig *ret, Error *err) {
    const char *host = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT");
    _cleanup_(kube_config_done) KubeConfig config = {};

    if (isempty(host) || isempty(port))
        return error_set(err, -ENOENT, "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set");

    config.server = xasprintf(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
    config.authority.file = xasprintf("%s/ca.crt", directory);
    config.token.file = xasprintf("%s/token", directory);
    if (access(config.token.file, R_OK) < 0)
        return error_errno(err, "reading %s", config.token.file);

    _cleanup_free_ char *namespace_path = xasprintf("%s/namespace", directory);
    int r = file_read_line(namespace_path, &config.namespace, err);
    if (r < 0 && r != -ENOENT)
        return r;

    *ret = TAKE_STRUCT(config);
    return 0;
}

int kube_config_load(const char *path, const char *context, KubeConfig *ret, Error *err) {
    const char *list = getenv("KUBECONFIG"), *home = getenv("HOME");

    if (!isempty(path))
        return kube_config_from_file(path, context, ret, err);
    if (!isempty(list))
        return config_from_path_list(list, context, ret, err);

    /* A context asks for a kubeconfig. */
    int r = isempty(context) ? kube_config_in_cluster(KUBE_SERVICE_ACCOUNT_DIRECTORY, ret, err) : -ENOENT;
    if (r == -ENOENT && !isempty(home)) {
        _cleanup_free_ char *fallback = xasprintf("%s/.kube/config", home);
        r = kube_config_from_file(fallback, context, ret, err);
    }
    if (r == -ENOENT)
        return error_set(
            err, r,
            "no kubeconfig was given, KUBECONFIG is not set, there is no service account's token, and there is no ~/.kube/config");
    return r;
}
