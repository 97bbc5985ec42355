#include "common/kube/config.h"
#include "common/http/exchange.h"
#include "common/kube/kubeconfig.h"
#include "common/util/digest.h"
#include "common/util/file.h"

static const Field material_fields[] = {
    FIELD(KubeMaterial, data, "data", codec_string, 0),
    FIELD(KubeMaterial, file, "file", codec_string, 0),
    {},
};
static const Codec material_codec = CODEC_STRUCT(KubeMaterial, material_fields);

static const char *const interaction_names[] = {
    [KUBE_INTERACT_IF_AVAILABLE] = "IfAvailable",
    [KUBE_INTERACT_NEVER] = "Never",
    [KUBE_INTERACT_ALWAYS] = "Always",
};
static const Codec interaction_codec = CODEC_ENUM(interaction_names);

static const Field variable_fields[] = {
    FIELD(StringPair, key, "name", codec_string, FIELD_REQUIRED),
    FIELD(StringPair, value, "value", codec_string, 0),
    {},
};
static const Codec variable_codec = CODEC_STRUCT(StringPair, variable_fields);
static const Codec variables_codec = CODEC_LIST(variable_codec);

static const Field exec_fields[] = {
    FIELD(KubeExec, api_version, "apiVersion", codec_string, FIELD_REQUIRED),
    FIELD(KubeExec, command, "command", codec_string, FIELD_REQUIRED),
    FIELD(KubeExec, arguments, "args", codec_string_list, 0),
    FIELD(KubeExec, environment, "env", variables_codec, 0),
    FIELD(KubeExec, install_hint, "installHint", codec_string, 0),
    FIELD(KubeExec, interaction, "interactiveMode", interaction_codec, 0),
    FIELD(KubeExec, wants_cluster, "provideClusterInfo", codec_bool, 0),
    FIELD(KubeExec, extension, "extension", codec_json, 0),
    {},
};
static const Codec exec_codec = CODEC_STRUCT(KubeExec, exec_fields);
static const Codec optional_exec_codec = CODEC_OPTIONAL(exec_codec);

static const Field config_fields[] = {
    FIELD(KubeConfig, server, "server", codec_string, FIELD_REQUIRED),
    FIELD(KubeConfig, tls_server_name, "tlsServerName", codec_string, 0),
    FIELD(KubeConfig, proxy_url, "proxyURL", codec_string, 0),
    FIELD(KubeConfig, addresses_file, "addressesFile", codec_string, 0),
    FIELD(KubeConfig, multiplex, "multiplex", codec_bool, 0),
    FIELD(KubeConfig, namespace, "namespace", codec_string, 0),
    FIELD(KubeConfig, authority, "authority", material_codec, 0),
    FIELD(KubeConfig, token, "token", material_codec, 0),
    FIELD(KubeConfig, certificate, "certificate", material_codec, 0),
    FIELD(KubeConfig, key, "key", material_codec, 0),
    FIELD(KubeConfig, unverified, "unverified", codec_bool, 0),
    FIELD(KubeConfig, headers, "headers", codec_string_list, 0),
    FIELD(KubeConfig, exec, "exec", optional_exec_codec, 0),
    {},
};
const Codec kube_config_codec = CODEC_STRUCT(KubeConfig, config_fields);

static const char *const exec_versions[] = { "client.authentication.k8s.io/v1",
                                             "client.authentication.k8s.io/v1beta1" };

static int pem_read(const json_t *section, const char *key, KubeMaterial *material, Error *err) {
    _cleanup_free_ char *data_key = xasprintf("%s-data", key);
    const char *data = kubeconfig_text(section, data_key);

    if (!data)
        material->file = xstrdup(kubeconfig_text(section, key));
    else if (base64_decode(data, &material->data, NULL) < 0)
        return error_set(err, -EBADMSG, "%s is not base64", data_key);
    return 0;
}

static bool material_is_set(const KubeMaterial *material) {
    return material->data || material->file;
}

