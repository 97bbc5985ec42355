#include <libgen.h>

#include "agent/image/containerd.h"
#include "agent/image/toml.h"

#define CERTS_FOLDER "/etc/containerd/certs.d"

static const char *const config_files[] = {
    "/etc/containerd/config.toml",
    "/var/lib/rancher/k3s/agent/etc/containerd/config.toml",
    "/var/lib/rancher/rke2/agent/etc/containerd/config.toml",
};

/* The plugin that pulls, in versions 1, 2 and 3 of config.toml. */
static const char *const plugin_names[] = { "cri", "io.containerd.grpc.v1.cri",
                                            "io.containerd.cri.v1.images" };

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

/* Merges a file's `registry` table into `settings`, and adds the files that it imports to `files`. */
static int config_merge(const char *root, const char *file, json_t *settings, StringList *files, Error *err) {
    _cleanup_json_ json_t *config = NULL;
    _cleanup_free_ char *copy = xstrdup(file);
    const Origin origin = { root, dirname(copy) };
    const json_t *import;
    size_t i;

    int r = toml_parse_file(file, &config, err);
    if (r < 0)
        return r;

    ARRAY_FOREACH(name, plugin_names)
        (void) json_object_update_recursive(
            settings, json_at(json_object_get(json_at(config, "plugins"), *name), "registry"));

    json_array_foreach(json_at(config, "imports"), i, import) {
        _cleanup_(string_list_done) StringList found = {};
        _cleanup_free_ char *pattern = origin_path(&origin, import);

        paths_add_matching(&found, "", strempty(pattern));
        LIST_FOREACH(path, found) {
            _cleanup_free_ char *real = realpath(*path, NULL);

            /* Each file is read once, whatever it is called, so a cycle of imports ends. */
            if (real)
                string_list_add_unique(files, real);
        }
    }
    return 0;
}

static int settings_read(const char *root, json_t *settings, Error *err) {
    _cleanup_(string_list_done) StringList files = {};
    int r = 0;

    ARRAY_FOREACH(file, config_files)
        paths_add_matching(&files, root, *file);
    for (size_t i = 0; r >= 0 && i < files.n; i++)
        r = config_merge(root, files.items[i], settings, &files, err);
    return r;
}

/* Returns the registry's folder, or NULL. */
static char *host_folder_find(const char *root, const json_t *settings, const char *registry) {
    const char *configured = json_string_at(settings, "config_path"), *port = strrchr(registry, ':');
    _cleanup_free_ char *parents = xstrdup(isempty(configured) ? CERTS_FOLDER : configured);
    _cleanup_free_ char *escaped =
        port ? xasprintf("%.*s_%s_", (int) (port - registry), registry, port + 1) : xstrdup(registry);
    const char *const names[] = { escaped, registry, "_default" };

    for (char *rest = parents, *parent; (parent = strsep(&rest, ":"));)
        ARRAY_FOREACH(name, names) {
            _cleanup_free_ char *folder = xasprintf("%s%s/%s", root, parent, *name);

            if (access(folder, F_OK) == 0)
                return TAKE_PTR(folder);
        }
    return NULL;
}

static int source_set_url(Source *source, const char *url, bool override_path, const Reference *reference,
                          Error *err) {
    const char *scheme_end = strstr(url, "://"), *host = scheme_end ? scheme_end + strlen("://") : url;
    const char *path = host + strcspn(host, "/");
    _cleanup_free_ char *own_host = TAKE_AND_SET(source->host, xstrndup(host, (size_t) (path - host)));

    /* The URL is not quoted, in case it holds a password. */
    source->plain = startswith(url, "http://");
    if ((scheme_end && !source->plain && !startswith(url, "https://")) || isempty(source->host) ||
        strpbrk(url, "@?# "))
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

/* Adds the source that a [host."URL"] table describes, or the top of hosts.toml. */
static int host_add(SourceList *sources, const Reference *reference, const char *url, const json_t *table,
                    const Origin *origin, Error *err) {
    Source *source = source_add(sources, reference);
    const json_t *item, *values, *client = one_or_many(json_at(table, "client"), 0);
    const char *name;

    if (!isempty(url) &&
        source_set_url(source, url, json_is_true(json_at(table, "override_path")), reference, err) < 0)
        return error_prefix(err, -EINVAL, "%s/hosts.toml", origin->folder);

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
    const json_t *mirror = json_object_get(mirrors, reference->registry);
    const Origin origin = { root, root };
    bool lists_registry = false;
    size_t i;

    json_array_foreach(json_at(mirror ? mirror : json_object_get(mirrors, "*"), "endpoint"), i, endpoint) {
        Source *source = source_add(sources, reference);

        if (source_set_url(source, strempty(json_string_value(endpoint)), true, reference, err) < 0)
            return error_prefix(err, -EINVAL, "the mirrors in containerd's config.toml");
        if (isempty(source->api_path))
            string_set(&source->api_path, "/v2");
        source_apply_legacy_tls(source, settings, &origin);
        lists_registry |= !source->upstream;
    }

    if (!lists_registry)
        source_apply_legacy_tls(source_add(sources, reference), settings, &origin);
    return 0;
}

int containerd_add_sources(const char *root, const Reference *reference, SourceList *sources, Error *err) {
    _cleanup_json_ json_t *settings = must(json_object());

    int r = settings_read(root, settings, err);
    if (r < 0)
        return r;

    _cleanup_free_ char *folder = host_folder_find(root, settings, reference->registry);
    return folder ? hosts_add(sources, reference, &(Origin){ root, folder }, err)
                  : legacy_add(sources, reference, settings, root, err);
}
