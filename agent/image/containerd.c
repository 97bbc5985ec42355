#include "agent/image/containerd.h"
#include "agent/image/toml.h"

#define CERTS_FOLDER "/etc/containerd/certs.d"

/* A file of settings, for the paths that it holds. */
typedef struct Origin {
    const char *root;
    const char *folder;
} Origin;

static char *origin_path(const Origin *origin, const json_t *value) {
    const char *path = json_string_value(value);

    if (isempty(path))
        return NULL;
    return path[0] == '/' ? xasprintf("%s%s", origin->root, path) : xasprintf("%s/%s", origin->folder, path);
}

/* Many settings take one value or an array of them. Returns NULL past the end. */
static const json_t *one_or_many(const json_t *value, size_t i) {
    return json_is_array(value) ? json_array_get(value, i) : i == 0 ? value : NULL;
}

/* The folders that hold one folder for each registry. */
static void certs_folders_list(const RuntimeConfig *runtime, StringList *folders) {
    const char *configured = json_string_at(runtime->settings, "containerd.config_path");
    _cleanup_free_ char *copy =
        xstrdup(isempty(configured) ? CERTS_FOLDER ":" DOCKER_CERTS_FOLDER : configured);

    for (char *rest = copy, *folder; (folder = strsep(&rest, ":"));)
        if (!isempty(folder))
            string_list_addf(folders, "%s%s", runtime->root, folder);
}

/* Returns the registry's folder, or NULL. */
static char *host_folder_find(const RuntimeConfig *runtime, const char *registry) {
    _cleanup_(string_list_done) StringList parents = {};
    const char *port = strrchr(registry, ':');
    _cleanup_free_ char *escaped =
        port ? xasprintf("%.*s_%s_", (int) (port - registry), registry, port + 1) : xstrdup(registry);
    const char *const names[] = { escaped, registry, "_default" };

    certs_folders_list(runtime, &parents);
    LIST_FOREACH(parent, parents) {
        /* Docker's own certificates count in any case, and must not hide the mirrors of config.toml. */
        const char *sign = endswith(*parent, DOCKER_CERTS_FOLDER) ? "hosts.toml" : "";

        ARRAY_FOREACH(name, names) {
            _cleanup_free_ char *path = xasprintf("%s/%s/%s", *parent, *name, sign);

            if (access(path, F_OK) == 0)
                return xasprintf("%s/%s", *parent, *name);
        }
    }
    return NULL;
}

static bool url_has_usable_form(const char *url) {
    if (strpbrk(url, "@?# "))
        return false;
    if (!strstr(url, "://"))
        return true;
    return startswith(url, "http://") || startswith(url, "https://");
}

static int source_set_url(Source *source, const char *url, bool override_path, const Reference *reference,
                          Error *err) {
    const char *scheme_end = strstr(url, "://"), *host = scheme_end ? scheme_end + strlen("://") : url;
    const char *path = host + strcspn(host, "/");
    _cleanup_free_ char *own_host = TAKE_AND_SET(source->host, xstrndup(host, (size_t) (path - host)));

    /* The URL is not quoted, in case it holds a password. */
    source->plain = startswith(url, "http://");
    if (!url_has_usable_form(url) || isempty(source->host))
        return error_set(err, -EINVAL, "a host is not of the form http[s]://HOST[:PORT][/PATH]");

    if (streq(source->host, DOCKER_HUB))
        string_set(&source->host, DOCKER_HUB_HOST);
    if (!streq(source->host, own_host))
        source->upstream = xstrdup(reference->registry);
    source->skip_verify = source->may_be_plain = false;

    string_set(&source->api_path, path);
    while (endswith(source->api_path, "/"))
        source->api_path[strlen(source->api_path) - 1] = '\0';
    if (!override_path && !endswith(source->api_path, "/v2"))
        string_append(&source->api_path, "/v2");
    return 0;
}

static bool host_is_capable(const json_t *table, const char *capability) {
    const json_t *capabilities = json_at(table, "capabilities"), *item;
    size_t i;

    json_array_foreach(capabilities, i, item)
        if (strcasecmp(strempty(json_string_value(item)), capability) == 0)
            return true;
    return json_array_size(capabilities) == 0;
}

static void source_add_ca(Source *source, const Origin *origin, const json_t *value) {
    _cleanup_free_ char *path = origin_path(origin, value);

    if (path)
        string_list_add(&source->ca_files, path);
}

/* Only the containerd of k3s and RKE2 has this table. */
static void source_add_rewrites(Source *source, const json_t *table) {
    const json_t *replacement;
    const char *pattern;

    json_object_foreach(json_at(table, "rewrite"), pattern, replacement)
        if (json_is_string(replacement)) /* They apply in the file's order. */
            *LIST_ADD(&source->rewrites) =
                (StringPair){ xstrdup(pattern), xstrdup(json_string_value(replacement)) };
}