static int config_read_cluster(KubeConfig *config, const json_t *cluster, Error *err) {
    const char *server = kubeconfig_text(cluster, "server"), *proxy = kubeconfig_text(cluster, "proxy-url");

    if (!server)
        return error_set(err, -EBADMSG, "it has no server");

    config->server = xasprintf("%s%s", strstr(server, "://") ? "" : "https://", server);
    if (!startswith(config->server, "https://") && !startswith(config->server, "http://"))
        return error_set(err, -EBADMSG, "its server, %s, is not an https:// or http:// address", server);
    while (endswith(config->server, "/"))
        config->server[strlen(config->server) - 1] = '\0';

    /* kubectl has a SOCKS proxy resolve the server's name, which may exist only behind it. */
    const char *socks = proxy ? startswith(proxy, "socks5://") : NULL;
    config->proxy_url = socks ? xasprintf("socks5h://%s", socks) : xstrdup(proxy);
    config->tls_server_name = xstrdup(kubeconfig_text(cluster, "tls-server-name"));
    config->unverified = json_is_true(json_object_get(cluster, "insecure-skip-tls-verify"));

    int r = pem_read(cluster, "certificate-authority", &config->authority, err);
    if (r >= 0 && config->unverified && material_is_set(&config->authority))
        return error_set(err, -EBADMSG,
                         "insecure-skip-tls-verify and certificate-authority exclude each other; remove one");
    return r;
}

static int config_add_header(KubeConfig *config, const char *name, const json_t *value, Error *err) {
    const char *text = json_string_value(value);

    if (!value || json_is_null(value) || streq(text, ""))
        return 0;
    if (!text || strpbrk(text, "\r\n"))
        return error_set(err, -EBADMSG, "the value for %s must be one line of text", name);

    string_list_addf(&config->headers, "%s: %s", name, text);
    return 0;
}

static int config_add_headers(KubeConfig *config, const char *name, const json_t *values, Error *err) {
    int r = 0;

    for (size_t i = 0; r >= 0 && i < json_array_size(values); i++)
        r = config_add_header(config, name, json_array_get(values, i), err);
    return r;
}

static int config_read_impersonation(KubeConfig *config, const json_t *user, Error *err) {
    size_t before = config->headers.n;
    const json_t *values;
    const char *key;

    int r = config_add_header(config, "Impersonate-Uid", json_object_get(user, "as-uid"), err);
    if (r >= 0)
        r = config_add_headers(config, "Impersonate-Group", json_object_get(user, "as-groups"), err);
    json_object_foreach(json_object_get(user, "as-user-extra"), key, values) {
        _cleanup_free_ char *name = xstrdup("Impersonate-Extra-");

        http_append_escaped(&name, key);
        if (r >= 0)
            r = config_add_headers(config, name, values, err);
    }
    if (r < 0)
        return r;

    if (config->headers.n > before && !kubeconfig_text(user, "as"))
        return error_set(err, -EBADMSG, "impersonating a group, a UID or extras needs a user to impersonate");
    return config_add_header(config, "Impersonate-User", json_object_get(user, "as"), err);
}

static int config_read_password(KubeConfig *config, const json_t *user, Error *err) {
    _cleanup_free_ char *pair =
        xasprintf("%s:%s", kubeconfig_text(user, "username"), strempty(kubeconfig_text(user, "password")));
    _cleanup_free_ char *encoded = base64_encode(pair, strlen(pair));

    if (material_is_set(&config->token))
        return error_set(err, -EBADMSG, "a token and a username exclude each other; remove one");

    string_list_addf(&config->headers, "Authorization: Basic %s", encoded);
    return 0;
}

