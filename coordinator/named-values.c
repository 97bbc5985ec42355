#include "coordinator/named-values.h"
#include "common/api/grant-values.h"
#include "common/util/sorted.h"

static void named_value_done(NamedValue *value) {
    free(value->path);
    free(value->value);
    free(value->version);
}

void named_values_done(NamedValues *values) {
    string_list_done(&values->wanted);
    LIST_FOREACH(value, values->found)
        named_value_done(value);
    free(values->found.items);
    *values = (NamedValues){};
}

static void named_values_remove(NamedValues *values, NamedValue *value) {
    named_value_done(value);
    LIST_REMOVE(&values->found, value);
    values->changes++;
}

bool named_values_want(NamedValues *values, StringList *paths) {
    bool any_new = false;

    LIST_FOREACH(path, *paths)
        any_new |= !SORTED_FIND(values->wanted, *path);
    string_list_done(&values->wanted);
    values->wanted = TAKE_STRUCT(*paths);

    for (size_t i = values->found.n; i > 0; i--)
        if (!SORTED_FIND(values->wanted, values->found.items[i - 1].path))
            named_values_remove(values, &values->found.items[i - 1]);
    return any_new;
}

void named_values_drop(NamedValues *values, const char *kind, const char *name) {
    _cleanup_free_ char *prefix = xasprintf("%s%s/", kind, name);

    for (size_t i = values->found.n; i > 0; i--)
        if (startswith(values->found.items[i - 1].path, prefix))
            named_values_remove(values, &values->found.items[i - 1]);
}

void named_values_put(NamedValues *values, const char *kind, const json_t *object) {
    const char *name = strempty(json_string_at(object, "metadata.name")), *key;
    const json_t *value;

    named_values_drop(values, kind, name);
    json_object_foreach(json_at(object, "data"), key, value) {
        _cleanup_free_ char *path = xasprintf("%s%s/%s", kind, name, key);

        if (!json_is_string(value) || !SORTED_FIND(values->wanted, path))
            continue;

        *SORTED_INSERT(&values->found, path) = (NamedValue){
            .path = xstrdup(path),
            .value = xstrdup(json_string_value(value)),
            .version = xstrdup(json_string_at(object, "metadata.resourceVersion")),
        };
        values->changes++;
    }
}

static void paths_add(StringList *paths, const char *kind, const KeyReference *reference) {
    if (!reference->name)
        return;

    _cleanup_free_ char *path = xasprintf("%s%s/%s", kind, reference->name, strempty(reference->key));
    if (!SORTED_FIND(*paths, path))
        *SORTED_INSERT(paths, path) = xstrdup(path);
}

StringList revision_value_paths(const Revision *revision, bool only_checked) {
    StringList paths = {};

    LIST_FOREACH(package, revision->packages)
        LIST_FOREACH(variable, package->env)
            if (variable->source && (package->verify || !only_checked)) {
                paths_add(&paths, VALUES_OF_SECRETS, &variable->source->secret);
                paths_add(&paths, VALUES_OF_CONFIG_MAPS, &variable->source->config_map);
            }
    return paths;
}

char *pull_secret_path(const char *name) {
    return xasprintf(VALUES_OF_SECRETS "%s/" PULL_SECRET_KEY, name);
}

char *endpoint_secret_path(const Endpoint *endpoint, EndpointSecret which) {
    SecretReference secret = endpoint_secret(endpoint, which);

    return secret.name ? xasprintf(VALUES_OF_SECRETS "%s/%s", secret.name, secret.key) : NULL;
}

static void endpoint_add_paths(const Endpoint *endpoint, StringList *paths) {
    for (EndpointSecret which = 0; which < _ENDPOINT_SECRET_MAX; which++) {
        SecretReference secret = endpoint_secret(endpoint, which);

        paths_add(paths, VALUES_OF_SECRETS, &(KeyReference){ secret.name, secret.key });
    }
}

void maintenance_add_value_paths(const MaintenanceSpec *spec, StringList *paths) {
    LIST_FOREACH(gate, spec->gates)
        endpoint_add_paths(external_gate_endpoint(gate), paths);
    LIST_FOREACH(receiver, spec->receivers)
        endpoint_add_paths(&receiver->endpoint, paths);
}