/* Adds the source that a [host."URL"] table describes, or the top of hosts.toml. */
static int host_add(SourceList *sources, const Reference *reference, const char *url, const json_t *table,
                    const Origin *origin, Error *err) {
    Source *source = source_add(sources, reference);
    const json_t *item, *values, *client = one_or_many(json_at(table, "client"), 0);
    const char *name;

    if (!isempty(url) &&
        source_set_url(source, url, json_is_true(json_at(table, "override_path")), reference, err) < 0)
        return error_prefix(err, -EINVAL, "%s/hosts.toml", origin->folder);

    source_add_rewrites(source, table);
    source->no_resolve = !host_is_capable(table, "resolve");
    source->no_pull = !host_is_capable(table, "pull");
    source->skip_verify |= json_is_true(json_at(table, "skip_verify"));
    source->certificate_file = origin_path(origin, one_or_many(client, 0));
    source->key_file = origin_path(origin, one_or_many(client, 1));

    for (size_t i = 0; (item = one_or_many(json_at(table, "ca"), i)); i++)
        source_add_ca(source, origin, item);
    json_object_foreach(json_at(table, "header"), name, values)
        for (size_t i = 0; (item = one_or_many(values, i)); i++)
            string_list_addf(&source->headers, "%s: %s", name, strempty(json_string_value(item)));
    LIST_FOREACH(header, source->headers)
        if (strpbrk(*header, "\r\n"))
            return error_set(err, -EINVAL, "%s/hosts.toml: a header holds a line break", origin->folder);
    return 0;
}

static int hosts_add(SourceList *sources, const Reference *reference, const Origin *origin, Error *err) {
    _cleanup_free_ char *file = xasprintf("%s/hosts.toml", origin->folder);
    _cleanup_json_ json_t *hosts = NULL;
    const json_t *table;
    const char *url;

    int r = toml_parse_file(file, &hosts, err);
    if (r < 0)
        return r;
    if (json_object_size(hosts) == 0) {
        source_read_certificates(source_add(sources, reference), origin->folder);
        return 0;
    }

    json_object_foreach(json_at(hosts, "host"), url, table) {
        r = host_add(sources, reference, url, table, origin, err);
        if (r < 0)
            return r;
    }
    return host_add(sources, reference, json_string_at(hosts, "server"), hosts, origin, err);
}

static void source_apply_legacy_tls(Source *source, const json_t *settings, const Origin *origin) {
    const json_t *tls = json_at(json_object_get(json_at(settings, "configs"), source->host), "tls");

    source->skip_verify |= json_is_true(json_at(tls, "insecure_skip_verify"));
    source->certificate_file = origin_path(origin, json_at(tls, "cert_file"));
    source->key_file = origin_path(origin, json_at(tls, "key_file"));
    source_add_ca(source, origin, json_at(tls, "ca_file"));
}

static int legacy_add(SourceList *sources, const Reference *reference, const json_t *settings,
                      const char *root, Error *err) {
    const json_t *mirrors = json_at(settings, "mirrors"), *endpoint;
    const json_t *mirror = json_object_get(mirrors, reference->registry) ?: json_object_get(mirrors, "*");
    const Origin origin = { root, root };
    bool lists_registry = false;
    size_t i;

    json_array_foreach(json_at(mirror, "endpoint"), i, endpoint) {
        Source *source = source_add(sources, reference);

        if (source_set_url(source, strempty(json_string_value(endpoint)), true, reference, err) < 0)
            return error_prefix(err, -EINVAL, "the mirrors in containerd's config.toml");
        if (isempty(source->api_path))
            string_set(&source->api_path, "/v2");
        source_apply_legacy_tls(source, settings, &origin);
        source_add_rewrites(source, mirror);
        lists_registry |= !source->upstream;
    }

    if (!lists_registry)
        source_apply_legacy_tls(source_add(sources, reference), settings, &origin);
    return 0;
}

int containerd_add_sources(const RuntimeConfig *runtime, const Reference *reference, SourceList *sources,
                           Error *err) {
    _cleanup_free_ char *folder = host_folder_find(runtime, reference->registry);

    if (folder)
        return hosts_add(sources, reference, &(Origin){ runtime->root, folder }, err);
    return legacy_add(sources, reference, json_at(runtime->settings, "containerd"), runtime->root, err);
}

/* containerd takes a key for exactly one host, where the kubelet would take a star for a glob. */
static void login_add(json_t *logins, const char *host, json_t *login) {
    if (login && !strchr(host, '*'))
        json_object_set(logins, host, login);
}

json_t *containerd_logins(const RuntimeConfig *runtime) {
    json_t *logins = must(json_object()), *table;
    const char *host;

    json_object_foreach(json_at(runtime->settings, "containerd.configs"), host, table)
        login_add(logins, host, json_at(table, "auth"));
    json_object_foreach(json_at(runtime->settings, "containerd.auths"), host, table)
        login_add(logins, host, table);
    return logins;
}

void containerd_list_registries(const RuntimeConfig *runtime, StringList *registries) {
    _cleanup_(string_list_done) StringList parents = {};
    const json_t *table;
    const char *host;

    json_object_foreach(json_at(runtime->settings, "containerd.mirrors"), host, table)
        string_list_add(registries, host);
    json_object_foreach(json_at(runtime->settings, "containerd.configs"), host, table)
        string_list_add(registries, host);

    certs_folders_list(runtime, &parents);
    LIST_FOREACH(parent, parents)
        certs_folder_list_registries(*parent, registries);
}