static int config_read_exec(KubeConfig *config, const json_t *exec, const json_t *cluster, Error *err) {
    const json_t *extension;
    size_t i;

    int r = codec_decode(&optional_exec_codec, exec, &config->exec, err);
    if (r < 0)
        return error_prefix(err, r, "exec");

    json_array_foreach(json_object_get(cluster, "extensions"), i, extension)
        if (!config->exec->extension &&
            streq(json_string_at(extension, "name"), "client.authentication.k8s.io/exec"))
            config->exec->extension = json_incref(json_object_get(extension, "extension"));

    ARRAY_FOREACH(version, exec_versions)
        if (streq(*version, config->exec->api_version))
            return 0;
    return error_set(err, -EOPNOTSUPP, "exec: the apiVersion is %s, and must be %s or %s",
                     config->exec->api_version, exec_versions[0], exec_versions[1]);
}

/* Only kubectl can renew the token of `oidc`, which it then writes to the file. */
static int config_read_provider(KubeConfig *config, const json_t *provider, Error *err) {
    const char *name = strempty(json_string_at(provider, "name"));

    if (streq(name, "oidc"))
        config->token.data = xstrdup(kubeconfig_text(json_object_get(provider, "config"), "id-token"));
    if (!config->token.data)
        return error_set(err, -EOPNOTSUPP, "the auth-provider \"%s\" is not supported; use an exec plugin",
                         name);
    return 0;
}

static int config_read_user(KubeConfig *config, const json_t *user, const json_t *cluster, Error *err) {
    /* If both are set the file wins, because it is the one that gets renewed. */
    config->token.file = xstrdup(kubeconfig_text(user, "tokenFile"));
    if (!config->token.file)
        config->token.data = xstrdup(kubeconfig_text(user, "token"));

    int r = pem_read(user, "client-certificate", &config->certificate, err);
    if (r >= 0)
        r = pem_read(user, "client-key", &config->key, err);
    if (r >= 0)
        r = config_read_impersonation(config, user, err);
    if (r < 0)
        return r;
    if (material_is_set(&config->certificate) != material_is_set(&config->key))
        return error_set(err, -EBADMSG, "client-certificate and client-key must be given together");

    if (kubeconfig_text(user, "username"))
        return config_read_password(config, user, err);
    if (material_is_set(&config->token) || material_is_set(&config->certificate))
        return 0;
    if (kubeconfig_has(user, "exec"))
        return config_read_exec(config, json_object_get(user, "exec"), cluster, err);
    if (kubeconfig_has(user, "auth-provider"))
        return config_read_provider(config, json_object_get(user, "auth-provider"), err);
    return 0;
}

static int config_from_selection(const Selection *selection, KubeConfig *ret, Error *err) {
    _cleanup_(kube_config_done) KubeConfig config = { .namespace = xstrdup(selection->namespace) };

    int r = config_read_cluster(&config, selection->cluster, err);
    if (r < 0)
        return selection->cluster_name ? error_prefix(err, r, "cluster \"%s\"", selection->cluster_name) : r;

    r = config_read_user(&config, selection->user, selection->cluster, err);
    if (r < 0)
        return selection->user_name ? error_prefix(err, r, "user \"%s\"", selection->user_name) : r;

    *ret = TAKE_STRUCT(config);
    return 0;
}

/* A daemon must not block on a credential plugin, impersonate anyone, or skip verifying the server. */
static int selection_check_for_daemon(const Selection *selection, Error *err) {
    static const char *const unsupported[] = { "exec", "auth-provider", "username",  "password",
                                               "as",   "as-uid",        "as-groups", "as-user-extra" };

    if (kubeconfig_has(selection->cluster, "insecure-skip-tls-verify"))
        return error_set(
            err, -EOPNOTSUPP,
            "cluster \"%s\": insecure-skip-tls-verify is not supported; give a certificate-authority",
            selection->cluster_name);

    ARRAY_FOREACH(key, unsupported)
        if (kubeconfig_has(selection->user, *key))
            return error_set(
                err, -EOPNOTSUPP,
                "user \"%s\": \"%s\" is not supported; use a token, a tokenFile or a client certificate",
                selection->user_name, *key);
    return 0;
}

static int config_for_daemon(const Kubeconfig *files, const char *context, KubeConfig *ret, Error *err) {
    _cleanup_(selection_done) Selection selection = {};

    int r = kubeconfig_select(files, &(KubeChoice){ .context = context }, &selection, err);
    if (r >= 0)
        r = selection_check_for_daemon(&selection, err);
    if (r >= 0)
        r = config_from_selection(&selection, ret, err);
    return r < 0 ? error_prefix(err, r, "%s", files->origin) : 0;
}

int kube_config_from_file(const char *path, const char *context, KubeConfig *ret, Error *err) {
    _cleanup_(kubeconfig_done) Kubeconfig files = {};

    int r = kubeconfig_add(&files, path, err);
    return r < 0 ? r : config_for_daemon(&files, context, ret, err);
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

static int error_no_kubeconfig(Error *err) {
    const char *list = getenv("KUBECONFIG");

    if (!isempty(list))
        return error_set(err, -ENOENT, "KUBECONFIG=%s names no file that exists", list);
    return error_set(
        err, -ENOENT,
        "no kubeconfig was given, KUBECONFIG is not set, there is no service account's token, and there is no ~/.kube/config");
}

int kube_config_load(const char *path, const char *context, KubeConfig *ret, Error *err) {
    _cleanup_(kubeconfig_done) Kubeconfig files = {};
    int r = -ENOENT;

    /* Naming a context implies a kubeconfig, so the pod's credentials are not tried then. */
    if (isempty(path) && isempty(getenv("KUBECONFIG")) && isempty(context))
        r = kube_config_in_cluster(KUBE_SERVICE_ACCOUNT_DIRECTORY, ret, err);
    if (r != -ENOENT)
        return r;

    r = kubeconfig_find(&files, path, err);
    if (r < 0)
        return r;
    return files.origin ? config_for_daemon(&files, context, ret, err) : error_no_kubeconfig(err);
}

/* Presents the pod's credentials as a kubeconfig, so that flags such as --as apply to them too. */
static int kubeconfig_add_pod(Kubeconfig *files, Error *err) {
    _cleanup_(kube_config_done) KubeConfig pod = {};

    int r = kube_config_in_cluster(KUBE_SERVICE_ACCOUNT_DIRECTORY, &pod, err);
    if (r < 0)
        return r;

    kubeconfig_replace(files, "the pod's service account",
                       must(json_pack("{s:o, s:s}", "server", json_text(pod.server), "certificate-authority",
                                      pod.authority.file)),
                       must(json_pack("{s:s}", "tokenFile", pod.token.file)));
    return 0;
}

int kube_config_choose(const KubeChoice *choice, KubeConfig *ret, Error *err) {
    _cleanup_(kubeconfig_done) Kubeconfig files = {};
    _cleanup_(selection_done) Selection selection = {};

    int r = kubeconfig_find(&files, choice->path, err);
    if (r < 0)
        return r;

    if (json_object_size(files.sections[SECTION_CLUSTER]) == 0 &&
        !kubeconfig_text(choice->cluster_settings, "server")) {
        r = kubeconfig_add_pod(&files, err);
        if (r < 0 && r != -ENOENT)
            return r;
        if (!files.origin)
            return error_no_kubeconfig(err);
    }

    r = kubeconfig_select(&files, choice, &selection, err);
    if (r >= 0)
        r = config_from_selection(&selection, ret, err);
    return r < 0 && files.origin ? error_prefix(err, r, "%s", files.origin) : r;
}

int kube_config_list_contexts(const char *path, StringList *ret, Error *err) {
    _cleanup_(kubeconfig_done) Kubeconfig files = {};
    const json_t *context;
    const char *name;

    int r = kubeconfig_find(&files, path, err);
    if (r < 0)
        return r;

    *ret = (StringList){};
    json_object_foreach(files.sections[SECTION_CONTEXT], name, context)
        string_list_add(ret, name);
    return 0;
}
